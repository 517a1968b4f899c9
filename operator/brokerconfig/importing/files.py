"""Imports brokers' own files."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.importing import CannotImportError, Found, ImportedKey, ImportSource, Place
from brokerconfig.engines.registry import find_importer
from brokerconfig.importing import pools
from brokerconfig.importing.assembling import ImportOutcome, ImportRequest, assemble, pool_version
from brokerconfig.manifests import text
from brokerconfig.manifests.documents import parse_documents

# After a drive letter any letter is suspect. Elsewhere, only one that no syntax has an escape for.
_UNMEANT = re.compile(r"(?<![\w\\])[A-Za-z]\\?:\\\w|(?<!\\)\\(?![abefnrtuvxLNPU0])\w")
_HOME = re.compile(r"(~|\$HOME|\$\{(HOME|user\.home)\})(?=/)")


def import_files(request: ImportRequest, paths: list[str], now: datetime) -> ImportOutcome:
    engine = request.engine
    sources = [_read(path) for path in {Path(path).resolve(): path for path in paths}.values()]
    found = find_importer(engine.name).read_files(sources, request.catalog_version, request.name)
    entries = (entry for broker in found.brokers for entry in broker.entries)
    _reject_misread_paths(entries, sources, engine.catalog(request.catalog_version))
    version = _version(request, found)
    if not version and len(engine.versions) > 1 and found.brokers:
        found.notes.append(
            f"the keys were checked as for version {engine.versions[-1]}; --version names another"
        )
    name = request.name or pools.label(found.name) or engine.name
    request = replace(request, name=name, version=version, namespace=_namespace(request, found))
    laid_out = pools.of_files(engine, found.brokers, request.name, found.notes)
    if laid_out:
        names = ", ".join(pool.stateful_set for pool in laid_out)
        found.notes.append(f"the pools expect StatefulSets named {names}; --name changes the beginning")
    return assemble(request, found, laid_out, (), now)


def _read(path: str) -> ImportSource:
    name = "<stdin>" if path == text.STDIN else path
    with _reading(name):
        return source_of(name, text.read_bytes(path))


def source_of(name: str, data: bytes) -> ImportSource:
    def documents() -> list[Any]:
        with _reading(name):
            return [body for body, _ in parse_documents(content)]

    with _reading(name):
        content = text.decode(data)
    return ImportSource(name, content, documents)


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except text.UnreadableError as error:
        raise CannotImportError(str(error), Place(name, error.line)) from None


def _reject_misread_paths(
    entries: Iterable[ImportedKey], sources: Sequence[ImportSource], catalog: Catalog
) -> None:
    """A broker misreads a path with a backslash, or from a home directory."""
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


def _version(request: ImportRequest, found: Found) -> str:
    """Empty if neither the user nor the source names one that has a catalog."""
    if found.version is None:
        return request.version
    own = str(found.version.raw)
    found.others.append(found.version)
    if request.version not in ("", own):
        found.version.translate(f"{own} is replaced by {request.version}, as --version says")
    elif pool_version(request.engine, own):
        found.version.translate("became spec.version")
        return own
    else:
        found.version.translate(
            f"{own} is not supported in pools, and is replaced by {request.engine.versions[-1]}"
        )
    return request.version


def _namespace(request: ImportRequest, found: Found) -> str | None:
    if found.namespace is None:
        return request.namespace
    own = str(found.namespace.raw)
    found.others.append(found.namespace)
    if request.namespace not in (None, own):
        found.namespace.translate(f"{own} is replaced by {request.namespace}, as --namespace says")
    elif not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", own):
        found.namespace.reject("is not a namespace's name; pass --namespace")
    else:
        return own
    return request.namespace
