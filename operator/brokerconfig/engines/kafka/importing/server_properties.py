"""A node's own file, and the plugins that it names."""

import glob
import re
from collections.abc import Sequence

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines import entries as reading
from brokerconfig.engines.importing import FoundBroker, ImportedKey, ImportSource
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.bootstrapping import BOOTSTRAP_SERVERS, VOTERS
from brokerconfig.engines.kafka.config import addresses, secrets
from brokerconfig.engines.kafka.config.traits import LOGGER_PREFIX
from brokerconfig.engines.kafka.importing import guards
from brokerconfig.engines.kafka.importing.network import text_of

_HOST = re.compile(r"(?<=://)(?:\[[^\]]*\]|[^:,${}\s]+)(?=:[0-9])")
_QUORUM = "the quorum is that of the running brokers, or else of the pools with the role controller"
_IDENTITY = {
    "node.id": "is the pool's firstId plus the pod's ordinal",
    "broker.id": "is the pool's firstId plus the pod's ordinal",
    "process.roles": "became the pool's roles",
    VOTERS: _QUORUM,
    BOOTSTRAP_SERVERS: _QUORUM,
}
_RENAMED = {"delegation.token.master.key": "delegation.token.secret.key"}
_ZOOKEEPER_AUTHORIZERS = (
    "kafka.security.auth.SimpleAclAuthorizer",
    "kafka.security.authorizer.AclAuthorizer",
)
_PREFIXES = {
    "remote.log.storage.manager.impl.prefix": "rsm.config.",
    "remote.log.metadata.manager.impl.prefix": "rlmm.config.",
}
_NAMES_A_CLASS = re.compile(r".+\.(class|class\.name|reporters)")
_FOREIGN_CLASS = re.compile(r"(?:^|,)\s*(?!org\.apache\.kafka\.|kafka\.)\w")


def read(source: ImportSource, catalog: Catalog) -> FoundBroker:
    entries = reading.of_properties(source)
    reading.require_some_known(entries, catalog, source.name)
    reading.doubt_properties(entries, catalog, guards.RESTRICTING)
    broker = broker_of(source.name, entries)
    for entry in entries:
        if entry.name.startswith(LOGGER_PREFIX):
            entry.reject("Kafka reads no log level from this file; set it in spec.config to have it applied")
        elif entry.name in _RENAMED:
            entry.translate(f"is now {_RENAMED[entry.name]}", _RENAMED[entry.name])
        elif entry.name == guards.AUTHORIZER and text_of(entry).strip() in _ZOOKEEPER_AUTHORIZERS:
            entry.raw = guards.STANDARD_AUTHORIZER
            entry.translate(f"needed ZooKeeper, and is now {entry.raw}; the ACLs are not imported")
    point_out_plugins(entries)
    return broker


def broker_of(source: str, entries: list[ImportedKey]) -> FoundBroker:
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
            entry.for_any_pod = _HOST.sub("$(POD_FQDN)", text_of(entry))
    first_id = id
    voters = {voter.partition("@")[0] for voter in addresses.items(text_of(by_name.get(VOTERS)))}
    while first_id and CONTROLLER in roles and str(first_id - 1) in voters:
        first_id -= 1
    return FoundBroker(source, roles, entries, id, first_id, plugin_keys=plugin_key_globs(entries))


def _roles(by_name: dict[str, ImportedKey]) -> tuple[str, ...]:
    if entry := by_name.get("process.roles"):
        roles = tuple(sorted({*re.findall(r"\w+", text_of(entry).partition("#")[0].lower())}))
        if roles and {BROKER, CONTROLLER}.issuperset(roles):
            return roles
        entry.reject("must be broker, controller or both; the pool's roles follow from the listeners")
    # The roles are missing, as in a file from the time of ZooKeeper or in a part of a file.
    values = {name: text_of(entry) for name, entry in by_name.items()}
    if "zookeeper.connect" in values:
        return (BROKER,)
    names = {listener.partition(":")[0].upper() for listener in addresses.items(values.get("listeners"))}
    for_controllers = names & {*addresses.controller_names(values)}
    if not for_controllers:
        return (BROKER,) if names else (BROKER, CONTROLLER)
    return (CONTROLLER,) if names == for_controllers else (BROKER, CONTROLLER)


def plugin_key_globs(entries: Sequence[ImportedKey]) -> list[str]:
    declared = {entry.name: text_of(entry).strip() for entry in entries if entry.is_wanted}
    return [f"{glob.escape(declared.get(key) or usual)}*" for key, usual in _PREFIXES.items()]


def point_out_plugins(entries: Sequence[ImportedKey]) -> None:
    for entry in entries:
        if entry.is_wanted and _NAMES_A_CLASS.fullmatch(entry.name) and _FOREIGN_CLASS.search(text_of(entry)):
            entry.keep("is a plugin, which the image must have, and which loses each key that is rejected")
