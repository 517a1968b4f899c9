"""What one broker has stored, and how far its consumer groups have read."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection

Offsets = Mapping[int, int]
"""The next offset to read, by queue id."""

# Java writes a map whose keys are objects as {{"queueId":0}:{...}}.
_OBJECT_KEY = re.compile(rb"(?<=[{,])\{[^{}]*\}(?=:)")
_BORN_ON_IPV6, _STORED_ON_IPV6 = 0x10, 0x20
_MAGIC_OF_SHORT_TOPICS = bytes.fromhex("daa320a7")


class StoreRefusedError(UnreachableError):
    """The broker answered that it will not tell, so asking again would not help."""


@dataclass(frozen=True, slots=True)
class Store:
    first_byte: int
    last_byte: int
    """Where its commit log ends."""
    disk_use: float
    """From 0 to 1, for the fuller of the disks of the commit log and of its indexes."""
    pending_timers: int = 0
    unscheduled_timers: int = 0
    """Timed messages that are stored, and not yet among `pending_timers`."""


@dataclass(frozen=True, slots=True)
class Message:
    stored_at: int
    """In epoch milliseconds."""
    topic: str = ""
    queue_id: int = 0
    offset: int = 0


@dataclass(frozen=True, slots=True)
class QueueRange:
    first: int
    end: int
    last_stored_at: int


async def read_store(connection: RocketMQConnection) -> Store:
    reply = await connection.ask(RequestCode.RUNTIME_INFO)
    with understanding("its store"):
        table = reply.document()["table"]
        return Store(
            max(int(table["commitLogMinOffset"]), 0),
            int(table["commitLogMaxOffset"]),
            max(float(table["commitLogDiskRatio"]), float(table["consumeQueueDiskRatio"])),
            int(table.get("timerCongestNum", 0)),
            int(table.get("timerOffsetBehind", 0)),
        )


async def read_message(connection: RocketMQConnection, position: int) -> Message:
    """The message that begins at this byte of the commit log. Its body is skipped."""
    record = (await _ask(connection, RequestCode.MESSAGE, offset=position)).body

    def number(start: int, size: int) -> int:
        return int.from_bytes(record[start : start + size])

    flags = number(36, 4)
    stored_at = 48 + (20 if flags & _BORN_ON_IPV6 else 8)
    body_length = stored_at + 8 + (20 if flags & _STORED_ON_IPV6 else 8) + 12
    topic_length = body_length + 4 + number(body_length, 4)
    width = 1 if record[4:8] == _MAGIC_OF_SHORT_TOPICS else 2
    if number(0, 4) != len(record) or topic_length + width > len(record):
        raise StoreRefusedError("it sent a message that cannot be read")
    topic = record[topic_length + width :][: number(topic_length, width)].decode(errors="replace")
    return Message(number(stored_at, 8), topic, number(12, 4), number(20, 8))


async def read_ranges(connection: RocketMQConnection, topic: str) -> dict[int, QueueRange]:
    """By queue id; none if the broker lacks the topic."""
    reply = await _ask(connection, RequestCode.TOPIC_OFFSETS, ResultCode.NO_SUCH_TOPIC, topic=topic)
    if reply.code == ResultCode.NO_SUCH_TOPIC:
        return {}
    with understanding(f"the offsets of {topic}"):
        return {
            int(json.loads(queue)["queueId"]): QueueRange(
                int(entry["minOffset"]), int(entry["maxOffset"]), int(entry["lastUpdateTimestamp"])
            )
            for queue, entry in by_message_queue(reply)["offsetTable"].items()
        }


def by_message_queue(reply: Reply) -> dict[str, Any]:
    """A reply whose maps have message queues for keys. Each such key becomes its JSON."""
    body = _OBJECT_KEY.sub(lambda key: json.dumps(key[0].decode()).encode(), reply.body)
    return replace(reply, body=body).document()


async def first_offset_since(connection: RocketMQConnection, topic: str, queue_id: int, time_ms: int) -> int:
    reply = await _ask(
        connection, RequestCode.OFFSET_BY_TIME, topic=topic, queueId=queue_id, timestamp=time_ms
    )
    with understanding(f"an offset of {topic}"):
        return int(reply.fields["offset"])


async def read_committed(connection: RocketMQConnection) -> dict[str, dict[str, Offsets]]:
    """By topic and group."""
    reply = await _ask(connection, RequestCode.CONSUMER_OFFSETS)
    committed: dict[str, dict[str, Offsets]] = {}
    with understanding("its consumer offsets"):
        for name, offsets in reply.document()["offsetTable"].items():
            topic, _, group = name.partition("@")
            committed.setdefault(topic, {})[group] = {int(queue): int(at) for queue, at in offsets.items()}
    return committed


async def read_delivered(connection: RocketMQConnection) -> Offsets:
    """How far it has delivered its delayed messages. Delay level 1 is queue 0."""
    reply = await _ask(connection, RequestCode.DELAY_OFFSETS)
    with understanding("its delayed messages"):
        return {int(level) - 1: int(offset) for level, offset in reply.document()["offsetTable"].items()}


async def read_groups(connection: RocketMQConnection, topic: str) -> set[str]:
    """The groups that subscribe to the topic now, or have an offset in it."""
    reply = await _ask(connection, RequestCode.TOPIC_GROUPS, topic=topic)
    with understanding(f"the groups of {topic}"):
        return set(map(str, reply.document()["groupList"]))


async def is_online(connection: RocketMQConnection, group: str) -> bool:
    reply = await _ask(
        connection, RequestCode.CONSUMER_CONNECTIONS, ResultCode.CONSUMER_OFFLINE, consumerGroup=group
    )
    return reply.code == ResultCode.SUCCESS


async def _ask(
    connection: RocketMQConnection, request: RequestCode, /, *expected: ResultCode, **fields: object
) -> Reply:
    reply = await connection.call(request, **fields)
    if reply.code == ResultCode.BUSY:
        raise UnreachableError(connection.explain(reply))
    if reply.code not in (ResultCode.SUCCESS, *expected):
        raise StoreRefusedError(connection.explain(reply))
    return reply
