"""Evens out replicas and bytes within each rack, and preferred leaders over the cluster.

No replica changes its rack, so each partition keeps its spread.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence

from brokerconfig.engines.layouts import Layout
from brokerconfig.operations.moves.assignment import Assignment, Move
from brokerconfig.operations.moves.leaders import balance_leaders

# An exchange copies two replicas for bytes alone, so the brokers must differ by both of these.
_TOLERATED_SHARE = 0.2
_TOLERATED_BYTES = 256 * 2**20


def plan_rebalance(layout: Layout) -> list[Move]:
    """Leaves alone the partitions that are being reassigned, and the brokers that accept nothing."""
    assignment, racks = Assignment(layout), dict[str, list[int]]()
    for id, space in sorted(layout.brokers.items()):
        if space.accepts:
            racks.setdefault(space.rack, []).append(id)
    held: dict[int, list[_Held]] = {id: [] for brokers in racks.values() for id in brokers}
    for position, partition in enumerate(layout.partitions):
        for broker in () if partition.is_moving else partition.replicas:
            if broker in held:
                held[broker].append((partition.size, partition.partition, position))
    for brokers in racks.values():
        rack = _Rack(assignment, {id: sorted(held[id]) for id in brokers})
        while rack.even_out_counts() or rack.exchange():
            pass
    balance_leaders(assignment, held.keys())
    return assignment.moves()


_Held = tuple[int, int, int]
"""A replica's size, partition number and position. Equal sizes then alternate between the queues."""


class _Rack:
    def __init__(self, assignment: Assignment, held: dict[int, list[_Held]]) -> None:
        self._assignment = assignment
        self._held = held
        self._mean_count = sum(assignment.counts[id] for id in held) / len(held)
        self._mean_bytes = sum(assignment.bytes[id] for id in held) / len(held)

    def even_out_counts(self) -> bool:
        """Moves one replica from the fullest broker to the emptiest, so that none both gives and takes."""
        counts, sizes = self._assignment.counts, self._assignment.bytes
        ranked = sorted(self._held, key=lambda id: (counts[id], sizes[id]))
        for source, target in itertools.product(reversed(ranked), ranked):
            if counts[source] - counts[target] < 2:
                continue
            # The size with which each of the target's further replicas would bring it to the mean.
            ideal = (self._mean_bytes - sizes[target]) / max(1, self._mean_count - counts[target])
            if replica := self._nearest(source, target, ideal):
                self._move(replica, source, target)
                return True
        return False

    def exchange(self) -> bool:
        """Swaps a large replica of the heaviest broker for a small one of the lightest."""
        sizes = self._assignment.bytes
        light, heavy = (pick(self._held, key=sizes.__getitem__) for pick in (min, max))
        gap = sizes[heavy] - sizes[light]
        if gap <= max(_TOLERATED_BYTES, _TOLERATED_SHARE * self._mean_bytes):
            return False
        small = self._nearest(light, heavy, 0)
        large = small and self._nearest(heavy, light, small[0] + gap / 2)
        # The gap must shrink by a good part of what is copied.
        if not (small and large) or gap - abs(gap - 2 * (large[0] - small[0])) <= (large[0] + small[0]) / 4:
            return False
        self._move(large, heavy, light)
        self._move(small, light, heavy)
        return True

    def _nearest(self, source: int, target: int, size: float) -> _Held | None:
        fitting = (
            next((replica for replica in side if self._assignment.fits(replica[2], target)), None)
            for side in _outwards(self._held[source], size)
        )
        return min(filter(None, fitting), key=lambda replica: abs(replica[0] - size), default=None)

    def _move(self, replica: _Held, source: int, target: int) -> None:
        del self._held[source][bisect.bisect_left(self._held[source], replica)]
        bisect.insort(self._held[target], replica)
        self._assignment.move(replica[2], source, target)


def _outwards(held: Sequence[_Held], size: float) -> tuple[Iterator[_Held], Iterator[_Held]]:
    middle = bisect.bisect_left(held, size, key=lambda replica: replica[0])
    return (held[at] for at in range(middle, len(held))), (held[at] for at in reversed(range(middle)))
