"""Where a queue's replicas go when their number changes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from brokerconfig.engines.layouts import Layout
from brokerconfig.operations.moves.assignment import Assignment, Move
from brokerconfig.operations.moves.drain import Misfit, by_rack


class Resizing(NamedTuple):
    moves: Sequence[Move]
    misfits: Mapping[str, Misfit]
    """By queue. Such a queue has no moves."""


def plan_counts(layout: Layout, counts: Mapping[str, int], leaving: Collection[int]) -> Resizing:
    """No replica moves that could stay. Leaves out the partitions that are being reassigned."""
    due: dict[str, list[int]] = {}
    for position, partition in enumerate(layout.partitions) if counts else ():
        if counts.get(partition.queue) not in (None, len(partition.replicas)) and not partition.is_moving:
            due.setdefault(partition.queue, []).append(position)
    if not due:
        return Resizing([], {})
    assignment, misfits = Assignment(layout), dict[str, Misfit]()
    staying = [id for id, space in layout.brokers.items() if space.accepts and id not in leaving]
    for queue, positions in due.items():
        for position in positions:
            if len(assignment.replicas[position]) > counts[queue]:
                _shrink(assignment, position, counts[queue], leaving)
            elif misfit := _grow(assignment, position, counts[queue], staying, leaving):
                misfits[queue] = misfit
                break
        for position in positions if queue in misfits else ():
            assignment.place(position, layout.partitions[position].replicas)
    return Resizing(assignment.moves(), misfits)


def _grow(
    assignment: Assignment, position: int, count: int, staying: Sequence[int], leaving: Collection[int]
) -> Misfit | None:
    if count > len(staying):
        return Misfit.REPLICAS
    while len(replicas := assignment.replicas[position]) < count:
        racks = by_rack(assignment.layout.brokers, [broker for broker in replicas if broker not in leaving])
        # Ties go to the next broker round from the leader, or the lowest id would get them all.
        costs = [
            (racks[assignment.layout.brokers[id].rack], assignment.counts[id], id < replicas[0], id)
            for id in staying
            if assignment.fits(position, id)
        ]
        if not costs:
            return Misfit.DISK
        assignment.place(position, (*replicas, min(costs)[-1]))
    return None


def _shrink(assignment: Assignment, position: int, count: int, leaving: Collection[int]) -> None:
    layout, kept = assignment.layout, list[int]()
    partition = layout.partitions[position]

    def cost(id: int) -> tuple[bool, bool, bool, int, int]:
        neighbours = by_rack(layout.brokers, kept)[layout.brokers[id].rack] if id in layout.brokers else 0
        follows = id != partition.replicas[0]
        return id in partition.lagging, id in leaving, follows, neighbours, assignment.counts[id]

    while len(kept) < count:
        kept.append(min((broker for broker in partition.replicas if broker not in kept), key=cost))
    assignment.place(position, tuple(broker for broker in partition.replicas if broker in kept))
