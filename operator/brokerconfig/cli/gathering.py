"""Reads from Kubernetes what the given objects would meet there. It writes nothing."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from http import HTTPStatus

from brokerconfig.api import names
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.cli.options import engine_named
from brokerconfig.engines.interface import Engine
from brokerconfig.kube import resources
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotFound, NotOursError
from brokerconfig.kube.namespaces import NAMESPACES
from brokerconfig.kube.resources import Json, Resource
from brokerconfig.manifests.objects import CLUSTER, NAMESPACE, SECRET, STATEFUL_SET, USER, Identity, Object
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.platforms.statefulset.platform import list_pods
from brokerconfig.platforms.statefulset.revisions import list_templates
from brokerconfig.platforms.statefulset.topology import StatefulSet
from brokerconfig.preview.comparing import Baseline, Facts
from brokerconfig.preview.object_sets import (
    ClusterObjects,
    cluster_of,
    object_set_of,
    objects_by_cluster,
    stand_in,
)
from brokerconfig.resources.queues.ledger import QUEUES, QueueEntry
from brokerconfig.resources.users.ledger import USERS, UserEntry
from brokerconfig.state.ledger import Ledger, UnreadableLedgerError
from brokerconfig.state.store import ResourceLedger, load_ledger

_OURS = (resources.BROKER_CLUSTERS, resources.BROKER_OVERRIDES, resources.QUEUE_POLICIES)


async def gather(
    client: KubeClient, objects: Sequence[Object], assumed: tuple[Engine, str] | None = None
) -> Baseline:
    """`assumed` is the engine and the version of a BrokerCluster that a tenant may not read."""
    reader, given = _ObjectReader(client), object_set_of(objects)
    clusters = {identity for obj in objects if (identity := cluster_of(obj))}
    own = {obj.identity.namespace for obj in objects} - {""}
    for namespace in sorted(own):
        await reader.ours(namespace)
    for namespace in sorted({cluster.namespace for cluster in clusters} - own):
        try:
            await reader.ours(namespace)
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN or assumed is None:
                raise
            unread = (cluster for cluster in clusters if cluster.namespace == namespace)
            reader.object_set |= object_set_of(stand_in(cluster, *assumed) for cluster in unread)

    facts, earlier = {}, reader.clusters()
    for identity, after in reader.clusters(*objects).items():
        if after.is_stand_in:
            facts[identity] = Facts(
                gaps=[*reader.unread.gaps, "RBAC does not let you read the BrokerCluster"]
            )
        elif identity in clusters or any(map(after.uses, given)):
            facts[identity] = found = Facts(gaps=list(reader.unread.gaps))
            await reader.workloads([after, *([earlier[identity]] if identity in earlier else [])], found)
            await reader.ledger(after, found)
            await reader.tenants(after, found)
            await reader.users_ledger(identity, found)
            for name in after.cluster.spec.reload_on if after.cluster else ():
                if Identity(SECRET, identity.namespace, name) in given:
                    with _tolerating(found, f"the Secret {name}", "a change in it does not show"):
                        await reader.get(resources.SECRETS, identity.namespace, name)
    return Baseline(reader.object_set, declared_workloads, facts)


async def gather_one(
    name: str, connection: KubeConnection, with_ledger: bool = True
) -> tuple[ClusterObjects, Facts]:
    cluster = Object.of(await connection.cluster(name), "")
    reader = _ObjectReader(connection.client)
    facts = reader.unread
    await reader.ours(connection.namespace)
    reader.object_set[cluster.identity] = cluster
    objects = reader.clusters()[cluster.identity]
    await reader.stateful_sets([objects])
    if with_ledger:
        await reader.ledger(objects, facts)
    await reader.tenants(objects, facts)
    return reader.clusters()[cluster.identity], facts


async def gather_user(
    name: str, engine_name: str, connection: KubeConnection
) -> tuple[ClusterObjects, Object, list[str]]:
    """Its cluster's objects, the BrokerUser, and the gaps. A tenant may not be let read the BrokerCluster."""
    user = Object.of(await connection.named(resources.BROKER_USERS, name), "")
    identity, unread, engine = cluster_of(user), Facts(), engine_named(engine_name)
    assert identity
    assumption = f"it is taken to run {engine.name}, and to grant everything"
    with _tolerating(unread, f"the BrokerCluster {identity.name}", assumption):
        its_own = replace(connection, namespace=identity.namespace)
        objects, facts = await gather_one(identity.name, its_own, with_ledger=False)
        return objects.within({**objects.object_set, user.identity: user}), user, facts.gaps
    object_set = object_set_of([stand_in(identity, engine, engine.versions[-1]), user])
    return objects_by_cluster(object_set, declared_workloads, offline=True)[identity], user, unread.gaps


class _ObjectReader:
    def __init__(self, client: KubeClient) -> None:
        self.object_set: dict[Identity, Object] = {}
        self.unread = Facts()
        """It has the gaps that concern every cluster."""
        self._client = client

    def clusters(self, *given: Object) -> dict[Identity, ClusterObjects]:
        """Of what has been read so far, and of the given objects."""
        return objects_by_cluster(self.object_set | object_set_of(given), declared_workloads, offline=False)

    async def ours(self, namespace: str) -> None:
        for resource in _OURS:
            # Before the operator is installed, everything is new.
            await self._list(resource, namespace)
        # A role, or an operator, may be older than this kind.
        with _tolerating(self.unread, f"BrokerUsers in {namespace}", "there are taken to be none"):
            await self._list(resources.BROKER_USERS, namespace)

    async def _list(self, resource: Resource, namespace: str | None) -> None:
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

    async def users_ledger(self, cluster: Identity, facts: Facts) -> None:
        """It has what was granted, and no password."""
        if not any(obj.kind == USER and cluster_of(obj) == cluster for obj in self.object_set.values()):
            return
        secret = f"the Secret {names.ledger_name(cluster.name, USERS)}"
        fallback = "each BrokerUser is taken to have what it declares"
        store = ResourceLedger(self._client, ClusterKey(cluster.namespace, cluster.name), USERS, UserEntry)
        with _tolerating(facts, secret, fallback):
            try:
                await store.load()
                facts.users = store.entries or None
            except NotOursError as error:
                facts.gaps.append(str(error))
            except UnreadableLedgerError as error:
                facts.gaps.append(f"{secret} {error.fault}, so {fallback}")

    async def tenants(self, objects: ClusterObjects, facts: Facts) -> None:
        """The policies and users in other namespaces, and the labels that give them access."""
        if objects.cluster is None or not objects.cluster.spec.queue_access:
            return
        with _tolerating(facts, "QueuePolicies in all namespaces", "those of other namespaces are left out"):
            await self._list(resources.QUEUE_POLICIES, None)
        with _tolerating(facts, "BrokerUsers in all namespaces", "those of other namespaces are left out"):
            await self._list(resources.BROKER_USERS, None)
        known = (*self.object_set.values(), *objects.children)
        tenants = {obj.identity.namespace for obj in known if cluster_of(obj) == objects.identity}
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
