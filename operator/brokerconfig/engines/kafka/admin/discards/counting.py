"""From a topic's offsets to what a change would delete.

Kafka deletes whole segments, oldest first, so each count is an upper bound.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.engines.discards import Loss, Transition
from brokerconfig.engines.kafka import retention


@dataclass(slots=True)
class Log:
    """One partition. A reading that the change does not call for stays None."""

    index: int
    start: int
    end: int
    first_kept: int | None = None
    """The first offset that is young enough for the new age limit."""
    first_uncompacted: int | None = None
    """The first that is too young to be compacted under the new delays."""
    local_start: int | None = None
    size: int | None = None
    """The bytes on its leader's disk."""


@dataclass(frozen=True, slots=True)
class Limits:
    """The ways in which one change tightens a topic's retention."""

    age_ms: int | None
    size: int | None
    compaction_delay_ms: int | None
    starts_compaction: bool
    drops_remote_tier: bool
    is_tiered: bool

    @classmethod
    def of(cls, change: Transition) -> "Limits":
        before, after = change.before, change.after

        def lowered(key: str) -> int | None:
            new = retention.limit(after, key)
            return int(new) if new < retention.limit(before, key) else None

        return cls(
            age_ms=lowered(retention.MAX_AGE),
            size=lowered(retention.MAX_BYTES),
            compaction_delay_ms=min(retention.shorter_delays(before, after).values(), default=None),
            starts_compaction=retention.compacts(after) and not retention.compacts(before),
            drops_remote_tier=retention.is_tiered(before) and not retention.is_tiered(after),
            is_tiered=retention.is_tiered(before),
        )


def loses_records(logs: Sequence[Log], limits: Limits) -> bool:
    return any(_cut(log, limits) > log.start for log in logs)


def count(topic: str, logs: Sequence[Log], limits: Limits, groups: Mapping[str, Mapping[int, int]]) -> Loss:
    unread = {
        group: sum(_unread(log, limits, offsets.get(log.index, log.start)) for log in logs)
        for group, offsets in groups.items()
    }
    # Compacting sooner keeps the last record of each key, so it cannot empty a topic.
    only_compacts = all(_deleted_up_to(log, limits) == log.start for log in logs)
    return Loss(
        topic,
        messages=sum(_cut(log, limits) - log.start for log in logs),
        stored=0 if only_compacts else sum(log.end - log.start for log in logs),
        unread=max(unread.values(), default=0),
        groups=tuple(sorted(group for group, behind in unread.items() if behind)),
    )


def _unread(log: Log, limits: Limits, position: int) -> int:
    cut = _cut(log, limits)
    if (by_size := _cut_by_size(log, limits)) > log.start:
        # Records differ in size, so a group must be well clear of the estimate.
        cut = max(cut, by_size + (log.end - by_size) // 2)
    return max(0, cut - max(position, log.start))


def _cut(log: Log, limits: Limits) -> int:
    """The first offset that is sure to stay."""
    return max(_deleted_up_to(log, limits), log.first_uncompacted or 0)


def _deleted_up_to(log: Log, limits: Limits) -> int:
    if limits.starts_compaction:
        return log.end  # nothing tells which records share a key
    remote = log.local_start if limits.drops_remote_tier else None
    return max(log.start, log.first_kept or 0, remote or 0, _cut_by_size(log, limits))


def _cut_by_size(log: Log, limits: Limits) -> int:
    """By the average size of the records on the broker's disk, which stands for the remote ones too."""
    if limits.size is None:
        return log.start
    if log.size is None:
        return log.end  # its leader hides the size
    local = log.end - max(log.start, log.local_start or 0)
    if not local:
        return log.end  # all is in the remote tier, whose size no call tells
    kept = math.floor(local * limits.size / max(1, log.size))
    return max(log.start, log.end - kept)
