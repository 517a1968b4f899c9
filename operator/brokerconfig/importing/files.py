"""Imports brokers' own files."""

from dataclasses import replace
from datetime import datetime

from brokerconfig.engines.importing import find_importer
from brokerconfig.importing import pools
from brokerconfig.importing.assembling import Outcome, Request, assemble, known_version
from brokerconfig.importing.backslashes import reject_misread
from brokerconfig.importing.sources import read_sources


def import_files(request: Request, paths: list[str], now: datetime) -> Outcome:
    engine = request.engine
    sources = read_sources(paths)
    found = find_importer(engine.name).read_files(sources, request.catalog_version, request.name)
    entries = (entry for broker in found.brokers for entry in broker.entries)
    reject_misread(entries, sources, engine.catalog(request.catalog_version))
    version = request.version or (found.version if known_version(engine, found.version) else "")
    if not version and len(engine.versions) > 1 and found.brokers:
        found.notes.append(
            f"the keys were checked as for version {engine.versions[-1]}; --version names another"
        )
    request = replace(request, name=request.name or pools.label(found.name) or engine.name, version=version)
    laid_out = pools.of_files(engine, found.brokers, request.name, found.notes)
    if laid_out:
        names = ", ".join(pool.stateful_set for pool in laid_out)
        found.notes.append(f"the pools expect StatefulSets named {names}; --name changes the beginning")
    return assemble(request, found, laid_out, (), now)
