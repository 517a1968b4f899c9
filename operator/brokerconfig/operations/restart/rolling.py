"""Chooses the next brokers of a roll, or says what holds the roll."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from brokerconfig.api.durations import parse_duration
from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import HELD_ON_PURPOSE, Reason
from brokerconfig.config.secret_versions import redact
from brokerconfig.engines.observations import HealthState, Obstacle
from brokerconfig.members.differences import POD_TEMPLATE, RESTART_REQUEST, from_record
from brokerconfig.members.files import FileChoice
from brokerconfig.members.view import ComparedBroker, ComparedView, NeedsUncached, Notice
from brokerconfig.operations import gates
from brokerconfig.operations.gates import Wait
from brokerconfig.operations.restart import batches, progress, reachability, safety
from brokerconfig.operations.restart.signals import Claim, Signal
from brokerconfig.state.ledger import BrokerEntry, Purpose
from brokerconfig.wording import some_of


def note_unwell(view: ComparedView, broker: ComparedBroker) -> BrokerEntry:
    is_unwell = is_due(broker) and broker.report and broker.health and not broker.serving
    return replace(broker.entry, unwell_since=(broker.entry.unwell_since or view.now) if is_unwell else None)


def next_batch(view: ComparedView, held_by: Problem | None) -> tuple[list[ComparedBroker], list[Notice]]:
    due = [broker for broker in view.brokers if is_due(broker)]
    if not due:
        return [], []
    hold = _held_by_policy(view, due, held_by) or _held_by_last_restart(view, due) or _held_by_other(view)
    notices: list[Notice] = [] if hold else [NeedsUncached()]
    choice = hold or _choose(view, due)
    batch = [] if isinstance(choice, Wait) else choice
    left = (broker for broker in due if broker not in batch)
    waiting = frozenset((broker.name, key) for broker in left for key in broker.restart_keys)
    if isinstance(choice, Wait):
        reasons = [choice.reason]
        if choice.reason in HELD_ON_PURPOSE:
            # Such trouble leads the status: the broker may never recover without the restart that is held.
            reasons += filter(None, (_trouble_that_awaits_a_restart(view, broker) for broker in due))
        notices += (Problem(reason, choice.message, waiting) for reason in reasons)
        notices += [choice.until] if choice.until else []
    elif waiting:
        later = some_of(sorted({name for name, _ in waiting}))
        notices.append(Problem(Reason.RESTARTING, f"then {later}", waiting))
    return batch, notices


def awaits_its_turn(view: ComparedView, held_by: Problem | None) -> bool:
    """Whether a roll would go on, as far as policy goes, if no other operation were in flight."""
    due = [broker for broker in view.brokers if is_due(broker)]
    return bool(due) and not _held_by_policy(view, due, held_by)


def claim(view: ComparedView, broker: ComparedBroker) -> list[Signal]:
    return [Claim(Purpose.ROLL, broker.restart_keys, FileChoice.WANTED)]


def update_stopping_broker(
    held_by: Problem | None, view: ComparedView, broker: ComparedBroker
) -> Iterator[Signal]:
    """Helm and Argo CD apply a commit object by object, so the first object may have begun a restart."""
    pod, restart = broker.pod, broker.entry.restart
    is_stopping = pod and restart and pod.terminating and pod.uid == restart.pod_uid
    if not (restart and is_stopping and restart.purpose is Purpose.ROLL):
        return
    # A whole rack must not start on what no broker has tried.
    is_alone = not any(other.entry.restart for other in view.brokers if other != broker)
    is_outdated = restart.revision != view.revision and from_record(view, broker, broker.entry.file)
    if is_alone and is_outdated and not _held_by_policy(view, [broker], held_by):
        yield Claim(Purpose.ROLL, tuple(sorted({*restart.keys, *broker.restart_keys})), FileChoice.WANTED)


def _trouble_that_awaits_a_restart(view: ComparedView, broker: ComparedBroker) -> Reason | None:
    if reachability.has_failed(view, broker):
        return Reason.START_FAILED
    if _may_have_its_disk_back(broker):
        return Reason.STORAGE_FAILED
    if _is_superseded(view, broker):
        return Reason.RESTARTING
    may_be_first_boot = broker.entry.recovered and broker.entry.good is None
    return Reason.BROKER_UNREACHABLE if may_be_first_boot else None


def is_claimed(broker: ComparedBroker) -> bool:
    return broker.pending_restart is not None and broker.pending_restart.purpose is Purpose.ROLL


def _is_superseded(view: ComparedView, broker: ComparedBroker) -> bool:
    """Whether the broker restarted on an unwanted revision, which may be why it does not catch up."""
    restart = broker.entry.restart
    outdated = restart is not None and restart.begun and restart.revision != view.revision
    return outdated and is_due(broker) and _is_catching_up(broker)


def _is_catching_up(broker: ComparedBroker) -> bool:
    return bool(broker.report and broker.active_pod) and broker.has_state(HealthState.CATCHING_UP)


def is_due(broker: ComparedBroker) -> bool:
    has_file = broker.will_mount and broker.entry.file is not None
    return has_file and bool(broker.restart_keys)


def _held_by_policy(
    view: ComparedView, due: Sequence[ComparedBroker], held_by: Problem | None
) -> Wait | None:
    if view.revision in view.ledger.failed:
        return Wait(progress.failure_reason(view), f"revision {view.revision} is not tried again")
    if held_by:
        return Wait(held_by.reason, "no restart begins until that is fixed")
    if view.awaited:
        return Wait(view.awaited[0].reason, "no restart begins until then")
    if rolling := [other.template.workload for other in view.brokers if safety.rolls_by_itself(view, other)]:
        workloads = f"{view.seen.topology.workload_kind} {some_of(rolling)}"
        return Wait(Reason.RESTARTING, f"{workloads} is rolling by itself")
    action = f"restart {some_of(broker.name for broker in due)}"
    outdated = (broker for broker in due if POD_TEMPLATE in broker.restart_keys)
    if edited := some_of(change for broker in outdated for change in broker.template.edited):
        action += f" on a new pod template ({edited})"
    return gates.held(view, action)


def _held_by_last_restart(view: ComparedView, due: Sequence[ComparedBroker]) -> Wait | None:
    in_flight = (broker for broker in view.brokers if broker.entry.restart and not is_claimed(broker))
    # A follower never catches up with a leader that it cannot reach, so restart that leader anyway.
    if any(reachability.has_failed(view, broker) for broker in due):
        in_flight = (broker for broker in in_flight if not _is_catching_up(broker))
    if busy := [broker for broker in in_flight if not _is_superseded(view, broker)]:
        later = [broker.name for broker in due if broker not in busy]
        return Wait(Reason.RESTARTING, f"then {some_of(later)}" if later else "")
    last = view.ledger.last_restart
    if last and (resume := last + parse_duration(view.cluster.spec.rollout.pause)) > view.now:
        return Wait(Reason.RESTARTING, f"pausing until {resume:%Y-%m-%dT%H:%M:%SZ}", resume)
    return None


def _held_by_other(view: ComparedView) -> Wait | None:
    if eviction := view.ledger.eviction:
        return Wait(
            Reason.WAITING_FOR_SAFETY, f"no restart begins until the eviction of {eviction.pod} is over"
        )
    others = (reason for reason in view.ledger.in_flight() if reason is not Reason.RESTARTING)
    return next((Wait(reason, "no restart begins until this step is over") for reason in others), None)


def _choose(view: ComparedView, due: Sequence[ComparedBroker]) -> list[ComparedBroker] | Wait:
    if len(view.brokers) == 1 and due[0].report:
        return [due[0]]
    if not view.seen.health.members:
        return Wait(Reason.WAITING_FOR_SAFETY, _why_health_is_unknown(view))

    unwell = [broker for broker in view.brokers if not broker.serving]
    if unwell:
        # A broker that is already out of service may go first: its new keys may fix it.
        for broker in due:
            if broker.has_failed_storage:
                continue
            if broker in unwell and _is_stuck(view, broker) and safety.is_harmless_to_stop(view, broker):
                return [broker]
        if repaired := [broker for broker in due if _may_have_its_disk_back(broker)]:
            return _choose_for_its_disk(view, repaired)
        # Name an unreachable leader first, because it is why its followers lag.
        named = min(unwell, key=lambda broker: not broker.has_state(HealthState.UNREACHED))
        why = f"no restart begins while {named.name} {_ailment(view, named)}"
        return Wait(Reason.WAITING_FOR_SAFETY, why)

    # Only a node that has yet to get its vote back may go: its new keys may be what that takes.
    recovering = [broker for broker in view.brokers if broker.entry.recovering]
    if recovering and not (due := [broker for broker in due if broker in recovering]):
        return Wait(Reason.RECOVERING, f"no restart begins until {recovering[0].name} has its vote back")

    # Kubernetes counts such a pod as down, and a failing sidecar must not spread to the other pods.
    ailing = [broker for broker in view.brokers if broker.pod and broker.pod.sidecar]
    if ailing and not (due := [broker for broker in due if broker in ailing]):
        return _held_by_sidecar(view, ailing[0])

    first_rank = min(_rank(broker) for broker in due)
    candidates = batches.smallest_rack_first(view, [broker for broker in due if _rank(broker) == first_rank])
    candidates.sort(key=lambda broker: not is_claimed(broker))
    holds = []
    for broker in candidates:
        if (hold := _held_by_engine(view, broker)) is None:
            batch = batches.around(view, broker, candidates)
            if len(batch) > 1 and (unready := batches.not_yet_ready(view)):
                return Wait(Reason.RESTARTING, f"the next rack waits for {some_of(unready)} to be ready")
            return batch
        holds.append(hold)
    return min(holds, key=lambda hold: hold.reason is Reason.WOULD_INTERRUPT)


def _held_by_sidecar(view: ComparedView, broker: ComparedBroker) -> Wait:
    assert broker.pod
    why = f"no restart begins while in {broker.name} the {redact(view.ledger, broker.pod.sidecar)}"
    if broker.pod.sidecar_fails:
        return Wait(Reason.START_FAILED, f"{why}; correct the sidecar, or remove it")
    return Wait(Reason.WAITING_FOR_SAFETY, why)


def _may_have_its_disk_back(broker: ComparedBroker) -> bool:
    """A new key fixes no disk, and the broker may not start at all on a broken disk."""
    return broker.has_failed_storage and not {RESTART_REQUEST, POD_TEMPLATE}.isdisjoint(broker.differences)


def _choose_for_its_disk(
    view: ComparedView, candidates: Sequence[ComparedBroker]
) -> list[ComparedBroker] | Wait:
    """The broker's other disks still serve, so the cluster must be able to spare it."""
    why = "another broker is about to stop"
    for broker in candidates:
        if hold := _held_by_engine(view, broker):
            why = hold.message
        elif safety.is_harmless_to_stop(view, broker):
            return [broker]
    return Wait(Reason.STORAGE_FAILED, why)


def _is_stuck(view: ComparedView, broker: ComparedBroker) -> bool:
    """Whether the broker has stopped making progress, as opposed to starting or being briefly cut off."""
    entry, pod = broker.entry, broker.pod
    if broker.has_state(HealthState.UNREACHED):
        return reachability.has_failed(view, broker)
    if _is_catching_up(broker):
        # No timeout would end this wait, and the broker must restart anyway.
        untried = broker.running_marker != entry.good or (pod and pod.template != entry.good_template)
        return bool(untried) or _is_superseded(view, broker)
    overdue = entry.unwell_since is not None and view.now - entry.unwell_since > view.cluster.timeout
    return overdue and broker.has_state(HealthState.DOWN)


def _held_by_engine(view: ComparedView, broker: ComparedBroker) -> Wait | None:
    obstacle = broker.health.obstacle if broker.health else None
    if obstacle is None:
        return None
    if not obstacle.permanent and not _is_as_wanted(view, obstacle.hinges_on):
        return Wait(Reason.WAITING_FOR_SAFETY, f"{broker.name} cannot restart yet: {obstacle.message}")
    if view.cluster.spec.rollout.when_unsafe == "Proceed":
        return None
    return Wait(Reason.WOULD_INTERRUPT, why_never_spared(broker.name, obstacle))


def why_never_spared(broker: str, obstacle: Obstacle) -> str:
    fix = f"{obstacle.remedy}, or accept the interruption with spec.rollout.whenUnsafe: Proceed"
    return f"{broker} cannot restart: {obstacle.message}; {fix}"


def _is_as_wanted(view: ComparedView, slots: frozenset[Slot]) -> bool:
    return bool(slots) and all(
        broker.report
        and broker.report.effective.get(key)
        == view.ledger.closed_with(name).get(key, broker.wanted.live.get(key))
        for broker in view.brokers
        for name, key in slots
        if name == broker.name
    )


def _rank(broker: ComparedBroker) -> int:
    return broker.health.rank if broker.health else 0


def _why_health_is_unknown(view: ComparedView) -> str:
    silences = [f"{name} is unreachable: {why}" for name, why in sorted(view.seen.silences.items())]
    return "; ".join([view.seen.health.problem, *silences[:1]])


def _ailment(view: ComparedView, broker: ComparedBroker) -> str:
    if broker.health and broker.health.detail:
        return broker.health.detail
    why = view.seen.silences.get(broker.name)
    return f"does not answer: {why}" if why else "does not answer"
