"""Live keys: what the engine is asked to reach, what counts as drift, and what enters the files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.brokers.live import contests, limits
from brokerconfig.brokers.live.trials.scheduling import Trials
from brokerconfig.catalog.values import Value, has_reference
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import is_sensitive, is_volatile
from brokerconfig.discards.proposals import keeping
from brokerconfig.engines.live import ALL_BROKERS, LiveGoal, LivePlan
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import HealthState
from brokerconfig.members import differences
from brokerconfig.members.view import Broker, ClusterView, NeedsUncached, Notice
from brokerconfig.resources.controller.drift import Action
from brokerconfig.state.ledger import BrokerEntry, Purpose
from brokerconfig.wording import some_of


@dataclass(frozen=True, slots=True)
class LiveOutcome:
    view: ClusterView
    notices: Sequence[Notice]
    plan: LivePlan
    repaired: frozenset[Slot]
    """The drift that this pass repairs."""
    reported: frozenset[Slot]
    """The drift that is only reported."""
    contested: frozenset[Slot]
    """The drift that is no longer repaired."""


def plan_live(trials: Trials, desired: Desired, held_keys: frozenset[str]) -> LiveOutcome:
    view, notices = trials.view, list[Notice]()
    on_trial = frozenset(key for _, key in trials.held)
    sent = {broker.name: trials.sent.get(broker.name, {}) for broker in view.brokers}
    wanted = {broker.name: _wanted_now(view, broker, sent[broker.name]) for broker in view.brokers}
    goal = LiveGoal(
        catalog=view.cluster.catalog,
        wanted=wanted,
        common=keeping(on_trial, {}, without_reverted_keys(view, desired.common)),
        reports=view.seen.reports,
        owned=frozenset(view.ledger.owned) | trials.ended,
        left_alone=limits.out_of_reach(view.ledger.owned, view.seen.reports),
        failing={other.name: _pins_to_drop(view, other, wanted[other.name]) for other in view.brokers},
        awaiting_restart={
            other.name: frozenset(differences.from_record(view, other, other.running_marker))
            for other in view.brokers
        },
        displaced={
            (name, key): value for name, key, value in view.ledger.displaced if name in (*wanted, ALL_BROKERS)
        },
        not_serving=frozenset(broker.name for broker in view.brokers if not broker.serving),
        on_trial=on_trial,
        to_revert=frozenset(trials.to_revert),
        held=held_keys,
        is_external=view.cluster.is_external,
    )
    plan = view.cluster.engine.live.plan(goal)
    drifted = frozenset(
        slot
        for broker in view.brokers
        for slot in _drift(broker, wanted[broker.name], plan)
        if slot not in trials.ended and slot[1] not in sent[broker.name]
    )
    desired = contests.with_drains(desired, view.ledger)
    contested = contests.contested_slots(view.cluster, desired, view.ledger, view.seen)
    actions = {slot: contests.on_drift(view.cluster, slot[1], slot in contested) for slot in drifted}
    view = view.with_entries(contests.count(view, desired, actions, partial(_runs, plan=plan)))
    if left_alone := frozenset(slot for slot, action in actions.items() if not action.writes):
        plan = view.cluster.engine.live.plan(replace(goal, left_alone=goal.left_alone | left_alone))

    # Only an uncached observation shows whether a broker is still catching up.
    notices += [NeedsUncached()] if plan.needs_all_serving else []
    if plan.needs_all_serving and goal.not_serving:
        message = (
            f"{some_of(sorted(plan.needs_all_serving))} could stop writes while "
            f"{some_of(sorted(goal.not_serving))} is down or catching up, and changes after that"
        )
        slots = frozenset(slot for slot in plan.pending if slot[1] in plan.needs_all_serving)
        notices.append(Problem(Reason.WAITING_FOR_SAFETY, message, slots))

    # An external broker that has left may come back, with the values that we gave it.
    absent = (
        item for item in view.ledger.displaced if view.cluster.is_external and item[:2] not in goal.displaced
    )
    displaced = (*((*slot, plan.displaced[slot]) for slot in sorted(plan.displaced)), *absent)
    # A broker that is cut off still answers, but has not heard of what was stored for it since.
    cut_off = {broker.name for broker in view.brokers if broker.has_state(HealthState.DOWN)}
    owned = plan.owned | {slot for slot in view.ledger.owned if slot[0] in cut_off}
    ledger = replace(view.ledger, owned=tuple(sorted(owned)), displaced=displaced)
    view = view.with_ledger(ledger.with_entries(_with_applied(view, broker, plan) for broker in view.brokers))
    view = view.with_entries(_with_live(view, broker, plan, trials) for broker in view.brokers)
    # This includes the pass that ends the restart: the wanted value is sent only in the next pass.
    held = {
        (broker.name, key)
        for broker in view.brokers
        for key, value in ledger.held_for(broker.name).items()
        if broker.wanted.live.get(key) != value and key not in ledger.closed_with(broker.name)
    }
    untried = {slot for slot in trials.held if slot[0] in view.seen.reports}
    plan = replace(plan, pending=plan.pending | held | untried)
    repaired, reported, left = (
        frozenset(slot for slot in actions if actions[slot] is action)
        for action in (Action.REPAIR, Action.REPORT, Action.LEAVE)
    )
    return LiveOutcome(view, [*notices, *contests.problems(view, left)], plan, repaired, reported, left)


def _with_applied(view: ClusterView, broker: Broker, plan: LivePlan) -> BrokerEntry:
    applied = {
        key: value
        # Values on trial count as applied only once they have passed.
        for key, value in _wanted_now(view, broker, {}).items()
        if broker.entry.applied.get(key) == value or _runs(broker, key, value, plan)
        # A volatile key is lost at a restart. That is not drift, and the key is always set again.
        if not is_volatile(view.cluster.catalog, key)
    }
    return replace(broker.entry, applied=applied)


def _with_live(view: ClusterView, broker: Broker, plan: LivePlan, trials: Trials) -> BrokerEntry:
    by_file = trials.sent.get(broker.name, {}) if view.cluster.engine.live.by_file else {}
    values = {**_for_file(view, broker, plan), **by_file}
    entry = broker.entry
    # A crash on the earlier values says nothing about the new ones.
    return entry if values == entry.live else replace(entry, live=values, first_crash=None)


def _wanted_now(view: ClusterView, broker: Broker, on_trial: Values) -> Values:
    """A broker that does not run our file gets none of our defaults."""
    on_our_file = broker.mounts and not broker.entry.foreign
    wanted = broker.wanted.live if on_our_file else broker.wanted.declared(broker.wanted.live)
    return without_reverted_keys(view, wanted) | dict(on_trial) | view.ledger.held_for(broker.name)


def without_reverted_keys(view: ClusterView, values: Values) -> dict[str, Value]:
    reverted = view.ledger.reverted.items()
    fallbacks = {key: record.fallback for key, record in reverted if values.get(key) == record.value}
    return keeping(fallbacks, fallbacks, values)


def _pins_to_drop(view: ClusterView, broker: Broker, wanted: Values) -> frozenset[str]:
    """The keys set for a crashing broker that are no longer wanted. It may never come up to drop them."""
    restart = broker.pending_restart
    if not (broker.crashing or (restart and restart.purpose is Purpose.REVERT_LIVE_KEYS)):
        return frozenset()
    return frozenset(
        name
        for scope, name in view.ledger.owned
        if scope == broker.name
        and (name not in wanted or broker.entry.applied.get(name) != wanted[name])
        and not ((key := view.cluster.catalog.find(name)) and key.protects_data)
    )


def _runs(broker: Broker, key: str, value: Value, plan: LivePlan) -> bool:
    """A key may be neither pending nor running: a cluster-wide key waits until all brokers want it."""
    if broker.report is None or (broker.name, key) in plan.pending | plan.needs_restart:
        return False
    return broker.report.effective.get(key, value) == value or has_reference(value)


def _drift(broker: Broker, wanted: Values, plan: LivePlan) -> list[Slot]:
    return [
        (broker.name, key)
        for key, value in wanted.items()
        if (broker.name, key) in plan.pending
        and broker.entry.applied.get(key) == value
        and broker.report
        and broker.report.effective.get(key) != value
    ]


def _for_file(view: ClusterView, broker: Broker, plan: LivePlan) -> dict[str, Value]:
    """A value enters a file once a broker has accepted it: a refused one could stop a later start."""
    before = broker.entry.live
    catalog = view.cluster.catalog
    # Sensitive keys follow the rules in sensitive.py.
    values = {key: value for key, value in before.items() if is_sensitive(catalog, key)}
    for key, value in without_reverted_keys(view, broker.wanted.live).items():
        if is_volatile(catalog, key) or is_sensitive(catalog, key):
            continue
        if _is_fit_for_file(view, broker, key, value):
            values[key] = value
        elif key in before:
            values[key] = before[key]
    for (name, key), tied in plan.filed.items():
        if name == broker.name:
            values = keeping([key], before if tied is None else {key: tied}, values)
    # The broker starts on the held values too, so it takes no work before it has caught up.
    return values | view.ledger.held_for(broker.name)


def _is_fit_for_file(view: ClusterView, broker: Broker, key: str, value: Value) -> bool:
    if view.cluster.engine.live.by_file:
        return True
    if broker.entry.applied.get(key) == value or key not in broker.wanted.declared(broker.wanted.live):
        return True
    if broker.report:
        return False
    if key in view.ledger.reverted:
        return True
    judges = [other for other in view.brokers if other.report and other.wanted.live.get(key) == value]
    if judges:
        return any(other.entry.applied.get(key) == value for other in judges)
    return broker.entry.good is None or broker.crashing
