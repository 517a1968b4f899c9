"""A topic's keys: the fields of its definition, and its attributes."""

import functools
from dataclasses import replace

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog, Key, Mode, Synonym
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import INT64_MAX, Type, show
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.config.traits import READ, WRITE

PERMISSION = "perm"
ORDER = "order"
FILTER_TYPE = "topicFilterType"
MESSAGE_TYPE = "message.type"
TIERED_HOURS = "reserve.time"
LITE_MINUTES = "lite.topic.expiration"

NO_SUCH_SETTING = {
    "retention": "RocketMQ has no retention per topic; set fileReservedTime in the BrokerCluster",
    "size": "RocketMQ limits the disk, not a topic; set diskMaxUsedSpaceRatio in the BrokerCluster",
    "replicas": (
        "a RocketMQ topic has a copy on every broker of a group; scale the pools, and set totalReplicas "
        "and inSyncReplicas in the BrokerCluster"
    ),
    "durability": "RocketMQ syncs per broker, not per topic; set flushDiskType in the BrokerCluster",
    "topics": "a RocketMQ topic is the queue itself, and has no bindings; remove it",
}

_PERMISSION_WORDS = {"rw": READ | WRITE, "r": READ, "w": WRITE}
_MESSAGE_TYPES = ("NORMAL", "FIFO", "DELAY", "TRANSACTION", "PRIORITY", "LITE", "MIXED", "UNSPECIFIED")
_ADVICE = {
    "readQueueNums": "write spec.partitions",
    "writeQueueNums": "write spec.partitions",
    "fileReservedTime": NO_SUCH_SETTING["retention"],
    "retention.ms": NO_SUCH_SETTING["retention"],
    "flushDiskType": NO_SUCH_SETTING["durability"],
}
UNSET = -1


def _choice(name: str, mode: Mode, meaning: str, *choices: str) -> Key:
    """The first choice is the default."""
    return Key(name, Type.STRING, choices[0], mode, allowed=Allowed(choices=choices), meaning=meaning)


_FIELDS = (
    Key(
        PERMISSION,
        Type.INTEGER,
        READ | WRITE,
        Mode.LIVE,
        allowed=Allowed(0, 7),
        meaning="What clients may do: RW or 6, R or 4, W or 2.",
        prepare=lambda raw: _PERMISSION_WORDS.get(str(raw).strip().lower(), raw),
    ),
    Key(ORDER, Type.BOOLEAN, False, Mode.LIVE, meaning="Marks the topic as ordered."),
    _choice(FILTER_TYPE, Mode.LIVE, "Whether a message has one tag or several.", "SINGLE_TAG", "MULTI_TAG"),
)
ATTRIBUTES = (
    _choice(MESSAGE_TYPE, Mode.LIVE, "The kind of message that it takes.", *_MESSAGE_TYPES),
    _choice(
        "queue.type",
        Mode.FIXED,
        "Whether its index has an entry for each message or for each batch.",
        "SimpleCQ",
        "BatchCQ",
    ),
    _choice(
        "cleanup.policy",
        Mode.FIXED,
        "Whether old messages are deleted, or the last of each key is kept.",
        "DELETE",
        "COMPACTION",
    ),
    Key(
        TIERED_HOURS,
        Type.INTEGER,
        -1,
        Mode.LIVE,
        unit=Unit.HOURS,
        allowed=Allowed(-1, INT64_MAX),
        protects_data=True,
        caution="reaches only tiered storage; on a broker's own disk, fileReservedTime decides",
        meaning="How long tiered storage keeps its messages; -1 is the store's own time.",
    ),
    Key(
        LITE_MINUTES,
        Type.INTEGER,
        -1,
        Mode.LIVE,
        unit=Unit.MINUTES,
        allowed=Allowed(-1, 30 * 24 * 60),
        protects_data=True,
        meaning="How long an idle lite topic under it lasts; -1 is for ever.",
    ),
)


@functools.cache
def topic_catalog(version: str) -> Catalog:
    keys = list(_FIELDS)
    for key in ATTRIBUTES:
        nested = f"attributes.{key.name}"
        keys += [replace(key, synonyms=(Synonym(nested),)), replace(key, name=nested, head=key.name)]
    return Catalog(version, keys, title="a RocketMQ topic", advice=_ADVICE.get, resolves_references=False)


def discards(before: Values, after: Values) -> list[Finding]:
    """Only two topic keys let a broker delete messages. All other retention is the broker's."""
    found = []
    old, new = number(before, TIERED_HOURS), number(after, TIERED_HOURS)
    # Unset, it is the tiered store's own time, which may be longer or shorter.
    if old != new and (new < old or old == UNSET):
        change = f"{show(old, Unit.HOURS)} -> {show(new, Unit.HOURS)}"
        message = f"{TIERED_HOURS} {change} may drop older messages from tiered storage"
        found.append(finding(message, TIERED_HOURS))
    if (minutes := lite_minutes(after)) and not 0 < lite_minutes(before) <= minutes:
        message = f"{LITE_MINUTES} drops each lite topic that has been idle for {show(minutes, Unit.MINUTES)}"
        keys = (key for key in (LITE_MINUTES, MESSAGE_TYPE) if before.get(key) != after.get(key))
        found.append(Finding("", message, tuple(keys)))
    return found


def lite_minutes(values: Values) -> int:
    """0 if its lite topics last for ever, or it can have none."""
    return max(number(values, LITE_MINUTES), 0) if values.get(MESSAGE_TYPE) == "LITE" else 0


def number(values: Values, key: str) -> int:
    value = values.get(key)
    return value if isinstance(value, int) else UNSET
