"""Counts what a change of a queue's keys would cost, node by node.

The counts are upper bounds. A sweep deletes whole segments, and spares what a classic group has not
acknowledged; but the API shows neither segments nor a group's mode, and the time to live spares nobody.
"""

import math
from collections.abc import Sequence

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.discards import LOOKAHEAD, Loss, Transition
from brokerconfig.engines.fluxmq.admin.queues.message_log import RECORD_OVERHEAD, Group, MessageLog
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.fluxmq.queues.keys import DLQ_ENABLED, TYPE, discards, limit_of, value_of
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report
from brokerconfig.wording import counted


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
    return largest + RECORD_OVERHEAD if report.marker and isinstance(largest, int) else math.inf


def _unread(group: Group, start: int, kept_from: int, tail: int, others: set[str]) -> int:
    end = tail if TYPE in others else kept_from
    undelivered = max(0, end - max(start, group.cursor))
    delivered = max(0, min(end, group.cursor) - max(start, group.committed))
    return undelivered + (group.pending if DLQ_ENABLED in others else min(group.pending, delivered))
