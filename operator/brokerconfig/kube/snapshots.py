"""One cluster's objects at the start of a pass: from the cache, or all from the API server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.kube import resources
from brokerconfig.kube.cache import Cache, ClusterKey, ConfigMap
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.ledgers import NotOursError, StoredLedger, load_ledger
from brokerconfig.kube.secrets import PoolSecret, read_pool_secret, read_secret
from brokerconfig.planning.access import secret_names
from brokerconfig.planning.clusters import Cluster
from brokerconfig.planning.layers import Layer
from brokerconfig.planning.overrides import possible_layers
from brokerconfig.planning.secrets import Secrets
from brokerconfig.planning.workloads import Pod, StatefulSet


@dataclass(frozen=True, slots=True)
class Snapshot:
    config_maps: Mapping[str, ConfigMap]
    """By pool."""
    stored: StoredLedger
    stateful_sets: Mapping[str, StatefulSet]
    pods: Mapping[str, Pod]
    layers: Sequence[Layer]
    """All the layers that may come into force."""
    secrets: Secrets
    pool_secrets: Mapping[str, PoolSecret]
    """By pool; not read unless something uses `secretKeyRef`."""


class SnapshotReader:
    def __init__(self, client: KubeClient, cache: Cache, key: ClusterKey, fresh: bool) -> None:
        self._client = client
        self._cache = cache
        self._key = key
        self.fresh = fresh

    async def cluster(self) -> Manifest | None:
        if not self.fresh:
            return self._cache.clusters.get(*self._key)
        body = await self._client.get(resources.BROKER_CLUSTERS, *self._key)
        return Manifest.of(body) if body else None

    async def overrides(self) -> list[Manifest]:
        if self.fresh:
            found = list(
                map(Manifest.of, await self._client.list(resources.BROKER_OVERRIDES, self._key.namespace))
            )
        else:
            found = list(self._cache.overrides.under(*self._key).values())
        return sorted(
            (manifest for manifest in found if manifest.cluster_name == self._key.name),
            key=lambda manifest: manifest.name,
        )

    async def snapshot(self, cluster: Cluster, overrides: Sequence[Manifest]) -> Snapshot:
        pools = cluster.spec.pools
        # Read the ConfigMaps before the ledger that they are rendered from. If that ledger is outdated when
        # they are written, so are their resource versions, and the write fails.
        config_maps = {pool.name: found for pool in pools if (found := await self._config_map(pool.name))}
        stored = await load_ledger(self._client, self._key)
        stateful_sets = {
            stateful_set.name: stateful_set
            for pool in pools
            if (stateful_set := await self._stateful_set(pool.stateful_set))
        }
        pods = {
            pod.name: pod for stateful_set in stateful_sets.values() for pod in await self._pods(stateful_set)
        }

        # Secrets are not watched, so that the operator needs no right to list them.
        layers = possible_layers(cluster, overrides, stored.ledger)
        secrets = {}
        for name in secret_names(cluster, layers):
            if secret := await read_secret(self._client, self._key.namespace, name):
                secrets[name] = secret
        delivering = pools if stored.ledger.secret_versions or any(layer.secrets for layer in layers) else ()
        pool_secrets = {
            pool.name: await read_pool_secret(self._client, self._key, pool.name) for pool in delivering
        }
        if pool_secrets:
            stored = await load_ledger(self._client, self._key)  # again, for the reason above
        return Snapshot(config_maps, stored, stateful_sets, pods, layers, secrets, pool_secrets)

    async def _config_map(self, pool: str) -> ConfigMap | None:
        name = names.config_map_name(self._key.name, pool)
        found = None if self.fresh else self._cache.config_maps.get(self._key.namespace, name)
        if found is None and (
            body := await self._client.get(resources.CONFIG_MAPS, self._key.namespace, name)
        ):
            found = ConfigMap.of(body)
        if found and found.cluster != self._key.name:
            raise NotOursError("ConfigMap", name, self._key.name)
        return found

    async def _stateful_set(self, name: str) -> StatefulSet | None:
        found = self._cache.stateful_sets.get(self._key.namespace, name)
        if found and self.fresh:
            body = await self._client.get(resources.STATEFUL_SETS, self._key.namespace, name)
            found = StatefulSet.of(body) if body else None
        return found if found and found.cluster == self._key.name else None

    async def _pods(self, stateful_set: StatefulSet) -> list[Pod]:
        if not self.fresh:
            return list(self._cache.pods.under(self._key.namespace, stateful_set.name).values())
        bodies = await self._client.list(resources.PODS, self._key.namespace, stateful_set.selector)
        return [pod for pod in map(Pod.of, bodies) if pod.owner == stateful_set.name]
