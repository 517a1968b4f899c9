"""Nested maps to dotted names, within limits that bound all later work."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.values import show

MAX_KEYS = 2000
MAX_NAME_LENGTH = 255
MAX_DEPTH = 16
MAX_LIST_ITEMS = 10_000
MAX_VALUE_BYTES = 32_767
MAX_TOTAL_BYTES = 256 * 1024

SECRET_KEY_REF = "secretKeyRef"

# No character of these needs quoting or escaping in a properties file or in a shell.
_SAFE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*(?:\.[A-Za-z0-9_-]+)*")


@dataclass(slots=True)
class Flat:
    entries: list[tuple[str, object]] = field(default_factory=list)
    """Dotted name and raw value. A name comes twice if it was written both nested and dotted."""
    faults: list[Finding] = field(default_factory=list)


class _TooMuchError(Exception):
    pass


def flatten(raw: Mapping[str, object], path: str, named_lists: Collection[str] = ()) -> Flat:
    walk = _Flattener(path, named_lists)
    try:
        walk.visit(raw, "", depth=1)
    except _TooMuchError as error:
        return Flat(faults=[Finding(path, str(error))])
    return walk.flat


def path_of(path: str, name: str) -> str:
    return f"{path}.{name}" if path and name else path or name


class _Flattener:
    def __init__(self, path: str, named_lists: Collection[str]) -> None:
        self.flat = Flat()
        self._named_lists = named_lists
        self._path = path
        self._names = 0
        self._bytes = 0

    def visit(self, raw: Mapping[str, object], parent: str, depth: int) -> None:
        for part, value in raw.items():
            # Maps count too: YAML aliases can make very many of them from a short file.
            self._names += 1
            if self._names > MAX_KEYS:
                raise _TooMuchError(f"has more than {MAX_KEYS} keys; remove those that are not needed")
            name = path_of(parent, str(part)) if part != "" else f"{parent}."
            if problem := _name_problem(part, name):
                self._refuse(parent, problem)
            elif name in self._named_lists and isinstance(value, list | tuple):
                self.visit(self._by_name(name, value), name, depth + 1)
            elif not isinstance(value, Mapping) or not value or SECRET_KEY_REF in value:
                self._take(name, value)
            elif depth == MAX_DEPTH:
                self._refuse(name, f"is nested more than {MAX_DEPTH} deep; write the key with dots")
            else:
                self.visit(value, name, depth + 1)

    def _by_name(self, parent: str, items: Sequence[object]) -> dict[str, object]:
        found: dict[str, object] = {}
        for index, item in enumerate(items[: MAX_KEYS + 1]):
            fields = dict(item) if isinstance(item, Mapping) else {}
            name = fields.pop("name", None)
            if not isinstance(name, str) or not _SAFE_NAME.fullmatch(name) or "." in name:
                self._refuse(
                    f"{parent}[{index}]", "must be a map with a name of letters, digits, '-' and '_'"
                )
            elif name in found:
                self._refuse(f"{parent}[{index}]", f"has the name {name}, like an earlier one; rename it")
            elif not fields:
                self._refuse(f"{parent}[{index}]", "has nothing but a name; complete it, or remove it")
            else:
                found[name] = fields
        return found

    def _take(self, name: str, value: object) -> None:
        items = value if isinstance(value, list | tuple) else [value]
        if len(items) > MAX_LIST_ITEMS:
            self._refuse(name, f"has more than {MAX_LIST_ITEMS} items; shorten the list")
            return
        size = sum(_size(item) + 1 for item in items) - 1
        if size > MAX_VALUE_BYTES:
            self._refuse(name, f"is longer than {MAX_VALUE_BYTES} bytes; shorten it")
            return
        self._bytes += len(name) + size
        if self._bytes > MAX_TOTAL_BYTES:
            raise _TooMuchError(f"is larger than {MAX_TOTAL_BYTES // 1024} KiB; shorten the longest values")
        self.flat.entries.append((name, value))

    def _refuse(self, name: str, message: str) -> None:
        self.flat.faults.append(Finding(path_of(self._path, name), message))


def _size(item: object) -> int:
    return len(item[: MAX_VALUE_BYTES + 1].encode(errors="replace")) if isinstance(item, str) else 1


def _name_problem(part: object, name: str) -> str | None:
    if not isinstance(part, str):
        return f"YAML did not read the key {show(name)} as text; put it in quotes"
    if "=" in name:
        # What follows the sign is a value, and may be a secret.
        return f"the key {show(name.partition('=')[0])} is followed by '='; write it as 'key: value'"
    if len(name) > MAX_NAME_LENGTH:
        return f"the key {show(name[:40])}... is longer than {MAX_NAME_LENGTH} characters; shorten it"
    if not _SAFE_NAME.fullmatch(name):
        return f"{name!a} is not a key name; use letters, digits, '-' and '_', joined by single dots"
    return None
