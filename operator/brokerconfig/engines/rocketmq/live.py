"""Live keys. A broker has one value for each, and forgets an update when it stops."""

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import same
from brokerconfig.engines.live import ConfigChange, LiveGoal, LivePlan
from brokerconfig.engines.observations import Report
from brokerconfig.engines.rocketmq.config.traits import TEMPORARY_FILTER


def plan_live(goal: LiveGoal) -> LivePlan:
    unseen = goal.wanted.keys() - goal.reports.keys()
    plan = LivePlan(
        owned={slot for slot in goal.owned if slot[0] in unseen},
        displaced={slot: value for slot, value in goal.displaced.items() if slot[0] in unseen},
    )
    for name in sorted(goal.wanted.keys() - unseen):
        report, wanted = goal.reports[name], goal.wanted[name]
        ours = {key for node, key in goal.owned if node == name}
        for key in sorted({*wanted, *ours, *report.dynamic}):
            _plan_key(goal, plan, name, key)
        plan.unmanaged |= {(name, key) for key in _changed_keys(goal.catalog, report) - {*wanted, *ours}}
    return plan


def _plan_key(goal: LiveGoal, plan: LivePlan, name: str, key: str) -> None:
    slot, report, wanted = (name, key), goal.reports[name], goal.wanted[name]
    running = report.effective.get(key)
    # On a file that is not ours, a key falls back to what that file gave it.
    volatile = key == TEMPORARY_FILTER
    before = goal.displaced.get(slot, running) if report.marker is None and not volatile else None
    target = wanted.get(key, goal.catalog.effective(key, {}) if before is None else before)
    arrived = same(running, target) and (key in wanted or key not in report.dynamic)
    if key in wanted or not arrived:
        plan.owned.add(slot)
        # A volatile key is read only while it is wanted or listed here.
        if before is not None or volatile:
            plan.displaced[slot] = "" if before is None else before
    if arrived or slot in goal.left_alone:
        return
    if key in report.needs_restart:
        plan.needs_restart.add(slot)
        plan.filed[slot] = target
    else:
        plan.pending.add(slot)
        plan.config_changes.append(ConfigChange(name, key, target))


def _changed_keys(catalog: Catalog, report: Report) -> set[str]:
    if report.marker is None:
        return set()
    keys = filter(None, map(catalog.find, report.effective))
    return {
        key.name
        for key in keys
        if key.mode is Mode.LIVE and key.default not in (None, report.effective[key.name])
    }
