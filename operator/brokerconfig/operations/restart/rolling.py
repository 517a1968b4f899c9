"""Chooses the next brokers of a roll, or says what holds the roll."""

from collections.abc import Sequence

from brokerconfig.api import names
from brokerconfig.api.durations import parse_duration
from brokerconfig.api.problems import Slot
from brokerconfig.api.status import HELD_ON_PURPOSE, Reason
from brokerconfig.config import windows
from brokerconfig.engines.observations import HealthState
from brokerconfig.members import differences, files
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.operations.restart import batches, handover, lifecycle, progress, reachability
from brokerconfig.state.ledger import Purpose
from brokerconfig.wording import some_of

Hold = tuple[Reason, str]


def roll(draft: Draft) -> None:
    claimed = [broker for broker in draft.brokers if _is_claimed(broker)]
    due = [broker for broker in draft.brokers if _is_due(broker)]
    for broker in draft.brokers:
        unwell = broker in due and broker.report and broker.health and not broker.serving
        broker.entry.unwell_since = (broker.entry.unwell_since or draft.now) if unwell else None
    batches.forget_canaries(draft, due)
    choice = (
        (_held_by_policy(draft, due) or _held_by_last_restart(draft, due) or _choose(draft, due))
        if due
        else None
    )
    batch = choice if isinstance(choice, list) else []
    # This includes the rest of a batch whose first pods have gone. They wait for the next step.
    for broker in claimed:
        if broker not in batch:
            lifecycle.cancel(draft, broker)
    for broker in batch:
        _advance_restart(draft, broker)
    waiting = frozenset(
        (other.name, key) for other in due if other not in batch for key in differences.unshadowed(other)
    )
    if isinstance(choice, tuple):
        draft.add_problem(*choice, waiting)
        # Report this broker first: it may never recover without the restart that is being held.
        for broker in due if choice[0] in HELD_ON_PURPOSE else ():
            if reason := _trouble_that_awaits_a_restart(draft, broker):
                draft.add_problem(reason, choice[1], waiting)
    elif choice and waiting:
        draft.add_problem(
            Reason.RESTARTING, f"then {some_of(sorted({name for name, _ in waiting}))}", waiting
        )


def update_stopping_broker(draft: Draft) -> None:
    """Helm and Argo CD apply a commit object by object, so the first object may have begun a restart."""
    in_flight = [broker for broker in draft.brokers if broker.entry.restart]
    # A whole rack must not start on what no broker has tried.
    if len(in_flight) != 1:
        return
    (broker,) = in_flight
    pod, restart = broker.pod, broker.entry.restart
    if not (
        pod and restart and pod.terminating and pod.uid == restart.pod_uid and restart.purpose is Purpose.ROLL
    ):
        return
    is_outdated = restart.revision != draft.revision and differences.from_record(
        draft, broker, broker.entry.file
    )
    if is_outdated and not _held_by_policy(draft, [broker]):
        files.give_wanted_file(draft, broker)
        lifecycle.claim(draft, broker, Purpose.ROLL, sorted({*restart.keys, *differences.unshadowed(broker)}))


def _trouble_that_awaits_a_restart(draft: Draft, broker: Broker) -> Reason | None:
    if reachability.has_failed(draft, broker):
        return Reason.START_FAILED
    if _may_have_its_disk_back(broker):
        return Reason.STORAGE_FAILED
    if _is_superseded(draft, broker):
        return Reason.RESTARTING
    may_be_first_boot = broker.entry.recovered and broker.entry.good is None
    return Reason.BROKER_UNREACHABLE if may_be_first_boot else None


def _is_claimed(broker: Broker) -> bool:
    restart = broker.entry.restart
    return restart is not None and restart.purpose is Purpose.ROLL and not restart.begun


def _is_superseded(draft: Draft, broker: Broker) -> bool:
    """Whether the broker restarted on an unwanted revision, which may be why it does not catch up."""
    restart = broker.entry.restart
    outdated = restart is not None and restart.begun and restart.revision != draft.revision
    return outdated and _is_due(broker) and _is_catching_up(broker)


def _is_catching_up(broker: Broker) -> bool:
    is_up = broker.report is not None and broker.pod is not None and not broker.pod.terminating
    return is_up and broker.has_state(HealthState.CATCHING_UP)


def _is_due(broker: Broker) -> bool:
    has_file = broker.will_mount and broker.entry.file is not None
    return has_file and bool(differences.unshadowed(broker))


def _advance_restart(draft: Draft, broker: Broker) -> None:
    keys, restart = differences.unshadowed(broker), broker.entry.restart
    files.give_wanted_file(draft, broker)
    if restart is None or (restart.revision, restart.keys) != (draft.revision, keys):
        lifecycle.claim(draft, broker, Purpose.ROLL, keys)
    broker.handing_over = handover.hand_over(draft, broker)
    if broker.handing_over:
        lifecycle.void_eviction(draft, broker)
    else:
        lifecycle.evict(draft, broker)


def _held_by_policy(draft: Draft, due: Sequence[Broker]) -> Hold | None:
    rollout = draft.cluster.spec.rollout
    if draft.revision in draft.ledger.failed:
        return progress.failure_reason(draft), f"revision {draft.revision} is not tried again"
    if draft.roll_held_by:
        return draft.roll_held_by.reason, "no restart begins until that is fixed"
    if not draft.settled:
        return draft.awaited[0].reason, "no restart begins until then"
    if rolling := [
        broker.template.workload for broker in draft.brokers if lifecycle.rolls_by_itself(draft, broker)
    ]:
        return Reason.RESTARTING, f"StatefulSet {some_of(rolling)} is rolling by itself"
    if not lifecycle.is_approved(draft):
        annotation = f"{names.APPROVE_ANNOTATION}={draft.revision}"
        return (
            Reason.AWAITING_APPROVAL,
            f"to restart {some_of(broker.name for broker in due)}, annotate with {annotation}",
        )
    if (opening := windows.next_opening(rollout.windows, draft.now)) > draft.now:
        draft.wake_times.append(opening)
        return Reason.AWAITING_WINDOW, f"the next window opens at {opening:%Y-%m-%dT%H:%M:%SZ}"
    return None


def _held_by_last_restart(draft: Draft, due: Sequence[Broker]) -> Hold | None:
    in_flight = (broker for broker in draft.brokers if broker.entry.restart and not _is_claimed(broker))
    # A follower never catches up with a leader that it cannot reach, so restart that leader anyway.
    if any(reachability.has_failed(draft, broker) for broker in due):
        in_flight = (broker for broker in in_flight if not _is_catching_up(broker))
    if busy := [broker for broker in in_flight if not _is_superseded(draft, broker)]:
        later = [broker.name for broker in due if broker not in busy]
        return Reason.RESTARTING, f"then {some_of(later)}" if later else ""
    if (
        draft.ledger.last_restart
        and (resume := draft.ledger.last_restart + parse_duration(draft.cluster.spec.rollout.pause))
        > draft.now
    ):
        draft.wake_times.append(resume)
        return Reason.RESTARTING, f"pausing until {resume:%Y-%m-%dT%H:%M:%SZ}"
    return None


def _choose(draft: Draft, due: Sequence[Broker]) -> list[Broker] | Hold:
    if not draft.require_uncached():
        return Reason.WAITING_FOR_SAFETY, "the replicas have not been looked at"
    if len(draft.brokers) == 1 and due[0].report:
        return [due[0]]
    if not draft.seen.health.members:
        return Reason.WAITING_FOR_SAFETY, _why_health_is_unknown(draft)

    unwell = [broker for broker in draft.brokers if not broker.serving]
    if unwell:
        # A broker that is already out of service may go first: its new keys may fix it.
        for broker in due:
            if broker.has_failed_storage:
                continue
            if broker in unwell and _is_stuck(draft, broker) and lifecycle.is_harmless_to_stop(draft, broker):
                return [broker]
        if repaired := [broker for broker in due if _may_have_its_disk_back(broker)]:
            return _choose_for_its_disk(draft, repaired)
        # Name an unreachable leader first, because it is why its followers lag.
        unwell.sort(key=lambda broker: not broker.has_state(HealthState.UNREACHED))
        return (
            Reason.WAITING_FOR_SAFETY,
            f"no restart begins while {unwell[0].name} {_ailment(draft, unwell[0])}",
        )

    first_rank = min(_rank(broker) for broker in due)
    candidates = batches.smallest_rack_first(draft, [broker for broker in due if _rank(broker) == first_rank])
    candidates.sort(key=lambda broker: not _is_claimed(broker))
    holds = []
    for broker in candidates:
        if (hold := _held_by_engine(draft, broker)) is None:
            batch = batches.around(draft, broker, candidates)
            if len(batch) > 1 and (unready := batches.not_yet_ready(draft)):
                return Reason.RESTARTING, f"the next rack waits for {some_of(unready)} to be ready"
            return batch
        holds.append(hold)
    return min(holds, key=lambda hold: hold[0] is Reason.WOULD_INTERRUPT)


def _may_have_its_disk_back(broker: Broker) -> bool:
    """A new key fixes no disk, and the broker may not start at all on a broken disk."""
    causes = {differences.RESTART_REQUEST, differences.POD_TEMPLATE}
    return broker.has_failed_storage and not causes.isdisjoint(broker.differences)


def _choose_for_its_disk(draft: Draft, candidates: Sequence[Broker]) -> list[Broker] | Hold:
    """The broker's other disks still serve, so the cluster must be able to spare it."""
    why = "another broker is about to stop"
    for broker in candidates:
        if hold := _held_by_engine(draft, broker):
            why = hold[1]
        elif lifecycle.is_harmless_to_stop(draft, broker):
            return [broker]
    return Reason.STORAGE_FAILED, why


def _is_stuck(draft: Draft, broker: Broker) -> bool:
    """Whether the broker has stopped making progress, as opposed to starting or being briefly cut off."""
    entry, pod = broker.entry, broker.pod
    if broker.has_state(HealthState.UNREACHED):
        return reachability.has_failed(draft, broker)
    if _is_catching_up(broker):
        # No timeout would end this wait, and the broker must restart anyway.
        untried = broker.running_marker != entry.good or (pod and pod.template != entry.good_template)
        return bool(untried) or _is_superseded(draft, broker)
    overdue = entry.unwell_since is not None and draft.now - entry.unwell_since > draft.cluster.timeout
    return overdue and broker.has_state(HealthState.DOWN)


def _held_by_engine(draft: Draft, broker: Broker) -> Hold | None:
    obstacle = broker.health.obstacle if broker.health else None
    if obstacle is None:
        return None
    if not obstacle.permanent and not _is_as_wanted(draft, obstacle.hinges_on):
        return Reason.WAITING_FOR_SAFETY, f"{broker.name} cannot restart yet: {obstacle.message}"
    if draft.cluster.spec.rollout.when_unsafe == "Proceed":
        return None
    fix = f"{obstacle.remedy}, or accept the interruption with spec.rollout.whenUnsafe: Proceed"
    return Reason.WOULD_INTERRUPT, f"{broker.name} cannot restart: {obstacle.message}; {fix}"


def _is_as_wanted(draft: Draft, slots: frozenset[Slot]) -> bool:
    return bool(slots) and all(
        broker.report and broker.report.effective.get(key) == broker.wanted.live.get(key)
        for broker in draft.brokers
        for name, key in slots
        if name == broker.name
    )


def _rank(broker: Broker) -> int:
    return broker.health.rank if broker.health else 0


def _why_health_is_unknown(draft: Draft) -> str:
    silences = [f"{name} is unreachable: {why}" for name, why in sorted(draft.seen.silences.items())]
    return "; ".join([draft.seen.health.problem, *silences[:1]])


def _ailment(draft: Draft, broker: Broker) -> str:
    if broker.health and broker.health.detail:
        return broker.health.detail
    why = draft.seen.silences.get(broker.name)
    return f"does not answer: {why}" if why else "does not answer"
