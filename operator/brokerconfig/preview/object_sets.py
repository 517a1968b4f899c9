"""A set of objects, before or after a change, and each cluster's part of it."""

import base64
import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import LabelSelector, QueueGrant
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.user import UserManifest
from brokerconfig.config.clusters import Cluster, try_cluster
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.nodes import Values
from brokerconfig.manifests.objects import (
    CLUSTER,
    NAMESPACE,
    OVERRIDE,
    POLICY,
    SECRET,
    USER,
    Identity,
    Object,
)
from brokerconfig.plans.dry_run import Specs
from brokerconfig.platforms.declared import DeclaredWorkloads, WorkloadReader
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.grants import NAME_LABEL, Labels, grant_of
from brokerconfig.resources.queues import starts
from brokerconfig.resources.queues.access import Access, access_of
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.policies import Policy, PolicyReader, remembering_reader
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.ledger import Ledger

ObjectSet = Mapping[Identity, Object]

_ANY_TENANT = {"namespaceSelector": {}, "queues": ["*"], "principals": ["*"], "allowDelete": True}


@dataclass(frozen=True)
class ClusterObjects:
    """One cluster's objects."""

    identity: Identity
    object_set: ObjectSet
    children: Sequence[Object]
    platform: WorkloadReader
    offline: bool
    """The objects come only from files, so a missing object may exist all the same."""
    read_policy: PolicyReader = field(default_factory=remembering_reader)

    @property
    def source(self) -> Object | None:
        return self.object_set.get(self.identity)

    @property
    def is_stand_in(self) -> bool:
        return self.source is not None and self.source.is_stand_in

    @cached_property
    def manifest(self) -> Manifest | None:
        return Manifest.of(self.source.body) if self.source else None

    @cached_property
    def cluster(self) -> Cluster | None:
        return try_cluster(self.manifest)

    @cached_property
    def overrides(self) -> list[Manifest]:
        found = (Manifest.of(child.body) for child in self.children if child.kind == OVERRIDE)
        return sorted(found, key=lambda manifest: manifest.name)

    @cached_property
    def policy_of(self) -> dict[Object, PolicyManifest]:
        return {child: PolicyManifest.of(child.body) for child in self.children if child.kind == POLICY}

    @cached_property
    def policies(self) -> list[PolicyManifest]:
        return list(self.policy_of.values())

    @cached_property
    def _grants_by_name(self) -> list[QueueGrant]:
        """Those that ask for no other label."""
        grants = self.cluster.spec.queue_access if self.cluster else ()
        return [grant for grant in grants if _selects_by_name(grant.namespace_selector)]

    @cached_property
    def users(self) -> list[UserManifest]:
        return [UserManifest.of(child.body) for child in self.children if child.kind == USER]

    @cached_property
    def workloads(self) -> DeclaredWorkloads:
        return self.platform(self.cluster, self.object_set, self.offline)

    @property
    def workload_objects(self) -> list[Object]:
        return [self.object_set[identity] for identity in self.workloads.named if identity in self.object_set]

    @cached_property
    def specs(self) -> Specs:
        assert self.cluster
        topology = self.workloads.topology
        return Specs(
            self.cluster, self.overrides, topology, self.policies, self._read_secret, self._queue_keys
        )

    def within(self, object_set: ObjectSet) -> "ClusterObjects":
        """The same cluster's part of another set."""
        children = [
            obj for obj in object_set.values() if obj.kind != CLUSTER and cluster_of(obj) == self.identity
        ]
        return replace(self, object_set=object_set, children=children)

    def sibling(self, kind: str, name: str) -> Object | None:
        return self.object_set.get(Identity(kind, self.identity.namespace, name))

    def uses(self, identity: Identity) -> bool:
        """Whether the cluster uses this workload or Secret. Neither has to name its cluster."""
        if identity.namespace != self.identity.namespace or self.cluster is None:
            return False
        if identity.kind != SECRET:
            return identity in self.workloads.named
        specs = [manifest.spec for manifest in (self.cluster.manifest, *self.overrides)]
        return repr(identity.name) in str(specs)

    def labels_for(self, policy: PolicyManifest) -> Labels | None:
        """Every namespace has its name as a label, which may be all that a grant asks for."""
        by_name = {NAME_LABEL: policy.namespace}
        if namespace := self.object_set.get(Identity(NAMESPACE, "", policy.namespace)):
            return {**namespace.labels, **by_name}
        grants = self.cluster.spec.queue_access if self.cluster else ()
        are_all_known = len(self._grants_by_name) == len(grants)
        deletes = policy.spec.get("deletionPolicy") == "Delete"
        if are_all_known and not deletes:
            return by_name
        access = access_of(policy, self._grants_by_name, by_name)
        if access is Access.NONE and are_all_known:
            return by_name
        return by_name if access is Access.FULL or (access is Access.NO_DELETE and not deletes) else None

    def labels_of(self, namespace: str) -> Labels | None:
        """The name alone will do, if no other label could add to the namespace's grant."""
        by_name = {NAME_LABEL: namespace}
        if found := self.object_set.get(Identity(NAMESPACE, "", namespace)):
            return {**found.labels, **by_name}
        grants = self.cluster.spec.queue_access if self.cluster else ()
        least, most = grant_of(self._grants_by_name, namespace, by_name), grant_of(grants, namespace, None)
        return by_name if least == replace(most, is_certain=True) else None

    def policy_set(self, context: QueueContext, among: Iterable[PolicyManifest] | None = None) -> PolicySet:
        """A namespace whose labels are not known is taken to have the access that it asks for."""
        policy_set, alike = PolicySet(), dict[str, Policy]()
        for manifest in self.policies if among is None else among:
            id, queue, settings = manifest.id, manifest.subject, _settings(manifest, context)
            if twin := alike.get(settings):
                key = context.rules.collision_key(queue)
                policy_set.put(id, replace(twin, id=id, subject=queue, collision_key=key))
                continue
            labels = self.labels_for(manifest)
            access = context.tenants.access(manifest, labels)
            access = Access.FULL if access is Access.UNKNOWN else access
            policy_set.put(id, policy := self.read_policy(manifest, context, access, labels))
            if settings:
                alike[settings] = policy
        return policy_set

    @cached_property
    def all_policies(self) -> PolicySet:
        """Not to be changed. How a policy reads does not depend on the brokers."""
        assert self.cluster
        return self.policy_set(QueueContext.of(self.cluster, []))

    def _read_secret(self, name: str) -> Mapping[str, bytes]:
        secret = self.sibling(SECRET, name)
        is_readable = secret and (self.offline or secret.labels.get(names.READABLE_LABEL) == "true")
        return content_of(secret) if secret and is_readable else {}

    def _queue_keys(self, ledger: Ledger, now: datetime) -> dict[str, Values]:
        specs, wanted = self.specs, dict[str, Values]()
        context = specs.queue_context(specs.resolve(ledger, now))
        policy_set = self.all_policies
        sealed = {policy.id for policy in self.policies if specs.seal(policy)}
        for queue in policy_set.names:
            owner, asked_for = choose_owner(policy_set.claimants(queue), ""), ledger.queues.get(queue, {})
            if owner and (owner.is_tenant or (owner.id in sealed and ledger.booted)):
                wanted[queue] = asked_for
            elif owner and not owner.obstacle and not context.objection(owner.values, owner.replicas):
                wanted[queue] = starts.wanted(context, queue, owner.values, {*owner.values, *asked_for})
        return wanted


def _selects_by_name(selector: LabelSelector) -> bool:
    keys = {*selector.match_labels, *(requirement.key for requirement in selector.match_expressions)}
    return keys <= {NAME_LABEL}


def _settings(policy: PolicyManifest, context: QueueContext) -> str:
    """The same for policies in files that differ only in a valid name. Empty where the name matters."""
    is_plain = not (
        policy.uid or policy.created or policy.deleting or policy.has_finalizer or policy.is_pattern
    )
    if not is_plain or policy.namespace != policy.cluster_namespace or context.rules.routing:
        return ""
    if context.rules.check_name(policy.subject):
        return ""
    owns = policy.owns_queue
    return repr((policy.generation, owns, policy.annotations, {**policy.spec, "queue": None}))


def content_of(secret: Object) -> dict[str, bytes]:
    data = {}
    for key, value in (secret.body.get("data") or {}).items():
        with contextlib.suppress(ValueError):
            data[key] = base64.b64decode(value or "")
    return data | {key: value.encode() for key, value in (secret.body.get("stringData") or {}).items()}


def object_set_of(objects: Iterable[Object]) -> dict[Identity, Object]:
    """Of two objects with one name, the later wins, as it would after kubectl apply."""
    return {obj.identity: obj for obj in objects}


def assumed_cluster(identity: Identity, spec: Mapping[str, object]) -> Object:
    """In the place of a BrokerCluster that is not at hand. It grants everything to every namespace."""
    body = {
        "apiVersion": f"{names.GROUP}/{names.VERSION}",
        "kind": CLUSTER,
        "metadata": {"name": identity.name},
    }
    return Object.of(
        {**body, "spec": {**spec, "queueAccess": [_ANY_TENANT], "clients": {"trustTenants": True}}},
        identity.namespace,
    )


def stand_in(identity: Identity, engine: Engine, version: str) -> Object:
    """For a BrokerCluster whose keys, grants and brokers are not known."""
    pools = [{"name": "main", "statefulSet": identity.name}]
    place = {"external": {"bootstrap": ["unknown.invalid"]}} if engine.attaching else {"pools": pools}
    return replace(
        assumed_cluster(identity, {"engine": engine.name, "version": version, **place}), is_stand_in=True
    )


def stand_ins(objects: Sequence[Object], engine: Engine, version: str) -> list[Object]:
    """One for each BrokerCluster that the objects refer to, and lack."""
    lacking = {cluster for obj in objects if (cluster := cluster_of(obj))} - object_set_of(objects).keys()
    return [stand_in(identity, engine, version) for identity in sorted(lacking)]


def cluster_of(obj: Object) -> Identity | None:
    if obj.kind in (OVERRIDE, POLICY, USER):
        reference = obj.body["spec"]["clusterRef"]
        return Identity(CLUSTER, reference.get("namespace") or obj.identity.namespace, reference["name"])
    return obj.identity if obj.kind == CLUSTER else None


def objects_by_cluster(
    object_set: ObjectSet, platform: WorkloadReader, offline: bool
) -> dict[Identity, ClusterObjects]:
    """Includes clusters that are only referred to."""
    children: dict[Identity, list[Object]] = {}
    for obj in object_set.values():
        if identity := cluster_of(obj):
            children.setdefault(identity, []).extend([] if obj.kind == CLUSTER else [obj])
    return {
        identity: ClusterObjects(identity, object_set, children[identity], platform, offline)
        for identity in sorted(children)
    }


def applied(new: Object, old: Object | None) -> Object:
    """What is stored after an apply. Its spec is taken as a whole, and what others added around it stays."""
    body, metadata = {**new.body, "status": {}}, dict(new.body["metadata"])
    if old is None:
        return new.with_body(body)
    stored = old.body["metadata"]
    # An object that was read from the cluster and edited has all its labels and annotations.
    for part in ("labels", "annotations") if not old.file and "uid" not in metadata else ():
        metadata[part] = {**(stored.get(part) or {}), **(metadata.get(part) or {})}
    kept = {key: stored[key] for key in ("uid", "generation", "creationTimestamp") if key in stored}
    body |= {"metadata": metadata | kept, "status": old.body.get("status") or {}}
    # A workload whose file has no `replicas` keeps its size.
    if new.kind != POLICY and not old.file and "replicas" in old.body.get("spec", ()):
        body["spec"] = {"replicas": old.body["spec"]["replicas"], **body["spec"]}
    return new.with_body(body)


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
        object_set[obj.identity] = obj.with_body({**obj.body, "status": status})
    for obj in [obj for obj in object_set.values() if obj.kind == USER]:
        user = UserManifest.of(obj.body)
        status = {"conditions": [{"type": "Ready"}], "observedGeneration": user.generation}
        if owners.setdefault((cluster_of(obj), USER, user.username), user.id) == user.id:
            status |= {
                "username": user.username,
                "secretName": user.secret_name if user.has_password else None,
            }
        object_set[obj.identity] = obj.with_body({**obj.body, "status": status})
    return object_set
