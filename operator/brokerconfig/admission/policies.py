"""Admission of a QueuePolicy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from brokerconfig.admission.context import Judgement, Siblings
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value, show
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.reserved_queues import ReservesQueues
from brokerconfig.planning.clusters import Cluster
from brokerconfig.planning.desired import resolve
from brokerconfig.planning.merging import flatten
from brokerconfig.planning.queues.access import Access, Labels, access_of
from brokerconfig.planning.queues.globs import matches
from brokerconfig.planning.queues.policies import Policy, check_shape, read_policy
from brokerconfig.planning.queues.preview import preview
from brokerconfig.planning.queues.statuses import is_observed
from brokerconfig.planning.queues.terms import Terms, passed_on


@dataclass(frozen=True, slots=True)
class Peers:
    """What a policy is judged against besides its cluster."""

    policies: Sequence[PolicyManifest] = ()
    """The cluster's patterns, and its policies for names like this one's. More do no harm."""
    labels: Labels | None = None
    """Those of the policy's namespace."""


def judge_policy(
    new: PolicyManifest, old: PolicyManifest | None, siblings: Siblings, peers: Peers
) -> Judgement:
    shrinking = list(_check_partitions(new, old))
    cluster = siblings.readable_cluster()
    if cluster is None:
        unchecked = f"there is no BrokerCluster {new.cluster_name} yet, so the keys are checked once there is"
        return Judgement([*check_shape(new), *shrinking], [unchecked])

    terms = Terms.of(cluster, cluster.nodes(siblings.stateful_sets))
    if terms.rules.per_broker:
        desired = resolve(cluster, siblings.overrides, siblings.nodes(cluster), siblings.ledger, siblings.now)
        terms = replace(terms, nodes=siblings.nodes(cluster), inherited=passed_on(cluster, desired))
    policy = read_policy(new, terms, access_of(new, terms.grants, peers.labels))
    if faults := [*_wrong_after_any_upgrade(new, policy, cluster, terms), *shrinking]:
        return Judgement(faults, list(policy.warnings))
    if obstacle := policy.obstacle:
        return Judgement([], [*policy.warnings, f"will have no effect: {obstacle.message}"])

    others = [one for one in peers.policies if one.id != new.id]
    if rivalry := _rivalry(new, old, others):
        return Judgement([], [*policy.warnings, rivalry])
    before = read_policy(old, terms, policy.access) if old else None
    warnings: list[Finding | str] = [*policy.warnings]
    refusals = [*_reserved_name(cluster, siblings, new, old), *_fixed_changes(terms, old, before, policy)]
    if refusals:
        return Judgement([], [*warnings, *(f"will stall: {one}" for one in refusals)])
    warnings += (f"will stall: {stall}" for stall in _stalls(terms, old, policy, others))
    warnings += preview(terms, before, policy, _inherited(cluster, terms, policy, others))
    return Judgement([], warnings)


def _check_partitions(new: PolicyManifest, old: PolicyManifest | None) -> Iterator[Finding]:
    """By what the brokers report: a count that was never applied can be taken back."""
    wanted, running = new.spec.get("partitions"), old.status.get("partitions") if old else None
    if old and isinstance(wanted, int) and wanted < (running or 0) and wanted != old.spec.get("partitions"):
        message = f"the queue has {running}, and partitions cannot be taken away; write {running} or more"
        yield Finding("spec.partitions", message)


def _wrong_after_any_upgrade(
    new: PolicyManifest, policy: Policy, cluster: Cluster, terms: Terms
) -> Sequence[Finding]:
    """The same commit may raise the cluster's version."""
    versions = cluster.engine.versions
    for version in versions[versions.index(cluster.catalog.version) + 1 :] if policy.faults else ():
        if not read_policy(new, replace(terms, catalog=terms.rules.catalog(version)), policy.access).faults:
            return ()
    return policy.faults


def _rivalry(new: PolicyManifest, old: PolicyManifest | None, others: Sequence[PolicyManifest]) -> str | None:
    if new.is_pattern or (old and old.status.get("owner") == new.id):
        return None
    for one in others:
        # One with no status yet is about to claim the queue.
        claims = one.status.get("owner") == one.id or not one.status.get("conditions")
        if one.subject == new.subject and not one.is_pattern and claims:
            return f"will have no effect while QueuePolicy {one.id} owns the queue {new.subject}"
    return None


def _reserved_name(
    cluster: Cluster, siblings: Siblings, new: PolicyManifest, old: PolicyManifest | None
) -> Iterator[Finding]:
    rules = cluster.engine.queues
    if new.is_pattern or not isinstance(rules, ReservesQueues) or (old and _is(old, "Applied")):
        return
    if new.subject in rules.reserved(cluster.name, siblings.nodes(cluster), flatten(cluster.layers)):
        message = f"the brokers keep a queue named {new.subject} for themselves; name another in spec.queue"
        yield Finding("spec.queue" if "queue" in new.spec else "metadata.name", message)


def _fixed_changes(
    terms: Terms, old: PolicyManifest | None, before: Policy | None, policy: Policy
) -> Iterator[Finding]:
    """What a stalled policy declared may never have been applied, and this edit may be its mending."""
    if old is None or before is None or before.faults or _is(old, "Stalled"):
        return
    for key in (one for one in terms.catalog if one.mode is Mode.FIXED and not one.head):
        was, new = (terms.catalog.effective(key.name, one.values) for one in (before, policy))
        if was != new and before.subject == policy.subject:
            message = (
                f"is fixed when a queue is created, so one that has {show(was)} cannot get {show(new)}; "
                "keep the value, or declare a new queue"
            )
            yield Finding(f"spec.config.{key.name}", message)


def _is(policy: PolicyManifest, condition: str) -> bool:
    conditions = policy.status.get("conditions") or ()
    return any((one.get("type"), one.get("status")) == (condition, "True") for one in conditions)


def _stalls(
    terms: Terms, old: PolicyManifest | None, policy: Policy, others: Sequence[PolicyManifest]
) -> Iterator[str]:
    replicas = policy.replicas or (old.status.get("replicas") if old else None)
    if objection := terms.too_many(policy.replicas) or terms.objection(policy.values, replicas):
        yield objection
    if old is None:
        for one in others:
            if (
                not one.is_pattern
                and not policy.is_pattern
                and terms.rules.collide(one.subject, policy.subject)
            ):
                yield f"{policy.subject} collides with {one.subject}, and only one of the two can exist"
        return
    if policy.replicas is None:
        yield from map(str, terms.rules.check(terms.catalog, policy.values, old.status.get("replicas")))
    asked = old.spec.get("partitions") or 0
    if not is_observed(old) and policy.partitions and policy.partitions < asked:
        yield f"partitions cannot be taken away, if the queue has got its {asked} by now"


def _inherited(cluster: Cluster, terms: Terms, policy: Policy, others: Sequence[PolicyManifest]) -> Values:
    """What the queue runs where this policy is silent, as far as the specs tell."""
    values: dict[str, Value] = dict(terms.rules.inherited(cluster.catalog.version, cluster.layers[0].values))
    values |= terms.inherited[0] if terms.inherited else {}
    reaching = [] if policy.is_pattern else [one for one in others if one.is_pattern]
    patterns = [
        read_policy(one, terms, Access.FULL)
        for one in sorted(reaching, key=lambda one: one.name, reverse=True)
        if matches(policy.subject, one.subject) and one.status.get("matchedQueues") is not None
    ]
    for pattern in sorted(patterns, key=lambda one: one.priority):
        values |= pattern.values
    return values
