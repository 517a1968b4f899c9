"""Reads from Kubernetes what the given objects would meet there. It writes nothing."""

import contextlib
from collections.abc import Iterator, Sequence
from http import HTTPStatus

from brokerconfig.api import names
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.kube import resources
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotFound, NotOursError
from brokerconfig.kube.namespaces import NAMESPACES
from brokerconfig.kube.resources import Json, Resource
from brokerconfig.manifests.objects import CLUSTER, NAMESPACE, POLICY, SECRET, STATEFUL_SET, Identity, Object
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.platforms.statefulset.platform import list_pods, list_templates
from brokerconfig.platforms.statefulset.topology import StatefulSet
from brokerconfig.preview.comparing import Baseline, Facts
from brokerconfig.preview.object_sets import ClusterObjects, cluster_of, object_set_of, objects_by_cluster
from brokerconfig.resources.queues.ledger import QUEUES, QueueEntry
from brokerconfig.state.ledger import Ledger, UnreadableLedgerError
from brokerconfig.state.store import ResourceLedger, load_ledger

_OURS = (resources.BROKER_CLUSTERS, resources.BROKER_OVERRIDES, resources.QUEUE_POLICIES)


async def gather(client: KubeClient, objects: Sequence[Object]) -> Baseline:
    reader, given = _ObjectReader(client), object_set_of(objects)
    clusters = {identity for obj in objects if (identity := cluster_of(obj))}
    namespaces = {obj.identity.namespace for obj in objects} | {cluster.namespace for cluster in clusters}
    for namespace in sorted(namespaces - {""}):
        await reader.ours(namespace)

    facts, earlier = {}, reader.clusters()
    for identity, after in reader.clusters(*objects).items():
        if identity in clusters or any(map(after.uses, given)):
            facts[identity] = found = Facts()
            await reader.workloads([after, *([earlier[identity]] if identity in earlier else [])], found)
            await reader.ledger(after, found)
            await reader.tenants(after, found)
            for name in after.cluster.spec.reload_on if after.cluster else ():
                if Identity(SECRET, identity.namespace, name) in given:
                    with _tolerating(found, f"the Secret {name}", "a change in it does not show"):
                        await reader.get(resources.SECRETS, identity.namespace, name)
    return Baseline(reader.object_set, declared_workloads, facts)


async def gather_one(name: str, connection: KubeConnection) -> tuple[ClusterObjects, Facts]:
    cluster = Object.of(await connection.cluster(name), "")
    reader, facts = _ObjectReader(connection.client), Facts()
    await reader.ours(connection.namespace)
    reader.object_set[cluster.identity] = cluster
    objects = reader.clusters()[cluster.identity]
    await reader.stateful_sets([objects])
    await reader.ledger(objects, facts)
    await reader.tenants(objects, facts)
    return reader.clusters()[cluster.identity], facts


class _ObjectReader:
    def __init__(self, client: KubeClient) -> None:
        self.object_set: dict[Identity, Object] = {}
        self._client = client

    def clusters(self, *given: Object) -> dict[Identity, ClusterObjects]:
        """Of what has been read so far, and of the given objects."""
        return objects_by_cluster(self.object_set | object_set_of(given), declared_workloads, offline=False)

    async def ours(self, namespace: str) -> None:
        for resource in _OURS:
            # Before the operator is installed, everything is new.
            with contextlib.suppress(NotFound):
                self._keep(await self._client.list(resource, namespace))

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
        body = await self._client.get(resource, namespace, name)
        self._keep([body] if body else [])
        return body

    async def stateful_sets(self, clusters: Sequence[ClusterObjects]) -> list[StatefulSet]:
        namespace = clusters[0].identity.namespace
        named = {identity.name for cluster in clusters for identity in cluster.workloads.named}
        bodies = [
            await self.get(resources.STATEFUL_SETS, namespace, name) for name in sorted(named - {".", ".."})
        ]
        return [StatefulSet.of(body) for body in bodies if body]

    async def workloads(self, clusters: Sequence[ClusterObjects], facts: Facts) -> None:
        namespace = clusters[0].identity.namespace
        for stateful_set in await self.stateful_sets(clusters):
            with _tolerating(
                facts, "pods", "they are taken to be up, and on the template that the status implies"
            ):
                facts.pods |= {
                    pod.name: pod for pod in await list_pods(self._client, namespace, stateful_set)
                }
            given = clusters[0].sibling(STATEFUL_SET, stateful_set.name)
            if given and given.file:
                with _tolerating(
                    facts, "ControllerRevisions", "going back to a pod's template counts as a restart"
                ):
                    facts.templates |= await list_templates(self._client, namespace, stateful_set)

    async def ledger(self, objects: ClusterObjects, facts: Facts) -> None:
        _, namespace, name = objects.identity
        secret = f"the Secret {names.ledger_name(name)}"
        fallback = "what the brokers run is taken from the status, and a change of a fixed key may be missed"
        with _tolerating(facts, secret, fallback):
            try:
                stored = await load_ledger(self._client, ClusterKey(namespace, name))
                if stored.ledger.queues:
                    store = ResourceLedger(self._client, ClusterKey(namespace, name), QUEUES, QueueEntry)
                    await store.load()
                    facts.queues = store.entries
            except NotOursError as error:
                facts.gaps.append(str(error))
            except UnreadableLedgerError as error:
                facts.gaps.append(f"{secret} {error.fault}, so {fallback}")
            else:
                facts.ledger = stored.ledger if stored.ledger != Ledger() else None
                if facts.ledger is None and Identity(CLUSTER, namespace, name) in self.object_set:
                    facts.gaps.append(
                        "the operator has not acted on it yet; it is taken to run its present spec"
                    )

    async def tenants(self, objects: ClusterObjects, facts: Facts) -> None:
        """The policies in other namespaces, and the labels that give them access."""
        if objects.cluster is None or not objects.cluster.spec.queue_access:
            return
        with _tolerating(facts, "QueuePolicies in all namespaces", "those of other namespaces are left out"):
            self._keep(await self._client.list(resources.QUEUE_POLICIES, None))
        policies = (obj for obj in (*self.object_set.values(), *objects.children) if obj.kind == POLICY)
        tenants = {policy.identity.namespace for policy in policies if cluster_of(policy) == objects.identity}
        with _tolerating(facts, "namespaces", "spec.queueAccess cannot be checked"):
            for namespace in sorted(tenants - {objects.identity.namespace}):
                if Identity(NAMESPACE, "", namespace) not in self.object_set:
                    await self.get(NAMESPACES, None, namespace)

    def _keep(self, bodies: Sequence[Json]) -> None:
        self.object_set |= object_set_of(Object.of(body, "") for body in bodies)


@contextlib.contextmanager
def _tolerating(facts: Facts, what: str, consequence: str) -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        if (gap := f"RBAC does not let you read {what}, so {consequence}") not in facts.gaps:
            facts.gaps.append(gap)
