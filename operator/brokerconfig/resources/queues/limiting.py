"""Holds a namespace's queues to its limits. Only growth is refused, so a lower limit changes no queue."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import same, show
from brokerconfig.discards.proposals import keeping
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Kept, Queue, QueueChange
from brokerconfig.resources.controller.drift import RepairCounter
from brokerconfig.resources.grants import grant_of
from brokerconfig.resources.limits import QueueLimits, queue_limits
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import Charge, QueueEntry
from brokerconfig.resources.queues.merging import Merged, merge, plan_settings
from brokerconfig.resources.queues.policies import Policy, not_permitted
from brokerconfig.resources.queues.totals import Total, Totals, is_established
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.wording import counted

_OF_CLUSTER = "in the cluster's spec.queueAccess"
_COUNTING = Problem(Reason.APPLYING, "it waits until its namespace's other queues have been counted")


class Usage(NamedTuple):
    """What one queue takes. With no partitions there is no queue."""

    partitions: int = 0
    kept: Kept = Kept(0, 0)

    @property
    def size(self) -> float:
        return self.partitions * self.kept.size if self.partitions else 0

    def joined(self, other: "Usage") -> "Usage":
        """The most of both, for while it is not sure which of them the queue has."""
        longer = max(self.kept, other.kept, key=lambda kept: kept.age_ms)
        larger = max(self.kept, other.kept, key=lambda kept: kept.size)
        kept = Kept(longer.age_ms, larger.size, longer.age_key, larger.size_key)
        return Usage(max(self.partitions, other.partitions), kept)

    def charged_to(self, namespace: str) -> Charge:
        return Charge(namespace, self.partitions, None if math.isinf(self.size) else int(self.size))


def usage_of(context: QueueContext, partitions: int, values: Values, inherited: Sequence[Values]) -> Usage:
    """Under the most generous of `inherited`."""
    usage, retaining = Usage(partitions), context.rules.retaining
    for defaults in (inherited or [{}]) if retaining else ():
        assert retaining
        usage = usage.joined(Usage(partitions, retaining.keeps({**defaults, **values})))
    return usage


def check_creation(
    context: QueueContext, policy: Policy, others: Total, values: Values, inherited: Sequence[Values]
) -> list[Finding]:
    """`values` include those of the queue's patterns."""
    limits = policy.limits
    assert limits
    if (partitions := policy.partitions or context.rules.only_partitions) is None:
        if not (math.isinf(limits.partitions) and math.isinf(limits.size)):
            message = f"is missing, and the limits {_OF_CLUSTER} count partitions; write how many it needs"
            return [Finding("spec.partitions", message)]
        partitions = 1
    return list(excess(policy, limits, others, Usage(), usage_of(context, partitions, values, inherited)))


def excess(
    policy: Policy | None, limits: QueueLimits, others: Total, before: Usage, after: Usage
) -> Iterator[Finding]:
    """Each limit that the namespace would be past, in which the queue grows. `policy` locates the fields."""
    spreads = after.partitions > before.partitions
    ages, swells = after.kept.age_ms > before.kept.age_ms, after.kept.size > before.kept.size

    def path(key: str, otherwise: str) -> str:
        return policy.path_of([key], otherwise) if policy else otherwise

    if limits.fault and (spreads or ages or swells):
        yield Finding(
            "", f"nothing may grow until the cluster's spec.queueAccess is corrected: {limits.fault}"
        )
    if not before.partitions and others.queues >= limits.queues:
        message = (
            f"the namespace has {counted(others.queues, 'queue')}, and limits.queues {_OF_CLUSTER} is "
            f"{limits.queues}; a retained queue counts too, so have one deleted, or ask for more"
        )
        yield Finding("", message)
    if spreads and others.partitions + after.partitions > limits.partitions:
        message = (
            f"the namespace would have {others.partitions + after.partitions} partitions, and "
            f"limits.partitions {_OF_CLUSTER} is {limits.partitions}; write fewer, or ask for more"
        )
        yield Finding("spec.partitions", message)
    if ages and after.kept.age_ms > limits.age_ms:
        most, key = _shown(limits.age_ms, Unit.MILLISECONDS), after.kept.age_key
        age = "ever" if math.isinf(after.kept.age_ms) else _shown(after.kept.age_ms, Unit.MILLISECONDS)
        message = (
            f"by its {key} the queue would keep messages for {age}, and limits.maxAge {_OF_CLUSTER} is "
            f"{most}; keep them for {most} or less"
        )
        yield Finding(path(key, "spec.retention.maxAge"), message, (key,))
    if (spreads or swells) and not math.isinf(limits.size) and (why := _too_large(limits, others, after)):
        key = after.kept.size_key
        yield Finding(path(key, "spec.retention.maxBytes") if swells else "spec.partitions", why, (key,))


def _too_large(limits: QueueLimits, others: Total, after: Usage) -> str:
    limit = f"limits.maxBytes {_OF_CLUSTER} is {_shown(limits.size, Unit.BYTES)}"
    if math.isinf(after.size):
        return f"by its {after.kept.size_key} the queue would have no limit by size, and {limit}; give it one"
    if others.unbounded:
        return (
            f"the namespace's queue {others.unbounded} has no limit by size, and {limit}; give that one first"
        )
    if others.size + after.size <= limits.size:
        return ""
    each = f"{counted(after.partitions, 'partition')} of {_shown(after.kept.size, Unit.BYTES)}"
    return (
        f"with {each}, by its {after.kept.size_key}, the namespace's queues could keep "
        f"{_shown(others.size + after.size, Unit.BYTES)}, and {limit}; keep less, or ask for more"
    )


def _shown(amount: float, unit: Unit) -> str:
    return show(int(amount), unit)


@dataclass(slots=True)
class LimitCheck:
    """The limits as one queue's plan meets them."""

    context: QueueContext
    totals: Totals
    name: str
    stored: QueueEntry
    owner: Policy | None
    is_taken: bool = False
    """The owner creates or adopts the queue in this plan."""

    @property
    def counted_for(self) -> tuple[str, QueueLimits] | None:
        """The namespace that the queue counts against. It stays that of a deleted policy."""
        owner, charge = self.owner, self.stored.charge
        if owner and owner.limits and (self.is_taken or is_established(owner, self.stored)):
            return owner.namespace, owner.limits
        if charge is None or (owner and not owner.limits and not owner.obstacle):
            return None
        # Its labels are read only for its policies, so these are the lowest limits that it can have.
        limits = queue_limits(
            grant_of(self.context.grants, charge.namespace, None).limits, self.context.rules
        )
        return (charge.namespace, limits) if limits else None

    def check_creation(self, patterns: Sequence[Policy]) -> Problem | None:
        owner, context = self.owner, self.context
        if not (owner and owner.limits):
            return None
        values = merge(context, self.name, [owner, *patterns], {}, owner.replicas).values
        others = self.totals.besides(owner.namespace, self.name)
        return self._take(check_creation(context, owner, others, values, context.inherited), others)

    def check_adoption(self, patterns: Sequence[Policy], queue: Queue, entry: QueueEntry) -> Problem | None:
        owner = self.owner
        if not (owner and owner.limits) or is_established(owner, self.stored):
            return None
        replicas = owner.replicas or min(queue.replicas, default=None)
        merged = merge(self.context, self.name, [owner, *patterns], entry.settings, replicas)
        partitions = max(owner.partitions or 0, queue.partitions)
        after = self._usage(queue, self._target(merged, queue, entry), partitions)
        others = self.totals.besides(owner.namespace, self.name)
        return self._take(list(excess(owner, owner.limits, others, Usage(), after)), others)

    def hold_keys(self, merged: Merged, queue: Queue, entry: QueueEntry) -> list[tuple[Policy, Problem]]:
        """Takes a tenant's changes of retention out of `merged`, if they would go past its limits."""
        retaining, problems = self.context.rules.retaining, []
        bound = {policy.namespace: policy.limits for policy in merged.in_force if policy.limits}
        for namespace, limits in (
            dict([*bound.items(), *filter(None, [self.counted_for])]).items() if retaining else ()
        ):
            assert retaining
            target = self._target(merged, queue, entry)
            changed = (key for key in retaining.keys if not same(target.get(key), queue.own.get(key)))
            causes = {key: id for key in changed if (id := self._cause(key, merged, entry, namespace))}
            before = self._usage(queue, keeping(causes, queue.own, target))
            after, others = self._usage(queue, target), self.totals.besides(namespace, self.name)
            grows = after.kept.size > before.kept.size
            if not (any(excess(None, limits, others, before, after)) or (grows and self._waits(others))):
                continue
            for key in causes:
                merged.frozen.add(key)
                merged.values.pop(key, None)
                merged.sources.pop(key, None)
            for policy in (policy for policy in merged.in_force if policy.id in causes.values()):
                findings = list(excess(policy, limits, others, before, after))
                problem = not_permitted(findings) if findings else _COUNTING
                where = f"on {self.name}, " if policy.is_pattern else ""
                problems.append((policy, Problem(problem.reason, where + problem.message)))
        return problems

    def check_partitions(self, partitions: int, queue: Queue, target: Values) -> Problem | None:
        """A smaller size makes room only once the brokers show it, since it may be held or refused."""
        owner = self.owner
        if not (owner and owner.limits):
            return None
        before = self._usage(queue, queue.own).joined(self._usage(queue, target))
        others = self.totals.besides(owner.namespace, self.name)
        findings = list(excess(owner, owner.limits, others, before, before._replace(partitions=partitions)))
        return not_permitted(findings) if findings else _COUNTING if self._waits(others) else None

    def charge(self, found: Queue | Problem | None, change: QueueChange) -> Charge | None:
        """The most that the queue takes, before and after the change."""
        if (counted_for := self.counted_for) is None:
            return None
        namespace, owner = counted_for[0], self.owner
        values = {key: value for key, value in change.values.items() if value is not None}
        if isinstance(found, Queue):
            target = keeping(change.values.keys() - values.keys(), {}, {**found.own, **values})
            after = self._usage(found, target, change.partitions)
            return self._usage(found, found.own).joined(after).charged_to(namespace)
        if change.create:
            return usage_of(self.context, change.partitions or 1, values, self.context.inherited).charged_to(
                namespace
            )
        if found is None:
            return Charge(namespace, 0, 0) if owner and owner.limits else None
        return self.stored.charge or Charge(namespace, (owner and (owner.had or owner.partitions)) or 1, None)

    def _take(self, findings: Sequence[Finding], others: Total) -> Problem | None:
        problem = not_permitted(findings) if findings else _COUNTING if self._waits(others) else None
        self.is_taken = problem is None
        return problem

    def _waits(self, others: Total) -> bool:
        """A suspended cluster changes nothing, and records no count."""
        return not (others.is_known or self.context.suspended)

    def _usage(self, queue: Queue, own: Values, partitions: int | None = None) -> Usage:
        return usage_of(self.context, partitions or queue.partitions, own, [queue.inherited])

    def _target(self, merged: Merged, queue: Queue, entry: QueueEntry) -> Values:
        """With a counter of its own, so that this trial counts no repair."""
        return plan_settings(self.context, merged, entry.settings, queue.own, RepairCounter()).target

    def _cause(self, key: str, merged: Merged, entry: QueueEntry, namespace: str) -> str:
        """The id of the namespace's policy that sets this key, or has given it up. It may be deleted."""
        if (source := merged.sources.get(key)) and source.is_tenant:
            return source.id if source.namespace == namespace else ""
        if (last := entry.settings.get(key)) is None:
            return ""
        id = last.source
        if id == OWNER:
            id = entry.owner or f"{self.stored.charge.namespace if self.stored.charge else ''}/"
        is_outranked = any(policy.id == id and key in policy.values for policy in merged.in_force)
        return id if id.partition("/")[0] == namespace and not is_outranked else ""
