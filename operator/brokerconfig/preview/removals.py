"""What an input leaves out, and what deleting that would do."""

from collections.abc import Collection, Iterator, Sequence

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.manifests.objects import CLUSTER, OUR_KINDS, Identity, Object
from brokerconfig.preview.cluster_preview import ClusterPreview
from brokerconfig.preview.object_sets import (
    ClusterObjects,
    ObjectSet,
    cluster_of,
    is_touched_by,
    object_set_of,
    objects_by_cluster,
)
from brokerconfig.wording import some_of


def pruned(earlier: ObjectSet, objects: Sequence[Object], *, offline: bool, asked_for: bool) -> set[Identity]:
    """What the objects lack of each cluster that they mention; of files, also each cluster that is gone.

    Unless pruning was `asked_for`, objects that come without the BrokerCluster which stood beside them
    before are an addition, and delete nothing.
    """
    given = object_set_of(objects)
    mentioned = {cluster for found in objects if (cluster := cluster_of(found))}
    is_addition = bool(mentioned) and not asked_for and not any(found.kind == CLUSTER for found in objects)
    clusters = objects_by_cluster(earlier, offline)
    if not asked_for and not mentioned:
        mentioned = {
            name
            for name, cluster_objects in clusters.items()
            if any(is_touched_by(cluster_objects, new) for new in given)
        }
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
        for identity, cluster_objects in clusters.items()
        for workload in cluster_objects.workloads.values()
        if offline
        and (identity in gone or (asked_for and identity in given))
        and workload.identity not in given
    }


def doubts(before: ClusterObjects, given: ObjectSet, deleted: Collection[Identity]) -> Iterator[str]:
    """What files had and the input lacks, where that is not taken as deleted."""
    had = [*filter(None, [before.source]), *before.workloads.values(), *before.children]
    lacking = [found for found in had if found.identity not in given and found.identity not in deleted]
    lacking.sort(key=lambda found: found.body["spec"].get("deletionPolicy") != "Delete")
    if listed := some_of(f"{found.kind} {found.identity.name}" for found in lacking):
        yield f"the input lacks {listed}; say with --prune or --no-prune whether that is deleted"


def note_workloads(preview: ClusterPreview, before: ClusterObjects, after: ClusterObjects) -> None:
    for workload in (found for found in before.workloads.values() if found.identity not in after.object_set):
        spec, name = workload.body["spec"], workload.identity.name
        preview.stops.append(f"StatefulSet {name} is deleted with its brokers")
        retention = spec.get("persistentVolumeClaimRetentionPolicy") or {}
        if retention.get("whenDeleted") == "Delete" or not spec.get("volumeClaimTemplates"):
            preview.discards.append(f"no volume claim of StatefulSet {name} outlasts it")


def note_cluster(preview: ClusterPreview, before: ClusterObjects, after: ClusterObjects) -> None:
    """For a BrokerCluster that is deleted."""
    if not preview.stops:
        preview.notes.append("its brokers keep running on the files that they have")
    preview.discards += (
        f"queue {policy.subject} is deleted with its messages, if its policy goes before the BrokerCluster"
        for policy in _deleted(before, after)
        if _deletes_its_queue(policy, after)
    )


def note_policies(preview: ClusterPreview, before: ClusterObjects, after: ClusterObjects) -> None:
    for policy in _deleted(before, after):
        if policy.is_pattern:
            preview.queues.append(f"queues matching {policy.subject} lose its keys")
        elif policy.status.get("owner") != policy.id:
            continue
        elif heir := _heir(policy, after):
            preview.queues.append(f"queue {policy.subject} stays, since QueuePolicy {heir.id} claims it")
        elif _deletes_its_queue(policy, after):
            preview.discards.append(f"queue {policy.subject} is deleted with its messages")
        else:
            preview.queues.append(f"queue {policy.subject} is no longer managed, and stays as it is")


def _deleted(before: ClusterObjects, after: ClusterObjects) -> list[PolicyManifest]:
    kept = {policy.id for policy in after.policies}
    return [policy for policy in before.policies if policy.id not in kept]


def _heir(policy: PolicyManifest, after: ClusterObjects) -> PolicyManifest | None:
    return next(iter(after.claimants.get(policy.subject, ())), None)


def _deletes_its_queue(policy: PolicyManifest, after: ClusterObjects) -> bool:
    is_owner = policy.status.get("owner") == policy.id
    return is_owner and policy.spec.get("deletionPolicy") == "Delete" and not _heir(policy, after)
