"""Live keys beyond the two dynamic layers: log levels, and secrets that a node cannot take live."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from brokerconfig.api.problems import Slot
from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.config import addresses, secrets
from brokerconfig.engines.kafka.config.traits import LIVE_SECRET, LOGGER_PREFIX
from brokerconfig.engines.kafka.live import plan_live
from brokerconfig.engines.live import ConfigChange, LiveGoal, LivePlan
from brokerconfig.engines.observations import Report


def plan_all(goal: LiveGoal) -> LivePlan:
    out_of_reach = {(node, key) for node in goal.reports for key in _secrets_for_a_restart(goal, node)}
    ordinary = {
        node: {key: value for key, value in values.items() if not key.startswith(LOGGER_PREFIX)}
        for node, values in goal.wanted.items()
    }
    plan = plan_live(replace(goal, wanted=ordinary, left_alone=goal.left_alone | out_of_reach))
    plan.needs_restart |= {slot for slot in out_of_reach if not _is_somebody_elses(goal, slot)}
    _plan_log_levels(goal, plan)
    return plan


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
    plan.displaced = {slot: level for slot, level in goal.displaced.items() if slot[0] not in goal.reports}
    for node, report in goal.reports.items():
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
