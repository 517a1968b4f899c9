"""From paths to the objects that bear on a broker cluster."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from brokerconfig.api.names import CLUSTER_LABEL, GROUP, VERSION
from brokerconfig.api.parsing import did_you_mean
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.flattening import path_of
from brokerconfig.manifests import hints, schemas, text
from brokerconfig.manifests.documents import Parser, split_documents
from brokerconfig.manifests.folders import files_in
from brokerconfig.manifests.located import Map, line_of
from brokerconfig.manifests.objects import OUR_KINDS, STATEFUL_SET, Object
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.manifests.related import RELATED
from brokerconfig.manifests.text import TooLongError, UnreadableError
from brokerconfig.manifests.twins import Twins

_API_VERSION = f"{GROUP}/{VERSION}"
_STRIMZI = "KafkaTopics and KafkaUsers are skipped; `brokerconfig import FILE --engine kafka` converts them"


@dataclass(slots=True)
class Input:
    objects: list[Object] = field(default_factory=list)
    """The objects that pass their schema, as they would be stored."""
    refused: list[Object] = field(default_factory=list)
    """The named objects of our kinds that fail their schema."""
    problems: list[InputProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: int = 0
    skipped: int = 0
    """Documents of other kinds."""
    without_kind: int = 0
    """Those of them that are no Kubernetes objects, such as a chart's values."""


def load(paths: Sequence[Path | str], namespace: str, twins: Twins | None = None) -> Input:
    """`namespace` is for the objects that name none. Calls with the same one can share `twins`."""
    found, twins = Input(), twins or Twins()
    seen = set()
    for given in map(str, paths):
        is_folder = given != text.STDIN and Path(given).is_dir()
        for path in map(str, files_in(Path(given), found.notes)) if is_folder else [given]:
            if Path(path).resolve() not in seen:
                seen.add(Path(path).resolve())
                name = "<stdin>" if path == text.STDIN else path
                _InputFile(found, name, namespace, twins).read(path, is_folder)
    return found


@dataclass(frozen=True, slots=True)
class _InputFile:
    found: Input
    name: str
    namespace: str
    twins: Twins

    def read(self, path: str, in_folder: bool) -> None:
        self.found.files += 1
        data, found = None, self.found
        objects, refused, problems = len(found.objects), len(found.refused), len(found.problems)
        skipped = found.skipped
        try:
            data = text.read_bytes(path)
            content = text.decode(data)
            if b"\r---" in data:
                raise UnreadableError("ends its lines in CR alone, which kubectl misreads; save it with LF")
            self._take_each(content)
        except UnreadableError as error:
            if isinstance(error, TooLongError):
                # Judging the part that fits would only delay the refusal.
                del found.objects[objects:], found.refused[refused:], found.problems[problems:]
                found.skipped = skipped
            # A repository has files for other tools too, which need not be plain YAML.
            if in_folder and data is not None and GROUP.encode() not in data.replace(b"\0", b""):
                self._report(Severity.WARNING, f"was left out, since it {error}", error.line)
            else:
                self._report(Severity.DENIED, str(error), error.line)

    def _take_each(self, content: str) -> None:
        parser, twins, objects, problems = Parser(), self.twins, self.found.objects, self.found.problems
        for document, offset in split_documents(content):
            if twin := twins.find(document, self.name, offset):
                objects.append(twin)
                continue
            (body, line), sound = parser.parse(document, offset), (len(objects) + 1, len(problems))
            if body is not None:
                self._take(body, line)
            if (len(objects), len(problems)) == sound and objects[-1].written is body:
                twins.remember(document, offset, objects[-1])

    def _take(self, body: Any, line: int) -> None:
        if not isinstance(body, Map) or not isinstance(body.get("kind"), str):
            if _looks_like_ours(body):
                message = (
                    "is not a Kubernetes object; give it apiVersion, kind, metadata and spec, unindented"
                )
                self._report(Severity.DENIED, message, line)
            else:
                self.found.skipped += 1
                self.found.without_kind += isinstance(body, Map)
        elif body["kind"].endswith("List") and isinstance(body.get("items"), list):
            for item in body["items"]:
                self._take(item, getattr(item, "line", line))
        elif _is_meant_for_us(body):
            self._take_ours(body)
        elif schema := RELATED.get((str(body.get("apiVersion")), body["kind"])):
            stored, faults = schemas.conform(body, schema)
            if not faults and "sops" not in body:
                self.found.objects.append(Object.of(stored, self.namespace, self.name, body))
            elif body["kind"] == STATEFUL_SET and CLUSTER_LABEL in str(body.get("metadata")):
                self._deny(body, faults)
            else:
                self.found.skipped += 1
        else:
            self.found.skipped += 1
            if body["kind"] in ("KafkaTopic", "KafkaUser") and "strimzi" in str(body.get("apiVersion")):
                self.found.notes += [] if _STRIMZI in self.found.notes else [_STRIMZI]

    def _take_ours(self, body: Map) -> None:
        for path, first, line in itertools.islice(_duplicates(body, ()), schemas.MAX_FAULTS):
            message = f"is a duplicate key, and silently beats the one on line {first}; keep one"
            self._report(Severity.DENIED, message, line, _subject(body), path)
        if body["kind"] not in OUR_KINDS:
            fix = did_you_mean(hints.kind_meant(body["kind"]) or body["kind"][:100], OUR_KINDS)
            self._deny(body, [Finding("kind", f"is not a kind of {GROUP}; {fix}")])
            return
        stored, faults = schemas.admit(body)
        if body.get("apiVersion") != _API_VERSION:
            faults.insert(0, Finding("apiVersion", f"must be {_API_VERSION}"))
        self._deny(body, faults)
        nulls = _dropped_nulls(body["spec"], stored["spec"], "spec") if not faults else ()
        for path in itertools.islice(nulls, schemas.MAX_FAULTS):
            message = "is empty, which a server-side apply refuses, as Flux's does; remove it"
            self._report(Severity.WARNING, message, line_of(body, path), _subject(body), path)
        if not any(fault.path.startswith("metadata") for fault in faults) and "metadata" in stored:
            kept = self.found.refused if faults else self.found.objects
            kept.append(Object.of(stored, self.namespace, self.name, body))

    def _deny(self, body: Map, faults: Sequence[Finding]) -> None:
        for fault in faults:
            line = line_of(body, fault.path)
            self._report(Severity.DENIED, fault.message, line, _subject(body), fault.path)

    def _report(
        self, severity: Severity, message: str, line: int | None, subject: str = "", path: str = ""
    ) -> None:
        self.found.problems.append(InputProblem(severity, message, self.name, line, subject, path))


def _is_meant_for_us(body: Map) -> bool:
    """Another group may have a kind of the same name, but a slip in ours must not hide an object."""
    group, slash, _ = str(body.get("apiVersion")).partition("/")
    if body["kind"] not in OUR_KINDS or group == GROUP:
        return group == GROUP
    return not slash or bool(difflib.get_close_matches(group[:100].lower(), [GROUP], cutoff=0.75))


def _looks_like_ours(body: object) -> bool:
    """Recognises our object that has lost its kind to bad indentation, a missing space or a stray mark."""
    if isinstance(body, list):
        return any(map(_looks_like_ours, body))
    if isinstance(body, dict):
        return any("apiVersion" in key and _API_VERSION in f"{key}{value}" for key, value in body.items())
    return isinstance(body, str) and _API_VERSION in body


def _subject(body: Map) -> str:
    name = body["metadata"].get("name") if isinstance(body.get("metadata"), dict) else None
    return f"{body['kind']}/{name}" if isinstance(name, str) else str(body["kind"])


def _dropped_nulls(written: Any, stored: Any, path: str) -> Iterator[str]:
    if written == stored:
        return
    if isinstance(written, dict):
        for key, value in written.items():
            if key in stored:
                yield from _dropped_nulls(value, stored[key], path_of(path, key))
            else:
                yield path_of(path, key)
    elif isinstance(written, list):
        for index, pair in enumerate(zip(written, stored, strict=True)):
            yield from _dropped_nulls(*pair, f"{path}[{index}]")


def _duplicates(node: object, steps: tuple[str, ...]) -> Iterator[tuple[str, int, int]]:
    if isinstance(node, Map):
        for key, first, line in node.duplicates:
            yield path_of("".join(steps)[1:], key), first, line
        for key, value in node.items():
            if isinstance(value, (dict, list)):
                yield from _duplicates(value, (*steps, f".{key}"))
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from _duplicates(item, (*steps, f"[{index}]"))
