"""Which keys of an existing queue to set and to remove."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.nodes import Values
from brokerconfig.resources.controller.drift import Action, on_difference
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.merging import Merged, source_of
from brokerconfig.state.queue_ledger import QueueSetting
from brokerconfig.state.resource_ledger import OWNER


@dataclass(slots=True)
class SettingsPlan:
    target: dict[str, Value]
    """All keys that the queue should have, whoever set them."""
    settings: dict[str, QueueSetting] = field(default_factory=dict)
    drifted: dict[str, Action] = field(default_factory=dict)
    """The keys that had their wanted value, and have lost it."""


def plan_settings(
    context: QueueContext, merged: Merged, recorded: Mapping[str, QueueSetting], own: Values
) -> SettingsPlan:
    plan = SettingsPlan(dict(own))
    for key, value in merged.values.items():
        source, before = source_of(merged.sources[key]), recorded.get(key)
        if same(own.get(key), value):
            plan.settings[key] = QueueSetting(source, value, seen=True)
            continue
        plan.settings[key] = _until_seen(source, value, before, own.get(key))
        was_applied = before is not None and before.seen and same(before.value, value)
        action = on_difference(context.drift, key, was_applied)
        if action in (Action.REPAIR, Action.REPORT):
            plan.drifted[key] = action
        if action.writes:
            plan.target[key] = value

    # A named queue keeps the keys of an owner that is gone.
    kept = {OWNER} - {source_of(policy) for policy in merged.in_force}
    for key, setting in recorded.items():
        if key in merged.frozen:
            plan.settings[key] = setting
        elif key not in merged.values and _is_ours(setting, own.get(key)) and setting.source not in kept:
            plan.settings[key] = setting
            del plan.target[key]
    return plan


def _until_seen(
    source: str, value: Value, before: QueueSetting | None, running: Value | None
) -> QueueSetting:
    if before and running is not None and same(before.value, running):
        return QueueSetting(source, running, seen=True)
    return (
        before._replace(source=source) if before and before.seen else QueueSetting(source, value, seen=False)
    )


def _is_ours(setting: QueueSetting, running: Value | None) -> bool:
    """If our write never arrived, the running value is still someone else's."""
    return running is not None and (setting.seen or same(setting.value, running))
