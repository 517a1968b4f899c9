"""A layout while it is being rearranged, and the moves that lead to it."""

import math
from collections import Counter
from typing import NamedTuple

from brokerconfig.engines.layouts import Layout, Placement


class Move(NamedTuple):
    partition: Placement
    target: tuple[int, ...]

    @property
    def added(self) -> tuple[int, ...]:
        """Empty if only the preferred leader changes."""
        return tuple(broker for broker in self.target if broker not in self.partition.replicas)

    @property
    def size(self) -> int:
        return self.partition.size * len(self.added)


class Assignment:
    """A partition is known by its position in the layout."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.replicas = [partition.replicas for partition in layout.partitions]
        self.counts, self.bytes = Counter[int](), Counter[int]()
        for partition in layout.partitions:
            for broker in partition.replicas:
                self.counts[broker] += 1
                self.bytes[broker] += partition.size
        # What leaves a broker frees no room for the same plan: the moves may run in any order.
        self._room = {
            id: math.inf if space.room is None else space.room for id, space in layout.brokers.items()
        }

    def size(self, partition: int) -> int:
        return self.layout.partitions[partition].size

    def fits(self, partition: int, broker: int) -> bool:
        return (
            broker not in self.replicas[partition] and self._copied(partition, broker) <= self._room[broker]
        )

    def move(self, partition: int, source: int, target: int) -> None:
        """The new replica takes the old one's place, and so its claim to lead."""
        self._room[target] -= self._copied(partition, target)
        if source in self._room:
            self._room[source] += self._copied(partition, source)
        self.replicas[partition] = tuple(target if id == source else id for id in self.replicas[partition])
        for broker, sign in ((source, -1), (target, 1)):
            self.counts[broker] += sign
            self.bytes[broker] += sign * self.size(partition)

    def moves(self) -> list[Move]:
        pairs = zip(self.layout.partitions, self.replicas, strict=True)
        return [Move(partition, target) for partition, target in pairs if target != partition.replicas]

    def _copied(self, partition: int, broker: int) -> int:
        before = self.layout.partitions[partition]
        return 0 if broker in before.replicas else before.size
