"""One cluster's objects at the start of a pass: from the cache, or all from the API server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.base import Manifest
from brokerconfig.api.secrets import Secrets
from brokerconfig.config.access import secret_names
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import Layer
from brokerconfig.config.overrides import possible_layers
from brokerconfig.engines.interface import Admin
from brokerconfig.kube import resources
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.secrets import read_secret
from brokerconfig.platforms.interface import Workloads
from brokerconfig.platforms.topology import Pod, Topology
from brokerconfig.state.store import StoredLedger, load_ledger


@dataclass(frozen=True, slots=True)
class Snapshot:
    stored: StoredLedger
    topology: Topology
    pods: Mapping[str, Pod]
    files: Mapping[str, str]
    layers: Sequence[Layer]
    """All the layers that may come into force."""
    secrets: Secrets
    delivered: Mapping[str, bytes] = field(repr=False)
    """The secret values that the pools have. Not read unless something uses `secretKeyRef`."""

    @property
    def cluster_id(self) -> str | None:
        """A broker with another id is neither read nor written."""
        return self.topology.cluster_id or self.stored.ledger.cluster_id


@dataclass(frozen=True, slots=True)
class SnapshotReader:
    client: KubeClient
    cache: Cache
    key: ClusterKey
    fresh: bool

    async def cluster(self) -> Manifest | None:
        if not self.fresh:
            return self.cache.clusters.get(*self.key)
        body = await self.client.get(resources.BROKER_CLUSTERS, *self.key)
        return Manifest.of(body) if body else None

    async def overrides(self) -> list[Manifest]:
        if self.fresh:
            bodies = await self.client.list(resources.BROKER_OVERRIDES, self.key.namespace)
            found = [Manifest.of(body) for body in bodies]
        else:
            found = list(self.cache.overrides.under(*self.key).values())
        own = (manifest for manifest in found if manifest.cluster_name == self.key.name)
        return sorted(own, key=lambda manifest: manifest.name)

    async def snapshot(
        self, workloads: Workloads, admin: Admin, cluster: Cluster, overrides: Sequence[Manifest]
    ) -> Snapshot:
        # Read the files before the ledger that they are rendered from. If that ledger is outdated when
        # they are written, so are their resource versions, and the write fails.
        files = await workloads.read_files(cluster)
        stored = await load_ledger(self.client, self.key)

        # Secrets are not watched, so that the operator needs no right to list them.
        layers = possible_layers(cluster, overrides, stored.ledger)
        secrets = {}
        for name in secret_names(cluster, layers):
            if secret := await read_secret(self.client, self.key.namespace, name, self.key.name):
                secrets[name] = secret
        delivered: Mapping[str, bytes] = {}
        if stored.ledger.secret_versions or any(layer.secrets for layer in layers):
            delivered = await workloads.read_secrets(cluster)
            stored = await load_ledger(self.client, self.key)  # again, for the reason above
        topology, pods = await workloads.members(cluster, stored.ledger, secrets, admin)
        return Snapshot(stored, topology, pods, files, layers, secrets, delivered)
