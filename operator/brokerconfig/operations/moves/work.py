"""All the moves that the requests take from here. The reconciler and `brokerconfig plan` both ask this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.layouts import Copying, Layout
from brokerconfig.operations.moves.assignment import Move
from brokerconfig.operations.moves.drain import Misfit, plan_drain
from brokerconfig.operations.moves.rebalance import plan_rebalance
from brokerconfig.operations.moves.replica_counts import plan_counts
from brokerconfig.operations.moves.requests import Requests
from brokerconfig.state.moves import MovePurpose
from brokerconfig.wording import brokers_named, counted, some_of

_MOST_NAMED = 20
_DRAIN_MISFITS = {
    Misfit.REPLICAS: "too few brokers would be left for the replicas of {}",
    Misfit.RACKS: "{} would lose its spread over the racks",
    Misfit.DISK: "the other brokers lack the disk space for {}",
}
_COUNT_MISFITS = {
    Misfit.REPLICAS: "too few brokers are neither drained nor cordoned; add one, or lower spec.replicas",
    Misfit.DISK: "the brokers lack the disk space; add some, or lower spec.replicas",
}


@dataclass(frozen=True, slots=True)
class Work:
    moves: Mapping[MovePurpose, Sequence[Move]] = field(default_factory=dict)
    """In the order in which they get their turn. No entry is empty."""
    stall: Problem | None = None
    """Why the drain, or the rebalance, does not begin."""
    queue_stalls: Mapping[str, Problem] = field(default_factory=dict)


def plan_work(layout: Layout, requests: Requests) -> Work:
    """A rebalance is planned only once there is nothing left to drain."""
    resizing = plan_counts(layout, requests.counts, requests.leaving)
    queue_stalls = {
        queue: Problem(
            Reason.DOES_NOT_FIT,
            f"{queue} cannot have {counted(requests.counts[queue], 'replica')}: {_COUNT_MISFITS[why]}",
        )
        for queue, why in resizing.misfits.items()
    }
    moves = {MovePurpose.REPLICAS: resizing.moves}
    stall = _blindness(layout) if requests.drain or requests.rebalance else None
    if not stall:
        layout = _after(layout, resizing.moves)
        if requests.drain:
            moves[MovePurpose.DRAIN], stall = _drain(layout, requests)
        if requests.rebalance and not stall and not holding(layout, requests.leaving):
            brokers = {
                id: space._replace(accepts=False) if id in requests.leaving else space
                for id, space in layout.brokers.items()
            }
            moves[MovePurpose.REBALANCE] = plan_rebalance(replace(layout, brokers=brokers))
    return Work({purpose: found for purpose, found in moves.items() if found}, stall, queue_stalls)


def holding(layout: Layout, brokers: frozenset[int]) -> set[int]:
    """Which of these brokers hold a replica."""
    partitions = layout.partitions if brokers else ()
    return {broker for partition in partitions for broker in partition.holders if broker in brokers}


def _blindness(layout: Layout) -> Problem | None:
    why = layout.hidden or ("" if layout.has_sizes else "the brokers do not tell how full their disks are")
    return Problem(Reason.UNSUPPORTED, f"no drain or rebalance is safe: {why}", frozenset()) if why else None


def _drain(layout: Layout, requests: Requests) -> tuple[Sequence[Move], Problem | None]:
    drain = plan_drain(layout, requests.leaving)
    causes = [
        _DRAIN_MISFITS[why].format(some_of(queues, _MOST_NAMED)) for why, queues in drain.misfits.items()
    ]
    if not causes and layout.brokers.keys() <= requests.leaving:
        causes.append("no broker would be left")
    if not causes:
        return drain.moves, None
    fix = "add brokers or disk space, lower those queues' replicas, or drain fewer brokers"
    message = f"{brokers_named(requests.drain)} cannot be drained: {', and '.join(causes)}; {fix}"
    return [], Problem(Reason.DOES_NOT_FIT, message, frozenset())


def _after(layout: Layout, moves: Sequence[Move]) -> Layout:
    """The layout with these moves under way."""
    if not moves:
        return layout
    moved, incoming = {}, Counter[int]()
    for move in moves:
        removing = tuple(broker for broker in move.partition.replicas if broker not in move.target)
        copying = Copying(move.added, removing, move.size)
        moved[move.partition] = move.partition._replace(replicas=move.target, copying=copying)
        incoming.update(dict.fromkeys(move.added, move.partition.size))
    brokers = {
        id: space if space.room is None else space._replace(room=max(0, space.room - incoming[id]))
        for id, space in layout.brokers.items()
    }
    partitions = [moved.get(partition, partition) for partition in layout.partitions]
    return replace(layout, brokers=brokers, partitions=partitions)
