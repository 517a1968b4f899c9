"""What an input leaves out, and what deleting that would do."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from brokerconfig.manifests.objects import CLUSTER, OUR_KINDS, Identity, Object
from brokerconfig.plans.model import Change, ChangeKind, ChangeReason, Scope
from brokerconfig.platforms.declared import WorkloadReader
from brokerconfig.preview.object_sets import (
    ClusterObjects,
    ObjectSet,
    cluster_of,
    object_set_of,
    objects_by_cluster,
)
from brokerconfig.wording import some_of


def pruned(
    earlier: ObjectSet, objects: Sequence[Object], platform: WorkloadReader, *, offline: bool, asked_for: bool
) -> set[Identity]:
    """What the objects lack of each cluster that they mention; of files, also each cluster that is gone.

    Unless pruning was `asked_for`, objects that come without the BrokerCluster which stood beside them
    before are an addition, and delete nothing.
    """
    given = object_set_of(objects)
    mentioned = {cluster for found in objects if (cluster := cluster_of(found))}
    is_addition = bool(mentioned) and not asked_for and not any(found.kind == CLUSTER for found in objects)
    clusters = objects_by_cluster(earlier, platform, offline)
    if not asked_for and not mentioned:
        mentioned = {name for name, cluster in clusters.items() if any(map(cluster.uses, given))}
    # In a cluster, other namespaces' policies may come from other teams' repositories.
    namespaces = {identity.namespace for identity in (earlier if offline else given)}

    def goes(found: Object) -> bool:
        cluster = cluster_of(found)
        if cluster in given or (offline and cluster not in earlier):
            return True
        if cluster in mentioned:
            return asked_for and (offline or found.kind != CLUSTER)
        return offline and not is_addition

    gone = {
        identity
        for identity, found in earlier.items()
        if found.kind in OUR_KINDS
        and identity not in given
        and identity.namespace in namespaces
        and goes(found)
    }
    return gone | {
        workload.identity
        for identity, cluster in clusters.items()
        for workload in cluster.workload_objects
        if offline
        and (identity in gone or (asked_for and identity in given))
        and workload.identity not in given
    }


def doubts(before: ClusterObjects, given: ObjectSet, deleted: Collection[Identity]) -> Iterator[str]:
    """What files had and the input lacks, where that is not taken as deleted."""
    sources = [] if before.is_stand_in else filter(None, [before.source])
    had = [*sources, *before.workload_objects, *before.children]
    lacking = [found for found in had if found.identity not in given and found.identity not in deleted]
    lacking.sort(key=lambda found: found.body["spec"].get("deletionPolicy") != "Delete")
    if listed := some_of(f"{found.kind} {found.identity.name}" for found in lacking):
        yield f"the input lacks {listed}; say with --prune or --no-prune whether that is deleted"


def deleted_workloads(before: ClusterObjects, after: ClusterObjects) -> Iterator[Change]:
    for workload in (found for found in before.workload_objects if found.identity not in after.object_set):
        change = Change(ChangeKind.DELETE, Scope.WORKLOAD, (workload.identity.name,), detail=workload.kind)
        yield change
        if not before.workloads.keeps_volumes(workload):
            yield replace(change, kind=ChangeKind.DISCARD)


def deleted_policies(before: ClusterObjects, after: ClusterObjects) -> Iterator[Change]:
    kept = {policy.id for policy in after.policies}
    heirs = {policy.subject: policy.id for policy in reversed(after.policies) if not policy.is_pattern}
    for policy in (policy for policy in before.policies if policy.id not in kept):
        release = Change(ChangeKind.RELEASE, Scope.QUEUE, (policy.subject,))
        if policy.is_pattern:
            yield replace(release, scope=Scope.PATTERN)
        elif not policy.owns_queue:
            continue
        elif heir := heirs.get(policy.subject):
            yield replace(release, reason=ChangeReason.CLAIMED, detail=heir)
        elif policy.spec.get("deletionPolicy") == "Delete":
            yield replace(release, kind=ChangeKind.DELETE)
        else:
            yield release
