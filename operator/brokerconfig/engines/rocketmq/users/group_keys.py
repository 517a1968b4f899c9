"""A subscription group's keys. Each is named by its path in the group's definition."""

import functools
from dataclasses import replace

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Catalog, Key, Mode, Synonym
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Type

_INT32_MAX = 2**31 - 1
# Each retry queue has files of its own on every master.
_MOST_RETRY_QUEUES = 64
_BY_THE_PROXY = "Only the proxy's gRPC clients follow it."
EXPONENTIAL = "groupRetryPolicy.exponentialRetryPolicy"


def _switch(name: str, default: bool, meaning: str) -> Key:
    return Key(name, Type.BOOLEAN, default, Mode.LIVE, meaning=meaning)


def _number(
    name: str, default: int, meaning: str, least: int = 0, most: int = _INT32_MAX, unit: Unit | None = None
) -> Key:
    return Key(
        name, Type.INTEGER, default, Mode.LIVE, unit=unit, allowed=Allowed(least, most), meaning=meaning
    )


FIELDS = (
    _switch("consumeEnable", True, "Whether its members get messages. Turning it off pauses the group."),
    _switch("consumeBroadcastEnable", True, "Whether its members may each read every message."),
    _switch("consumeMessageOrderly", False, f"Whether messages come in order. {_BY_THE_PROXY}"),
    _switch("notifyConsumerIdsChangedEnable", True, "Whether its members are told when one joins or leaves."),
    _number(
        "retryMaxTimes",
        16,
        "How often a message is retried before it goes to the dead-letter topic, unless the client says.",
    ),
    # With no retry queue, a broker drops each message that a consumer hands back.
    _number("retryQueueNums", 1, "How many queues its retry topic is created with.", 1, _MOST_RETRY_QUEUES),
    _number("brokerId", 0, "The replica that its members are sent to; 0 is the master."),
    _number("whichBrokerWhenConsumeSlowly", 1, "The replica that they are sent to when they are far behind."),
    Key(
        "groupRetryPolicy.type",
        Type.STRING,
        "CUSTOMIZED",
        Mode.LIVE,
        allowed=Allowed(choices=("CUSTOMIZED", "EXPONENTIAL")),
        meaning=f"Whether the waits between retries come from a table, or grow by a factor. {_BY_THE_PROXY}",
    ),
    _number(f"{EXPONENTIAL}.initial", 5000, "The first wait, with EXPONENTIAL.", 1, unit=Unit.MILLISECONDS),
    _number(
        f"{EXPONENTIAL}.max", 7_200_000, "The longest wait, with EXPONENTIAL.", 1, unit=Unit.MILLISECONDS
    ),
    _number(f"{EXPONENTIAL}.multiplier", 2, "The factor from one wait to the next, with EXPONENTIAL.", 1),
)
ATTRIBUTES = (
    _number("priority.factor", 100, "The percentage of reads that take higher priorities first.", 0, 100),
)

_IN_THE_CLIENT = "a broker stores it and does not act on it; set {} in the consumer"
_ADVICE = {
    "groupName": "write it as the group's name",
    "groupSysFlag": "it is the brokers' own; remove it",
    "consumeFromMinEnable": _IN_THE_CLIENT.format("consumeFromWhere"),
    "consumeTimeoutMinute": _IN_THE_CLIENT.format("consumeTimeout"),
}
_LITE = (
    "the lite keys can bind a group to any topic, reset its offsets and lift the brokers' limits, so no "
    "BrokerUser sets them; use mqadmin updateSubGroup, and the operator leaves them alone"
)


def _advice(name: str) -> str | None:
    return _LITE if name.removeprefix("attributes.").startswith("lite.") else _ADVICE.get(name)


@functools.cache
def group_catalog(version: str) -> Catalog:
    keys = list(FIELDS)
    for key in ATTRIBUTES:
        nested = f"attributes.{key.name}"
        keys += [replace(key, synonyms=(Synonym(nested),)), replace(key, name=nested, head=key.name)]
    return Catalog(version, keys, title="a RocketMQ group", advice=_advice, resolves_references=False)
