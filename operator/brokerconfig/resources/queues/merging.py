"""One queue's keys, from its owner and the patterns that match it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, same
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.state.queue_ledger import QueueSetting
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
        if policy.obstacle or not _fits(context, queue, policy, offered | merged.values, replicas, merged):
            held = {key for key, setting in settings.items() if setting.source == source_of(policy)}
            if not policy.is_pattern:
                held |= policy.values.keys()  # for when the ledger is lost
            merged.frozen |= held - merged.values.keys()
            continue
        merged.in_force.append(policy)
        for key, value in offered.items():
            winner = merged.sources.setdefault(key, policy)
            tied = winner.is_pattern and (winner.is_tenant, winner.priority) == (
                policy.is_tenant,
                policy.priority,
            )
            if not same(merged.values.setdefault(key, value), value) and tied:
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
    context: QueueContext,
    queue: str,
    policy: Policy,
    values: Mapping[str, Value],
    replicas: int | None,
    merged: Merged,
) -> bool:
    faults = [str(fault) for fault in context.rules.check(context.catalog, values, replicas)]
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
