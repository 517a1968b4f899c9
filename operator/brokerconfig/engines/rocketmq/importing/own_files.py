"""The properties or TOML of a broker, a name server or a controller, for either engine."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brokerconfig.catalog.flattening import MAX_KEYS
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import same
from brokerconfig.engines import entries as reading
from brokerconfig.engines.importing import CannotImportError, Entry, Found, FoundBroker, Place, Source
from brokerconfig.engines.own_addresses import move_to_pods
from brokerconfig.engines.rocketmq import markers
from brokerconfig.engines.rocketmq.addresses import CONTROLLERS, NAME_SERVERS
from brokerconfig.engines.rocketmq.config.texts import typed
from brokerconfig.engines.rocketmq.config.traits import JAVA_OVERWRITTEN
from brokerconfig.engines.rocketmq.founding import CLUSTER_NAME
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, MASTER_ID, ROLES, SLAVE, prefix_of

_TABLE = re.compile(r"^[ \t]*+\[++([^\]\n=]++)\]+[ \t]*(?:#.*)?$", re.MULTILINE)
_ASSIGNMENT = re.compile(r"([^=#]++)=")
_IDENTITY = (CLUSTER_NAME, "brokerName")
_OWN_ADDRESSES = ("brokerIP1", "brokerIP2")
# The Rust broker's own conversion gives this one value to both of its settings.
_ROOT = "storePathRootDir"
_ROOTS = (f"broker.{_ROOT}", f"store.{_ROOT}")
# TOML's parser takes time with the square of a key's parts, and memory with its depth.
_LARGEST_TOML = 1 << 20
_LONG_KEY = re.compile(r"^(?:[^.=#\n]*+\.){64}", re.MULTILINE)
_SLIPS = {
    "\N{NO-BREAK SPACE}": "replace its no-break spaces with plain ones",
    "```": "remove the Markdown fence",
}
_USUAL_FIX = "text needs quotes, and a key may come only once"
_LARGEST_GROUP = 8
# After any update, Apache's broker rewrites its file with all of its keys, some five hundred.
_MOST_BY_HAND = 300


def read(sources: Sequence[Source], catalog: Catalog) -> Found:
    found = Found()
    for source in sources:
        role, entries = entries_of(source, catalog)
        found.brokers.append(broker_of(source.name, role, entries, catalog))
    has_controllers = any(CONTROLLER in broker.roles for broker in found.brokers)
    for entry in (entry for broker in found.brokers for entry in broker.entries):
        head, is_local = head_of(entry, catalog), reading.LOOPBACK.search(str(entry.raw))
        if head == NAME_SERVERS and is_local:
            entry.derive("is on loopback; the operator names the cluster's own name servers")
        elif head == CONTROLLERS and has_controllers:
            entry.derive("the operator names the pods of the controllers' pool")
        elif head == "haMasterAddress" and is_local:
            entry.derive("is on loopback; a slave learns of its master from the name servers")
    move_to_pods(found)
    return found


def entries_of(source: Source, catalog: Catalog) -> tuple[str, list[Entry]]:
    """The role that the file is for, and its keys with that role's prefix."""
    is_toml = source.name.endswith(".toml") or bool(_TABLE.search(source.text))
    written = _of_toml(source) if is_toml else reading.of_properties(source)
    role = max(ROLES, key=lambda role: sum(bool(catalog.find(prefix_of(role) + one.key)) for one in written))
    entries: list[Entry] = []
    for entry in written:
        name = prefix_of(role) + entry.key
        if name == _ROOT and not catalog.find(name):
            reason = f"this broker has two roots, {' and '.join(_ROOTS)}"
            entries += (replace(entry).translate(reason, root) for root in _ROOTS)
        else:
            entries.append(entry.translate(f"is a key of the role {role}", name) if role != BROKER else entry)
    reading.require_some_known(entries, catalog, source.name)
    if not is_toml:
        reading.doubt_properties(entries, catalog)
    if not is_toml and len(entries) > _MOST_BY_HAND:
        _drop_defaults(entries, catalog)
    return role, entries


def _drop_defaults(entries: Sequence[Entry], catalog: Catalog) -> None:
    for entry in entries:
        key = catalog.find(entry.name)
        is_default = key and key.default is not None and same(typed(key, entry.raw), key.default)
        if entry.name in _IDENTITY:
            continue
        if is_default or entry.raw == "" or entry.name in JAVA_OVERWRITTEN:
            entry.derive("is the broker's own value, which it wrote into the file after an update")


def broker_of(source: str, role: str, entries: list[Entry], catalog: Catalog) -> FoundBroker:
    by_head = {head_of(entry, catalog): entry for entry in entries}
    broker = FoundBroker(source, (role,), entries)
    is_elected = "enableControllerMode" in by_head and _is_true(by_head["enableControllerMode"])
    if role == BROKER and not is_elected:
        role_entry = by_head.get("brokerRole")
        is_slave = role_entry is not None and str(role_entry.raw).strip().upper() == SLAVE
        id = max(reading.whole_number(by_head.get("brokerId")) or 0, 0)
        # A broker gives a master the id 0, whatever its file says.
        broker.id = (id or 1) if is_slave else MASTER_ID
        broker.first_id = MASTER_ID if (broker.id or 0) < _LARGEST_GROUP else None
    for entry in entries:
        head, text = head_of(entry, catalog), str(entry.raw).strip()
        if markers.find([text]):
            entry.derive("is the operator's own")
        elif head == "brokerName" and entry.is_wanted:
            broker.group = re.sub(r"[^-_A-Za-z0-9]", "-", text)
            entry.derive("became the pool's group")
            if broker.group != text:
                entry.reject(f"a pool's group has only letters, digits, '-' and '_', so it is {broker.group}")
        elif head in ("brokerId", "brokerRole") and is_elected:
            entry.derive("the controller decides it")
        elif head == "brokerId":
            entry.derive("is the pool's firstId plus the pod's ordinal")
        elif head == "brokerRole" and text.upper() == SLAVE:
            entry.derive("every broker but id 0 is a slave")
        elif head in _OWN_ADDRESSES:
            entry.for_any_pod = "$(POD_FQDN)"
    return broker


def head_of(entry: Entry, catalog: Catalog) -> str:
    key = catalog.find(entry.name)
    return key.head if key and key.head else entry.name


def _is_true(entry: Entry) -> bool:
    return str(entry.raw).strip().lower() == "true"


def _of_toml(source: Source) -> list[Entry]:
    place = Place(source.name)
    if len(source.text) > _LARGEST_TOML:
        raise CannotImportError(f"is larger than {_LARGEST_TOML >> 20} MiB; is it a broker's file?", place)
    try:
        if _LONG_KEY.search(source.text):
            raise RecursionError
        tree = tomllib.loads(source.text)
    except RecursionError:
        raise CannotImportError("is nested too deep; flatten it", place) from None
    except ValueError as error:
        cause, _, position = str(error).partition(" (at line ")
        line = int(position.partition(",")[0]) if position else None
        fix = next((fix for sign, fix in _SLIPS.items() if sign in source.text), _USUAL_FIX)
        raise CannotImportError(f"is not valid TOML: {cause}; {fix}", Place(source.name, line)) from None
    entries, lines = list(reading.of_tree(tree, place)), dict(_lines(source.text))
    if len(entries) > MAX_KEYS:
        raise CannotImportError(reading.TOO_MANY_KEYS, place)
    return [replace(entry, place=Place(source.name, lines.get(entry.key))) for entry in entries]


def _lines(text: str) -> Iterator[tuple[str, int]]:
    """Only for the report: the parser tells no positions."""
    table = ""
    for number, line in enumerate(text.split("\n"), start=1):
        if header := _TABLE.match(line):
            table = f"{header[1]}."
        elif assignment := _ASSIGNMENT.match(line):
            yield re.sub(r"""[\s"']""", "", table + assignment[1]), number
