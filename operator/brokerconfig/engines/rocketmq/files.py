"""A node's file. Its first lines, which are comments, tell start.sh what to start.

The file also holds a mark, which the process that started on it reports back with its configuration.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Bootstrap, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.rocketmq import addresses, live
from brokerconfig.engines.rocketmq.config.traits import AUTO_CREATE, SYSTEM_TOPIC_GUARD
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour
from brokerconfig.engines.rocketmq.roles import (
    BROKER,
    NAME_SERVER,
    POD_KEY,
    ROLE_KEY,
    ROLES,
    SLAVE,
    prefix_of,
)

# Java echoes a key that it does not know. Rust refuses one, so a text that it leaves unread is borrowed.
JAVA_CARRIER = "brokerconfigRevision"
_NAME_SERVER_CARRIER = "nameserver.productEnvName"
_BROKER_CARRIERS = ("maintenancePolicySha256", "rocksdbBackupDir")

_MARK = re.compile(r"brokerconfig/([^/\s]*)/([^/\s]*)(/creating)?")

BLACK_LIST = "configBlackList"

_HEADER_LINE = re.compile(r"^# ([a-z-]+)=(.*)$", re.MULTILINE)
# Set live, this one breaks every send.
_ALWAYS_LOCKED = ("flushDiskType",)


class Mark(NamedTuple):
    pod: str
    marker: str
    creates_topics: bool = False
    """For the Rust broker, whose sends go by the value in its file."""

    def __str__(self) -> str:
        return f"brokerconfig/{self.pod}/{self.marker}{'/creating' * self.creates_topics}"


def carrier(flavour: Flavour, role: str, values: Values) -> str:
    """The key that holds the mark in a file with these values."""
    if flavour is JAVA:
        return prefix_of(role) + JAVA_CARRIER
    if role == NAME_SERVER:
        return _NAME_SERVER_CARRIER
    return _BROKER_CARRIERS[_BROKER_CARRIERS[0] in values]


def find_mark(texts: Iterable[object]) -> Mark | None:
    found = (_MARK.fullmatch(text) for text in texts if isinstance(text, str))
    return next((Mark(mark[1], mark[2], bool(mark[3])) for mark in found if mark), None)


def check_room(flavour: Flavour, role: str, values: Values) -> Iterator[Finding]:
    key = carrier(flavour, role, values)
    is_read = (key == _NAME_SERVER_CARRIER and values.get("nameserver.clusterTest")) or (
        key == _BROKER_CARRIERS[1] and values.get("storeType") == "RocksDB"
    )
    if key in values or is_read:
        rivals = ("nameserver.clusterTest",) if role == NAME_SERVER else _BROKER_CARRIERS[:1]
        message = (
            f"the operator needs {key} to tell which file a process runs, so it cannot be in use; "
            f"remove {key if key in values else rivals[0]}"
        )
        yield finding(message, key, *rivals)


def render(engine: Flavour, values: Values, marker: str, bootstrap: Bootstrap) -> str:
    role, pod = str(values[ROLE_KEY]), str(values[POD_KEY])
    flavour = engine.of_role(role)
    catalog = flavour.catalog(flavour.versions[-1])
    keys = {key: value for key, value in values.items() if key not in (ROLE_KEY, POD_KEY)}
    creates = flavour is not JAVA and role == BROKER and bool(catalog.effective(AUTO_CREATE, values))
    keys[carrier(flavour, role, keys)] = str(Mark(pod, marker, creates))
    header: dict[str, object] = {"start": f"{flavour.language}-{role}"}
    if role == BROKER:
        header["cluster-id"] = bootstrap.cluster_id
        if port := addresses.own_name_server(values, pod):
            header["own-name-server"] = port
        if flavour is JAVA:
            keys[BLACK_LIST] = _locking(catalog, keys)
    lines = "".join(f"# {name}={' '.join(str(value).split())}\n" for name, value in header.items())
    return f"# Written by brokerconfig, which undoes any edit.\n{lines}{flavour.syntax.render(catalog, keys)}"


def read_file(engine: Flavour, catalog: Catalog, text: str) -> Report | None:
    header = dict(_HEADER_LINE.findall(text))
    role = header.get("start", "").partition("-")[2]
    if role not in ROLES:
        return None
    try:
        values = engine.of_role(role).syntax.parse(catalog, text, prefix_of(role))
    except ValueError:
        return None
    mark = find_mark(values.values())
    if mark is None:
        return None
    values = {key: value for key, value in values.items() if value != str(mark)}
    if role == BROKER and engine is JAVA:
        values = _unlocked(values)
    report = Report(header.get("cluster-id", ""), mark.marker, effective=values, started=values)
    if role != BROKER or not live.may_create_topics(values.get("brokerRole") != SLAVE, values):
        return report
    started_on = bool(catalog.effective(AUTO_CREATE, values))
    needs_restart = live.keys_needing_restart(engine, values.get(SYSTEM_TOPIC_GUARD), started_on)
    return replace(report, needs_restart=needs_restart)


def _locking(catalog: Catalog, values: Values) -> str:
    """Java accepts and reports any update, even one with no effect. It refuses the keys in this list."""
    at_start = (name for name in values if not (key := catalog.find(name)) or key.mode is not Mode.LIVE)
    ours = dict.fromkeys([JAVA_CARRIER, *sorted({*at_start, *_ALWAYS_LOCKED})])
    return ";".join(filter(None, [str(values.get(BLACK_LIST, "")), *ours]))


def _unlocked(values: Values) -> dict[str, Value]:
    declared = str(values.get(BLACK_LIST, "")).rpartition(JAVA_CARRIER)[0].removesuffix(";")
    rest = {key: value for key, value in values.items() if key != BLACK_LIST}
    return {**rest, BLACK_LIST: declared} if declared else rest
