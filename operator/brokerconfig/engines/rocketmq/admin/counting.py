"""Counts a topic's messages within a stretch of one broker's commit log, and who has not read them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.engines.discards import Loss
from brokerconfig.engines.rocketmq.admin import store
from brokerconfig.engines.rocketmq.admin.store import Message, Offsets, QueueRange
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection

LITE_READERS = "the brokers do not tell who has read its lite topics"


@dataclass(frozen=True, slots=True)
class Stretch:
    start: Message | None
    """Its first message; None is the oldest that is stored."""
    end: Message
    """The first message after it."""


@dataclass(frozen=True, slots=True)
class Count:
    """One topic's loss in one replica group."""

    messages: int = 0
    stored: int = 0
    unread: Mapping[str, int] = field(default_factory=dict)
    """By consumer group."""
    uncounted: str = ""


@dataclass(frozen=True, slots=True)
class Selection:
    """A topic's offsets within a stretch."""

    ranges: Mapping[int, QueueRange]
    offsets: Mapping[int, range]

    @property
    def messages(self) -> int:
        return sum(map(len, self.offsets.values()))

    @property
    def stored(self) -> int:
        return sum(queue.end - queue.first for queue in self.ranges.values())

    def unread_from(self, committed: Offsets) -> int:
        return sum(
            len(range(max(offsets.start, committed.get(queue_id, 0)), offsets.stop))
            for queue_id, offsets in self.offsets.items()
        )


async def select(connection: RocketMQConnection, topic: str, stretch: Stretch) -> Selection:
    async def offset_of(message: Message, queue_id: int, queue: QueueRange, slack_ms: int) -> int:
        if (message.topic, message.queue_id) == (topic, queue_id):
            found = message.offset
        elif 0 < queue.last_stored_at < message.stored_at + slack_ms:
            found = queue.end
        else:
            found = await store.first_offset_since(connection, topic, queue_id, message.stored_at + slack_ms)
        return min(max(found, queue.first), queue.end)

    ranges, offsets = await store.read_ranges(connection, topic), {}
    for queue_id, queue in ranges.items():
        if queue.first < queue.end:
            # What was stored in the same millisecond as either end may be inside, and so is counted.
            start = await offset_of(stretch.start, queue_id, queue, 0) if stretch.start else queue.first
            offsets[queue_id] = range(start, await offset_of(stretch.end, queue_id, queue, 1))
    return Selection(ranges, offsets)


async def unread_by_group(
    connection: RocketMQConnection, topic: str, selection: Selection, committed: Mapping[str, Offsets]
) -> dict[str, int]:
    """A broker keeps no time of a commit, so a group counts unless it is offline and has been left behind."""
    if not selection.messages:
        return {}
    unread = {}
    for group in sorted({*committed, *await store.read_groups(connection, topic)}):
        offsets = committed.get(group, {})
        if (messages := selection.unread_from(offsets)) and (
            not _is_left_behind(offsets, selection.ranges) or await store.is_online(connection, group)
        ):
            unread[group] = messages
    return unread


def as_losses(groups: Sequence[Mapping[str, Count]]) -> list[Loss]:
    """Adds up each topic's counts in the replica groups."""
    topics = sorted({topic for group in groups for topic in group})
    losses = (_as_loss(topic, [group[topic] for group in groups if topic in group]) for topic in topics)
    return [loss for loss in losses if loss.messages or loss.uncounted]


def _as_loss(topic: str, counts: list[Count]) -> Loss:
    unread = sum((Counter(count.unread) for count in counts), Counter[str]())
    has_share = all(count.stored for count in counts if count.messages)
    return Loss(
        topic,
        messages=sum(count.messages for count in counts),
        stored=sum(count.stored for count in counts) if has_share else 0,
        unread=max(unread.values(), default=0),
        groups=tuple(sorted(unread)),
        uncounted=next((count.uncounted for count in counts if count.uncounted), ""),
    )


def _is_left_behind(offsets: Offsets, ranges: Mapping[int, QueueRange]) -> bool:
    """Whether retention has already passed its place in each queue that has lost any message."""
    passed = [
        offsets.get(queue_id, queue.first) < queue.first for queue_id, queue in ranges.items() if queue.first
    ]
    return bool(passed) and all(passed)
