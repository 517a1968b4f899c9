"""The marker in a file, which the process that started on it reports back with its configuration."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour
from brokerconfig.engines.rocketmq.roles import NAME_SERVER, prefix_of

# Java echoes a key that it does not know. Rust refuses one, so a text that it leaves unread is borrowed.
JAVA_CARRIER = "brokerconfigRevision"
_NAME_SERVER_CARRIER = "nameserver.productEnvName"
_BROKER_CARRIERS = ("maintenancePolicySha256", "rocksdbBackupDir")

_MARK = re.compile(r"brokerconfig/([^/\s]*)/([^/\s]*)(/creating)?")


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


def find(texts: Iterable[object]) -> Mark | None:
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
