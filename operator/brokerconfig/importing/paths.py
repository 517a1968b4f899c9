"""Finds the paths that a broker misreads: with a backslash, or from a home directory."""

import re
from collections.abc import Iterable, Sequence

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.importing import ImportedKey, ImportSource

# After a drive letter any letter is suspect. Elsewhere, only one that no syntax has an escape for.
_UNMEANT = re.compile(r"(?<![\w\\])[A-Za-z]\\?:\\\w|(?<!\\)\\(?![abefnrtuvxLNPU0])\w")
_HOME = re.compile(r"(~|\$HOME|\$\{(HOME|user\.home)\})(?=/)")


def reject_misread(entries: Iterable[ImportedKey], sources: Sequence[ImportSource], catalog: Catalog) -> None:
    lines = {source.name: source.text.split("\n") for source in sources}
    for entry in entries:
        (name, number), key = entry.place, catalog.find(entry.name)
        if key and key.sensitive:  # its value is not taken from the file
            continue
        if entry.is_wanted and isinstance(entry.raw, str) and (home := _HOME.match(entry.raw)):
            entry.reject(f"begins with {home[0]}, which no broker fills in; write the whole path")
        if entry.is_wanted and number and isinstance(entry.raw, str) and "\\" not in entry.raw:
            statement = _statement(lines.get(name, []), number - 1)
            if _UNMEANT.search(re.sub(r"\s#.*", "", statement)):
                entry.reject("has a backslash, which is read as an escape and lost; write / or \\\\")


def _statement(lines: Sequence[str], first: int) -> str:
    last = first
    while last < len(lines) - 1 and lines[last].endswith("\\"):
        last += 1
    return "\n".join(lines[first : last + 1])
