"""On an external cluster, a dynamic value that we overwrite comes back once our key is no longer declared."""

from collections.abc import Mapping
from dataclasses import replace

from brokerconfig.api.problems import Slot
from brokerconfig.catalog.values import Value
from brokerconfig.engines.live import ALL_BROKERS, LiveGoal, LivePlan


def with_displaced_values(goal: LiveGoal) -> LiveGoal:
    """Each broker also wants the values that are to come back."""
    due = _due(goal)
    shared = {key: value for (scope, key), value in due.items() if scope == ALL_BROKERS}
    wanted = {
        node: {**shared, **{key: value for (scope, key), value in due.items() if scope == node}, **values}
        for node, values in goal.wanted.items()
    }
    return replace(goal, wanted=wanted, common={**shared, **goal.common})


def awaits_default(goal: LiveGoal, key: str) -> bool:
    """Whether the cluster-wide default may have to change, even while every broker runs the right value."""
    is_left_over = (ALL_BROKERS, key) in goal.owned and key not in goal.common
    scopes = {scope for scope, name in goal.displaced if name == key}
    return ALL_BROKERS in scopes or (is_left_over and bool(scopes))


def record(goal: LiveGoal, plan: LivePlan) -> None:
    """Notes the values that we take over in this round, and gives up the values that are back."""
    plan.displaced = dict(goal.displaced)
    unsettled = {key for _, key in plan.pending | goal.left_alone}
    # A held value was never declared, so it stays with whoever set it.
    plan.owned -= {slot for slot in plan.owned - goal.owned if slot[1] in goal.held - unsettled}
    # A value that runs as declared from the start is adopted, and goes with its declaration.
    for scope, key in plan.owned - goal.owned:
        stored, declared = _stored(goal, (scope, key)), goal.wanted.get(scope, goal.common).get(key)
        if stored is not None and (key in unsettled or stored != declared):
            plan.displaced.setdefault((scope, key), stored)
    for (scope, key), value in sorted(_due(goal).items()):
        if scope == ALL_BROKERS:
            is_back = _stored(goal, (scope, key)) == value
        else:
            # A broker may have its earlier value only from a default of ours, which will go.
            is_back = scope in goal.reports and (ALL_BROKERS, key) not in plan.owned
        if is_back and key not in unsettled:
            del plan.displaced[scope, key]
            plan.owned.discard((scope, key))


def _due(goal: LiveGoal) -> Mapping[Slot, Value]:
    def is_declared(scope: str, key: str) -> bool:
        if scope != ALL_BROKERS:
            return key in goal.wanted[scope]
        return (
            key in goal.common
            or key in goal.on_trial
            or all(key in values for values in goal.wanted.values())
        )

    return {slot: value for slot, value in goal.displaced.items() if not is_declared(*slot)}


def _stored(goal: LiveGoal, slot: Slot) -> Value | None:
    scope, key = slot
    if scope != ALL_BROKERS:
        return goal.reports[scope].dynamic.get(key) if scope in goal.reports else None
    return next(
        (seen.dynamic_defaults[key] for seen in goal.reports.values() if key in seen.dynamic_defaults), None
    )
