"""A set of objects, before or after a change, and each cluster's part of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.parsing import InvalidSpecError
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.config.validation import check_ids
from brokerconfig.manifests.objects import CLUSTER, OVERRIDE, POLICY, SECRET, STATEFUL_SET, Identity, Object
from brokerconfig.platforms.statefulset.topology import ASSUMED_PODS, StatefulSet, StatefulSets

_PODS = {1: "one pod is", 2: "two pods are", 3: "three pods are"}
_UNNAMED_TEMPLATE = "present"

ObjectSet = Mapping[Identity, Object]


@dataclass(frozen=True)
class ClusterObjects:
    """One cluster's objects."""

    identity: Identity
    object_set: ObjectSet
    children: Sequence[Object]
    offline: bool
    """The objects come only from files, so a missing object may exist all the same."""

    @property
    def source(self) -> Object | None:
        return self.object_set.get(self.identity)

    @cached_property
    def manifest(self) -> Manifest | None:
        return Manifest.of(self.source.body) if self.source else None

    @cached_property
    def cluster(self) -> Cluster | None:
        try:
            return read_cluster(self.manifest) if self.manifest else None
        except InvalidSpecError:
            return None

    @cached_property
    def overrides(self) -> list[Manifest]:
        found = (Manifest.of(child.body) for child in self.children if child.kind == OVERRIDE)
        return sorted(found, key=lambda manifest: manifest.name)

    @cached_property
    def policies(self) -> list[PolicyManifest]:
        return [PolicyManifest.of(child.body) for child in self.children if child.kind == POLICY]

    @cached_property
    def patterns(self) -> list[PolicyManifest]:
        return [policy for policy in self.policies if policy.is_pattern]

    @cached_property
    def claimants(self) -> dict[str, list[PolicyManifest]]:
        """By queue."""
        found: dict[str, list[PolicyManifest]] = {}
        for policy in self.policies:
            if not policy.is_pattern:
                found.setdefault(policy.subject, []).append(policy)
        return found

    @cached_property
    def workloads(self) -> dict[str, Object]:
        """The StatefulSets that its pools name."""
        found = ((pool.stateful_set, self.sibling(STATEFUL_SET, pool.stateful_set)) for pool in self._pools)
        return {name: workload for name, workload in found if workload}

    @cached_property
    def assumed(self) -> list[str]:
        named = (pool.stateful_set for pool in self._pools)
        return [name for name in named if self.offline and name not in self.workloads]

    @cached_property
    def assumed_pods(self) -> dict[str, int]:
        """Three, or as many as the ids of the other pools leave room for."""
        pods = dict.fromkeys(self.assumed, 1)
        for name in self.assumed:
            while pods[name] < ASSUMED_PODS and not self._ids_clash(pods | {name: pods[name] + 1}):
                pods[name] += 1
        return dict.fromkeys(pods, ASSUMED_PODS) if pods and self._ids_clash(pods) else pods

    @cached_property
    def stateful_sets(self) -> StatefulSets:
        """As the operator would see them once Kubernetes has acted on them."""
        return self._stateful_sets(self.assumed_pods)

    def _ids_clash(self, pods: Mapping[str, int]) -> bool:
        assert self.cluster
        if self.cluster.faults:
            return True
        return any(check_ids(self.cluster, self._stateful_sets(pods).nodes(self.cluster)))

    def _stateful_sets(self, pods: Mapping[str, int]) -> StatefulSets:
        found = StatefulSets()
        for pool in self._pools:
            name = pool.stateful_set
            if name in self.assumed:
                mounted = names.config_map_name(self.identity.name, pool.name)
                stateful_set = StatefulSet(
                    name, "", name, range(pods[name]), "", mounted, "", pool.template_hash
                )
            elif name in self.workloads:
                stateful_set = StatefulSet.of(self.workloads[name].body)
            else:
                continue
            if self.offline or stateful_set.cluster == self.identity.name:
                found[name] = replace(
                    stateful_set, template=stateful_set.template or _UNNAMED_TEMPLATE, settled=True
                )
        return found

    def sibling(self, kind: str, name: str) -> Object | None:
        return self.object_set.get(Identity(kind, self.identity.namespace, name))

    def assumptions(self) -> list[str]:
        return [
            f"StatefulSet {name} is not in the input, so {_PODS[pods]} assumed"
            for name, pods in self.assumed_pods.items()
        ]

    @property
    def _pools(self) -> Sequence[Any]:
        return self.cluster.spec.pools if self.cluster else ()


def object_set_of(objects: Iterable[Object]) -> dict[Identity, Object]:
    """Of two objects with one name, the later wins, as it would after kubectl apply."""
    return {obj.identity: obj for obj in objects}


def cluster_of(obj: Object) -> Identity | None:
    if obj.kind in (OVERRIDE, POLICY):
        reference = obj.body["spec"]["clusterRef"]
        return Identity(CLUSTER, reference.get("namespace") or obj.identity.namespace, reference["name"])
    return obj.identity if obj.kind == CLUSTER else None


def objects_by_cluster(object_set: ObjectSet, offline: bool) -> dict[Identity, ClusterObjects]:
    """Includes clusters that are only referred to."""
    children: dict[Identity, list[Object]] = {}
    for obj in object_set.values():
        if identity := cluster_of(obj):
            children.setdefault(identity, []).extend([] if obj.kind == CLUSTER else [obj])
    return {
        identity: ClusterObjects(identity, object_set, children[identity], offline)
        for identity in sorted(children)
    }


def is_touched_by(cluster_objects: ClusterObjects, identity: Identity) -> bool:
    """Whether the cluster uses this StatefulSet or Secret. Neither has to name its cluster."""
    if identity.namespace != cluster_objects.identity.namespace or cluster_objects.cluster is None:
        return False
    if identity.kind == STATEFUL_SET:
        return any(pool.stateful_set == identity.name for pool in cluster_objects.cluster.spec.pools)
    specs = [
        cluster_objects.cluster.manifest.spec,
        *(override.spec for override in cluster_objects.overrides),
    ]
    return identity.kind == SECRET and repr(identity.name) in str(specs)


def applied(new: Object, old: Object | None) -> Object:
    """What is stored after an apply. Its spec is taken as a whole, and what others added around it stays."""
    body, metadata = {**new.body, "status": {}}, dict(new.body["metadata"])
    if old is None:
        return replace(new, body=body)
    stored = old.body["metadata"]
    # An object that was read from the cluster and edited has all its labels and annotations.
    for part in ("labels", "annotations") if not old.file and "uid" not in metadata else ():
        metadata[part] = {**(stored.get(part) or {}), **(metadata.get(part) or {})}
    kept = {key: stored[key] for key in ("uid", "generation", "creationTimestamp") if key in stored}
    body |= {"metadata": metadata | kept, "status": old.body.get("status") or {}}
    if new.kind == STATEFUL_SET and not old.file and "replicas" in old.body["spec"]:
        body["spec"] = {"replicas": old.body["spec"]["replicas"], **body["spec"]}
    return replace(new, body=body)


def as_settled(objects: Iterable[Object]) -> dict[Identity, Object]:
    """Files, with the statuses that they would have once applied."""
    object_set = object_set_of(applied(obj, None) for obj in objects)
    owners: dict[object, str] = {}
    for obj in [obj for obj in object_set.values() if obj.kind == POLICY]:
        policy = PolicyManifest.of(obj.body)
        status = {"conditions": [{"type": "Ready"}], "observedGeneration": policy.generation}
        if policy.is_pattern:
            status["matchedQueues"] = 0
        else:
            status["owner"] = owners.setdefault((cluster_of(obj), policy.subject), policy.id)
            status |= {key: policy.spec[key] for key in ("partitions", "replicas") if key in policy.spec}
        object_set[obj.identity] = replace(obj, body={**obj.body, "status": status})
    return object_set
