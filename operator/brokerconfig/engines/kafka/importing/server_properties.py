"""A node's own file."""

import re

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines import entries as reading
from brokerconfig.engines.importing import CannotImportError, Entry, FoundBroker, Source
from brokerconfig.engines.kafka import addresses, secrets
from brokerconfig.engines.kafka.config.traits import LOGGER_PREFIX
from brokerconfig.engines.kafka.founding import BOOTSTRAP_SERVERS, VOTERS
from brokerconfig.engines.kafka.roles import BROKER, CONTROLLER

_HOST = re.compile(r"(?<=://)(?:\[[^\]]*\]|[^:,${}\s]+)(?=:[0-9])")
_QUORUM = "the quorum is that of the running brokers, or else of the pools with the role controller"
_IDENTITY = {
    "node.id": "is the pool's firstId plus the pod's ordinal",
    "broker.id": "is the pool's firstId plus the pod's ordinal",
    "process.roles": "became the pool's roles",
    VOTERS: _QUORUM,
    BOOTSTRAP_SERVERS: _QUORUM,
}


def read(source: Source, catalog: Catalog) -> FoundBroker:
    entries = reading.of_properties(source)
    reading.require_some_known(entries, catalog, source.name)
    broker = broker_of(source.name, entries)
    reading.doubt_properties(entries, catalog)
    for entry in entries:
        if entry.name.startswith(LOGGER_PREFIX):
            entry.reject("Kafka reads no log level from this file; set it in spec.config to have it applied")
        elif entry.name == "listeners" and entry.is_wanted and _HOST.search(_text(entry)):
            entry.for_any_pod = _HOST.sub(lambda host: host[0] if _is_any(host[0]) else "", _text(entry))
    return broker


def broker_of(source: str, entries: list[Entry]) -> FoundBroker:
    by_name = {entry.name: entry for entry in entries}
    id = reading.whole_number(by_name.get("node.id") or by_name.get("broker.id"))
    id = None if id is None or id < 0 else id
    roles = _roles(by_name)
    for entry in entries:
        if entry.name in _IDENTITY:
            entry.derive(_IDENTITY[entry.name])
        elif secrets.as_declared({entry.name: ""}).keys() != {entry.name}:
            entry.derive("is the operator's own")
        elif entry.name == "advertised.listeners":
            entry.for_any_pod = _HOST.sub("$(POD_FQDN)", _text(entry))
    first_id = id
    voters = {one.partition("@")[0] for one in addresses.items(_text(by_name.get(VOTERS)))}
    while first_id and CONTROLLER in roles and str(first_id - 1) in voters:
        first_id -= 1
    return FoundBroker(source, roles, entries, id, first_id)


def _roles(by_name: dict[str, Entry]) -> tuple[str, ...]:
    if entry := by_name.get("process.roles"):
        roles = tuple(sorted(set(addresses.items(_text(entry).lower()))))
        if not roles or not {BROKER, CONTROLLER}.issuperset(roles):
            raise CannotImportError("process.roles must be broker, controller or both", entry.place)
        return roles
    # As in a file from the time of ZooKeeper, or a part of one.
    values = {name: _text(one) for name, one in by_name.items()}
    is_combined = "listeners" not in values or addresses.controller_listener(values)
    return (BROKER, CONTROLLER) if is_combined and "zookeeper.connect" not in values else (BROKER,)


def _text(entry: Entry | None) -> str:
    raw = entry.raw if entry else ""
    return ",".join(raw) if isinstance(raw, tuple) else str(raw)


def _is_any(host: str) -> bool:
    return host in ("0.0.0.0", "[::]")
