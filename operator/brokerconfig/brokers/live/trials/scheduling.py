"""Decides which broker tries a value next, and keeps the value from the brokers that wait."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from brokerconfig.api import names
from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.brokers.live.live_restarts import whole_revision
from brokerconfig.brokers.live.trials import changes, verdicts
from brokerconfig.brokers.live.trials.changes import RiskyChange
from brokerconfig.catalog.keys import Key
from brokerconfig.catalog.values import Value, same, show
from brokerconfig.config.layers import Layer, Level
from brokerconfig.discards.proposals import keeping
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.live_trial_records import LiveTrial, TrialState
from brokerconfig.wording import some_of

_LONGEST_PAUSE = timedelta(minutes=1)


@dataclass(slots=True)
class Trials:
    sent: dict[str, dict[str, Value]] = field(default_factory=dict)
    """By broker: the values on trial, which replace those in its `wanted`."""
    held: set[Slot] = field(default_factory=set)
    """The slots for which `wanted` was put back to the earlier value."""
    ended: set[Slot] = field(default_factory=set)
    """The slots where a value that did not pass may still be in force."""
    to_revert: set[Slot] = field(default_factory=set)
    """The slots in `ended` whose revert is due to be sent."""


def plan_trials(draft: Draft) -> Trials:
    """Replaces each untried value in a broker's `wanted` by the value that the broker had before."""
    keys = changes.keys_to_try(draft)
    for key in keys:
        for broker in draft.brokers:
            verdicts.follow_trial(draft, broker, key)

    held: dict[str, list[RiskyChange]] = {}
    due: dict[str, list[RiskyChange]] = {}
    for key in keys:
        held[key.name], due[key.name] = _sort_out(draft, key)
    _begin_next(draft, due)

    trials = Trials()
    for name, waiting in held.items():
        for change in waiting:
            _hold(change, name)
            trials.held.add((change.broker.name, name))
    for broker in draft.brokers:
        for name, trial in broker.entry.trials.items():
            if trial.state in (TrialState.TRYING, TrialState.PASSED):
                trials.sent.setdefault(broker.name, {})[name] = trial.value
            elif trial.needs_reverting:
                trials.ended.add((broker.name, name))
                if broker.report or _attempts_now(draft, trial):
                    trials.to_revert.add((broker.name, name))
    return trials


def _attempts_now(draft: Draft, trial: LiveTrial) -> bool:
    """A silent broker confirms nothing, so the write is repeated with a growing delay."""
    last = trial.last_attempt
    if last and draft.now - last < min((last - trial.since) / 2, _LONGEST_PAUSE):
        return False
    trial.last_attempt = draft.now
    return True


def _sort_out(draft: Draft, key: Key) -> tuple[list[RiskyChange], list[RiskyChange]]:
    """Returns the changes of this key that must wait, and those of them that are due a trial."""
    risky = changes.risky_changes(draft, key)
    stopped = _stopped(draft, key, risky)
    for change in stopped:
        trial = change.broker.entry.trials.get(key.name)
        if trial and trial.state is not TrialState.FAILED:
            trial.state = TrialState.WITHDRAWN
    going = [change for change in risky if change not in stopped]
    unproven = [change for change in going if not _is_proven(draft, key, change)]
    begun = [change for change in unproven if _state(change.broker, key) is TrialState.TRYING]
    trying = [change for change in begun if _is_at_risk(draft, change.broker)]
    # A value that its broker refuses stays on trial, and must not delay other edits of the key.
    refused = [change for change in begun if change not in trying]
    due = [
        change
        for change in unproven
        if _can_try(draft, change.broker, key)
        and not any(_is_same_edit(key, other, change) for other in refused)
    ]
    if trying or due:
        return risky, [] if trying else due
    for broker in draft.brokers:
        value = changes.wanted_value(draft, broker, key)
        if _state(broker, key) is TrialState.PASSED and not any(
            same(change.value, value) for change in refused
        ):
            verdicts.accept(broker, key)
    withdrawing = [change for change in going if key.name in change.broker.entry.trials]
    return [change for change in risky if change in (*stopped, *unproven, *withdrawing)], []


def _stopped(draft: Draft, key: Key, risky: Sequence[RiskyChange]) -> list[RiskyChange]:
    """Reports and returns the changes that failed or cannot work, and others from the same edit."""
    stopped: list[RiskyChange] = []
    addresses = (
        {broker.node: broker.pod.ip if broker.pod else "" for broker in draft.brokers} if risky else {}
    )
    for change in risky:
        broker, setting = change.broker, f"{key.name}={show(change.value)}"
        if _state(broker, key) is TrialState.FAILED:
            trial = broker.entry.trials[key.name]
            reason, message = Reason.ROLLED_BACK, _failure(broker, setting, trial)
            is_contained = trial.reverted
        elif change not in stopped and (
            objection := draft.cluster.engine.check_live(
                broker.node, key.name, broker.wanted.values, addresses
            )
        ):
            reason, message, is_contained = Reason.REJECTED, f"{setting} was refused: {objection}", True
        else:
            continue
        alike = [other for other in risky if _is_same_edit(key, change, other)]
        slots = frozenset((other.broker.name, key.name) for other in alike)
        draft.problems.append(Problem(reason, message, slots, contained=is_contained))
        stopped += alike
    return stopped


def _failure(broker: Broker, setting: str, trial: LiveTrial) -> str:
    return (
        f"{setting} {'was' if trial.reverted else 'is being'} taken back, since {broker.name} did not "
        f"serve with it: {trial.error}; change the spec, or set {names.RETRY_ANNOTATION} to a new value to "
        "try again"
    )


def _is_same_edit(key: Key, change: RiskyChange, other: RiskyChange) -> bool:
    """A placeholder gives each broker its own value from one line of a spec."""
    source = change.broker.wanted.sources.get(key.name)
    return change.value == other.value or (
        source is not None and source == other.broker.wanted.sources.get(key.name)
    )


def _state(broker: Broker, key: Key) -> TrialState | None:
    trial = broker.entry.trials.get(key.name)
    return trial.state if trial else None


def _is_proven(draft: Draft, key: Key, change: RiskyChange) -> bool:
    """Pools differ in roles and memory, so only a broker of the same pool can vouch for a value."""
    broker = change.broker
    witnesses = [broker] if key.each_broker_tries else draft.brokers
    return any(
        _has_passed(draft, witness, key, change.value)
        for witness in witnesses
        if witness.node.pool == broker.node.pool
    )


def _has_passed(draft: Draft, broker: Broker, key: Key, value: Value) -> bool:
    if trial := broker.entry.trials.get(key.name):
        return trial.state is TrialState.PASSED and same(trial.value, value)
    is_wanted = same(changes.wanted_value(draft, broker, key), value)
    return is_wanted and (
        same(broker.entry.applied.get(key.name), value)
        or (verdicts.is_up(broker) and changes.runs(draft, broker, key, value))
    )


def _can_try(draft: Draft, broker: Broker, key: Key) -> bool:
    """While no broker is up, any broker that answers may try: the value may be the fix."""
    if broker.report is None or broker.pod is None or broker.pod.terminating:
        return False
    if key.name in broker.entry.trials:
        return False
    return verdicts.is_up(broker) or not any(map(verdicts.is_up, draft.brokers))


def _begin_next(draft: Draft, due: dict[str, list[RiskyChange]]) -> None:
    """Starts a trial on one broker, for all its due keys. No trial starts during a restart."""
    busy = [broker for broker in draft.brokers if _is_at_risk(draft, broker)]
    waiting = [(name, change) for name, found in due.items() for change in found]
    if waiting and not busy and not _is_restarting(draft):
        if away := _away(draft):
            held = frozenset((change.broker.name, name) for name, change in waiting)
            message = f"{some_of(name for name, _ in waiting)} is tried once {some_of(away)} is back"
            draft.add_problem(Reason.WAITING_FOR_SAFETY, message, held)
            return
        canary = min((change.broker for _, change in waiting), key=_order)
        for name, change in waiting:
            if change.broker is canary:
                canary.entry.trials[name] = _new_trial(draft, name, change)
        busy = [canary]
    if busy or waiting:
        tried = [name for broker in busy for name in broker.entry.trials] or [name for name, _ in waiting]
        who = some_of(broker.name for broker in busy) if busy else "one broker"
        slots = frozenset((broker.name, name) for broker in draft.brokers for name in tried)
        problem = Problem(Reason.APPLYING, f"{who} tries {some_of(tried)} first", slots)
        draft.problems.append(problem)
        draft.awaited.append(problem)


def _away(draft: Draft) -> list[str]:
    """The brokers that are down. A failed trial would take a second broker out of service.

    New and crashing brokers do not count, because they may need the value to start. Nor does any broker count
    while all are down.
    """
    if not any(map(verdicts.is_up, draft.brokers)):
        return []
    return [
        broker.name
        for broker in draft.brokers
        if not verdicts.is_up(broker) or (broker.pod and broker.pod.terminating)
        if not changes.is_new_or_crashing(broker)
    ]


def _is_at_risk(draft: Draft, broker: Broker) -> bool:
    """Whether the broker may be running a value that has not passed."""
    for trial in broker.entry.trials.values():
        if trial.state is TrialState.TRYING or trial.needs_reverting:
            is_judged = trial.state is TrialState.TRYING and (trial.quiet_since or trial.failed_probes)
            if is_judged or draft.now - trial.since < verdicts.ARRIVAL_PATIENCE:
                draft.wake_times.append(trial.since + verdicts.ARRIVAL_PATIENCE)
                return True
    return False


def _is_restarting(draft: Draft) -> bool:
    """Ignores a restart that is overdue or for an abandoned revision: it may need the value to finish."""
    restarts = filter(None, (broker.entry.restart for broker in draft.brokers))
    revision = whole_revision(draft.revision, draft.ledger)
    return any(
        restart.revision == revision and draft.now - restart.since < draft.cluster.timeout
        for restart in restarts
    )


def _order(broker: Broker) -> tuple[bool, int, int]:
    """The order of restarts, unless the engine names a broker. The one that relays changes thus goes last."""
    health = broker.health
    return not (health and health.tries_first), health.rank if health else 0, broker.node.ordinal


def _new_trial(draft: Draft, name: str, change: RiskyChange) -> LiveTrial:
    broker = change.broker
    assert broker.pod and broker.report
    return LiveTrial(
        value=change.value,
        # A revert also restores a value that someone else had set for this broker.
        before=broker.report.own.get(name) if change.before is None else change.before,
        since=draft.now,
        pod_uid=broker.pod.uid,
        pod_restarts=broker.pod.restarts,
        was_up=verdicts.is_up(broker),
        retry_token=draft.ledger.retry_token,
    )


def _hold(change: RiskyChange, name: str) -> None:
    wanted = change.broker.wanted
    earlier = {} if change.before is None else {name: change.before}
    change.broker.wanted = replace(
        wanted,
        live=keeping([name], earlier, wanted.live),
        values=keeping([name], earlier, wanted.values),
        # A key that was removed from the spec has no source any more.
        sources={name: Layer(Level.CLUSTER, earlier), **wanted.sources} if earlier else wanted.sources,
    )
