"""Follows a restart from the eviction until the broker serves again or has failed."""

from collections.abc import Iterator

from brokerconfig.api.status import Reason
from brokerconfig.config import secret_versions
from brokerconfig.engines.observations import HealthState
from brokerconfig.members import differences
from brokerconfig.members.view import Broker, ClusterView, ComparedBroker, ComparedView
from brokerconfig.operations.restart import reachability, safety, signals
from brokerconfig.state.ledger import Purpose, Restart


def await_stop(view: ComparedView, broker: ComparedBroker) -> Iterator[signals.Signal]:
    restart, pod = broker.pending_restart, broker.active_pod
    if restart is None:
        return
    # The container may have restarted in place and read the new file.
    on_new_file = broker.running_marker == broker.entry.file and not broker.template_outdated
    if pod is None or pod.uid != restart.pod_uid or (pod.restarts > restart.pod_restarts and on_new_file):
        yield signals.PodStopped()


def await_start(view: ComparedView, broker: ComparedBroker) -> Iterator[signals.Signal]:
    restart, pod, timeout = broker.entry.restart, broker.active_pod, view.cluster.spec.rollout.timeout
    if restart is None or not restart.begun or pod is None or pod.blocked:
        return
    if broker.serving:
        yield signals.Serving()
    elif pod.crashing:
        yield signals.Failed(crash_error(view, broker) or "it keeps crashing")
    elif broker.health and reachability.has_failed(view, broker):
        yield signals.Failed(f"it {broker.health.detail}")
    elif broker.health and _copies_nothing(view, broker, restart):
        yield signals.Failed(f"it {broker.health.detail}, but has copied nothing for {timeout}")
    elif _is_up(broker) and _may_go_back(view, broker, restart):
        yield signals.Unwanted()
    elif _is_excused(view, broker, restart) or _is_up(broker):
        if view.now - restart.since > view.cluster.timeout / 2:
            yield signals.ExcusedDelay()
    elif is_overdue(view, broker, restart) and _is_to_blame(view, broker):
        state = broker.health.detail if broker.report and broker.health else "is not up"
        why = f"it waits for {broker.log.awaits}" if broker.log.awaits else broker.log.error
        yield signals.Failed(f"after {timeout} it {state}{f': {why}' if why else ''}")
    elif _may_go_back(view, broker, restart):
        yield signals.Unwanted()


def crash_error(view: ClusterView, broker: Broker) -> str:
    """The error in the broker's log, or else its container's last exit."""
    last_exit = secret_versions.redact(view.ledger, broker.pod.last_exit) if broker.pod else ""
    return last_exit if last_exit.startswith("OOMKilled") else broker.log.error or last_exit


def is_overdue(view: ComparedView, broker: ComparedBroker, restart: Restart) -> bool:
    """The time that the old pod took to stop does not count against the new pod."""
    new_pod = broker.pod if broker.pod and broker.pod.uid != restart.pod_uid else None
    since = max(restart.since, new_pod.created) if new_pod else restart.since
    return view.now - since > view.cluster.timeout


def _is_up(broker: ComparedBroker) -> bool:
    return broker.has_state(HealthState.CATCHING_UP) or broker.has_state(HealthState.UNREACHED)


def _copies_nothing(view: ComparedView, broker: ComparedBroker, restart: Restart) -> bool:
    """Whether the broker copies nothing on a new file, although the other brokers are serving."""
    is_idle = broker.health is not None and broker.health.idle_for > view.cluster.timeout
    if not is_idle or restart.purpose is Purpose.ROLLBACK or not differences.has_new_file(view, broker):
        return False
    return all(other.serving for other in view.brokers if other != broker and not other.entry.restart)


def _is_excused(view: ComparedView, broker: ComparedBroker, restart: Restart) -> bool:
    log = broker.log
    if log.loading or not log.awaits:
        return log.loading
    return set(log.sought_by).isdisjoint(restart.keys) and not _was_reverted(view, broker, restart)


def _is_to_blame(view: ComparedView, broker: ComparedBroker) -> bool:
    """The broker is not to blame if only the operator cannot reach it, or if it may await a quorum."""
    if broker.health:
        return broker.has_state(HealthState.DOWN)
    others_answer = all(other.report for other in view.brokers if other != broker)
    return others_answer and broker.pod is not None and (not broker.pod.ready or broker.report is not None)


def _may_go_back(view: ComparedView, broker: ComparedBroker, restart: Restart) -> bool:
    return _was_reverted(view, broker, restart) and safety.is_harmless_to_stop(view, broker)


def _was_reverted(view: ComparedView, broker: ComparedBroker, restart: Restart) -> bool:
    entry = broker.entry
    tries_new_file = restart.purpose in (Purpose.ROLL, Purpose.RECOVERY)
    if not tries_new_file or restart.revision == view.revision or entry.good is None:
        return False
    if not differences.has_new_file(view, broker):
        return False
    if broker.report:
        return bool(broker.restart_keys) and not differences.from_record(view, broker, entry.good)
    # With the others down too, the broker is not to blame. But it need not stay on an unwanted file.
    given_up = is_overdue(view, broker, restart) and bool(differences.from_record(view, broker, entry.file))
    return given_up or not differences.from_record(view, broker, entry.good)


def failure_reason(view: ComparedView) -> Reason:
    """The reason for a failed revision. Only a file can be rolled back, never a pod template."""
    failure = view.ledger.failed[view.revision]
    only_template = set(failure.keys) - {differences.RESTART_REQUEST} == {differences.POD_TEMPLATE}
    fails_on_template = any(
        broker.name == failure.broker
        and differences.has_new_template(broker)
        and not (broker.entry.restart or broker.serving)
        for broker in view.brokers
    )
    return Reason.START_FAILED if only_template or fails_on_template else Reason.ROLLED_BACK
