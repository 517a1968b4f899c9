"""How far the moves have come."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from brokerconfig.api.cluster import MovesStatus
from brokerconfig.engines.moves import Moving
from brokerconfig.members.view import ComparedView
from brokerconfig.operations.moves.assignment import Move
from brokerconfig.operations.moves.batch import Batch
from brokerconfig.state.moves import MovePurpose

_Copy = tuple[int, tuple[int, ...], int]
"""The broker that sends, those that receive, and the bytes."""


def moves_status(
    purposes: Sequence[MovePurpose], done: tuple[int, int], batch: Batch, planned: Sequence[Move]
) -> MovesStatus:
    """`planned` are the moves that are not under way."""
    purpose: Literal["Drain", "Rebalance", "Replicas"] = "Replicas"
    if MovePurpose.DRAIN in purposes:
        purpose = "Drain"
    elif MovePurpose.REBALANCE in purposes:
        purpose = "Rebalance"
    # A partition that is written to grows while it is copied.
    under_way = sum(max(flight.transfer.size, flight.left) for flight in batch.in_flight)
    return MovesStatus(
        purpose=purpose,
        partitions=done[0] + len(batch.in_flight) + len(planned),
        partitions_done=done[0],
        bytes=done[1] + under_way + sum(move.size for move in planned),
        bytes_done=done[1] + under_way - batch.left,
    )


def seconds_left(view: ComparedView, moving: Moving, batch: Batch, planned: Sequence[Move], rate: int) -> int:
    """Each broker sends, and receives, at its own rate. The busiest decides."""
    copies = [(flight.partition.leader, flight.adding, flight.left) for flight in batch.in_flight]
    rates = {
        broker.node.id: min(found)
        for broker in view.brokers
        if broker.report
        and (
            found := [
                int(str(broker.report.dynamic[key]))
                for key in moving.rate_keys
                if key in broker.report.dynamic
            ]
        )
    }
    return _seconds([*copies, *map(_copy, planned)], rates, rate)


def seconds_at(rate: int, planned: Sequence[Move]) -> int:
    return _seconds(map(_copy, planned), {}, rate)


def _copy(move: Move) -> _Copy:
    return move.partition.leader, move.added, move.size


def _seconds(copies: Iterable[_Copy], rates: Mapping[int, int], rate: int) -> int:
    sent, received = Counter[int](), Counter[int]()
    for leader, adding, size in copies:
        sent[leader] += size
        for broker in adding:
            received[broker] += size // len(adding)
    times = (size / max(1, rates.get(id, rate)) for id, size in (*sent.items(), *received.items()))
    return math.ceil(max(times, default=0))
