"""Whether a tenant's policy fits its namespace's limits, as far as the specs and statuses tell."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from brokerconfig.api.conditions import is_observed
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.nodes import Values
from brokerconfig.resources.grants import Labels
from brokerconfig.resources.queues import running
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.limiting import Usage, check_creation, excess, usage_of
from brokerconfig.resources.queues.policies import Policy, PolicyReader, read_policy, values_of
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.totals import Total, Totals


class Neighbours:
    """One namespace's policies in the order in which they get room, and the cluster's own patterns."""

    def __init__(self, manifests: Sequence[PolicyManifest] = (), read: PolicyReader = read_policy) -> None:
        self._manifests, self._read = manifests, read
        self._seen: dict[str, Total] | None = None
        self._totals = Totals({})

    @classmethod
    def of(
        cls, namespace: str, policies: Iterable[PolicyManifest], read: PolicyReader = read_policy
    ) -> "Neighbours":
        return cls(
            [
                policy
                for policy in policies
                if policy.namespace == namespace
                or (policy.is_pattern and policy.namespace == policy.cluster_namespace)
            ],
            read,
        )

    @property
    def uncounted(self) -> int:
        """How many policies are still to be read."""
        return len(self._manifests) if self._seen is None else 0

    def counted(self, context: QueueContext, labels: Labels | None) -> "Neighbours":
        if self._seen is None:
            self._seen = self._count(context, labels)
        return self

    def besides(self, context: QueueContext, policy: Policy, labels: Labels | None) -> Total:
        """What the others take when this policy has its turn. They are read once, for all policies."""
        seen = self.counted(context, labels)._seen or {}
        return seen.get(policy.id) or self._totals.besides(policy.namespace, policy.subject)

    def _count(self, context: QueueContext, labels: Labels | None) -> dict[str, Total]:
        read = list(_read(self._manifests, context, labels, self._read))
        patterns = PolicySet(policy for _, policy in read if policy.is_pattern)
        named = [(manifest, policy) for manifest, policy in read if not policy.is_pattern]
        totals, seen = self._totals, {}
        for manifest, policy in named:
            if _has_queue(manifest):
                usage = _running(context, manifest, policy, patterns.patterns_on(policy.subject, policy))
                totals.post(policy.subject, usage.charged_to(policy.namespace))
        for manifest, policy in named:
            others = seen[policy.id] = totals.besides(policy.namespace, policy.subject)
            is_stalled = is_observed(manifest) and manifest.is_true("Stalled")
            is_stuck = is_stalled and manifest.condition("Stalled").get("reason") != Reason.NOT_PERMITTED
            if policy.obstacle or policy.deleting or is_stuck or not policy.limits:
                continue
            has_its_partitions = policy.partitions in (None, manifest.status.get("partitions"))
            if _has_queue(manifest) and has_its_partitions and not manifest.status.get("pendingKeys"):
                continue
            reaching = patterns.patterns_on(policy.subject, policy)
            if not _check_named(context, manifest, policy, policy, reaching, others):
                usage = _declared(context, manifest, policy, reaching)
                totals.post(policy.subject, usage.charged_to(policy.namespace))
        return seen


def check(
    context: QueueContext,
    old: PolicyManifest | None,
    before: Policy | None,
    policy: Policy,
    patterns: Sequence[Policy],
    others: Total,
) -> list[Finding]:
    if policy.is_pattern:
        return _check_pattern(context, before, policy, others)
    return _check_named(context, old, before, policy, patterns, others)


def _check_named(
    context: QueueContext,
    old: PolicyManifest | None,
    before: Policy | None,
    policy: Policy,
    patterns: Sequence[Policy],
    others: Total,
) -> list[Finding]:
    assert policy.limits
    if not (old and before and _has_queue(old)):
        return check_creation(context, policy, others, _values(policy, patterns), _inherited(context))
    has, wanted = _running(context, old, before, patterns), _declared(context, old, policy, patterns)
    return list(excess(policy, policy.limits, others, has, wanted))


def _check_pattern(
    context: QueueContext, before: Policy | None, pattern: Policy, total: Total
) -> list[Finding]:
    """`total` has the pattern's keys in it. A key that it does not set is its queues' own affair."""
    assert pattern.limits
    has = usage_of(context, 1, before.values if before else {}, _inherited(context))
    wanted = usage_of(context, 1, pattern.values, _inherited(context))
    rest = Total(size=int(max(0, total.size - wanted.size)))
    findings = excess(pattern, pattern.limits, rest, has, wanted)
    return [finding for finding in findings if not pattern.values.keys().isdisjoint(finding.keys)]


def _read(
    manifests: Sequence[PolicyManifest], context: QueueContext, labels: Labels | None, read: PolicyReader
) -> Iterator[tuple[PolicyManifest, Policy]]:
    """Most of a namespace's policies differ only in their queue's name, and one of those is parsed."""
    alike: dict[str, Policy] = {}
    for manifest in manifests:
        access = context.tenants.access(manifest, labels)
        settings = repr((manifest.namespace, access, manifest.deleting, {**manifest.spec, "queue": None}))
        if twin := alike.get(settings):
            yield manifest, replace(twin, id=manifest.id, subject=manifest.subject)
        else:
            alike[settings] = read(
                manifest, context, Access.FULL if access is Access.UNKNOWN else access, labels
            )
            yield manifest, alike[settings]


def _has_queue(manifest: PolicyManifest) -> bool:
    """Files that stand for what is applied have no count in their status, if their spec has none."""
    return bool(manifest.status.get("partitions")) or (
        manifest.owns_queue and not manifest.condition("Applied")
    )


def _inherited(context: QueueContext) -> Sequence[Values]:
    """Of the guesses about an external cluster, the last is the usual one."""
    return context.inherited[-1:] if context.is_external else context.inherited


def _values(policy: Policy, patterns: Sequence[Policy]) -> Values:
    return {**values_of(patterns), **policy.values}


def _declared(
    context: QueueContext, old: PolicyManifest, policy: Policy, patterns: Sequence[Policy]
) -> Usage:
    partitions = policy.partitions or old.status.get("partitions") or 1
    return usage_of(context, partitions, _values(policy, patterns), _inherited(context))


def _running(
    context: QueueContext, manifest: PolicyManifest, policy: Policy, patterns: Sequence[Policy]
) -> Usage:
    ran = {**policy.values, **running.of(manifest).values}
    values = {**values_of(patterns), **{key: value for key, value in ran.items() if value is not None}}
    return usage_of(context, manifest.status.get("partitions") or 1, values, _inherited(context))
