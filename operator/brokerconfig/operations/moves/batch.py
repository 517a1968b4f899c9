"""The moves that are under way at one time: what has become of them, and which ones join them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from brokerconfig.engines.layouts import Copying, Layout, Placement
from brokerconfig.operations.moves.assignment import Move
from brokerconfig.state.moves import MovePurpose, Transfer

# Enough to keep a broker copying between two passes, and little enough for a restart to get its turn.
_SECONDS_AHEAD = 30
_MOST_PER_BROKER = 200
_MOST = 2000
# Longer than a call waits for its answer, and than a deposed leader goes on.
_IN_DOUBT_FOR = timedelta(seconds=15)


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
    """A recorded move that is in none of these lists was not begun, or was undone. It is planned anew."""

    layout: Layout
    in_flight: Sequence[InFlight]
    arrived: Sequence[InFlight]
    in_doubt: Sequence[Transfer]
    """Not seen yet, though they may still reach the brokers. They keep their keys, and hold up a restart."""

    @classmethod
    def of(cls, recorded: Sequence[Transfer], layout: Layout, is_overdue: bool, now: datetime) -> "Batch":
        transfers = {transfer.change[:2]: transfer for transfer in recorded}
        partitions, in_flight, arrived, in_doubt = list(layout.partitions), [], [], []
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
                in_flight.append(InFlight(transfer._replace(sent=None), partition))
            elif partition.replicas == target:
                arrived.append(InFlight(transfer, partition))
            elif transfer.sent and now - transfer.sent < _IN_DOUBT_FOR:
                in_doubt.append(transfer)
        return cls(replace(layout, partitions=partitions), in_flight, arrived, in_doubt)

    @property
    def left(self) -> int:
        return sum(flight.left for flight in self.in_flight)

    def with_begun(self, begun: Sequence[Transfer]) -> tuple[Transfer, ...]:
        """As the ledger records it."""
        transfers = (*(flight.transfer for flight in self.in_flight), *self.in_doubt, *begun)
        return tuple(sorted({transfer.change: transfer for transfer in transfers}.values()))

    def refill(self, moves: Mapping[MovePurpose, Sequence[Move]], rate: int, now: datetime) -> list[Transfer]:
        """A move that is in doubt may be sent again, but its partition gets no other target."""
        in_doubt = {transfer.change[:2]: transfer for transfer in self.in_doubt}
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
                earlier = in_doubt.get(move.partition[:2])
                if (earlier is None or earlier.change == move.change) and all(
                    counts[id] < _MOST_PER_BROKER
                    and incoming[id] < rate * _SECONDS_AHEAD
                    and size <= rooms[id]
                    for id in added
                ):
                    chosen.append(Transfer(move.change, purpose, move.size, _sent(earlier, now)))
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


def _sent(earlier: Transfer | None, now: datetime) -> datetime:
    """A move that the brokers keep refusing must not write the ledger on each pass."""
    return earlier.sent if earlier and earlier.sent and now - earlier.sent < _IN_DOUBT_FOR / 3 else now
