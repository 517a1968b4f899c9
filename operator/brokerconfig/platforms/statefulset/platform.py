"""Watches and reads StatefulSets and their pods, and delivers each pool's ConfigMap and Secret."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import ClassVar

from brokerconfig.api import names
from brokerconfig.api.secrets import Secrets
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.interface import Admin
from brokerconfig.kube.cache import ClusterKey, Index
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import NotOursError
from brokerconfig.kube.resources import CONFIG_MAPS, PODS, SECRETS, STATEFUL_SETS, Json, Resource
from brokerconfig.kube.secrets import decoded
from brokerconfig.platforms.interface import Eviction, Platform, Workloads
from brokerconfig.platforms.statefulset.evictions import evict
from brokerconfig.platforms.statefulset.pods import read_pod
from brokerconfig.platforms.statefulset.revisions import PendingChanges
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger


@dataclass(frozen=True, slots=True)
class ConfigMap:
    cluster: str
    """The value of our label; empty if the object is somebody else's."""
    metadata: Json = field(compare=False)
    data: Mapping[str, str]

    @classmethod
    def of(cls, body: Json) -> "ConfigMap":
        metadata = body["metadata"]
        cluster = (metadata.get("labels") or {}).get(names.CLUSTER_LABEL, "")
        return cls(cluster, metadata, body.get("data") or {})


class StatefulSetPlatform(Platform):
    watched: ClassVar[Mapping[Resource, str | None]] = {
        STATEFUL_SETS: names.CLUSTER_LABEL,
        CONFIG_MAPS: names.CLUSTER_LABEL,
        # Our label is on the StatefulSet alone, so its pods cannot be selected more narrowly.
        PODS: "statefulset.kubernetes.io/pod-name",
    }

    def __init__(self) -> None:
        self.stateful_sets = Index[StatefulSet](attrgetter("cluster"))
        self.config_maps = Index[ConfigMap](attrgetter("cluster"))
        self.pods = Index[Pod](attrgetter("owner"))
        """By StatefulSet. The others are by cluster."""
        self.pending_changes = PendingChanges()

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> list[ClusterKey]:
        if resource == STATEFUL_SETS:
            clusters = self.stateful_sets.update(namespace, name, StatefulSet.of(body) if body else None)
            if body is None:
                self.pending_changes.forget(namespace, name)
        elif resource == CONFIG_MAPS:
            clusters = self.config_maps.update(namespace, name, ConfigMap.of(body) if body else None)
        else:
            owners = self.pods.update(namespace, name, read_pod(body) if body else None)
            stateful_sets = (self.stateful_sets.get(namespace, owner) for owner in owners)
            clusters = [found.cluster for found in stateful_sets if found]
        return [ClusterKey(namespace, cluster) for cluster in clusters if cluster]

    def cached_topology(self, key: ClusterKey) -> StatefulSets:
        return StatefulSets(self.stateful_sets.under(*key))

    def cached_pods(self, key: ClusterKey) -> dict[str, Pod]:
        owners = self.stateful_sets.under(*key)
        return {name: pod for owner in owners for name, pod in self.pods.under(key.namespace, owner).items()}

    def for_pass(self, client: KubeClient, key: ClusterKey, uncached: bool) -> Workloads:
        return _Workloads(self, client, key, uncached)


class _Workloads(Workloads):
    def __init__(
        self, cache: StatefulSetPlatform, client: KubeClient, key: ClusterKey, uncached: bool
    ) -> None:
        self._cache, self._client, self._uncached = cache, client, uncached
        self._namespace, self._cluster = key
        self._config_maps: dict[str, ConfigMap | None] = {}
        self._secrets: dict[str, Json | None] = {}
        """Both by pool, and None for an object that does not exist."""

    async def members(
        self, cluster: Cluster, ledger: Ledger, secrets: Secrets, admin: Admin
    ) -> tuple[StatefulSets, dict[str, Pod]]:
        found = [await self._stateful_set(pool.stateful_set) for pool in cluster.spec.pools]
        topology = StatefulSets((stateful_set.name, stateful_set) for stateful_set in found if stateful_set)
        pods = {pod.name: pod for owner in topology.values() for pod in await self._pods(owner)}
        # Whoever approves a restart is told what it is for.
        for name, owner in topology.items() if cluster.spec.rollout.approval == "Manual" else ():
            edited = await self._cache.pending_changes.of(self._client, self._namespace, owner, pods.values())
            topology[name] = replace(owner, edited=edited)
        return topology, pods

    async def read_files(self, cluster: Cluster) -> dict[str, str]:
        self._config_maps = {pool.name: await self._config_map(pool.name) for pool in cluster.spec.pools}
        return dict(item for found in self._config_maps.values() if found for item in found.data.items())

    async def read_secrets(self, cluster: Cluster) -> dict[str, bytes]:
        self._secrets = {pool.name: await self._secret(pool.name) for pool in cluster.spec.pools}
        return dict(item for found in self._secrets.values() if found for item in decoded(found).items())

    async def deliver(self, pool: str, files: Mapping[str, str], secrets: Mapping[str, bytes]) -> None:
        # The Secret goes first, because the files refer to its entries.
        secret = self._secrets.get(pool) or {}
        if pool in self._secrets and secrets != decoded(secret):
            encoded = {name: base64.b64encode(value).decode() for name, value in secrets.items()}
            name = names.secrets_name(self._cluster, pool)
            await self._write(SECRETS, name, secret.get("metadata"), encoded)
        existing = self._config_maps.get(pool)
        if existing is None or existing.data != files:
            name = names.config_map_name(self._cluster, pool)
            await self._write(CONFIG_MAPS, name, existing.metadata if existing else None, files)

    async def annotate(self, pod: Pod, annotation: str, value: str, as_read: bool = False) -> None:
        precondition = {"resourceVersion": pod.resource_version} if as_read else {}
        patch = {"metadata": {"annotations": {annotation: value}, **precondition}}
        await self._client.patch(PODS, self._namespace, pod.name, patch)

    async def evict(self, pod: Pod) -> Eviction:
        return await evict(self._client, self._namespace, pod)

    async def read_log(self, pod: Pod, previous: bool, lines: int) -> str:
        return await self._client.read_log(self._namespace, pod.name, pod.container, previous, lines)

    async def read_recent_log(self, pod: Pod, seconds: int) -> str:
        return await self._client.read_recent_log(self._namespace, pod.name, pod.container, seconds)

    async def _write(
        self, resource: Resource, name: str, metadata: Json | None, data: Mapping[str, str]
    ) -> None:
        write = self._client.replace if metadata else self._client.create
        metadata = metadata or names.metadata_for_pods(name, self._cluster)
        await write(resource, self._namespace, {"metadata": metadata, "data": data})

    async def _config_map(self, pool: str) -> ConfigMap | None:
        name = names.config_map_name(self._cluster, pool)
        found = None if self._uncached else self._cache.config_maps.get(self._namespace, name)
        if found is None and (body := await self._client.get(CONFIG_MAPS, self._namespace, name)):
            found = ConfigMap.of(body)
        if found and found.cluster != self._cluster:
            raise NotOursError("ConfigMap", name, self._cluster)
        return found

    async def _secret(self, pool: str) -> Json | None:
        name = names.secrets_name(self._cluster, pool)
        body = await self._client.get(SECRETS, self._namespace, name)
        if body and (body["metadata"].get("labels") or {}).get(names.CLUSTER_LABEL) != self._cluster:
            raise NotOursError("Secret", name, self._cluster)
        return body

    async def _stateful_set(self, name: str) -> StatefulSet | None:
        found = self._cache.stateful_sets.get(self._namespace, name)
        if found and self._uncached:
            body = await self._client.get(STATEFUL_SETS, self._namespace, name)
            found = StatefulSet.of(body) if body else None
        return found if found and found.cluster == self._cluster else None

    async def _pods(self, stateful_set: StatefulSet) -> list[Pod]:
        if not self._uncached:
            return list(self._cache.pods.under(self._namespace, stateful_set.name).values())
        return await list_pods(self._client, self._namespace, stateful_set)


async def list_pods(client: KubeClient, namespace: str, stateful_set: StatefulSet) -> list[Pod]:
    bodies = await client.list(PODS, namespace, stateful_set.selector)
    return [pod for pod in map(read_pod, bodies) if pod.owner == stateful_set.name]


async def list_cluster_pods(client: KubeClient, namespace: str, cluster: str) -> list[Pod]:
    bodies = await client.list(STATEFUL_SETS, namespace, f"{names.CLUSTER_LABEL}={cluster}")
    return [pod for body in bodies for pod in await list_pods(client, namespace, StatefulSet.of(body))]
