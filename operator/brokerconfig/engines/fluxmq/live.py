"""Live keys. They are in a node's file already, so every change is the same reload."""

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import same
from brokerconfig.engines.live import ConfigChange, LiveGoal, LivePlan
from brokerconfig.engines.nodes import Values


def plan_live(goal: LiveGoal) -> LivePlan:
    plan = LivePlan()
    for name, wanted in goal.wanted.items():
        report = goal.reports.get(name)
        if report is None:
            continue
        if report.marker is None:
            # No call sets or shows a key, so all must wait for a start on our file.
            plan.needs_restart |= {(name, key) for key in wanted}
            continue
        running = only_live(goal.catalog, report.effective)
        for key in sorted({*wanted, *running}):
            differs = not same(goal.catalog.effective(key, wanted), goal.catalog.effective(key, running))
            if differs and (name, key) not in goal.left_alone:
                plan.pending.add((name, key))
                plan.config_changes.append(ConfigChange(name, key, wanted.get(key)))
    return plan


def only_live(catalog: Catalog, values: Values) -> Values:
    return {
        name: value for name, value in values.items() if (key := catalog.find(name)) and key.mode is Mode.LIVE
    }
