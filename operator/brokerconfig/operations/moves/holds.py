"""Why no further move begins now."""

from collections.abc import Sequence

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.moves import Moving
from brokerconfig.engines.observations import Feature
from brokerconfig.members.view import ComparedView
from brokerconfig.operations import gates
from brokerconfig.operations.gates import Wait
from brokerconfig.operations.moves.assignment import Move
from brokerconfig.operations.moves.requests import Requests
from brokerconfig.state.moves import MovePurpose
from brokerconfig.wording import brokers_named, some_of


def action_of(purpose: MovePurpose, requests: Requests) -> str:
    if purpose is MovePurpose.DRAIN:
        return f"drain {brokers_named(requests.drain)}"
    return "rebalance" if purpose is MovePurpose.REBALANCE else "move replicas"


def by_cluster(view: ComparedView, moving: Moving, layout: Layout, requests: Requests) -> Wait | None:
    """Why nothing is even planned. A placement is for good, so a broker that restarts must not skew it."""
    for report in view.seen.reports.values():
        if why := report.limits.get(Feature.REPLICA_CHANGES):
            return Wait(Reason.UNSUPPORTED, f"replicas cannot be moved: {why}")
    absent = []
    for broker in (broker for broker in view.brokers if moving.role in broker.node.roles):
        is_up = (space := layout.brokers.get(broker.node.id)) is not None and space.is_up
        # A drained broker that is down is left out. One that is up must take a throttle.
        if broker.report is None if is_up else broker.node.id not in requests.leaving:
            absent.append(broker.name)
    if absent:
        message = f"no replica moves until {brokers_named(absent)} is up, or is down and named in spec.drain"
        return Wait(Reason.WAITING_FOR_SAFETY, message)
    return None


def by_gates(
    view: ComparedView, held_by: Problem | None, purpose: MovePurpose, layout: Layout, requests: Requests
) -> Wait | None:
    """A change of `replicas` needs no approval, and may be just what a lagging replica or a roll needs."""
    action, leaving = action_of(purpose, requests), requests.leaving
    if purpose is MovePurpose.REPLICAS:
        return gates.held_by_others(view, action, Reason.MOVING)
    if wait := gates.held_operation(view, held_by, action, Reason.MOVING):
        return wait
    names = {broker.node.id: broker.name for broker in view.brokers}
    lagging = {id for found in layout.partitions if found.leader >= 0 for id in found.lagging} - leaving
    if lagging:
        behind = brokers_named(names.get(id, str(id)) for id in sorted(lagging))
        return Wait(Reason.WAITING_FOR_SAFETY, f"the operator waits for {behind} to catch up to {action}")
    return None


def of_moves_left_out(moves: Sequence[Move]) -> Wait:
    """Why an empty batch took none of these."""
    if leaderless := [move.partition for move in moves if move.partition.leader < 0]:
        fix = "start a broker that has it in sync, or delete the queue"
        return Wait(Reason.MOVE_STUCK, f"{some_of(leaderless)} has no leader to copy from; {fix}")
    partitions = some_of(move.partition for move in moves)
    fix = "make room on that disk, or cordon it"
    return Wait(Reason.DOES_NOT_FIT, f"{partitions} may not fit the fullest disk of its new broker; {fix}")
