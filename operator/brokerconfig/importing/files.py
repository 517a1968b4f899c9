"""Imports brokers' own files."""

import re
from dataclasses import replace
from datetime import datetime

from brokerconfig.engines.importing import Found
from brokerconfig.engines.registry import find_importer
from brokerconfig.importing import pools
from brokerconfig.importing.assembling import ImportOutcome, ImportRequest, assemble, known_version
from brokerconfig.importing.paths import reject_misread
from brokerconfig.importing.sources import read_sources


def import_files(request: ImportRequest, paths: list[str], now: datetime) -> ImportOutcome:
    engine = request.engine
    sources = read_sources(paths)
    found = find_importer(engine.name).read_files(sources, request.catalog_version, request.name)
    entries = (entry for broker in found.brokers for entry in broker.entries)
    reject_misread(entries, sources, engine.catalog(request.catalog_version))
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


def _version(request: ImportRequest, found: Found) -> str:
    """Empty if neither the user nor the source names one that has a catalog."""
    if found.version is None:
        return request.version
    own = str(found.version.raw)
    found.others.append(found.version)
    if request.version not in ("", own):
        found.version.translate(f"{own} is replaced by {request.version}, as --version says")
    elif known_version(request.engine, own):
        found.version.translate("became spec.version")
        return own
    else:
        found.version.translate(f"{own} has no catalog, and is replaced by {request.engine.versions[-1]}")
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
