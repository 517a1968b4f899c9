"""From text to YAML or JSON documents, within limits that bound all later work."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from brokerconfig.manifests import scalars
from brokerconfig.manifests.located import Items, Map
from brokerconfig.manifests.text import MAX_BYTES, TooLongError, UnreadableError

MAX_DEPTH = 100
MAX_VALUES = 500_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SEPARATOR = re.compile(r"^---(.*)\n?", re.MULTILINE)
_SURROGATES = re.compile(r"(?<!\\)\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_SPACE = re.compile(r"\s*")
_TYPED_TAGS = {"null": type(None), "bool": bool, "int": int, "float": int | float}
_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep; flatten it"
_SPLIT = "split the file at a --- above this line, or shorten it"
_TAG_PREFIX = "tag:yaml.org,2002:"


def parse_documents(text: str) -> Iterator[tuple[Any, int]]:
    """Each document that is not empty, with its first line. Raises UnreadableError."""
    parser = Parser()
    for chunk, offset in split_documents(text):
        body, line = parser.parse(chunk, offset)
        if body is not None:
            yield body, line


def split_documents(text: str) -> Iterator[tuple[str, int]]:
    """The text of each document, with the number of lines above it. Raises UnreadableError."""
    return (found for found in _json_chunks(text) or _yaml_chunks(text) if found[0].strip(" \n"))


class Parser:
    """For the documents of one file, which share its limits."""

    def __init__(self) -> None:
        self._budget = _Budget()

    def parse(self, chunk: str, offset: int) -> tuple[Any, int]:
        """The document, or None if it is empty, and its first line. Raises UnreadableError."""
        try:
            return _Builder(chunk, offset, self._budget).document()
        except yaml.MarkedYAMLError as error:
            raise _syntax_error(error, chunk, offset) from None
        except yaml.reader.ReaderError as error:
            character = chr(error.character)
            line = offset + chunk.count("\n", 0, max(chunk.find(character), 0)) + 1
            raise UnreadableError(f"has the character U+{ord(character):04X}; remove it", line) from None


def _json_chunks(text: str) -> list[tuple[str, int]]:
    """JSON objects follow one another with no separator. None, unless the whole text is such."""
    chunks, position, offset = [], 0, 0
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        if text[start] != "{":
            return []
        offset += text.count("\n", position, start)
        try:
            position = json.JSONDecoder().raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            return []
        chunks.append(
            (_SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text[start:position]), offset)
        )
        offset += text.count("\n", start, position)
    return chunks


def _yaml_chunks(text: str) -> Iterator[tuple[str, int]]:
    """kubectl splits a file by its lines before any parser sees it."""
    start = offset = 0
    for separator in _SEPARATOR.finditer(text):
        yield text[start : separator.start()], offset
        offset += text.count("\n", start, separator.end())
        if separator[1].strip()[:1] not in ("", "#"):
            line = text.count("\n", 0, separator.start()) + 1
            raise UnreadableError("kubectl takes only a comment after ---; move the rest to a new line", line)
        start = separator.end()
    yield text[start:], offset


def _syntax_error(error: yaml.MarkedYAMLError, chunk: str, offset: int) -> UnreadableError:
    lines = chunk.split("\n")
    marks = (mark.line for mark in (error.problem_mark, error.context_mark) if mark)
    index = min(next(marks, 0), len(lines) - 1)
    if "nesting depth" in str(error.problem):  # a recent libyaml has a limit of its own
        return UnreadableError(_TOO_DEEP, offset + index + 1)
    if chunk.lstrip().startswith("%"):
        fix = "remove the % directive, which kubectl cannot read"
    elif "<document start>" in str(error.problem):
        fix = "put a line --- first, or fix the indentation"
    elif lines[index].startswith("```"):
        fix = "remove the Markdown fence"
    elif "\t" in re.split(r"[^ \t]", lines[index])[0]:
        fix = "indent with spaces, not tabs"
    elif "\N{NO-BREAK SPACE}" in chunk:
        fix = "replace its no-break spaces with plain ones"
    elif "{{" in chunk:
        fix = "if this is a template, render it first"
    else:
        fix = "check the indentation and the quotes here and just above"
    return UnreadableError(f"is not valid YAML: {error.problem}; {fix}", offset + index + 1)


@dataclass(slots=True)
class _Budget:
    """What one file has come to, with each alias counted as all that it stands for."""

    values: int = 0
    characters: int = 0

    def spend(self, values: int, characters: int, line: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES:
            limit = f"{MAX_VALUES:,} values, counting keys too, with its aliases written out"
            raise TooLongError(f"has more than {limit}; {_SPLIT}", line)
        if self.characters > MAX_BYTES:
            limit = f"{MAX_BYTES >> 20} MiB, with its aliases written out"
            raise TooLongError(f"has more than {limit}; {_SPLIT}", line)


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    height: int


class _Builder:
    def __init__(self, chunk: str, offset: int, budget: _Budget) -> None:
        self._events: Iterator[Any] = iter(_Loader(chunk).get_event, None)
        self._offset = offset
        self._budget = budget
        self._anchors: dict[str, _Anchored] = {}
        self._deepest = 0

    def document(self) -> tuple[Any, int]:
        next(self._events)
        if isinstance(next(self._events), yaml.StreamEndEvent):
            return None, 0
        first = next(self._events)
        body = self._node(first, depth=1)
        next(self._events)
        if not isinstance(after := next(self._events), yaml.StreamEndEvent):
            raise UnreadableError(
                "kubectl would not read on from here; put a line --- first", self._line(after)
            )
        return body, self._line(first)

    def _node(self, event: Any, depth: int) -> Any:
        budget, outer = self._budget, self._deepest
        # Nearly every node is a scalar that needs little of the bookkeeping below.
        if type(event) is yaml.ScalarEvent and not (event.anchor or event.tag) and depth <= outer:
            text = event.value
            budget.values += 1
            budget.characters += len(text)
            if budget.values > MAX_VALUES or budget.characters > MAX_BYTES:
                budget.spend(0, 0, self._line(event))
            is_text = event.style or (text[:1].isalpha() and text not in scalars.WORDS)
            return text if is_text else self._scalar(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        values, characters, self._deepest = budget.values, budget.characters, 0
        self._reach(depth, event)
        if isinstance(event, yaml.ScalarEvent):
            budget.spend(1, len(event.value), self._line(event))
            value = self._scalar(event)
        else:
            budget.spend(1, 0, self._line(event))
            value = (
                self._map(event, depth) if isinstance(event, yaml.MappingStartEvent) else self._list(depth)
            )
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(
                value, budget.values - values, budget.characters - characters, self._deepest - depth
            )
        self._deepest = max(outer, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if (anchored := self._anchors.get(event.anchor)) is None:
            message = f"*{event.anchor} is an alias of nothing above it in this document; put text in quotes"
            raise UnreadableError(message, self._line(event))
        self._budget.spend(anchored.values, anchored.characters, self._line(event))
        self._reach(depth + anchored.height, event)
        return anchored.value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise UnreadableError(_TOO_DEEP, self._line(event))
        self._deepest = max(self._deepest, depth)

    def _scalar(self, event: Any) -> Any:
        tag = (event.tag or "").removeprefix(_TAG_PREFIX)
        try:
            if tag == "binary":
                return base64.b64decode(event.value).decode(errors="replace")
            if tag not in _TYPED_TAGS and (tag or event.style):
                return event.value
            value = scalars.resolve(event.value)
            if tag and not isinstance(value, _TYPED_TAGS[tag]):
                raise ValueError(f"the value is no !!{tag}; remove the tag")
        except ValueError as error:
            raise UnreadableError(str(error), self._line(event)) from None
        return value

    def _list(self, depth: int) -> Items:
        items = Items()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.lines.append(self._line(event))
            items.append(self._node(event, depth + 1))
        return items

    def _map(self, start: Any, depth: int) -> Map:
        result = Map(self._line(start))
        written: dict[str, int] = {}
        events, node, first_line = self._events, self._node, self._offset + 1
        while type(event := next(events)) is not yaml.MappingEndEvent:
            line, key = first_line + event.start_mark.line, node(event, depth + 1)
            value = node(next(events), depth + 1)
            if key == "<<" and not getattr(event, "style", None):
                _merge(result, value, line)
                continue
            name = key if type(key) is str else _key_name(key, line)
            if name in written:
                result.duplicates.append((name, written[name], line))
            result[name] = value
            result.lines[name] = written[name] = line
        return result

    def _line(self, event: Any) -> int:
        return int(self._offset + event.start_mark.line + 1)


def _key_name(key: object, line: int) -> str:
    if key is None or isinstance(key, dict | list):
        message = "has a key that is not text; put it in quotes, or if this is a template, render it"
        raise UnreadableError(message, line)
    return str(key).lower() if isinstance(key, bool) else str(key)


def _merge(into: Map, value: Any, line: int) -> None:
    """In kubectl a merge beats the keys above it, too."""
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, Map):
            raise UnreadableError("<< takes a map, or a list of maps", line)
        into.update(source)
        into.lines.update(source.lines)
        into.duplicates += source.duplicates
