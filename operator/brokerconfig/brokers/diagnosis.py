"""Describes the state of each broker."""

from collections.abc import Iterable, Iterator

from brokerconfig.api import names
from brokerconfig.api.cluster import BrokerState, BrokerStatus
from brokerconfig.api.problems import Problem, Slot, keys_on_brokers, whole
from brokerconfig.api.status import Reason
from brokerconfig.brokers.live.keys import LiveOutcome
from brokerconfig.catalog.values import show
from brokerconfig.config import secret_versions
from brokerconfig.engines.observations import HealthState
from brokerconfig.engines.queues import split_queue_key
from brokerconfig.members.differences import has_dynamic_quorum
from brokerconfig.members.view import ComparedBroker, ComparedView
from brokerconfig.operations.moves import departures
from brokerconfig.operations.restart import reachability
from brokerconfig.operations.restart.planning import RestartPlan
from brokerconfig.operations.restart.progress import crash_error, failure_reason, is_overdue
from brokerconfig.operations.restart.signals import HandingOver
from brokerconfig.state.ledger import Restart
from brokerconfig.wording import some_of

_TRY_AGAIN = f"change the spec, or set {names.RETRY_ANNOTATION} to a new value to try again"
_NEARLY_BACK = (HealthState.CATCHING_UP, HealthState.UNREACHED)
_TROUBLED = {
    Reason.START_FAILED: BrokerState.FAILED,
    Reason.STORAGE_FAILED: BrokerState.FAILED,
    Reason.RESTARTING: BrokerState.RESTARTING,
    Reason.RECOVERING: BrokerState.RECOVERING,
    Reason.BROKER_UNREACHABLE: BrokerState.UNREACHABLE,
}


def diagnose(restarts: RestartPlan, live: LiveOutcome) -> tuple[list[BrokerStatus], list[Problem]]:
    """Also returns the problems that are not about the roll's next step."""
    view = restarts.view
    handovers = dict(output for output in restarts.outputs if isinstance(output, HandingOver))
    statuses, problems = [], [*_failures(view), *_departures(view)]
    for broker in view.brokers:
        trouble = _trouble(view, broker, handovers.get(broker, ""))
        statuses.append(_status(view, broker, live, trouble))
        problems += [trouble] if trouble else []
    return statuses, [*problems, *_unapplied_keys(view, live)]


def pending_restarts(view: ComparedView) -> frozenset[Slot]:
    return frozenset(
        (broker.name, key)
        for broker in view.brokers
        for key in (*(broker.entry.restart.keys if broker.entry.restart else ()), *broker.restart_keys)
    )


def _unapplied_keys(view: ComparedView, live: LiveOutcome) -> Iterator[Problem]:
    unmounted = {
        (broker.name, key) for broker in view.brokers if not broker.will_mount for key in broker.differences
    }
    shadowed = {(broker.name, key) for broker in view.brokers for key in broker.entry.shadowed}
    of_queues = {slot for slot in shadowed if split_queue_key(slot[1])}
    workload = view.seen.topology.workload_kind
    not_mounted = f"the {workload} does not mount our ConfigMap at {names.CONFIG_DIRECTORY}"
    remove_flag = f"remove the flag or variable that beats the file, then set {names.RETRY_ANNOTATION}"
    stop_client = f"stop the client that redefines the queue, then set {names.RETRY_ANNOTATION}"
    if not view.cluster.is_external:
        no_restart = Reason.CONFIG_NOT_MOUNTED, f"{{}} would take a restart, but {not_mounted}"
    else:
        no_restart = Reason.AWAITING_RESTART, "{} must be set in the brokers' own files, and takes a restart"
    for reason, message, slots in (
        (Reason.APPLYING, "applying {}", live.plan.pending),
        (Reason.DRIFTED, "someone changed {}", live.reported),
        (*no_restart, unmounted),
        (Reason.SHADOWED, f"a restart did not change {{}}; {remove_flag}", shadowed - of_queues),
        (Reason.SHADOWED, f"what a restart brought did not last: {{}}; {stop_client}", of_queues),
    ):
        if slots:
            yield Problem(reason, message.format(keys_on_brokers(slots)), frozenset(slots))


def _failures(view: ComparedView) -> Iterator[Problem]:
    if failure := view.ledger.failed.get(view.revision):
        # Skip nodes of other roles, which do not have those keys.
        roles = {role for other in view.brokers if other.name == failure.broker for role in other.node.roles}
        taken = [
            broker.name
            for broker in view.brokers
            if broker.serving and not broker.differences
            if not roles.isdisjoint(broker.node.roles) or broker.wanted.values.keys() & set(failure.keys)
        ]
        already = f"; {some_of(taken)} had already taken it" if taken else ""
        reason, cause, fix = failure_reason(view), some_of(failure.keys), _TRY_AGAIN
        if reason is Reason.START_FAILED:
            cause = "its new pod template"
            fix = f"revert or correct the {view.seen.topology.workload_kind}, and the pod is replaced"
        slots = pending_restarts(view) | {(failure.broker, key) for key in failure.keys}
        yield Problem(reason, f"{failure.broker} failed on {cause}: {failure.error}{already}; {fix}", slots)
    for key, reverted in view.ledger.reverted.items():
        message = (
            f"{key}={show(reverted.value)} was taken back, since {reverted.broker} cannot start "
            f"with it: {reverted.error}; {_TRY_AGAIN}"
        )
        wanting = (broker.name for broker in view.brokers if broker.wanted.live.get(key) == reverted.value)
        yield Problem(Reason.ROLLED_BACK, message, frozenset((name, key) for name in wanting))


def _departures(view: ComparedView) -> Iterator[Problem]:
    present = {broker.name for broker in view.brokers}
    gone = [] if view.awaited else [name for name in view.bootstrap.members if name not in present]
    may_change = bool(present) and has_dynamic_quorum(view)
    if may_change and (gone := [name for name in gone if name not in view.cluster.drain]):
        fix = "scale the pool back up, or name it in spec.drain"
        yield Problem(
            Reason.BROKER_REMOVED, f"the quorum cannot do without {some_of(gone)}; {fix}", frozenset()
        )
    elif gone:
        why = f"the quorum was settled at first boot and cannot do without {some_of(gone)}"
        slots = frozenset[Slot]() if present else None
        yield Problem(Reason.BROKER_REMOVED, f"{why}; scale the pool back up", slots)
    elif not view.awaited and view.seen.health.departed and not departures.are_being_drained(view):
        or_drain = ", or name its pod in spec.drain" if view.cluster.engine.moving else " and move them first"
        message = f"{view.seen.health.departed}; scale the pool back up{or_drain}"
        yield Problem(Reason.BROKER_REMOVED, message, frozenset())


def _status(
    view: ComparedView, broker: ComparedBroker, live: LiveOutcome, trouble: Problem | None
) -> BrokerStatus:
    def keys(slots: Iterable[Slot]) -> list[str]:
        return sorted(key for name, key in slots if name == broker.name)

    pending, drifted = keys(live.plan.pending), keys(live.reported | live.contested)
    if trouble and trouble.reason is Reason.RESTARTING and view.cluster.spec.suspend and broker.serving:
        state = BrokerState.HELD  # its restart takes no further step
    elif trouble:
        state = _TROUBLED[trouble.reason]
    elif broker.entry.shadowed:
        state = BrokerState.SHADOWED
    elif broker.differences:
        state = BrokerState.RESTART_PENDING
    elif pending:
        state = BrokerState.APPLYING
    else:
        state = BrokerState.DRIFTED if drifted else BrokerState.APPLIED
    reverted = [key for key, was in view.ledger.reverted.items() if broker.wanted.live.get(key) == was.value]
    temporary = view.ledger.moves.keys.brokers.get(broker.node.id, {}) if view.ledger.moves else {}
    return BrokerStatus(
        name=broker.name,
        state=BrokerState.APPLYING if reverted and state is BrokerState.APPLIED else state,
        pending_keys=sorted({*pending, *broker.differences, *drifted, *reverted}),
        unmanaged_keys=[key for key in keys(live.plan.unmanaged) if key not in temporary],
    )


def _trouble(view: ComparedView, broker: ComparedBroker, handover: str) -> Problem | None:
    restart, health = broker.entry.restart, broker.health
    if failure := _why_it_cannot_start(view, broker, restart):
        if broker.log.failed_storage:
            fix = "enlarge or fix the volume, or if other nodes have its data, delete its claim and the pod"
            return broker.problem(Reason.STORAGE_FAILED, f"{failure}; {fix}")
        return broker.problem(Reason.START_FAILED, failure)
    if health and broker.has_failed_storage and (restart is None or restart.begun):
        fix = f"fix the disk, then run `brokerconfig restart {view.cluster.name}` or delete the pod"
        return Problem(Reason.STORAGE_FAILED, f"{broker.name} {health.detail}; {fix}", frozenset())
    is_unresolved = broker.log.unresolved and not (broker.serving or broker.log.loading)
    why = f"is not serving: {broker.log.unresolved}" if is_unresolved else ""
    if restart:
        return broker.problem(Reason.RESTARTING, why or _progress(broker, restart, handover))
    if why or broker.report is None:
        return broker.problem(Reason.BROKER_UNREACHABLE, why or _why_it_is_silent(view, broker))
    if health is None:
        return Problem(Reason.BROKER_UNREACHABLE, view.seen.health.problem, whole([broker.name]))
    if health.state in (HealthState.DOWN, HealthState.UNREACHED):
        return broker.problem(Reason.BROKER_UNREACHABLE, health.detail)
    if broker.entry.recovering:
        detail = health.detail or "has no vote in the quorum yet"
        return broker.problem(Reason.RECOVERING, f"came back with an empty volume, and {detail}")
    return None


def _why_it_cannot_start(view: ComparedView, broker: ComparedBroker, restart: Restart | None) -> str | None:
    pod = broker.pod
    overdue = restart is not None and restart.begun and is_overdue(view, broker, restart)
    if pod is None:
        workload = f"{view.seen.topology.workload_kind} {broker.template.workload}"
        return f"has not been created; see the events of {workload}" if overdue else None
    if pod.terminating:
        return "is stuck terminating; see its node and its finalizers" if overdue else None
    if restart and not restart.begun:
        return None
    if pod.blocked and (pod.hopeless or view.now - pod.created > view.cluster.timeout):
        return f"cannot start: {secret_versions.redact(view.ledger, pod.blocked)}"
    if pod.crashing or (pod.retrying and restart is None):
        return f"keeps crashing: {crash_error(view, broker) or 'see its log'}"
    if broker.health and reachability.has_failed(view, broker):
        return f"{broker.health.detail}; correct its listeners, or the network between the pods"
    return None


def _progress(broker: ComparedBroker, restart: Restart, handover: str) -> str:
    if broker.pod and broker.pod.blocked:
        return f"is waiting for its pod: {broker.pod.blocked}"
    if restart.begun and broker.log.loading:
        return f"is {'recovering' if broker.log.recovering else 'loading'} its logs"
    if restart.begun and broker.log.awaits:
        return f"is waiting for {broker.log.awaits}"
    if restart.begun and broker.report and broker.health and broker.health.state in _NEARLY_BACK:
        return (broker.unreached.waiting_message if broker.unreached else "") or broker.health.detail
    return handover or restart.cause()


def _why_it_is_silent(view: ComparedView, broker: ComparedBroker) -> str:
    pod = broker.pod
    if pod is None:
        return "has no pod"
    if pod.terminating:
        return "is terminating"
    if pod.blocked:
        return f"is waiting for its pod: {pod.blocked}"
    if broker.log.awaits:
        return f"is waiting for {broker.log.awaits}"
    if broker.name in view.seen.silences:
        return f"is unreachable: {view.seen.silences[broker.name]}"
    if view.cluster.is_external and broker.node.group:
        return (
            f"is not registered; if it is gone for good, name it in the annotation {names.FORGET_ANNOTATION}"
        )
    return "is not registered with its cluster" if view.cluster.is_external else "has not started"
