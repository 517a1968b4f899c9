"""Plans one round of changes to Kafka's two dynamic layers.

A node runs its own value (a pin) if it has one, else the cluster default, else what its file said at
its start. Each key is planned alone: `situation` reads it, and `moves` finds the next step.
"""

from dataclasses import replace

from brokerconfig.api.problems import Slot
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka.live.moves import Move
from brokerconfig.engines.kafka.live.situation import Situation
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange, LiveGoal, LivePlan


def plan_live(goal: LiveGoal) -> LivePlan:
    plan = LivePlan()
    names = {name for values in goal.wanted.values() for name in values} | {name for _, name in goal.owned}
    for report in goal.reports.values():
        names.update(report.dynamic, report.dynamic_defaults, report.started if report.marker else ())

    repairs: list[ConfigChange] = []
    for name in sorted(names):
        key = goal.catalog.find(name)
        if key and key.mode is Mode.LIVE:
            situation = Situation(goal, key)
            move = Move(situation)
            repairs += move.repairs()
            _add(plan, situation, move.next_round())
        else:
            plan.unmanaged.update(
                (node, name)
                for node, seen in goal.reports.items()
                if name in seen.dynamic or name in seen.dynamic_defaults
            )
    # A node that could not apply a stored size refuses every other change until that is fixed.
    plan.config_changes = _with_take_backs(goal, repairs or plan.config_changes)
    plan.owned.update(
        (change.scope, change.key) for change in plan.config_changes if change.value is not None
    )
    return plan


def _with_take_backs(goal: LiveGoal, config_changes: list[ConfigChange]) -> list[ConfigChange]:
    """A value that failed its trial is reverted whether or not its node still answers."""
    planned = {(step.scope, step.key): step for step in config_changes}
    for node, name in sorted(goal.to_revert):
        if node not in goal.reports:
            planned[node, name] = ConfigChange(node, name, goal.wanted[node].get(name) or None)
    return [replace(step, reverts=True) if slot in goal.to_revert else step for slot, step in planned.items()]


def _add(plan: LivePlan, key: Situation, config_changes: list[ConfigChange]) -> None:
    # Without its per-broker value, a node that cannot start falls back to its file, which we can fix.
    plan.config_changes += [*config_changes, *(ConfigChange(node, key.name, None) for node in key.failing)]
    for node in key.goal.reports:
        slot = node, key.name
        if node not in key.targets:
            # A new cluster stores a cluster-wide min ISR that nobody set.
            if node not in key.left_alone and key.stored(node) is not None and not key.is_cluster_only:
                plan.unmanaged.add(slot)
        elif key.needs_restart(node):
            plan.needs_restart.add(slot)
        elif (
            key.default_is_spreading
            or key.running(node) != key.targets[node]
            or any(change.scope in (node, ALL_BROKERS) for change in config_changes)
        ):
            plan.pending.add(slot)
    plan.owned.update((scope, key.name) for scope in _owned_scopes(key))
    if key.demands_more_replicas():
        plan.needs_all_serving.add(key.name)
    if key.is_stepped:
        plan.filed.update(_sizes_for_files(key))


def _owned_scopes(key: Situation) -> list[str]:
    goal = key.goal
    earlier = [scope for scope, name in goal.owned if name == key.name]
    if not goal.reports:
        return earlier
    scopes = [scope for scope in earlier if scope != ALL_BROKERS and scope not in goal.reports]
    scopes += [node for node in key.pins if node in earlier or (node in key.declared and node in key.targets)]
    declared_for_all = key.name in goal.common or len(key.declared) == len(goal.wanted)
    is_stored = key.default is not None or key.default_is_spreading
    if is_stored and (key.default_is_ours or declared_for_all):
        scopes.append(ALL_BROKERS)
    return scopes


def _sizes_for_files(key: Situation) -> dict[Slot, Value | None]:
    """A node boots from its file and then applies what is stored as one step, which must be legal."""
    goal = key.goal
    default_unknown = key.default_is_ours and not goal.reports
    sizes: dict[Slot, Value | None] = {}
    for node in goal.wanted:
        seen = node in goal.reports
        pinned = (node, key.name) in goal.owned and node not in key.failing
        stored = key.stored(node) if seen else key.default
        if not seen and (pinned or default_unknown):
            sizes[node, key.name] = None
        elif stored is not None and (node in key.declared or stored != key.builtin):
            sizes[node, key.name] = stored
    return sizes
