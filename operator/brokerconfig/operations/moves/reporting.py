"""What the statuses and Events say of the moves."""

from collections.abc import Iterator

from brokerconfig.api.cluster import IN_DRAIN, MovesStatus
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.members.view import Notice
from brokerconfig.operations.gates import Wait
from brokerconfig.operations.moves import holds, progress
from brokerconfig.operations.moves.decisions import Decision
from brokerconfig.state.moves import MovePurpose
from brokerconfig.wording import brokers_named, counted, some_of

# The cluster's own messages name other teams' queues.
_TOLD_TO_POLICIES = {
    Reason.MOVE_STUCK: "are not being copied; check that it has leaders, and raise spec.balance.throttle",
    Reason.DOES_NOT_FIT: "may not fit the fullest disk of a broker; make room there",
    Reason.UNSUPPORTED: "cannot be changed; see the condition Limited of its BrokerCluster",
    Reason.SUSPENDED: "wait for the end of the cluster's spec.suspend",
}


def _obstacle(decision: Decision, purpose: MovePurpose) -> Wait | None:
    """Why these moves do not go on."""
    if stuck := [flight.partition for flight in decision.stuck if flight.transfer.purpose is purpose]:
        timeout = decision.view.cluster.spec.rollout.timeout
        fix = "raise spec.balance.throttle above what is written to it, or see the logs of its brokers"
        return Wait(Reason.MOVE_STUCK, f"the copy of {some_of(stuck)} has not gained in {timeout}; {fix}")
    if decision.outage or purpose not in decision.work.moves:
        return decision.outage
    if purpose in decision.waits or decision.record.batch or decision.begun:
        return decision.waits.get(purpose)
    return holds.of_moves_left_out(decision.work.moves[purpose])


def problems(decision: Decision, has_writes: bool) -> Iterator[Notice]:
    """A change of `replicas` is its policy's business, and leaves the cluster's conditions alone."""
    if decision.work.stall:
        yield decision.work.stall
    under_way = {transfer.purpose for transfer in decision.batch.with_begun(())}
    is_due = {
        MovePurpose.DRAIN: bool(decision.holding),
        MovePurpose.REBALANCE: decision.requests.rebalance
        and not (decision.is_rebalanced or decision.holding),
    }
    for purpose, due in is_due.items():
        obstacle = _obstacle(decision, purpose) if due else None
        yield from obstacle.notices() if obstacle else ()
        if purpose in under_way or (due and not (obstacle or decision.work.stall)):
            yield Problem(Reason.MOVING, _activity(decision, purpose, due), frozenset())
    shown = decision.view.cluster.manifest.status.get("moves") or {}
    if has_writes and not decision.begun and shown.get("purpose") != MovePurpose.REPLICAS and not under_way:
        reason = Reason.SUSPENDED if decision.view.cluster.spec.suspend else Reason.MOVING
        yield Problem(reason, "setting or lifting the throttles and cordons of a move", frozenset())


def _activity(decision: Decision, purpose: MovePurpose, is_due: bool) -> str:
    if not is_due:
        return f"cancelling the {purpose.lower()}"
    if purpose is MovePurpose.REBALANCE:
        return "evening out the brokers"
    names = brokers_named(name for name, id in decision.requests.drain.items() if id in decision.holding)
    ours = {flight.transfer.purpose for flight in decision.batch.in_flight} | decision.work.moves.keys()
    if purpose in ours:
        return f"moving replicas off {names}"
    return f"waiting for other reassignments, which leave replicas on {names}"


def queue_problems(decision: Decision) -> dict[str, Problem]:
    found = dict(decision.work.queue_stalls)
    if decision.requests.counts and (obstacle := _obstacle(decision, MovePurpose.REPLICAS)):
        reason = obstacle.reason if obstacle.reason in _TOLD_TO_POLICIES else Reason.APPLYING
        affected = {flight.partition.queue for flight in decision.stuck} or decision.requests.counts.keys()
        for queue in affected & decision.requests.counts.keys():
            message = _TOLD_TO_POLICIES.get(reason, "wait until the brokers are up and free")
            found.setdefault(queue, Problem(reason, f"the replicas of {queue} {message}"))
    return found


def events(decision: Decision) -> Iterator[Event]:
    draining = decision.view.cluster.manifest.brokers_in(*IN_DRAIN)
    emptied = [
        name
        for name, id in decision.requests.drain.items()
        if name in draining and id not in decision.holding
    ]
    if emptied and decision.record.done:
        yield Event("ReplicasMoved", f"{brokers_named(emptied)} holds no replica any more")
    if decision.is_rebalanced:
        yield Event(
            "Rebalanced", f"the brokers are even, after moving {counted(decision.done[0], 'partition')}"
        )


def status(decision: Decision) -> MovesStatus | None:
    shown = decision.view.cluster.manifest.status.get("moves")
    planned = [move for moves in decision.work.moves.values() for move in moves]
    purposes = [*decision.work.moves, *(transfer.purpose for transfer in decision.batch.with_begun(()))]
    found = progress.moves_status(purposes, decision.done, decision.batch, planned)
    if shown and (decision.outage or set(purposes) <= {MovePurpose.UNKNOWN}):
        earlier = MovesStatus.model_validate({**shown, "secondsLeft": None})
        found = earlier if decision.outage else found.model_copy(update={"purpose": earlier.purpose})
    if decision.outage or decision.stuck or not (decision.batch.in_flight or decision.begun):
        return found
    seconds = progress.seconds_left(decision.view, decision.moving, decision.batch, planned, decision.rate)
    return found.model_copy(update={"seconds_left": seconds})
