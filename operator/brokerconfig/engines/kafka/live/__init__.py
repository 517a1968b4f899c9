"""Plans one round of changes to Kafka's two dynamic layers.

A node runs its own value (a pin) if it has one, else the cluster default, else what its file said at
its start. Each key is planned alone: `situation` reads it, and `moves` finds the next step.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from brokerconfig.api.problems import Slot
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.config import addresses, secrets
from brokerconfig.engines.kafka.config.traits import LIVE_SECRET, LOGGER_PREFIX
from brokerconfig.engines.kafka.live import restoring
from brokerconfig.engines.kafka.live.moves import Move
from brokerconfig.engines.kafka.live.situation import Situation
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange, LiveGoal, LivePlan
from brokerconfig.engines.observations import Feature, Report


def plan_live(goal: LiveGoal) -> LivePlan:
    """Adds the live keys beyond the two layers: log levels, and secrets that a node cannot take live."""
    out_of_reach = {(node, key) for node in goal.reports for key in _secrets_for_a_restart(goal, node)}
    ordinary = {
        node: {key: value for key, value in values.items() if not key.startswith(LOGGER_PREFIX)}
        for node, values in goal.wanted.items()
    }
    plan = _plan_keys(replace(goal, wanted=ordinary, left_alone=goal.left_alone | out_of_reach))
    levels = {slot: level for slot, level in goal.displaced.items() if slot[1].startswith(LOGGER_PREFIX)}
    plan.needs_restart |= {slot for slot in out_of_reach if not _is_somebody_elses(goal, slot)}
    _plan_log_levels(replace(goal, displaced=levels), plan)
    return plan


def _plan_keys(goal: LiveGoal) -> LivePlan:
    overwritten = {slot: old for slot, old in goal.displaced.items() if not slot[1].startswith(LOGGER_PREFIX)}
    goal = replace(goal, displaced=overwritten)
    locked = [node for node, report in goal.reports.items() if Feature.BROKER_KEYS in report.limits]
    if goal.is_external and not locked:
        plan = plan_layers(restoring.with_displaced_values(goal))
        restoring.record(goal, plan)
        return plan
    plan = replace(plan_layers(goal), displaced=overwritten if goal.is_external else {})
    # A broker that no longer tells its keys still has those that we set.
    plan.owned.update(slot for slot in goal.owned if locked and slot[0] in (ALL_BROKERS, *locked))
    return plan


def plan_layers(goal: LiveGoal) -> LivePlan:
    plan = LivePlan()
    names = {name for values in goal.wanted.values() for name in values} | {name for _, name in goal.owned}
    for report in goal.reports.values():
        names.update(report.dynamic, report.dynamic_defaults, report.started if report.marker else ())

    repairs: list[ConfigChange] = []
    for name in sorted(names):
        key = goal.catalog.find(name)
        if key and key.mode is Mode.LIVE:
            situation = Situation(goal, key)
            if goal.is_external and situation.runs_as_declared() and not restoring.awaits_default(goal, name):
                _add(plan, situation, [])
                continue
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
    written = (change for change in plan.config_changes if change.value is not None)
    plan.owned.update((change.scope, change.key) for change in written)
    return plan


def _with_take_backs(goal: LiveGoal, config_changes: list[ConfigChange]) -> list[ConfigChange]:
    """A value that failed its trial is reverted whether or not its node still answers."""
    planned = {(step.scope, step.key): step for step in config_changes}
    for node, name in sorted(goal.to_revert):
        if node not in goal.reports:
            planned[node, name] = ConfigChange(node, name, goal.wanted[node].get(name) or None)
    return [replace(step, reverts=True) if slot in goal.to_revert else step for slot, step in planned.items()]


def _add(plan: LivePlan, key: Situation, changes: list[ConfigChange]) -> None:
    # Without its per-broker value, a node that cannot start falls back to its file, which we can fix.
    plan.config_changes += [*changes, *(ConfigChange(node, key.name, None) for node in key.failing)]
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
            or any(change.scope in (node, ALL_BROKERS) for change in changes)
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
    declared_for_each = len(key.declared) == len(goal.wanted) and not goal.is_external
    declared_for_all = key.name in goal.common or declared_for_each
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


def _secrets_for_a_restart(goal: LiveGoal, node: str) -> Iterator[str]:
    report, wanted = goal.reports[node], goal.wanted[node]
    for key in filter(LIVE_SECRET.fullmatch, {*wanted, *report.started}):
        if key not in wanted:
            yield key
        elif report.effective.get(key) != wanted[key]:
            # A new password is of no use before the new store is.
            its_stores = ("ssl.", f"{secrets.unit_of(key)}.ssl.")
            waits = any(other.startswith(its_stores) for other in goal.awaiting_restart.get(node, ()))
            if waits or not _takes_live(report, wanted[key]):
                yield key


def _takes_live(report: Report, value: Value) -> bool:
    """A controller stores any value unchecked, and a node resolves only by the providers it started with."""
    known = {*report.hidden, *report.started}
    resolves = all(f"config.providers.{name}.class" in known for name in secrets.providers_of(value))
    return resolves and BROKER in addresses.items(report.started.get("process.roles"))


def _is_somebody_elses(goal: LiveGoal, slot: Slot) -> bool:
    """A file that is not ours has the key, and there is no telling whether with this value."""
    report = goal.reports[slot[0]]
    return report.marker is None and slot[1] in report.hidden


def _plan_log_levels(goal: LiveGoal, plan: LivePlan) -> None:
    """A level lives in one process. Deleting it would give the root's level, not the one that it replaced."""
    reports = {
        node: report for node, report in goal.reports.items() if Feature.LOG_LEVELS not in report.limits
    }
    plan.displaced |= {slot: level for slot, level in goal.displaced.items() if slot[0] not in reports}
    for node, report in reports.items():
        wanted = {key: level for key, level in goal.wanted[node].items() if key.startswith(LOGGER_PREFIX)}
        before = {key: level for (name, key), level in goal.displaced.items() if name == node}
        for key, target in sorted({**before, **wanted}.items()):
            running = report.effective.get(key)
            if running != target and (running is not None or key in wanted):
                plan.config_changes.append(ConfigChange(node, key, target))
                plan.pending.add((node, key))
            original = before.get(key) or _own_level(key, report, before)
            if original is not None and (key in wanted or (node, key) in plan.pending):
                plan.displaced[node, key] = original


def _own_level(key: str, report: Report, displaced: Mapping[str, Value]) -> Value | None:
    """If it only inherits a level that we gave an ancestor, it would have had that ancestor's old one."""
    running = report.effective.get(key)
    ancestors = sorted((slot for slot in displaced if key.startswith(f"{slot}.")), key=len, reverse=True)
    for ancestor in (*ancestors, f"{LOGGER_PREFIX}root"):
        if ancestor in displaced and report.effective.get(ancestor) == running:
            return displaced[ancestor]
    return running
