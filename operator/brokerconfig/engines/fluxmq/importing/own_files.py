"""A node's YAML file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from brokerconfig.catalog.flattening import MAX_KEYS
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Type
from brokerconfig.engines import entries as reading
from brokerconfig.engines.fluxmq.bootstrapping import NODE_ID
from brokerconfig.engines.fluxmq.config import families
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.listeners import SLOTS
from brokerconfig.engines.fluxmq.importing import network, queues
from brokerconfig.engines.importing import (
    CannotImportError,
    Found,
    FoundBroker,
    ImportedKey,
    ImportSource,
    Place,
)

_PEER = re.compile(r"cluster\.(transport|raft)\.peers\..+")
_RENAMED = re.compile(r"it is now (\S+)")


def read(sources: Sequence[ImportSource], version: str) -> Found:
    found = Found()
    for source in sources:
        entries, listed = entries_of(source, broker_catalog(version))
        broker = broker_of(source.name, entries)
        network.split_plain_listeners(broker)
        # A number in a name, as in node2, may be in its paths too.
        name = next((str(entry.raw) for entry in entries if entry.name == NODE_ID), "")
        if len(sources) > 1 and (number := re.search(r"[0-9]{1,4}$", name)):
            broker.id = int(number[0])
        found.brokers.append(broker)
        found.queues += (queues.of_declaration(body, place) for body, place in listed)
    if not found.queues:
        found.notes.append(
            "with no queues FluxMQ makes one, mqtt, that takes all of $queue/#; the operator does not"
        )
    if len({other.id for other in found.brokers} - {None}) < len(found.brokers):
        for broker in found.brokers:
            broker.id = None
    network.fit_to_pods(found)
    return found


def entries_of(
    source: ImportSource, catalog: Catalog
) -> tuple[list[ImportedKey], list[tuple[Mapping[str, Any], Place]]]:
    """The broker's keys, and each queue's declaration."""
    documents, place = source.documents(), Place(source.name)
    if len(documents) > 1:
        raise CannotImportError("has more than one YAML document, which FluxMQ refuses; keep one", place)
    tree = documents[0] if documents and isinstance(documents[0], Mapping) else {}
    entries: list[ImportedKey] = []
    listed: list[tuple[Mapping[str, Any], Place]] = []
    for entry in reading.of_tree(tree, place):
        if entry.key == "queues":
            listed += _named_items(entry, entries)
        elif entry.key in families.NAMED_LISTS:
            entries += list(_of_named_list(entry, entries))
        else:
            entries.append(entry)
    if len(entries) > MAX_KEYS:
        raise CannotImportError(reading.TOO_MANY_KEYS, place)
    for entry in entries:
        if not catalog.find(entry.name) and (now := _RENAMED.fullmatch(catalog.advice(entry.name) or "")):
            entry.translate(f"is now {now[1]}", now[1])
        as_go_reads(entry, catalog)
    if not listed:
        reading.require_some_known(entries, catalog, source.name)
    return entries, listed


def as_go_reads(entry: ImportedKey, catalog: Catalog) -> None:
    key = catalog.find(entry.name)
    if entry.raw is None:
        entry.derive("has no value, so the default applies")
    elif key and key.type is Type.STRING and not key.prepare and type(entry.raw) is int:
        entry.raw = str(entry.raw)


def broker_of(source: str, entries: list[ImportedKey]) -> FoundBroker:
    for entry in entries:
        if _PEER.fullmatch(entry.name):
            entry.derive("the peers are the pods")
        elif entry.name == "cluster.raft.bind_addr":
            entry.for_any_pod = f"$(POD_FQDN):{str(entry.raw).rpartition(':')[2]}"
        elif entry.name == "cluster.transport.bind_addr":
            entry.for_any_pod = f"0.0.0.0:{str(entry.raw).rpartition(':')[2]}"
    # FluxMQ opens these unless told otherwise, where the operator opens only MQTT.
    open_ports = {slot.key("addr"): slot.address for slot in SLOTS if slot.address}
    return FoundBroker(source, ("broker",), entries, unwritten=open_ports)


def _named_items(
    entry: ImportedKey, rejected: list[ImportedKey]
) -> Iterator[tuple[Mapping[str, Any], Place]]:
    if not isinstance(entry.raw, list | None):
        rejected.append(entry.reject("must be a list of maps, each with a name"))
        return
    for index, item in enumerate(entry.raw or ()):
        place = Place(entry.place.source, getattr(item, "line", entry.place.line))
        if isinstance(item, Mapping) and isinstance(item.get("name"), str | int):
            yield item, place
        else:
            rejected.append(
                ImportedKey(f"{entry.key}.{index}", None, place).reject("must be a map with a name")
            )


def _of_named_list(entry: ImportedKey, rejected: list[ImportedKey]) -> Iterator[ImportedKey]:
    seen = set()
    for item, place in _named_items(entry, rejected):
        name = re.sub(r"[^-\w]", "-", str(item["name"]), flags=re.ASCII)
        if name in seen:
            yield ImportedKey(f"{entry.key}.{name}", None, place).reject(
                "an earlier one has that name; rename it"
            )
            continue
        seen.add(name)
        for field in reading.of_tree(item, place, f"{entry.key}.{name}"):
            if field.key != f"{entry.key}.{name}.name":
                yield field
            elif name != str(item["name"]):
                yield field.reject(f"may have only letters, digits, '-' and '_', so it is now {name}")
