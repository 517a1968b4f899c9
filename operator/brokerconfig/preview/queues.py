"""A cluster's queues in a dry run: the owner and the restart keys of each."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.values import Value, same
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import queue_key, split_queue_key
from brokerconfig.manifests.objects import NAMESPACE, Identity
from brokerconfig.preview.cluster_preview import UNKNOWN
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.resources.queues import starts
from brokerconfig.resources.queues.access import NAME_LABEL, Access, Labels, access_of
from brokerconfig.resources.queues.context import QueueContext, passed_on
from brokerconfig.resources.queues.ownership import choose_owner
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.queue_ledger import QueueEntry


def labels_for(cluster_objects: ClusterObjects, policy: PolicyManifest) -> Labels | None:
    """Every namespace has its name as a label, which may be all that a grant asks for."""
    by_name = {NAME_LABEL: policy.namespace}
    if namespace := cluster_objects.object_set.get(Identity(NAMESPACE, "", policy.namespace)):
        return {**namespace.labels, **by_name}
    grants = cluster_objects.cluster.spec.queue_access if cluster_objects.cluster else ()
    access, deletes = access_of(policy, grants, by_name), policy.spec.get("deletionPolicy") == "Delete"
    return by_name if access is Access.FULL or (access is Access.NO_DELETE and not deletes) else None


def policy_set_of(cluster_objects: ClusterObjects, context: QueueContext) -> PolicySet:
    """A namespace whose labels are not known is taken to have the access that it asks for."""
    policy_set = PolicySet()
    for policy in cluster_objects.policies:
        labels = labels_for(cluster_objects, policy)
        access = access_of(policy, context.grants, labels)
        policy_set.put(
            policy.id,
            read_policy(policy, context, Access.FULL if access is Access.UNKNOWN else access, labels),
        )
    return policy_set


def seal_of(cluster_objects: ClusterObjects, policy: PolicyManifest) -> Values:
    """Empty unless no restart can change the policy's queue as it is now."""
    restart_keys = cluster_objects.cluster.engine.queues.restart_keys if cluster_objects.cluster else None
    return restart_keys.seal(policy.status.get("replicas", 1)) if restart_keys else {}


def seals(cluster_objects: ClusterObjects, queues: Collection[str]) -> dict[str, Value]:
    """The seals of these queues, by `queue_key`."""
    owners = (
        policy
        for policy in cluster_objects.policies
        if policy.subject in queues and policy.status.get("owner") == policy.id
    )
    return {
        queue_key(owner.subject, key): value
        for owner in owners
        for key, value in seal_of(cluster_objects, owner).items()
    }


def wanted_at_start(cluster_objects: ClusterObjects, desired: Desired, ledger: Ledger) -> dict[str, Values]:
    """The restart keys that the queue reconciler would request from the broker reconciler."""
    cluster = cluster_objects.cluster
    assert cluster
    plain = QueueContext.of(cluster, cluster_objects.stateful_sets.nodes(cluster))
    context = replace(plain, inherited=passed_on(cluster, desired))
    policy_set = policy_set_of(cluster_objects, context)
    wanted: dict[str, Values] = {}
    sealed = {policy.id for policy in cluster_objects.policies if seal_of(cluster_objects, policy)}
    for queue in policy_set.queues:
        owner = choose_owner(policy_set.claimants(queue), "")
        if owner and (owner.is_tenant or (owner.id in sealed and ledger.booted)):
            wanted[queue] = ledger.queues.get(queue, {})
        elif owner and not owner.obstacle and not context.objection(owner.values, owner.replicas):
            wanted[queue] = starts.wanted(
                context, queue, owner.values, {*owner.values, *ledger.queues.get(queue, ())}
            )
    return wanted


def as_held(
    cluster: Cluster,
    asked_for: Mapping[str, Values],
    wanted: Mapping[str, Values],
    pending: Collection[str],
    entries: Mapping[str, QueueEntry],
    constraints: Values,
) -> dict[str, Values]:
    """The queues on one broker, once the new ones are created. The broker lacks the `pending` keys."""
    rules = cluster.engine.queues
    if (restart_keys := rules.restart_keys) is None:
        return {}
    unset = {key.name: key.default or False for key in rules.catalog(cluster.catalog.version)}
    held: dict[str, Values] = {}
    seen: dict[str, dict[str, Value]] = {}
    for name, value in constraints.items():
        if parts := split_queue_key(name):
            seen.setdefault(parts[0], {})[parts[1]] = value
    for queue in {*asked_for, *wanted, *seen}:
        defaults, entry = restart_keys.defaults(queue), entries.get(queue)
        created = {
            key: value for key, value in wanted.get(queue, {}).items() if restart_keys.is_set_by_creation(key)
        }
        values = dict(asked_for.get(queue, created))
        for key in (key for key in values if queue_key(queue, key) in pending):
            values[key] = _before(entry, key, values[key], defaults[key])
        # A key that a deleted policy left behind is still on the queue.
        left = (
            {key: setting.value for key, setting in entry.settings.items() if setting.seen} if entry else {}
        )
        kept = {key: left[key] for key in left.keys() & defaults.keys()}
        held[queue] = {**unset, **defaults, **kept, **values, **seen.get(queue, {})}
    return held


def _before(entry: QueueEntry | None, key: str, asked_for: Value, default: Value) -> Value:
    setting = entry.settings.get(key) if entry else None
    if setting is None:
        return UNKNOWN
    earlier = setting.value if setting.seen else default
    return UNKNOWN if same(earlier, asked_for) else earlier
