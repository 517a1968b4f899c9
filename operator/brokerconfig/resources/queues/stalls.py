"""Names the QueuePolicies whose queues hold up a roll, or could not be kept by brokers with other keys."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.observations import BrokerHealth, Health
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.queues import tenants
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.merging import merge
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.wording import some_of


def predict_stall(
    context: QueueContext, policy_set: PolicySet, manifests: Sequence[PolicyManifest]
) -> str | None:
    """Why a roll would stall with WouldInterrupt, as far as the policies and their statuses tell."""
    running = {manifest.id: manifest.status.get("replicas") for manifest in manifests}
    blocking = []
    for queue in sorted(policy_set.names):
        owner = choose_owner(policy_set.claimants(queue), "")
        if owner is None:
            continue
        patterns = policy_set.patterns_on(queue, owner)
        is_refused = owner.obstacle or tenants.check_creation(context, owner, patterns, ())
        if is_refused and not running[owner.id]:
            continue
        replicas = running[owner.id] if is_refused else owner.replicas or running[owner.id]
        policies = patterns if is_refused else [owner, *patterns]
        merged = merge(context, queue, policies, {}, replicas) if patterns else None
        values = merged.values if merged else {} if is_refused else owner.values
        if finding := context.interruption(values, replicas):
            sources = [merged.sources[key].id for key in finding.keys if merged and key in merged.sources]
            blocking.append(([owner.id, *sources], queue, finding))
    if not blocking:
        return None
    ids = some_of(id for sources, _, _ in blocking for id in sources)
    return f"QueuePolicy {ids} will hold up the restarts; for {blocking[0][1]}, {blocking[0][2].message}"


def with_policies(health: Health, policies: Iterable[PolicyManifest]) -> Health:
    """Returns `health`, with the policies to edit named in the remedy of each lasting obstacle."""
    blocked = {name: node for name, node in health.members.items() if node.obstacle and node.obstacle.queues}
    if not blocked:
        return health
    owners = {policy.subject: policy.id for policy in policies if policy.status.get("owner") == policy.id}
    named = {name: _with_remedy(health, owners) for name, health in blocked.items()}
    return replace(health, members={**health.members, **named})


def _with_remedy(health: BrokerHealth, owners: dict[str, str]) -> BrokerHealth:
    assert health.obstacle
    queues, places = health.obstacle.queues, []
    if owned := [owners[queue] for queue in queues if queue in owners]:
        places.append(f"in QueuePolicy {some_of(owned)}")
    if unowned := [queue for queue in queues if queue not in owners]:
        places.append(f"in a new QueuePolicy for {some_of(unowned)}")
    remedy = f"{health.obstacle.remedy} {' and '.join(places)}"
    return replace(health, obstacle=replace(health.obstacle, remedy=remedy))


def misfits(context: QueueContext, policies: Iterable[PolicyManifest]) -> Iterator[tuple[str, Finding]]:
    """Yields the id of each policy whose queue conflicts with `context.inherited`, with the reason."""
    # Most of a cluster's policies differ only in their queue's name.
    objections: dict[str, Finding | None] = {}
    for manifest in policies:
        running = manifest.status.get("replicas")
        settings = repr((running, {**manifest.spec, "queue": None}))
        if settings not in objections:
            policy = read_policy(manifest, context, Access.FULL)
            objections[settings] = context.objection(policy.values, policy.replicas or running)
        if objection := objections[settings]:
            yield manifest.id, objection
