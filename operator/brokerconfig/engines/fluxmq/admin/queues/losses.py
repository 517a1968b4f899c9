"""Counts what a change of a queue's keys would cost, node by node.

The counts are upper bounds. A sweep deletes whole segments, and spares what a classic group has not
acknowledged; but the API shows neither segments nor a group's mode, and the time to live spares nobody.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.discards import LOOKAHEAD, Loss, Transition
from brokerconfig.engines.fluxmq.admin.client import FluxClient, RefusedError, ReplyTooLongError
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.fluxmq.queues.keys import DLQ_ENABLED, TYPE, discards, limit_of, value_of
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import Target
from brokerconfig.wording import counted

# What a record has on disk beside its payload and properties: its topic, id, expiry and framing.
_RECORD_OVERHEAD = 512

# The API shows no sizes, so messages are read to weigh them, up to this many bytes of each log.
_MOST_WEIGHED = 16 * 2**20
_FIRST_BATCH = 8
_LARGEST_BATCH = 1024


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    cursor: int
    """The first offset that it has not been given."""
    committed: int
    """The group has acknowledged everything before this offset. The offset may lag behind forever."""
    pending: int
    """How many messages it has been given, and has not acknowledged."""


@dataclass(frozen=True, slots=True)
class MessageLog:
    """One node's log of one queue, read through the API. No call here changes anything."""

    client: FluxClient
    target: Target
    queue: str
    head: int
    tail: int
    """The offset of the next message."""

    @classmethod
    async def read(cls, client: FluxClient, target: Target, queue: str) -> Self:
        info = await client.call(target, "GetQueueInfo", {"queueName": queue})
        return cls(client, target, queue, int(info.get("headOffset", 0)), int(info.get("tailOffset", 0)))

    async def groups(self) -> list[Group]:
        return [
            Group(
                group["groupId"],
                int(group.get("cursor", {}).get("cursor", 0)),
                int(group.get("cursor", {}).get("committed", 0)),
                int(group.get("pendingCount", 0)),
            )
            for group in (await self._call("ListConsumerGroups")).get("groups", ())
        ]

    async def first_since(self, epoch_seconds: float) -> int:
        """The offset of the first message that is no older. The broker's own search reads the whole log."""
        if self.head == self.tail or await self._time_of(self.head) >= epoch_seconds:
            return self.head
        if await self._time_of(self.tail - 1) < epoch_seconds:
            return self.tail
        older, newer = self.head, self.tail - 1
        while newer - older > 1:
            middle = (older + newer) // 2
            if await self._time_of(middle) < epoch_seconds:
                older = middle
            else:
                newer = middle
        return newer

    async def first_within(self, limit: float) -> tuple[int, bool]:
        """The offset from which the newest messages fit in so many bytes, and whether older ones do not."""
        offset, weight, batch_size = self.tail, 0, _FIRST_BATCH
        while offset > self.head and weight < _MOST_WEIGHED:
            start = max(self.head, offset - batch_size)
            try:
                batch = await self._call("ReadBatch", startOffset=start, limit=offset - start)
            except ReplyTooLongError:
                break
            if len(batch.get("messages", ())) != offset - start:
                raise RefusedError("its log changed while it was read")
            for message in reversed(batch["messages"]):
                weight += _weight(message)
                if weight > limit:
                    return offset, True
                offset -= 1
            batch_size = min(2 * batch_size, _LARGEST_BATCH)
        return offset, offset == self.head

    async def _time_of(self, offset: int) -> float:
        return datetime.fromisoformat((await self._call("Read", offset=offset))["timestamp"]).timestamp()

    async def _call(self, method: str, **fields: int) -> dict[str, Any]:
        return await self.client.call(self.target, method, {"queueName": self.queue, **fields})


def _weight(message: Mapping[str, Any]) -> int:
    """At most. The payload comes as base64."""
    payload = len(message.get("value", "")) * 3 // 4
    return payload + len(json.dumps(message.get("headers", ""))) + _RECORD_OVERHEAD


async def loss_on_node(log: MessageLog, report: Report, change: Transition, now: float) -> Loss:
    """`now` is in seconds since the epoch. `change` is of the whole queue, on which nodes may differ."""
    before = report.queues[log.queue]
    after = {**before, **_changed(change)}
    harmful = {key for finding in discards(before, after) for key in finding.keys}
    stored = log.tail - log.head
    if not harmful or not stored:
        return Loss(log.queue, 0, stored)

    kept_from, uncounted = await _kept_from(log, report, after, harmful, now)
    others = harmful & {TYPE, DLQ_ENABLED}
    if kept_from == log.head and not others:
        return Loss(log.queue, 0, stored)
    # What the present limits let go is not the doing of this change.
    start = max(await _first_younger(log, limit_of(keys.MAX_AGE, before), now), _first_of_newest(log, before))
    unread = {group.name: _unread(group, start, kept_from, log.tail, others) for group in await log.groups()}
    most_unread = max(unread.values(), default=0)
    groups = tuple(sorted(name for name, count in unread.items() if count))
    return Loss(log.queue, max(kept_from - start, most_unread), stored, most_unread, groups, uncounted)


def total(losses: Sequence[Loss], replicated: bool) -> Loss | None:
    """Each node has its own messages, unless Raft replicates them."""
    if not any(loss.messages for loss in losses):
        return None
    combine = max if replicated else sum
    return Loss(
        losses[0].queue,
        messages=combine([loss.messages for loss in losses]),
        stored=combine([loss.stored for loss in losses]),
        unread=combine([loss.unread for loss in losses]),
        groups=tuple(sorted({name for loss in losses for name in loss.groups})),
        uncounted=next((loss.uncounted for loss in losses if loss.messages and loss.uncounted), ""),
    )


def _changed(change: Transition) -> dict[str, Value]:
    return {
        key: value
        for key in {*change.before, *change.after}
        if (value := value_of(key, change.after)) is not None
        and not same(value, value_of(key, change.before))
    }


async def _kept_from(
    log: MessageLog, report: Report, after: Values, harmful: set[str], now: float
) -> tuple[int, str]:
    """The first offset that the lowered limits keep, and why that may be too high."""
    offset = log.head
    if keys.MAX_AGE in harmful:
        offset = await _first_younger(log, limit_of(keys.MAX_AGE, after), now + LOOKAHEAD.total_seconds())
    if keys.MAX_MESSAGES in harmful:
        offset = max(offset, _first_of_newest(log, after))
    most_bytes, stored = limit_of(keys.MAX_BYTES, after), log.tail - log.head
    if keys.MAX_BYTES in harmful and stored * _largest_record(report) > most_bytes:
        fitting, is_exact = await log.first_within(most_bytes)
        if fitting > offset and not is_exact:
            node = log.target.node.name
            return fitting, f"{node} holds {counted(stored, 'message')}, whose size FluxMQ does not show"
        offset = max(offset, fitting)
    return offset, ""


async def _first_younger(log: MessageLog, age: float, at: float) -> int:
    return await log.first_since(at - age / durations.SECOND)


def _first_of_newest(log: MessageLog, values: Values) -> int:
    return int(max(log.head, log.tail - limit_of(keys.MAX_MESSAGES, values)))


def _largest_record(report: Report) -> float:
    largest = broker_catalog().effective("broker.max_message_size", report.started)
    return largest + _RECORD_OVERHEAD if report.marker and isinstance(largest, int) else math.inf


def _unread(group: Group, start: int, kept_from: int, tail: int, others: set[str]) -> int:
    end = tail if TYPE in others else kept_from
    undelivered = max(0, end - max(start, group.cursor))
    delivered = max(0, min(end, group.cursor) - max(start, group.committed))
    return undelivered + (group.pending if DLQ_ENABLED in others else min(group.pending, delivered))
