"""Describes the state of each broker."""

from collections.abc import Iterable

from brokerconfig.api import names
from brokerconfig.api.cluster import BrokerState, BrokerStatus
from brokerconfig.api.problems import Slot, whole
from brokerconfig.api.status import Reason
from brokerconfig.brokers.live.keys import LiveOutcome
from brokerconfig.catalog.values import show
from brokerconfig.config import secret_versions
from brokerconfig.engines.observations import HealthState
from brokerconfig.engines.queues import split_queue_key
from brokerconfig.members import differences
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.operations.restart import reachability
from brokerconfig.operations.restart.lifecycle import crash_error
from brokerconfig.operations.restart.progress import failure_reason, is_overdue
from brokerconfig.state.ledger import Restart
from brokerconfig.wording import some_of

_TRY_AGAIN = f"change the spec, or set {names.RETRY_ANNOTATION} to a new value to try again"
_NEARLY_BACK = (HealthState.CATCHING_UP, HealthState.UNREACHED)


def diagnose(draft: Draft, live: LiveOutcome) -> list[BrokerStatus]:
    """Adds the problems that are not about the roll's next step."""
    earlier, draft.problems = draft.problems, []
    _failures(draft)
    _departures(draft)
    statuses = [_status(draft, broker, live) for broker in draft.brokers]
    _problem_with(draft, Reason.APPLYING, "applying {}", live.plan.pending)
    _problem_with(draft, Reason.DRIFTED, "someone changed {}", live.reported)
    unmounted = (broker for broker in draft.brokers if not broker.will_mount)
    _problem_with(
        draft,
        Reason.CONFIG_NOT_MOUNTED,
        f"{{}} would take a restart, but the StatefulSet does not mount our ConfigMap at "
        f"{names.CONFIG_DIRECTORY}",
        {(broker.name, key) for broker in unmounted for key in broker.differences},
    )
    shadowed = [(broker.name, key) for broker in draft.brokers for key in broker.entry.shadowed]
    _problem_with(
        draft,
        Reason.SHADOWED,
        f"a restart did not change {{}}; remove the flag or variable that beats the file, then set "
        f"{names.RETRY_ANNOTATION}",
        (slot for slot in shadowed if not split_queue_key(slot[1])),
    )
    _problem_with(
        draft,
        Reason.SHADOWED,
        f"what a restart brought did not last: {{}}; stop the client that redefines the queue, then set "
        f"{names.RETRY_ANNOTATION}",
        (slot for slot in shadowed if split_queue_key(slot[1])),
    )
    draft.problems += earlier
    if draft.seen.health.under_min_isr:
        draft.add_problem(Reason.UNDER_MIN_ISR, draft.seen.health.under_min_isr, frozenset())
    return statuses


def pending_restarts(draft: Draft) -> frozenset[Slot]:
    in_restart = {
        (broker.name, key)
        for broker in draft.brokers
        if broker.entry.restart
        for key in broker.entry.restart.keys
    }
    return frozenset(
        in_restart
        | {(broker.name, key) for broker in draft.brokers for key in differences.unshadowed(broker)}
    )


def keys_on_brokers(slots: Iterable[Slot]) -> str:
    ordered = sorted(slots)
    return f"{some_of(sorted(key for _, key in ordered), 8)} on {some_of(broker for broker, _ in ordered)}"


def _problem_with(draft: Draft, reason: Reason, template: str, slots: Iterable[Slot]) -> None:
    if slots := frozenset(slots):
        draft.add_problem(reason, template.format(keys_on_brokers(slots)), slots)


def _failures(draft: Draft) -> None:
    if failure := draft.ledger.failed.get(draft.revision):
        # Skip nodes of other roles, which do not have those keys.
        roles = {
            role for broker in draft.brokers if broker.name == failure.broker for role in broker.node.roles
        }
        taken = [
            broker.name
            for broker in draft.brokers
            if broker.serving and not broker.differences
            if not roles.isdisjoint(broker.node.roles) or broker.wanted.values.keys() & set(failure.keys)
        ]
        already = f"; {some_of(taken)} had already taken it" if taken else ""
        reason, cause, fix = failure_reason(draft), some_of(failure.keys), _TRY_AGAIN
        if reason is Reason.START_FAILED:
            cause, fix = "its new pod template", "revert or correct the StatefulSet, and the pod is replaced"
        draft.add_problem(
            reason,
            f"{failure.broker} failed on {cause}: {failure.error}{already}; {fix}",
            pending_restarts(draft) | {(failure.broker, key) for key in failure.keys},
        )
    for key, reverted in draft.ledger.reverted.items():
        message = (
            f"{key}={show(reverted.value)} was taken back, since {reverted.broker} cannot start "
            f"with it: {reverted.error}; {_TRY_AGAIN}"
        )
        slots = frozenset(
            (broker.name, key) for broker in draft.brokers if broker.wanted.live.get(key) == reverted.value
        )
        draft.add_problem(Reason.ROLLED_BACK, message, slots)


def _departures(draft: Draft) -> None:
    present = {broker.name for broker in draft.brokers}
    if draft.settled and (gone := [name for name in draft.bootstrap.members if name not in present]):
        message = (
            f"the quorum was settled at first boot and cannot do without {some_of(gone)}; scale the "
            "pool back up"
        )
        draft.add_problem(Reason.BROKER_REMOVED, message, frozenset() if present else None)
    elif draft.settled and draft.seen.health.departed:
        message = f"{draft.seen.health.departed}; scale the pool back up and move them first"
        draft.add_problem(Reason.BROKER_REMOVED, message, frozenset())


def _status(draft: Draft, broker: Broker, live: LiveOutcome) -> BrokerStatus:
    def keys(slots: Iterable[Slot]) -> list[str]:
        return sorted(key for name, key in slots if name == broker.name)

    pending = keys(live.plan.pending)
    if state := _trouble(draft, broker):
        pass
    elif broker.entry.shadowed:
        state = BrokerState.SHADOWED
    elif broker.differences:
        state = BrokerState.RESTART_PENDING
    elif pending:
        state = BrokerState.APPLYING
    else:
        state = BrokerState.DRIFTED if keys(live.reported) else BrokerState.APPLIED
    reverted = [
        key
        for key, reverted in draft.ledger.reverted.items()
        if broker.wanted.live.get(key) == reverted.value
    ]
    return BrokerStatus(
        name=broker.name,
        state=BrokerState.APPLYING if reverted and state is BrokerState.APPLIED else state,
        pending_keys=sorted({*pending, *broker.differences, *keys(live.reported), *reverted}),
        unmanaged_keys=keys(live.plan.unmanaged),
    )


def _trouble(draft: Draft, broker: Broker) -> BrokerState | None:
    restart = broker.entry.restart
    if failure := _why_it_cannot_start(draft, broker, restart):
        draft.add_problem_for(broker, Reason.START_FAILED, failure)
        return BrokerState.FAILED
    if broker.health and broker.has_failed_storage and (restart is None or restart.begun):
        fix = f"fix the disk, then run `brokerconfig restart {draft.cluster.name}` or delete the pod"
        draft.add_problem(Reason.STORAGE_FAILED, f"{broker.name} {broker.health.detail}; {fix}", frozenset())
        return BrokerState.FAILED
    if broker.log.unresolved and not (broker.serving or broker.log.recovering):
        reason = Reason.RESTARTING if restart else Reason.BROKER_UNREACHABLE
        draft.add_problem_for(broker, reason, f"is not serving: {broker.log.unresolved}")
        return BrokerState.RESTARTING if restart else BrokerState.UNREACHABLE
    if restart:
        draft.add_problem_for(broker, Reason.RESTARTING, _progress(broker, restart))
        return BrokerState.RESTARTING
    if broker.report is None:
        draft.add_problem_for(broker, Reason.BROKER_UNREACHABLE, _why_it_is_silent(draft, broker))
        return BrokerState.UNREACHABLE
    if broker.health is None:
        draft.add_problem(Reason.BROKER_UNREACHABLE, draft.seen.health.problem, whole([broker.name]))
        return BrokerState.UNREACHABLE
    if broker.has_state(HealthState.DOWN) or broker.has_state(HealthState.UNREACHED):
        draft.add_problem_for(broker, Reason.BROKER_UNREACHABLE, broker.health.detail)
        return BrokerState.UNREACHABLE
    return None


def _why_it_cannot_start(draft: Draft, broker: Broker, restart: Restart | None) -> str | None:
    pod = broker.pod
    overdue = restart is not None and restart.begun and is_overdue(draft, broker, restart)
    if pod is None:
        return (
            f"has not been created; see the events of StatefulSet {broker.template.workload}"
            if overdue
            else None
        )
    if pod.terminating:
        return "is stuck terminating; see its node and its finalizers" if overdue else None
    if restart and not restart.begun:
        return None
    if pod.blocked and (pod.hopeless or draft.now - pod.created > draft.cluster.timeout):
        return f"cannot start: {secret_versions.redact(draft.ledger, pod.blocked)}"
    if pod.crashing or (pod.retrying and restart is None):
        return f"keeps crashing: {crash_error(draft, broker) or 'see its log'}"
    if broker.health and reachability.has_failed(draft, broker):
        return f"{broker.health.detail}; correct its listeners, or the network between the pods"
    return None


def _progress(broker: Broker, restart: Restart) -> str:
    if broker.pod and broker.pod.blocked:
        return f"is waiting for its pod: {broker.pod.blocked}"
    if restart.begun and broker.log.recovering:
        return "is recovering its logs"
    if restart.begun and broker.log.awaits:
        return f"is waiting for {broker.log.awaits}"
    if restart.begun and broker.report and broker.health and broker.health.state in _NEARLY_BACK:
        unreached = broker.health.unreached
        return (unreached.waiting_message if unreached else "") or broker.health.detail
    return broker.handing_over or restart.cause()


def _why_it_is_silent(draft: Draft, broker: Broker) -> str:
    pod = broker.pod
    if pod is None:
        return "has no pod"
    if pod.terminating:
        return "is terminating"
    if pod.blocked:
        return f"is waiting for its pod: {pod.blocked}"
    if broker.log.awaits:
        return f"is waiting for {broker.log.awaits}"
    if broker.name in draft.seen.silences:
        return f"is unreachable: {draft.seen.silences[broker.name]}"
    return "has not started"
