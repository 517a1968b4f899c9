"""The subscription groups of one master, and what their consumers do."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from brokerconfig.catalog.values import Value
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.store import by_message_queue
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.users.group_keys import ATTRIBUTES, EXPONENTIAL, FIELDS

Definition = dict[str, Any]
"""A whole group as the broker writes it, with the fields that we do not know."""

_FIELD_DEFAULTS = {key.name: key.default for key in FIELDS if key.default is not None}
_ATTRIBUTE_DEFAULTS = {key.name: key.default for key in ATTRIBUTES if key.default is not None}
DEFAULTS = _FIELD_DEFAULTS | _ATTRIBUTE_DEFAULTS


@dataclass(frozen=True, slots=True)
class Progress:
    lags: dict[str, int] = field(default_factory=dict)
    """By topic."""
    moving: set[str] = field(default_factory=set)
    """The topics that it has got messages from within about a minute."""


async def read_definitions(connection: RocketMQConnection) -> dict[str, Definition]:
    # Asking for a group by its name would create it.
    reply = await connection.ask(RequestCode.ALL_GROUPS)
    with understanding("its groups"):
        groups = {name: dict(group) for name, group in reply.document()["subscriptionGroupTable"].items()}
        if len(groups) < int(reply.fields.get("totalGroupNum", 0)):
            raise UnreachableError("it has listed only some of its groups")
    return groups


def values_of(group: Definition) -> dict[str, Value]:
    values = dict(DEFAULTS)
    with understanding("a group"):
        for key in _FIELD_DEFAULTS:
            found: Any = group
            for part in key.split("."):
                found = (found or {}).get(part)
            if found is not None:
                values[key] = found
        for key, text in (group.get("attributes") or {}).items():
            values[key] = int(text) if key in _ATTRIBUTE_DEFAULTS else str(text)
    return values


def changed(group: Definition, changes: Mapping[str, Value | None]) -> Definition:
    """An unset key gets its default, since the Rust broker ignores the removal of an attribute."""
    group, running = copy.deepcopy(group), values_of(group)
    wanted = {
        key: DEFAULTS[key] if value is None else value for key, value in changes.items() if key in DEFAULTS
    }
    wanted = {key: value for key, value in wanted.items() if value != running[key]}
    if any(key.startswith(EXPONENTIAL) for key in wanted):
        # Rust takes a retry policy only as a whole.
        wanted = {key: running[key] for key in DEFAULTS if key.startswith("groupRetryPolicy.")} | wanted
    for key, value in wanted.items():
        *parents, last = ("attributes", key) if key in _ATTRIBUTE_DEFAULTS else key.split(".")
        table = group
        for part in parents:
            table[part] = table.get(part) or {}
            table = table[part]
        table[last] = str(value) if key in _ATTRIBUTE_DEFAULTS else value
    return group


async def put_definition(
    connection: RocketMQConnection, before: Definition | None, after: Definition
) -> Reply:
    """The request replaces every field, but takes the attributes as a patch."""
    had = (before or {}).get("attributes") or {}
    patch = {f"+{key}": text for key, text in (after.get("attributes") or {}).items() if had.get(key) != text}
    return await connection.call(RequestCode.PUT_GROUP, json.dumps({**after, "attributes": patch}).encode())


async def read_progress(connection: RocketMQConnection) -> dict[str, Progress]:
    """Of every group, in one call."""
    reply = await connection.ask(RequestCode.ALL_PROGRESS, isOrder=False)
    groups: dict[str, Progress] = {}
    with understanding("its groups' progress"):
        for listed in by_message_queue(reply)["consumeStatsList"]:
            for name, topics in listed.items():
                progress = groups.setdefault(name, Progress())
                for stats in topics:
                    for queue, offsets in stats["offsetTable"].items():
                        topic = json.loads(queue)["topic"]
                        lag = max(int(offsets["brokerOffset"]) - int(offsets["consumerOffset"]), 0)
                        progress.lags[topic] = progress.lags.get(topic, 0) + lag
                        progress.moving.update([topic] if stats.get("consumeTps") else ())
    return groups


async def read_subscribed(connection: RocketMQConnection, group: str) -> set[str]:
    """The topics that its connected members subscribe to."""
    offline = ResultCode.CONSUMER_OFFLINE
    reply = await connection.ask(RequestCode.CONSUMER_CONNECTIONS, also=offline, consumerGroup=group)
    if reply.code == offline:
        return set()
    with understanding(f"the members of {group}"):
        document = reply.document()
        return set(document["subscriptionTable"]) if document["connectionSet"] else set()
