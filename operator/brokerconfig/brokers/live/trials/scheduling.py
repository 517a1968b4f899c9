"""Decides which broker tries a value next, and keeps the value from the brokers that wait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from brokerconfig.api import names
from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.brokers.live.restart_only import whole_revision
from brokerconfig.brokers.live.trials import changes, verdicts
from brokerconfig.brokers.live.trials.changes import RiskyChange
from brokerconfig.catalog.keys import Key
from brokerconfig.catalog.values import Value, same, show
from brokerconfig.config.layers import Layer, Level
from brokerconfig.discards.proposals import keeping
from brokerconfig.engines.nodes import Values
from brokerconfig.members.view import Broker, ClusterView, Notice
from brokerconfig.state.ledger import LiveTrial, TrialState
from brokerconfig.wording import some_of

_LONGEST_PAUSE = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Trials:
    view: ClusterView
    """Each untried value in a broker's `wanted` is replaced by the value that the broker had before."""
    notices: Sequence[Notice]
    awaited: Sequence[Problem]
    """The trial that is under way or due."""
    sent: Mapping[str, Values]
    """By broker: the values on trial, which replace those in its `wanted`."""
    held: frozenset[Slot]
    """The slots for which `wanted` was put back to the earlier value."""
    ended: frozenset[Slot]
    """The slots where a value that did not pass may still be in force."""
    to_revert: frozenset[Slot]
    """The slots in `ended` whose revert is due to be sent."""


def plan_trials(view: ClusterView, revision: str) -> Trials:
    keys, notices = changes.keys_to_try(view), list[Notice]()
    for key in keys:
        for broker in [broker for broker in view.brokers if key.name in broker.entry.trials]:
            entry, said = verdicts.follow_trial(view, broker, key)
            view, notices = view.with_entry(entry), notices + said
    held, due = {}, {}
    for key in keys:
        risky = changes.risky_changes(view, key)
        stopped, problems = _stopped(view, key, risky)
        view, held[key.name], due[key.name] = _sort_out(view, key, risky, stopped)
        notices += problems
    notices += filter(None, (_at_risk_until(view, broker) for broker in view.brokers))
    view, waits = _begin_next(view, revision, due)

    sent, ended, to_revert = dict[str, dict[str, Value]](), set(), set()
    for broker in view.brokers:
        for name, trial in broker.entry.trials.items():
            if trial.state in (TrialState.TRYING, TrialState.PASSED):
                sent.setdefault(broker.name, {})[name] = trial.value
            elif trial.needs_reverting:
                ended.add((broker.name, name))
                if broker.report or _is_attempt_due(view, trial):
                    to_revert.add((broker.name, name))
                    trial = trial if broker.report else replace(trial, last_attempt=view.now)
                    view = view.with_entry(verdicts.with_trial(view.ledger.brokers[broker.name], name, trial))
    earlier = {(change.broker.name, name): change.before for name, found in held.items() for change in found}
    view = replace(view, brokers=[_holding(broker, earlier) for broker in view.brokers])
    awaited = [problem for problem in waits if problem.reason is Reason.APPLYING]
    return Trials(
        view, notices + waits, awaited, sent, frozenset(earlier), frozenset(ended), frozenset(to_revert)
    )


def _is_attempt_due(view: ClusterView, trial: LiveTrial) -> bool:
    """A silent broker confirms nothing, so the write is repeated with a growing delay."""
    last = trial.last_attempt
    return last is None or view.now - last >= min((last - trial.since) / 2, _LONGEST_PAUSE)


def _sort_out(
    view: ClusterView, key: Key, risky: Sequence[RiskyChange], stopped: Sequence[RiskyChange]
) -> tuple[ClusterView, Sequence[RiskyChange], Sequence[RiskyChange]]:
    """Also returns the changes of this key that must wait, and those of them that are due a trial."""
    for change in stopped:
        trial = change.broker.entry.trials.get(key.name)
        if trial and trial.state is not TrialState.FAILED:
            withdrawn = replace(trial, state=TrialState.WITHDRAWN)
            view = view.with_entry(verdicts.with_trial(change.broker.entry, key.name, withdrawn))
    going = [change for change in risky if change not in stopped]
    unproven = [change for change in going if not _is_proven(view, key, change)]
    begun = [change for change in unproven if _state(change.broker, key) is TrialState.TRYING]
    trying = [change for change in begun if _at_risk_until(view, change.broker)]
    # A value that its broker refuses stays on trial, and must not delay other edits of the key.
    refused = [change for change in begun if change not in trying]
    due = [
        change
        for change in unproven
        if _can_try(view, change.broker, key)
        and not any(_is_same_edit(key, other, change) for other in refused)
    ]
    if trying or due:
        return view, risky, [] if trying else due
    for broker in view.brokers:
        if _state(broker, key) is TrialState.PASSED and not any(
            same(change.value, changes.wanted_value(view, broker, key)) for change in refused
        ):
            view = view.with_entry(verdicts.accepted(broker.entry, key.name))
    withdrawing = [change for change in going if key.name in view.ledger.brokers[change.broker.name].trials]
    return view, [change for change in risky if change in (*stopped, *unproven, *withdrawing)], []


def _stopped(
    view: ClusterView, key: Key, risky: Sequence[RiskyChange]
) -> tuple[list[RiskyChange], list[Problem]]:
    """The changes that failed or cannot work, and others from the same edit."""
    stopped, problems = list[RiskyChange](), []
    check = view.cluster.engine.live.check
    addresses = {broker.node: broker.pod.ip if broker.pod else "" for broker in view.brokers} if risky else {}
    for change in risky:
        broker, setting = change.broker, f"{key.name}={show(change.value)}"
        if _state(broker, key) is TrialState.FAILED:
            trial = broker.entry.trials[key.name]
            reason, message = Reason.ROLLED_BACK, _failure(broker, setting, trial)
            is_contained = trial.reverted
        elif change not in stopped and (why := check(broker.node, key.name, broker.wanted.values, addresses)):
            reason, message, is_contained = Reason.REJECTED, f"{setting} was refused: {why}", True
        else:
            continue
        alike = [other for other in risky if _is_same_edit(key, change, other)]
        slots = frozenset((other.broker.name, key.name) for other in alike)
        problems.append(Problem(reason, message, slots, contained=is_contained))
        stopped += alike
    return stopped, problems


def _failure(broker: Broker, setting: str, trial: LiveTrial) -> str:
    return (
        f"{setting} {'was' if trial.reverted else 'is being'} taken back, since {broker.name} did not "
        f"serve with it: {trial.error}; change the spec, or set {names.RETRY_ANNOTATION} to a new value to "
        "try again"
    )


def _is_same_edit(key: Key, change: RiskyChange, other: RiskyChange) -> bool:
    """A placeholder gives each broker its own value from one line of a spec."""
    source, others = (one.broker.wanted.sources.get(key.name) for one in (change, other))
    return change.value == other.value or (source is not None and source == others)


def _state(broker: Broker, key: Key) -> TrialState | None:
    trial = broker.entry.trials.get(key.name)
    return trial.state if trial else None


def _is_proven(view: ClusterView, key: Key, change: RiskyChange) -> bool:
    """Pools differ in roles and memory, so only a broker of the same pool can vouch for a value."""
    pool = [broker for broker in view.brokers if broker.node.pool == change.broker.node.pool]
    witnesses = [change.broker] if key.each_broker_tries else pool
    return any(_has_passed(view, witness, key, change.value) for witness in witnesses)


def _has_passed(view: ClusterView, broker: Broker, key: Key, value: Value) -> bool:
    if trial := broker.entry.trials.get(key.name):
        return trial.state is TrialState.PASSED and same(trial.value, value)
    is_wanted = same(changes.wanted_value(view, broker, key), value)
    return is_wanted and (
        same(broker.entry.applied.get(key.name), value)
        or (verdicts.is_up(broker) and changes.runs(view, broker, key, value))
    )


def _can_try(view: ClusterView, broker: Broker, key: Key) -> bool:
    """While no broker is up, any broker that answers may try: the value may be the fix."""
    if broker.report is None or broker.active_pod is None or key.name in broker.entry.trials:
        return False
    return verdicts.is_up(broker) or not any(map(verdicts.is_up, view.brokers))


def _begin_next(
    view: ClusterView, revision: str, due: Mapping[str, Sequence[RiskyChange]]
) -> tuple[ClusterView, list[Problem]]:
    """Starts a trial on one broker, for all its due keys. No trial starts during a restart."""
    busy = [broker for broker in view.brokers if _at_risk_until(view, broker)]
    waiting = [(name, change) for name, found in due.items() for change in found]
    if waiting and not busy and not _is_restarting(view, revision):
        if away := _away(view):
            held = frozenset((change.broker.name, name) for name, change in waiting)
            message = f"{some_of(name for name, _ in waiting)} is tried once {some_of(away)} is back"
            return view, [Problem(Reason.WAITING_FOR_SAFETY, message, held)]
        canary = view.broker(min((change.broker for _, change in waiting), key=_order).name)
        begun = {name: _new_trial(view, name, change) for name, change in waiting if change.broker == canary}
        view = view.with_entry(replace(canary.entry, trials={**canary.entry.trials, **begun}))
        busy = [view.broker(canary.name)]
    if not (busy or waiting):
        return view, []
    tried = [name for broker in busy for name in broker.entry.trials] or [name for name, _ in waiting]
    who = some_of(broker.name for broker in busy) if busy else "one broker"
    slots = frozenset((broker.name, name) for broker in view.brokers for name in tried)
    return view, [Problem(Reason.APPLYING, f"{who} tries {some_of(tried)} first", slots)]


def _away(view: ClusterView) -> list[str]:
    """The brokers that are down. A failed trial would take a second broker out of service.

    New and crashing brokers do not count, because they may need the value to start. Nor does any broker count
    while all are down.
    """
    if not any(map(verdicts.is_up, view.brokers)):
        return []
    return [
        broker.name
        for broker in view.brokers
        if not verdicts.is_up(broker) or (broker.pod and broker.pod.terminating)
        if not changes.is_new_or_crashing(broker)
    ]


def _at_risk_until(view: ClusterView, broker: Broker) -> datetime | None:
    """If the broker may be running a value that has not passed: until when its arrival is awaited."""
    for trial in broker.entry.trials.values():
        if trial.state is TrialState.TRYING or trial.needs_reverting:
            has_arrived = trial.state is TrialState.TRYING and trial.was_seen_running
            if has_arrived or view.now - trial.since < verdicts.ARRIVAL_PATIENCE:
                return trial.since + verdicts.ARRIVAL_PATIENCE
    return None


def _is_restarting(view: ClusterView, revision: str) -> bool:
    """Ignores a restart that is overdue or for an abandoned revision: it may need the value to finish."""
    restarts = filter(None, (broker.entry.restart for broker in view.brokers))
    timely = (restart.revision for restart in restarts if view.now - restart.since < view.cluster.timeout)
    return whole_revision(revision, view.ledger) in timely


def _order(broker: Broker) -> tuple[bool, int, int]:
    """The order of restarts, unless the engine names a broker. The one that relays changes thus goes last."""
    health = broker.health
    return not (health and health.tries_first), health.rank if health else 0, broker.node.ordinal


def _new_trial(view: ClusterView, name: str, change: RiskyChange) -> LiveTrial:
    broker = change.broker
    assert broker.pod and broker.report
    return LiveTrial(
        value=change.value,
        # A revert also restores a value that someone else had set for this broker.
        before=broker.report.dynamic.get(name) if change.before is None else change.before,
        since=view.now,
        pod_uid=broker.pod.uid,
        pod_restarts=broker.pod.restarts,
        was_up=verdicts.is_up(broker),
        retry_token=view.ledger.retry_token,
    )


def _holding(broker: Broker, held: Mapping[Slot, Value | None]) -> Broker:
    wanted, keys = broker.wanted, [key for name, key in held if name == broker.name]
    earlier = {key: value for key in keys if (value := held[broker.name, key]) is not None}
    if not keys:
        return broker
    wanted = replace(
        wanted,
        live=keeping(keys, earlier, wanted.live),
        values=keeping(keys, earlier, wanted.values),
        # A key that was removed from the spec has no source any more.
        sources={key: Layer(Level.CLUSTER, {key: value}) for key, value in earlier.items()}
        | dict(wanted.sources),
    )
    return replace(broker, wanted=wanted)
