"""Follows a restart that has begun until the broker serves again or has failed."""

from brokerconfig.api.problems import Event
from brokerconfig.api.status import Reason
from brokerconfig.brokers.live import live_secrets
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.observations import HealthState
from brokerconfig.members import differences, files, queue_starts
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.operations.restart import batches, lifecycle, probation, reachability
from brokerconfig.state.ledger import Failure, Purpose, Restart
from brokerconfig.wording import some_of

_FAILURES_KEPT = 20


def follow_restart(draft: Draft, broker: Broker) -> None:
    restart, pod = broker.entry.restart, broker.pod
    if restart is None:
        if (error := probation.failure(draft, broker)) and draft.require_uncached():
            _fail(draft, broker, probation.revoke(draft, broker), error)
        return
    if not restart.begun:
        if not _has_begun(broker, restart):
            return
        restart.begun, restart.since = True, draft.now
    if pod is None or pod.terminating or pod.blocked:
        return
    if broker.serving:
        _finish(draft, broker, restart)
    elif pod.crashing:
        _fail(draft, broker, restart, lifecycle.crash_error(draft, broker) or "it keeps crashing")
    elif broker.health and reachability.has_failed(draft, broker):
        _fail(draft, broker, restart, f"it {broker.health.detail}")
    elif broker.health and _copies_nothing(draft, broker, restart):
        timeout = draft.cluster.spec.rollout.timeout
        _fail(draft, broker, restart, f"it {broker.health.detail}, but has copied nothing for {timeout}")
    elif _is_up(broker) and _may_go_back(draft, broker, restart):
        _roll_back(draft, broker, restart)
    elif _is_excused(draft, broker, restart) or _is_up(broker):
        _wait_without_limit(draft, restart)
    elif is_overdue(draft, broker, restart) and _is_to_blame(draft, broker):
        state = broker.health.detail if broker.report and broker.health else "is not up"
        why = f"it waits for {broker.log.awaits}" if broker.log.awaits else broker.log.error
        quoted = f": {why}" if why else ""
        _fail(draft, broker, restart, f"after {draft.cluster.spec.rollout.timeout} it {state}{quoted}")
    elif _may_go_back(draft, broker, restart):
        _roll_back(draft, broker, restart)


def is_overdue(draft: Draft, broker: Broker, restart: Restart) -> bool:
    """The time that the old pod took to stop does not count against the new pod."""
    new_pod = broker.pod if broker.pod and broker.pod.uid != restart.pod_uid else None
    since = max(restart.since, new_pod.created) if new_pod else restart.since
    return draft.now - since > draft.cluster.timeout


def _is_up(broker: Broker) -> bool:
    return broker.has_state(HealthState.CATCHING_UP) or broker.has_state(HealthState.UNREACHED)


def _copies_nothing(draft: Draft, broker: Broker, restart: Restart) -> bool:
    """Whether the broker copies nothing on a new file, although the other brokers are serving."""
    is_idle = broker.health is not None and broker.health.idle_for > draft.cluster.timeout
    others = (other for other in draft.brokers if other is not broker and not other.entry.restart)
    return (
        is_idle
        and restart.purpose is not Purpose.ROLLBACK
        and _file_differs_from_good(draft, broker)
        and all(other.serving for other in others)
    )


def _is_excused(draft: Draft, broker: Broker, restart: Restart) -> bool:
    log = broker.log
    if log.recovering or not log.awaits:
        return log.recovering
    return set(log.sought_by).isdisjoint(restart.keys) and not _was_reverted(draft, broker, restart)


def _has_begun(broker: Broker, restart: Restart) -> bool:
    pod = broker.pod
    if pod is None or pod.terminating or pod.uid != restart.pod_uid:
        return True
    # The container may have restarted in place and read the new file.
    on_new_file = broker.running_marker == broker.entry.file and not broker.template_outdated
    return pod.restarts > restart.pod_restarts and on_new_file


def _finish(draft: Draft, broker: Broker, restart: Restart) -> None:
    entry = broker.entry
    # If a key was in the file and still differs, another restart would not apply it either.
    not_in_file = differences.from_record(draft, broker, broker.running_marker)
    new_template = differences.POD_TEMPLATE in restart.keys  # which may have brought a flag for any key
    for key, value in broker.differences.items():
        if (key in restart.keys or new_template) and key not in (*not_in_file, differences.POD_TEMPLATE):
            entry.shadowed[key] = value
    queue_starts.record_applied(draft, broker, restart.keys)
    batches.record_canary(draft, broker, restart)
    probation.begin(draft, broker, restart)
    entry.restart = None
    files.mark_good(draft, broker)
    draft.ledger.last_restart = draft.now
    draft.to_restore_leadership.append(broker.node)
    draft.events.append(Event("Restarted", f"{broker.name} is back and has caught up"))


def _wait_without_limit(draft: Draft, restart: Restart) -> None:
    if draft.now - restart.since > draft.cluster.timeout / 2:
        restart.since = draft.now


def _is_to_blame(draft: Draft, broker: Broker) -> bool:
    """The broker is not to blame if only the operator cannot reach it, or if it may await a quorum."""
    if broker.health:
        return broker.has_state(HealthState.DOWN)
    others_answer = all(other.report for other in draft.brokers if other is not broker)
    return others_answer and broker.pod is not None and (not broker.pod.ready or broker.report is not None)


def _may_go_back(draft: Draft, broker: Broker, restart: Restart) -> bool:
    return _was_reverted(draft, broker, restart) and lifecycle.is_harmless_to_stop(draft, broker)


def _was_reverted(draft: Draft, broker: Broker, restart: Restart) -> bool:
    entry = broker.entry
    tries_new_file = restart.purpose in (Purpose.ROLL, Purpose.RECOVERY)
    if not tries_new_file or restart.revision == draft.revision or entry.good is None:
        return False
    if not _file_differs_from_good(draft, broker):
        return False
    if broker.report:
        return bool(differences.unshadowed(broker)) and not differences.from_record(draft, broker, entry.good)
    # With the others down too, the broker is not to blame. But it need not stay on an unwanted file.
    given_up = is_overdue(draft, broker, restart) and bool(differences.from_record(draft, broker, entry.file))
    return given_up or not differences.from_record(draft, broker, entry.good)


def _file_differs_from_good(draft: Draft, broker: Broker) -> bool:
    entry, records = broker.entry, draft.ledger.records
    if entry.file is None or entry.good is None:
        return False
    old, new = (expand(records[marker].values, broker.node) for marker in (entry.good, entry.file))
    return bool(differences.between(draft.cluster.catalog, old, new)) or live_secrets.differ_from_good(
        draft, broker
    )


def has_new_template(broker: Broker) -> bool:
    entry = broker.entry
    return entry.good is not None and broker.pod is not None and broker.pod.template != entry.good_template


def failure_reason(draft: Draft) -> Reason:
    """The reason for a failed revision. Only a file can be rolled back, never a pod template."""
    failure = draft.ledger.failed[draft.revision]
    only_template = set(failure.keys) - {differences.RESTART_REQUEST} == {differences.POD_TEMPLATE}
    fails_on_template = any(
        broker.name == failure.broker
        and has_new_template(broker)
        and not (broker.entry.restart or broker.serving)
        for broker in draft.brokers
    )
    return Reason.START_FAILED if only_template or fails_on_template else Reason.ROLLED_BACK


def _revision_tried(draft: Draft, broker: Broker, restart: Restart) -> str | None:
    """A new pod gets the latest template, which may be newer than the restart's."""
    if broker.pod and broker.pod.template == restart.template:
        return restart.revision
    outdated = broker.template_outdated or differences.from_record(draft, broker, broker.entry.file)
    return None if outdated else draft.revision


def _fail(draft: Draft, broker: Broker, restart: Restart, error: str) -> None:
    entry, ledger = broker.entry, draft.ledger
    entry.restart = None
    if restart.purpose is Purpose.REVERT_LIVE_KEYS:
        # The broker fails without those keys too, so they were not the cause.
        ledger.reverted = {
            key: reverted for key, reverted in ledger.reverted.items() if key not in restart.keys
        }
    if restart.purpose is Purpose.ROLLBACK and not has_new_template(broker):
        for failure in ledger.failed.values():
            failure.in_doubt |= (failure.broker, failure.keys) == (broker.name, restart.keys)
    new_queues = restart.purpose is Purpose.ROLL and entry.good and queue_starts.queues_of(restart.keys)
    new_file = _file_differs_from_good(draft, broker) or bool(new_queues)
    on_trial = restart.purpose in (Purpose.ROLL, Purpose.RECOVERY) and (new_file or has_new_template(broker))
    if on_trial and (revision := _revision_tried(draft, broker, restart)):
        ledger.failed[revision] = Failure(broker=broker.name, error=error, keys=restart.keys)
        ledger.failed = dict(list(ledger.failed.items())[-_FAILURES_KEPT:])
    if new_file:
        _roll_back(draft, broker, restart)


def _roll_back(draft: Draft, broker: Broker, restart: Restart) -> None:
    # Make a new record, so that the rollback also satisfies a restart request.
    broker.entry.file = draft.ledger.remember(draft.ledger.records[str(broker.entry.good)].values)
    broker.entry.restart = restart  # so that the next holds what this one held
    lifecycle.claim(draft, broker, Purpose.ROLLBACK, restart.keys)
    draft.events.append(
        Event(
            "RollingBack",
            f"{broker.name} gets its last good file back, without {some_of(restart.keys)}",
            warning=True,
        )
    )
