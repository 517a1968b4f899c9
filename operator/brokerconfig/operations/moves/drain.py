"""Where the replicas of the brokers that are drained go."""

import enum
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from brokerconfig.engines.layouts import Layout, Space
from brokerconfig.operations.moves.assignment import Assignment, Move


class Misfit(enum.Enum):
    REPLICAS = enum.auto()
    """Fewer brokers are left than the queue has replicas."""
    RACKS = enum.auto()
    DISK = enum.auto()


class Drain(NamedTuple):
    moves: Sequence[Move]
    """Empty if there is a misfit: a drain that cannot end does not begin."""
    misfits: Mapping[Misfit, Sequence[str]]
    """The queues that do not fit, by cause."""


def plan_drain(layout: Layout, leaving: Collection[int]) -> Drain:
    """Leaves out the partitions that are being reassigned. A later plan takes them."""
    assignment, misfits = Assignment(layout), dict[Misfit, set[str]]()
    staying = sorted(id for id, space in layout.brokers.items() if space.accepts and id not in leaving)
    due = [
        position
        for position, partition in enumerate(layout.partitions)
        if not partition.is_moving and any(broker in leaving for broker in partition.replicas)
    ]
    # The largest go first, while each broker still has room.
    for position in sorted(due, key=lambda position: -assignment.size(position)):
        partition = layout.partitions[position]
        for source in (broker for broker in partition.replicas if broker in leaving):
            target = _choose(assignment, position, staying, leaving)
            if isinstance(target, Misfit):
                misfits.setdefault(target, set()).add(partition.queue)
                break
            assignment.move(position, source, target)
    return Drain(
        [] if misfits else assignment.moves(), {why: sorted(queues) for why, queues in misfits.items()}
    )


def _choose(
    assignment: Assignment, position: int, staying: Sequence[int], leaving: Collection[int]
) -> int | Misfit:
    brokers, replicas = assignment.layout.brokers, assignment.replicas[position]
    if not (candidates := [broker for broker in staying if broker not in replicas]):
        return Misfit.REPLICAS
    before = by_rack(brokers, assignment.layout.partitions[position].replicas)
    kept = by_rack(brokers, [broker for broker in replicas if broker not in leaving])
    later = sum(broker in leaving for broker in replicas) - 1

    def keeps_spread(rack: str) -> bool:
        racks = len(kept) + (bool(rack) and rack not in kept) + later
        return racks >= len(before) and (not (rack and before) or kept[rack] < max(before.values()))

    racks = {rack for rack in {brokers[broker].rack for broker in candidates} if keeps_spread(rack)}
    if not (candidates := [broker for broker in candidates if brokers[broker].rack in racks]):
        return Misfit.RACKS
    return min(
        (broker for broker in candidates if assignment.fits(position, broker)),
        key=lambda broker: (kept[brokers[broker].rack], assignment.counts[broker], assignment.bytes[broker]),
        default=Misfit.DISK,
    )


def by_rack(brokers: Mapping[int, Space], replicas: Sequence[int]) -> Counter[str]:
    """A broker that is gone has no known rack."""
    return Counter(rack for id in replicas if id in brokers and (rack := brokers[id].rack))
