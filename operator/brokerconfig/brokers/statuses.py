"""The status of a cluster and of its overrides, from a plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import BrokerState, BrokerStatus, ClusterStatus
from brokerconfig.api.conditions import conditions
from brokerconfig.api.override import OverrideStatus
from brokerconfig.api.problems import Problem, Slot, keys_on_brokers
from brokerconfig.api.status import ConditionType, Reason
from brokerconfig.brokers.plan import PassPlan
from brokerconfig.catalog.values import show
from brokerconfig.config.desired import Desired, OverrideOutcome
from brokerconfig.config.layers import Level
from brokerconfig.discards.holds import discard_status
from brokerconfig.wording import nodes_counted, some_of

_STOPPED = {
    Reason.ROLLED_BACK: BrokerState.ROLLED_BACK,
    Reason.REJECTED: BrokerState.REJECTED,
    Reason.WOULD_DISCARD: BrokerState.HELD,
    Reason.SUSPENDED: BrokerState.HELD,
    Reason.CONTESTED: BrokerState.DRIFTED,
    Reason.DRIFTED: BrokerState.DRIFTED,
}
_EXPIRED = Problem(Reason.EXPIRED, "it has expired, and its keys have fallen back")


def cluster_status(manifest: Manifest, plan: PassPlan, now: datetime) -> ClusterStatus:
    refused = _refused_overrides(plan.problems, plan.desired)
    problems = _without_refusals(plan.problems, refused)
    stopped = _stopped_slots(problems, plan.desired)
    brokers = [_unless_stopped(_without_refused_keys(broker, refused), stopped) for broker in plan.brokers]
    applied = [broker for broker in brokers if broker.state in (BrokerState.APPLIED, BrokerState.DRAINED)]
    status = ClusterStatus(
        observed_generation=manifest.generation,
        conditions=conditions(
            manifest,
            [_with_other_approval(problem, manifest) for problem in problems],
            now,
            applied=f"applied on {nodes_counted(broker.roles or () for broker in applied)}",
            restart_pending=keys_on_brokers(plan.pending_restarts) if plan.pending_restarts else "",
            limits=plan.limits,
            suspended=manifest.spec.get("suspend") is True,
        ),
        revision=plan.revision,
        applied_brokers=f"{len(applied)}/{len(brokers)}" if brokers else "",
        brokers=brokers,
        discard=discard_status(problems),
        features=manifest.status.get("features"),
        # These outlast a pass that cannot plan, and the ledger too: no throttle is forgotten, and no request
        # is carried out twice.
        moves=manifest.status.get("moves"),
        rebalanced=manifest.status.get("rebalanced"),
    )
    return status.model_copy(update=plan.status)


def _with_other_approval(problem: Problem, manifest: Manifest) -> Problem:
    """Argo CD and Flux show the webhook's warning to nobody."""
    approved = manifest.annotations.get(names.APPROVE_ANNOTATION, "").strip()
    if problem.reason is not Reason.AWAITING_APPROVAL or not approved:
        return problem
    return replace(
        problem, message=f"{show(approved)} is approved, but is not this revision; {problem.message}"
    )


def _stopped_slots(problems: Sequence[Problem], desired: Desired | None) -> dict[Slot, BrokerState]:
    """The live values that are no longer on their way, each with the state that says why."""
    stopped: dict[Slot, BrokerState] = {}
    for problem in problems:
        if problem.slots and (state := _STOPPED.get(problem.reason)):
            stopped |= dict.fromkeys(problem.slots, state)
            if problem.reason is Reason.REJECTED and desired:
                stopped |= dict.fromkeys(_waiting_for(problem.slots, desired), state)
    return stopped


def _unless_stopped(broker: BrokerStatus, stopped: Mapping[Slot, BrokerState]) -> BrokerStatus:
    states = {stopped.get((broker.name, key)) for key in broker.pending_keys}
    if broker.state is not BrokerState.APPLYING or not states or None in states:
        return broker
    return broker.model_copy(update={"state": next(state for state in _STOPPED.values() if state in states)})


def override_status(manifest: Manifest, plan: PassPlan, now: datetime) -> OverrideStatus:
    outcome = plan.desired.overrides.get(manifest.name) if plan.desired else None
    if _was_seen_expired(manifest):
        # The override has ended, so it reports nothing more about its keys and brokers.
        return OverrideStatus(
            observed_generation=manifest.generation,
            conditions=conditions(manifest, [_EXPIRED], now, applied=""),
            keys=manifest.status.get("keys") or [],
            brokers=manifest.status.get("brokers") or [],
            queues=manifest.status.get("queues"),
            expires_at=outcome.written.expiry or None if outcome else manifest.status.get("expiresAt"),
        )
    keys, brokers, queues, applied = set(), set(), None, "applied on 0 brokers"
    if plan.desired and outcome and outcome.in_force:
        layer = outcome.in_force.layer
        keys = set(layer.values)
        reached = {name: own for name, own in plan.desired.brokers.items() if layer.reaches(own.node)}
        # Skip the nodes whose role takes none of the override's keys.
        brokers = {name for name, wanted in reached.items() if keys & wanted.values.keys()} or set(reached)
        applied = f"applied on {nodes_counted(reached[name].node.roles for name in brokers)}"
        if layer.level is Level.CLIENT:
            brokers = set(layer.scope)
            applied = f"applied to {', '.join(brokers)}"
        elif layer.level is Level.QUEUE:
            queues = sorted(layer.scope)
            applied = f"applied to {some_of(queues)}"
    # Keys and brokers that the override has dropped still count until they have fallen back.
    all_keys = keys.union(manifest.status.get("keys") or ())
    all_brokers = brokers.union(manifest.status.get("brokers") or ())
    shared = [_as_the_clusters(found) for found in plan.problems if found.touches(all_brokers, all_keys)]
    pending = [slot for slot in plan.pending_restarts if slot[0] in all_brokers and slot[1] in all_keys]
    is_over = outcome and outcome.is_over(now) and outcome.written.spec == manifest.spec
    # An invalid cluster holds up an expiry only if that takes a restart, or if no spec could be planned on.
    if is_over and plan.revision and not pending:
        shared = [problem for problem in shared if problem.reason is not Reason.INVALID_CONFIG]
    own = plan.override_problems.get(manifest.name, ())
    return OverrideStatus(
        observed_generation=manifest.generation,
        conditions=conditions(
            manifest,
            [*(_own_problems(outcome, now) if outcome else ()), *own, *shared],
            now,
            applied=applied,
            restart_pending=keys_on_brokers(pending) if pending else "",
        ),
        keys=sorted(all_keys if shared or own else keys),
        brokers=sorted(all_brokers if shared or own else brokers),
        queues=queues,
        expires_at=(outcome.in_force or outcome.written).expiry or None
        if outcome
        else manifest.status.get("expiresAt"),
        discard=discard_status(own),
    )


def _was_seen_expired(manifest: Manifest) -> bool:
    return manifest.status.get("observedGeneration") == manifest.generation and any(
        (condition["type"], condition["reason"]) == (ConditionType.READY, Reason.EXPIRED)
        for condition in manifest.status.get("conditions") or ()
    )


def _as_the_clusters(problem: Problem) -> Problem:
    if problem.reason is not Reason.INVALID_CONFIG:
        return problem
    return Problem(problem.reason, f"its BrokerCluster is invalid: {problem.message}")


def _own_problems(outcome: OverrideOutcome, now: datetime) -> Iterator[Problem]:
    if outcome.faults:
        kept = "its last valid spec stays in force" if outcome.in_force else "it is left out"
        yield Problem(Reason.INVALID_CONFIG, f"{'; '.join(map(str, outcome.faults))} ({kept})")
    elif outcome.written.has_expired(now):
        yield _EXPIRED
        return
    for tie in sorted(outcome.ties, key=lambda tie: (tie.key, tie.winner)):
        yield Problem(Reason.CONFLICT, str(tie))
    for missing in outcome.missing_targets:
        yield Problem(Reason.TARGET_NOT_FOUND, str(missing))


def _refused_overrides(problems: Sequence[Problem], desired: Desired | None) -> frozenset[Slot]:
    """If the brokers refuse an override's live value, only that override stalls."""
    refusals = (problem for problem in problems if problem.reason is Reason.REJECTED or problem.contained)
    return frozenset(
        slot
        for refusal in refusals
        if desired and refusal.slots and _is_due_to_overrides(refusal.slots, desired)
        for slot in (*refusal.slots, *_waiting_for(refusal.slots, desired))
    )


def _without_refusals(problems: Sequence[Problem], refused: frozenset[Slot]) -> list[Problem]:
    """The problems without the refusals, and without the work that waits only for those."""
    return [
        replace(problem, slots=problem.slots - refused) if problem.slots else problem
        for problem in problems
        if not (problem.slots and problem.slots <= refused)
    ]


def _without_refused_keys(status: BrokerStatus, refused: frozenset[Slot]) -> BrokerStatus:
    pending = [key for key in status.pending_keys if (status.name, key) not in refused]
    if pending == status.pending_keys:
        return status
    is_done = status.state is BrokerState.APPLYING and not pending
    state = BrokerState.APPLIED if is_done else status.state
    return status.model_copy(update={"pending_keys": pending, "state": state})


def _is_due_to_overrides(slots: frozenset[Slot], desired: Desired) -> bool:
    if slots <= desired.quotas.keys():
        return True
    layers = [desired.brokers[name].sources.get(key) for name, key in slots if name in desired.brokers]
    return any(layers) and all(layer.override for layer in layers if layer)


def _waiting_for(slots: frozenset[Slot], desired: Desired) -> list[Slot]:
    """The slots on other brokers that wait while one broker tries the same key from the same layer."""
    return [
        (other, key)
        for name, key in slots
        if name in desired.brokers and (layer := desired.brokers[name].sources.get(key))
        for other, wanted in desired.brokers.items()
        if wanted.sources.get(key) == layer
    ]
