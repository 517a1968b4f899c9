"""One queue's keys, from its owner and the patterns that match it, and which of them to set and remove."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.nodes import Values
from brokerconfig.resources.controller.drift import Action, RepairCounter
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueSetting
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.state.resource_ledger import OWNER


@dataclass(slots=True)
class Merged:
    values: dict[str, Value] = field(default_factory=dict)
    sources: dict[str, Policy] = field(default_factory=dict)
    frozen: set[str] = field(default_factory=set)
    """The keys of a policy that is left out. They keep their values: falling back could discard data."""
    in_force: list[Policy] = field(default_factory=list)
    problems: list[tuple[Policy, Problem]] = field(default_factory=list)


def source_of(policy: Policy) -> str:
    return policy.id if policy.is_pattern else OWNER


def merge(
    context: QueueContext,
    queue: str,
    policies: Sequence[Policy],
    settings: Mapping[str, QueueSetting],
    replicas: int | None,
) -> Merged:
    """`policies` has the strongest first. A policy that would make the result invalid is left out."""
    merged = Merged()
    for policy in policies:
        offered = {key: value for key, value in policy.values.items() if key not in merged.frozen}
        if policy.obstacle or not _fits(context, queue, policy, offered, replicas, merged):
            held = {key for key, setting in settings.items() if setting.source == source_of(policy)}
            if not policy.is_pattern:
                held |= policy.values.keys()  # for when the ledger is lost
            merged.frozen |= held - merged.values.keys()
            continue
        merged.in_force.append(policy)
        for key, value in offered.items():
            winner = merged.sources.setdefault(key, policy)
            tied = winner.is_tenant == policy.is_tenant and winner.priority == policy.priority
            if not same(merged.values.setdefault(key, value), value) and winner.is_pattern and tied:
                message = (
                    f"QueuePolicy {winner.id} sets {key} otherwise at the same priority, and wins by name; "
                    "change a priority"
                )
                merged.problems.append((policy, Problem(Reason.CONFLICT, message)))
    merged.frozen |= _needed_for_rolls(context, merged, settings, replicas)
    return merged


def _needed_for_rolls(
    context: QueueContext, merged: Merged, settings: Mapping[str, QueueSetting], replicas: int | None
) -> set[str]:
    """The keys that a deleted or a tenant's pattern gives up, but that rolls need to spare a broker."""
    trusted = {OWNER, *(policy.id for policy in merged.in_force if not policy.is_tenant)}
    given_up = {
        key: setting.value
        for key, setting in settings.items()
        if setting.source not in trusted and key not in merged.values
    }
    unsafe = context.interruption(merged.values, replicas) if given_up else None
    if unsafe is None or context.interruption(given_up | merged.values, replicas):
        return set()
    return given_up.keys() & unsafe.keys


def _fits(
    context: QueueContext, queue: str, policy: Policy, offered: Values, replicas: int | None, merged: Merged
) -> bool:
    values = {**offered, **merged.values}
    # A policy's own keys were checked when it was read, and the merged ones as they were merged.
    is_checked = len(values) == len(merged.values) or (
        not merged.values and offered == policy.values and replicas == policy.replicas
    )
    faults = [] if is_checked else list(map(str, context.rules.check(context.catalog, values, replicas)))
    if policy.is_pattern and (objection := context.objection(policy.values, None)):
        faults.append(str(objection))
    merged.problems += ((policy, Problem(Reason.INVALID_CONFIG, f"on {queue}, {fault}")) for fault in faults)
    if faults or not (policy.is_pattern and policy.is_tenant):
        return not faults
    unsafe = context.interruption(values, replicas)
    if unsafe and not (values.keys() - merged.values.keys()).isdisjoint(unsafe.keys):
        merged.problems.append((policy, Problem(Reason.NOT_PERMITTED, f"on {queue}, {unsafe}")))
        return False
    return True


@dataclass(slots=True)
class SettingsPlan:
    target: dict[str, Value]
    """All keys that the queue should have, whoever set them."""
    settings: dict[str, QueueSetting] = field(default_factory=dict)
    drifted: dict[str, Action] = field(default_factory=dict)
    """The keys that had their wanted value, and have lost it."""


def plan_settings(
    context: QueueContext,
    merged: Merged,
    recorded: Mapping[str, QueueSetting],
    own: Values,
    counter: RepairCounter,
) -> SettingsPlan:
    plan = SettingsPlan(dict(own))
    for key, value in merged.values.items():
        source, before = source_of(merged.sources[key]), recorded.get(key)
        if same(own.get(key), value):
            plan.settings[key] = QueueSetting(source, value, seen=True)
            counter.matches(key, value)
            continue
        plan.settings[key] = _until_seen(source, value, before, own.get(key))
        was_applied = before is not None and before.seen and same(before.value, value)
        difference = context.difference(key, value, own.get(key), merged.sources[key].retry_request)
        action = counter.judge(context.drift, difference, was_applied)
        if action.is_drift:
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
    if before and before.seen:
        return before._replace(source=source)
    return QueueSetting(source, value, seen=False)


def _is_ours(setting: QueueSetting, running: Value | None) -> bool:
    """If our write never arrived, the running value is still someone else's."""
    return running is not None and (setting.seen or same(setting.value, running))
