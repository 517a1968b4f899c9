"""The moves that are under way at one time: what has become of them, and which ones join them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from brokerconfig.engines.layouts import Copying, Layout, Placement
from brokerconfig.operations.moves.assignment import Move
from brokerconfig.state.moves import MovePurpose, Transfer

# Enough to keep a broker copying between two passes, and little enough for a restart to get its turn.
_SECONDS_AHEAD = 30
_MOST_PER_BROKER = 200
_MOST = 2000


class InFlight(NamedTuple):
    transfer: Transfer
    partition: Placement

    @property
    def left(self) -> int:
        return self.partition.copying.left if self.partition.copying else 0

    @property
    def adding(self) -> tuple[int, ...]:
        return self.partition.copying.adding if self.partition.copying else ()


@dataclass(frozen=True, slots=True)
class Batch:
    """A recorded move that is in neither list was not begun, or was undone. It is planned anew."""

    layout: Layout
    in_flight: Sequence[InFlight]
    arrived: Sequence[InFlight]

    @classmethod
    def of(cls, recorded: Sequence[Transfer], layout: Layout, is_overdue: bool) -> "Batch":
        transfers = {transfer.change[:2]: transfer for transfer in recorded}
        partitions, in_flight, arrived = list(layout.partitions), [], []
        for position, partition in enumerate(layout.partitions) if transfers else ():
            if (transfer := transfers.get(partition[:2])) is None:
                continue
            before, target = set(transfer.change.before), transfer.change.target
            has_both = set(partition.replicas) == before.union(target) not in (before, set(target))
            if has_both and not partition.is_moving and not is_overdue:
                # The controller has ended the move, and the broker that was asked has not heard how.
                copying = Copying(tuple(set(target) - before), tuple(before.difference(target)))
                partition = partitions[position] = partition._replace(replicas=target, copying=copying)
            if partition.is_moving and set(partition.replicas) == set(target):
                in_flight.append(InFlight(transfer, partition))
            elif partition.replicas == target:
                arrived.append(InFlight(transfer, partition))
        return cls(replace(layout, partitions=partitions), in_flight, arrived)

    @property
    def left(self) -> int:
        return sum(flight.left for flight in self.in_flight)

    def refill(self, moves: Mapping[MovePurpose, Sequence[Move]], rate: int) -> list[Transfer]:
        counts, incoming = Counter[int](), Counter[int]()
        for flight in self.in_flight:
            counts.update(flight.adding)
            incoming.update(dict.fromkeys(flight.adding, flight.left // max(1, len(flight.adding))))
        rooms = {
            id: math.inf if space.disk_room is None else space.disk_room
            for id, space in self.layout.brokers.items()
        }
        chosen: list[Transfer] = []
        for purpose, planned in moves.items():
            for move in self._ready(purpose, planned):
                if len(chosen) + len(self.in_flight) >= _MOST:
                    return chosen
                added, size = move.added, move.partition.size
                if all(
                    counts[id] < _MOST_PER_BROKER
                    and incoming[id] < rate * _SECONDS_AHEAD
                    and size <= rooms[id]
                    for id in added
                ):
                    chosen.append(Transfer(move.change, purpose, move.size))
                    for id in added:
                        counts[id] += 1
                        incoming[id] += size
                        rooms[id] -= size
        return chosen

    def _ready(self, purpose: MovePurpose, moves: Sequence[Move]) -> Iterable[Move]:
        led = [move for move in moves if move.partition.leader >= 0]
        if purpose is not MovePurpose.REBALANCE:
            return led
        # The leaders go last: a plan from halfway may choose others, and each handover costs the clients.
        copies = [move for move in led if move.added]
        is_copying = any(flight.transfer.purpose is purpose for flight in self.in_flight)
        return copies if copies or is_copying else led
