"""The properties or TOML of a broker, a name server or a controller, for either engine."""

import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brokerconfig.catalog.flattening import MAX_KEYS
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import typed
from brokerconfig.catalog.values import same
from brokerconfig.engines import entries as reading
from brokerconfig.engines.importing import (
    CannotImportError,
    Found,
    FoundBroker,
    ImportedKey,
    ImportSource,
    Place,
)
from brokerconfig.engines.rocketmq import files
from brokerconfig.engines.rocketmq.addresses import PORTS
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME
from brokerconfig.engines.rocketmq.config.traits import JAVA_OVERWRITTEN
from brokerconfig.engines.rocketmq.flavours import JAVA, RUST
from brokerconfig.engines.rocketmq.importing import guards, network
from brokerconfig.engines.rocketmq.importing.guards import word_of
from brokerconfig.engines.rocketmq.roles import (
    BROKER,
    CONTROLLER,
    MASTER_ID,
    NAME_SERVER,
    ROLES,
    SLAVE,
    prefix_of,
)

_TABLE = re.compile(r"^[ \t]*+\[++([^\]\n=]++)\]+[ \t]*(?:#.*)?$", re.MULTILINE)
_ASSIGNMENT = re.compile(r"([^=#]++)=")
_IDENTITY = (CLUSTER_NAME, "brokerName")
_OWN_ADDRESSES = ("brokerIP1", "brokerIP2")
# The Rust broker's own conversion gives this one value to both of its settings.
_ROOT = "storePathRootDir"
_ROOTS = (f"broker.{_ROOT}", f"store.{_ROOT}")
# Before 1.0 the Rust broker had these tables at the top of its file.
_OLDER_TABLES = (
    "brokerIdentity",
    "brokerServerConfig",
    "storeConfig",
    "timerWheelConfig",
    "topicQueueConfig",
)
_ELECTED = "enableControllerMode"
_LIKELY_A_SLIP = 0.87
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
_EMBEDS_CONTROLLER = "enableControllerInNamesrv"
_OTHER_CONTROLLERS = re.compile(
    r"jRaft\w+|nodeId|listenAddr|raft[A-Z]\w+|controllerPeers|storage(Path|Backend)"
    r"|(electionTimeout|heartbeatInterval)Ms"
)
"""The keys of the Rust controller and of Apache's jRaft one. The operator runs neither."""

# Each Rust program reads these, though the catalog does not have them for each role.
_OF_ANY_ROLE = re.compile(r"(tls|logging|observability)\..+")
_FILE_NAMES = {
    NAME_SERVER: re.compile(r"(?i)name.?se?rv[^/]*$"),
    CONTROLLER: re.compile(r"(?i)controller[^/]*$"),
}


def read(sources: Sequence[ImportSource], catalog: Catalog) -> Found:
    found = Found()
    for source in sources:
        role, entries = entries_of(source, catalog)
        _replace_older_acls(entries, catalog)
        for own_role, own in _by_process(role, entries).items():
            found.brokers.append(broker_of(source.name, own_role, own, catalog))
    heads = {entry: head_of(entry, catalog) for broker in found.brokers for entry in broker.entries}
    network.fit_to_pods(found, heads)
    switches = (entry for entry, head in heads.items() if head == _ELECTED and entry.is_wanted)
    is_elected = "true" in map(word_of, switches)
    network.add_controllers(found, is_elected)
    for broker in (other for other in found.brokers if BROKER in other.roles and not is_elected):
        # A pool of controllers would otherwise turn it on.
        broker.unwritten = {_ELECTED: False}
    return found


def _replace_older_acls(entries: list[ImportedKey], catalog: Catalog) -> None:
    """Neither broker reads aclEnable any more, so with that alone it would let everybody in."""
    by_head = {head_of(entry, catalog): entry for entry in entries if entry.is_wanted}
    old = [entry for entry in entries if entry.name == "aclEnable"]
    if not old or word_of(old[-1]) == "false":
        return
    old[-1].derive(f"is read no more; {guards.LOGIN} and {guards.RULES} take its place")
    for name in (guards.LOGIN, guards.RULES, "migrateAuthFromV1Enabled"):
        if name not in by_head:
            entries.append(
                ImportedKey(name, True, old[-1].place).translate("is true, in the place of aclEnable")
            )


def _by_process(role: str, entries: list[ImportedKey]) -> dict[str, list[ImportedKey]]:
    """A controller that ran inside a name server gets pods of its own."""
    switch = next((it for it in entries if it.key == _EMBEDS_CONTROLLER and word_of(it) == "true"), None)
    if role != NAME_SERVER or switch is None:
        return {role: entries}
    switch.derive("the controllers are a pool of their own")
    moved = [entry for entry in entries if _roles_with(entry.key) == [CONTROLLER]]
    own = [_in_role(ImportedKey(entry.key, entry.raw, entry.place), CONTROLLER) for entry in moved]
    return {role: [entry for entry in entries if entry not in moved], CONTROLLER: own}


def _in_role(entry: ImportedKey, role: str, catalog: Catalog | None = None) -> ImportedKey:
    prefix = prefix_of(role)
    entry.name = prefix + entry.key
    entry.translate(f"is a key of the role {role}")
    if role == CONTROLLER and _OTHER_CONTROLLERS.fullmatch(entry.key):
        entry.if_unknown = "is for another controller than Apache's with DLedger, which the operator runs"
    elif role == CONTROLLER and entry.key == "controllerType" and str(entry.raw).strip() != "DLedger":
        entry.reject("the operator runs Apache's controller with DLedger, and no other")
    elif entry.key.startswith("tls."):
        entry.if_unknown = f"the operator cannot configure TLS for the role {role}"
    else:
        names = [key.name.removeprefix(prefix) for key in catalog or () if key.name.startswith(prefix)]
        close = [] if entry.key in names else difflib.get_close_matches(entry.key, names, 1, _LIKELY_A_SLIP)
        fix = f"did you mean {close[0]}?" if close else "leave it out"
        entry.if_unknown = f"is not a key that the operator knows for the role {role}; {fix}"
    return entry


def _from_older_layout(entry: ImportedKey, catalog: Catalog) -> None:
    table, _, rest = entry.key.partition(".")
    if table in _OLDER_TABLES and not catalog.find(entry.key):
        places = (f"store.{rest}",) if table == "storeConfig" else (f"broker.{entry.key}", f"broker.{rest}")
        if name := next(filter(catalog.find, (*places, rest)), None):
            entry.translate(f"is now {name}", name)


def entries_of(source: ImportSource, catalog: Catalog) -> tuple[str, list[ImportedKey]]:
    """The role that the file is for, and its keys with that role's prefix."""
    is_toml = source.name.endswith(".toml") or bool(_TABLE.search(source.text))
    written = _of_toml(source) if is_toml else reading.of_properties(source)
    for entry in written:
        _from_older_layout(entry, catalog)
    role = _role_of_file(source.name, written)
    entries: list[ImportedKey] = []
    for entry in written:
        if role != BROKER:
            entries.append(_in_role(entry, role, catalog))
        elif entry.name == _ROOT and not catalog.find(_ROOT):
            reason = f"this broker has two roots, {' and '.join(_ROOTS)}"
            entries += (replace(entry).translate(reason, root) for root in _ROOTS)
        else:
            entries.append(entry)
    if not any(_roles_with(entry.key) for entry in entries if role != BROKER):
        reading.require_some_known(entries, catalog, source.name)
    if not is_toml:
        reading.doubt_properties(entries, catalog, guards.RESTRICTING)
    if not is_toml and len(entries) > _MOST_BY_HAND:
        _drop_defaults(entries, catalog)
    return role, entries


def _drop_defaults(entries: Sequence[ImportedKey], catalog: Catalog) -> None:
    for entry in (entry for entry in entries if entry.name not in _IDENTITY):
        key = catalog.find(entry.name)
        is_default = key and key.default is not None and same(typed(key, entry.raw), key.default)
        if is_default or entry.raw == "" or entry.name in JAVA_OVERWRITTEN:
            entry.derive("is the broker's own value, which it wrote into the file after an update")


def broker_of(source: str, role: str, entries: list[ImportedKey], catalog: Catalog) -> FoundBroker:
    by_head = {head_of(entry, catalog): entry for entry in entries}
    broker = FoundBroker(source, (role,), entries)
    is_elected = word_of(by_head.get(_ELECTED)) == "true"
    # DLedger's members have no ids of their own, and become a master and its slaves.
    has_dledger = word_of(by_head.get("enableDLegerCommitLog")) == "true"
    if role == BROKER and not is_elected and not has_dledger:
        is_slave = word_of(by_head.get("brokerRole")) == SLAVE.lower()
        id = max(reading.whole_number(by_head.get("brokerId")) or 0, 0)
        # A broker gives a master the id 0, whatever its file says.
        broker.id = (id or 1) if is_slave else MASTER_ID
        broker.first_id = MASTER_ID if (broker.id or 0) < _LARGEST_GROUP else None
    for entry in entries:
        head, text = head_of(entry, catalog), str(entry.raw).strip()
        if files.find_mark([text]):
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


def head_of(entry: ImportedKey, catalog: Catalog) -> str:
    key = catalog.find(entry.name)
    return key.head if key and key.head else entry.name


def _of_toml(source: ImportSource) -> list[ImportedKey]:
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


def _roles_with(key: str) -> list[str]:
    if _OTHER_CONTROLLERS.fullmatch(key):
        return [CONTROLLER]
    catalogs = [flavour.catalog(flavour.versions[-1]) for flavour in (JAVA, RUST)]
    return [role for role in ROLES if any(catalog.find(prefix_of(role) + key) for catalog in catalogs)]


def _role_of_file(name: str, entries: Sequence[ImportedKey]) -> str:
    """The keys that only one role has decide. Without such a key, the port does, and then the file's name."""
    values = {entry.key: word_of(entry) for entry in entries}
    if values.get(_EMBEDS_CONTROLLER) == "true":
        return NAME_SERVER
    having = [_roles_with(entry.name) for entry in entries if not _OF_ANY_ROLE.fullmatch(entry.key)]
    only = Counter(roles[0] for roles in having if len(roles) == 1)
    shared = Counter(role for roles in having for role in roles)
    return max(
        ROLES,
        key=lambda role: (
            only[role],
            shared[role],
            values.get("listenPort") == str(PORTS[role]),
            role != BROKER and bool(_FILE_NAMES[role].search(name)),
        ),
    )
