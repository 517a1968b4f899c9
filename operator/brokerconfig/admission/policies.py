"""Admission of a QueuePolicy."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from brokerconfig.admission import limits
from brokerconfig.admission.context import Judgement, Siblings
from brokerconfig.admission.warnings import (
    NO_EFFECT,
    WarningKind,
    advise,
    of_changes,
    warn,
    without_cluster,
    without_labels,
)
from brokerconfig.api.conditions import is_observed
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import same, show
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Queue
from brokerconfig.plans.queues import policy_changes
from brokerconfig.resources.grants import Labels, covers, matches
from brokerconfig.resources.queues import running, tenants
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry, QueueSetting
from brokerconfig.resources.queues.merging import merge
from brokerconfig.resources.queues.plan import check_partitions
from brokerconfig.resources.queues.policies import Policy, PolicyReader, check_shape, read_policy, values_of
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.wording import some_of


@dataclass(frozen=True, slots=True)
class PolicySiblings:
    """What a policy is judged against besides its cluster."""

    policies: Sequence[PolicyManifest] = ()
    """The cluster's patterns, and its policies for similar names. Extra policies do no harm."""
    labels: Labels | None = None
    """The labels of the policy's namespace."""
    neighbours: limits.Neighbours = field(default_factory=limits.Neighbours)
    """Needed only for a tenant, where the cluster sets limits."""
    read: PolicyReader = read_policy


def judge_policy(
    new: PolicyManifest,
    old: PolicyManifest | None,
    siblings: Siblings,
    peers: PolicySiblings,
    with_plan: bool = True,
    with_advice: bool = True,
) -> Judgement:
    """With no advice there is no plan either: only the faults and the stalls are complete."""
    shrinking = list(_check_partitions(new, old))
    cluster = siblings.readable_cluster()
    if cluster is None:
        return Judgement([*check_shape(new), *shrinking], without_cluster(new))

    context = siblings.queue_context(cluster)
    access = context.tenants.access(new, peers.labels)
    # The rest of the policy can be checked without the labels.
    policy = peers.read(new, context, Access.FULL if access is Access.UNKNOWN else access, peers.labels)
    warnings = advise(*policy.warnings)
    if access is Access.UNKNOWN:
        warnings += without_labels(new.namespace)
    forbidden = map(_not_permitted, policy.forbidden)
    if faults := [*_wrong_after_any_upgrade(new, policy, cluster, context), *forbidden, *shrinking]:
        return Judgement(faults, warnings)

    others = [other for other in peers.policies if other.id != new.id]
    policy_set = _policy_set_of(context, policy, others, peers.read)
    patterns = [] if policy.is_pattern else policy_set.patterns_on(policy.subject, policy)
    before = peers.read(old, context, policy.access, peers.labels) if old else None
    if policy.is_tenant and policy.access is not Access.NONE and not policy.faults:
        beyond = policy.ungranted or _check_tenant(context, old, before, policy, patterns, policy_set)
        if beyond:
            return Judgement([], warnings + warn(WarningKind.STALL, *map(_not_permitted, beyond)))
    obstacle = policy.obstacle
    if obstacle and obstacle.reason is Reason.SUSPENDED:
        return Judgement([], warnings + advise(obstacle.message))
    if why := _obstacle(new, policy, peers.labels) or _rivalry(context, new, old, others):
        return Judgement([], warnings + warn(WarningKind.NO_EFFECT, why))

    if policy.limits:
        taken = peers.neighbours.besides(context, policy, peers.labels)
        if excess := limits.check(context, old, before, policy, patterns, taken):
            return Judgement([], warnings + warn(WarningKind.STALL, *map(_not_permitted, excess)))

    facts = siblings.queue_facts(cluster, context)
    inherited = _inherited(facts.inherited, context, patterns)
    reserved = _reserved_name(facts.reserved, new, old)
    if refusals := [*reserved, *_refused_changes(context, old, before, policy, inherited)]:
        return Judgement([], warnings + warn(WarningKind.STALL, *refusals))
    warnings += warn(WarningKind.STALL, *_stalls(context, old, policy, policy_set.lookalikes(policy)))
    warnings += warn(WarningKind.STALL, *_refused_keys(context, before, policy, patterns))
    if not with_advice:
        return Judgement([], warnings)
    if policy.is_pattern and policy.is_tenant:
        warnings += advise(*_left_out_for_rolls(context, policy))
    elif cluster.spec.rollout.when_unsafe != "Proceed" and not cluster.is_external:
        warnings += advise(*_holds_up_rolls(context, old, policy, patterns))
    if outranked := policy.is_pattern and _outranked_keys(context, policy, others):
        for key, id in outranked.items():
            message = f"reaches no queue, since QueuePolicy {id} wins"
            warnings += advise(Finding(policy.path_of([key], "spec.config"), message))
        before, policy = before and _without(before, outranked), _without(policy, outranked)
    if overridden := siblings.overridden_keys(cluster, policy.subject):
        for key, override in overridden.items():
            if not same(policy.values.get(key), before.values.get(key) if before else None):
                message = f"takes effect when BrokerOverride {override} ends"
                warnings += advise(Finding(policy.path_of([key], f"spec.config.{key}"), message))
        before, policy = before and _without(before, overridden), _without(policy, overridden)
    runs = running.of(old) if old else running.AS_DECLARED
    changes = list(policy_changes(context, before, policy, inherited, runs)) if with_plan else []
    warnings += of_changes(changes) if changes else ()
    ran = runs.instead_of(before, policy) if before and runs.has_queue else None
    if ran and ran.partitions and ran.partitions < (policy.partitions or 0):
        warnings += advise("more partitions move keys: a key's new messages may be read before its old ones")
    if policy.deletes and not (ran and ran.deletes):
        warnings += advise(f"deleting this QueuePolicy will delete queue {policy.subject} with its messages")
    return Judgement([], warnings, changes)


def _not_permitted(finding: Finding) -> Finding:
    return replace(finding, message=f"{Reason.NOT_PERMITTED}: {finding.message}")


def _obstacle(new: PolicyManifest, policy: Policy, labels: Labels | None) -> str | None:
    """A tenant may not read the BrokerCluster, so it is told its own grant, and nobody else's."""
    if policy.obstacle is None:
        return None
    why = f"{NO_EFFECT}: {policy.obstacle.message}"
    if policy.access is not Access.NONE:
        return why
    ask = f"ask the owner of BrokerCluster {new.cluster_namespace}/{new.cluster_name} for it"
    if labels is None or not policy.granted:
        return f"{why}; {ask}"
    return f"{why}; use a name that matches {some_of(policy.granted, 8)}, or {ask}"


def _policy_set_of(
    context: QueueContext, policy: Policy, others: Sequence[PolicyManifest], read: PolicyReader
) -> PolicySet:
    """The patterns in force that match the policy's queue, and the policies for other queues."""

    def is_relevant(other: PolicyManifest) -> bool:
        if other.is_pattern:
            return matches(policy.subject, other.subject) and other.status.get("matchedQueues") is not None
        return other.subject != policy.subject

    relevant = () if policy.is_pattern else filter(is_relevant, others)
    return PolicySet(read(other, context, Access.FULL, None) for other in relevant)


def _outranked_keys(
    context: QueueContext, pattern: Policy, others: Sequence[PolicyManifest]
) -> dict[str, str]:
    """A pattern's keys that a stronger pattern sets on all its queues, each with that pattern's id."""
    policy_set = PolicySet()
    for other in others:
        is_in_force = other.status.get("matchedQueues") is not None and not other.deleting
        # Another tenant's pattern skips this namespace's queues.
        may_reach = other.namespace in (other.cluster_namespace, pattern.namespace)
        if other.is_pattern and is_in_force and may_reach and covers(other.subject, pattern.subject):
            policy_set.put(other.id, read_policy(other, context, Access.FULL))
    return {
        key: rival.id
        for rival in reversed(policy_set.patterns)
        if not rival.obstacle and (rival.is_tenant, -rival.priority) < (pattern.is_tenant, -pattern.priority)
        for key in sorted(rival.values.keys() & pattern.values.keys())
    }


def _without(policy: Policy, keys: Collection[str]) -> Policy:
    return replace(policy, values={key: value for key, value in policy.values.items() if key not in keys})


def _check_tenant(
    context: QueueContext,
    old: PolicyManifest | None,
    before: Policy | None,
    policy: Policy,
    patterns: Sequence[Policy],
    policy_set: PolicySet,
) -> list[Finding]:
    """The reconciler's own checks, on the queue that the earlier spec and its status describe."""
    if policy.is_pattern:
        return []
    if old is None or before is None:
        return tenants.check_creation(context, policy, patterns, policy_set.lookalikes(policy))
    replicas = old.status.get("replicas")
    # What a stalled policy declared may never have been applied.
    if old.is_true("Stalled"):
        lookalikes = () if old.status.get("partitions") else policy_set.lookalikes(policy)
        sized = replace(policy, replicas=policy.replicas or replicas)
        return tenants.check_creation(context, sized, patterns, lookalikes)
    inherited = context.inherited[0] if context.inherited else {}
    defaults = context.restart_defaults(policy.subject)
    unset = {key: inherited.get(key, default) for key, default in defaults.items()}
    own = {key: value for key, value in before.values.items() if not same(value, unset.get(key))}
    queue = Queue(1, (replicas,) if replicas else (), own, implicit=unset)
    entry = QueueEntry(policy.id, {key: QueueSetting(OWNER, value, seen=True) for key, value in own.items()})
    return tenants.check_update(context, policy, patterns, queue, entry)


def _holds_up_rolls(
    context: QueueContext, old: PolicyManifest | None, policy: Policy, patterns: Sequence[Policy]
) -> Iterator[Finding]:
    replicas = policy.replicas or (old.status.get("replicas") if old else None)
    values = policy.values
    if patterns:
        values = merge(context, policy.subject, [policy, *patterns], {}, replicas).values
    finding = context.interruption(values, replicas)
    if finding and (not policy.is_pattern or not values.keys().isdisjoint(finding.keys)):
        message = f"every roll will stall with {Reason.WOULD_INTERRUPT}: {finding.message}"
        yield Finding(policy.path_of(finding.keys, "spec.replicas"), message)


def _left_out_for_rolls(context: QueueContext, pattern: Policy) -> Iterator[Finding]:
    """A tenant's pattern never holds up a roll: it is left out on any queue where it would."""
    finding = context.interruption(pattern.values, None)
    if finding and not pattern.values.keys().isdisjoint(finding.keys):
        message = (
            f"will stall with {Reason.NOT_PERMITTED}, and be left out, on each queue that has the default "
            f"number of replicas or fewer: {finding.message}"
        )
        yield Finding(pattern.path_of(finding.keys, "spec.config"), message)


def _check_partitions(new: PolicyManifest, old: PolicyManifest | None) -> Iterator[Finding]:
    """Compares with what the brokers report, so a count that was never applied can be reverted."""
    wanted = new.spec.get("partitions")
    if old and isinstance(wanted, int) and wanted != old.spec.get("partitions"):
        yield from filter(None, [check_partitions("the queue", old.status.get("partitions") or 0, wanted)])


def _wrong_after_any_upgrade(
    new: PolicyManifest, policy: Policy, cluster: Cluster, context: QueueContext
) -> Sequence[Finding]:
    """The same commit may raise the cluster's version."""
    versions = cluster.engine.versions
    for version in versions[versions.index(cluster.catalog.version) + 1 :] if policy.faults else ():
        upgraded = replace(context, catalog=context.rules.catalog(version))
        if not read_policy(new, upgraded, policy.access).faults:
            return ()
    return policy.faults


def _rivalry(
    context: QueueContext, new: PolicyManifest, old: PolicyManifest | None, others: Sequence[PolicyManifest]
) -> str | None:
    if new.is_pattern or (old and old.owns_queue):
        return None
    for other in others:
        # A policy with no status yet is about to claim the queue.
        claims = other.owns_queue or not other.status.get("conditions")
        if other.subject != new.subject or other.is_pattern or not claims:
            continue
        # A policy that is being deleted, or has lost its access, hands the queue over at once.
        if not other.deleting and context.tenants.access(other, None) is not Access.NONE:
            return (
                f"{NO_EFFECT} while QueuePolicy {other.id} owns the queue {new.subject}; once that "
                "is deleted, this one takes the queue over with its messages"
            )
    return None


def _reserved_name(
    reserved: Collection[str], new: PolicyManifest, old: PolicyManifest | None
) -> Iterator[Finding]:
    if new.subject in reserved and not new.is_pattern and not (old and old.is_true("Applied")):
        message = f"the brokers keep a queue named {new.subject} for themselves; name another in spec.queue"
        yield Finding("spec.queue" if "queue" in new.spec else "metadata.name", message)


def _refused_changes(
    context: QueueContext,
    old: PolicyManifest | None,
    before: Policy | None,
    policy: Policy,
    inherited: Values,
) -> Iterator[Finding]:
    """A stalled policy's spec may never have been applied, and this edit may be the fix."""
    if old is None or before is None or before.faults or old.is_true("Stalled"):
        return
    for refusal in context.rules.check_change({**inherited, **before.values}, {**inherited, **policy.values}):
        yield replace(refusal, path=before.path_of(refusal.keys, "spec.config"))
    if before.values == policy.values:
        return
    for key in (key for key in context.catalog if key.mode is Mode.FIXED and not key.head):
        was, new = (context.catalog.effective(key.name, version.values) for version in (before, policy))
        if was != new and before.subject == policy.subject:
            message = (
                f"is fixed when a queue is created, so one that has {show(was)} cannot get {show(new)}; "
                "keep the value, or declare a new queue"
            )
            yield Finding(f"spec.config.{key.name}", message)


def _refused_keys(
    context: QueueContext, before: Policy | None, policy: Policy, patterns: Sequence[Policy]
) -> Iterator[Finding]:
    """The brokers check only what is written. The own keys of a pattern's queues are unknown."""
    is_written = before is None or before.values != policy.values
    if is_written and not policy.is_pattern:
        yield from filter(None, [context.refusal({**values_of(patterns), **policy.values})])


def _stalls(
    context: QueueContext, old: PolicyManifest | None, policy: Policy, lookalikes: Sequence[Policy]
) -> Iterator[Finding]:
    replicas = old.status.get("replicas") if old else None
    if objection := context.misfit(policy.values, policy.replicas, replicas):
        yield objection
    if old is None:
        for other in lookalikes:
            message = f"{policy.subject} collides with {other.subject}, and only one of the two can exist"
            yield Finding("", message)
        return
    if policy.replicas is None:
        yield from context.rules.check(context.catalog, policy.values, replicas)
    asked = old.spec.get("partitions") or 0
    if not is_observed(old) and policy.partitions and policy.partitions < asked:
        yield Finding("", f"partitions cannot be taken away, if the queue has got its {asked} by now")


def _inherited(shared: Values, context: QueueContext, patterns: Sequence[Policy]) -> Values:
    """What the queue runs for the keys that its own policy does not set, as far as the specs tell."""
    return {**shared, **(context.inherited[0] if context.inherited else {}), **values_of(patterns)}
