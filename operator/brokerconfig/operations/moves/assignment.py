"""A layout while it is being rearranged, and the moves that lead to it."""

import math
from collections import Counter
from typing import NamedTuple

from brokerconfig.engines.layouts import Layout, Placement
from brokerconfig.engines.moves import Change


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

    @property
    def change(self) -> Change:
        return Change(self.partition.queue, self.partition.partition, self.partition.replicas, self.target)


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
        self.place(partition, tuple(target if id == source else id for id in self.replicas[partition]))

    def place(self, partition: int, replicas: tuple[int, ...]) -> None:
        for brokers, sign in ((self.replicas[partition], -1), (replicas, 1)):
            for broker in brokers:
                self.counts[broker] += sign
                self.bytes[broker] += sign * self.size(partition)
                if broker in self._room:
                    self._room[broker] -= sign * self._copied(partition, broker)
        self.replicas[partition] = replicas

    def moves(self) -> list[Move]:
        pairs = zip(self.layout.partitions, self.replicas, strict=True)
        return [Move(partition, target) for partition, target in pairs if target != partition.replicas]

    def _copied(self, partition: int, broker: int) -> int:
        before = self.layout.partitions[partition]
        return 0 if broker in before.replicas else before.size
