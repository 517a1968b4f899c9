"""One pass over the queues of one cluster."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.parsing import InvalidSpecError
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.queues import QueueAdmin
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotOursError
from brokerconfig.kube.finalizers import set_finalizer
from brokerconfig.kube.policy_index import cluster_of
from brokerconfig.kube.resources import BROKER_CLUSTERS
from brokerconfig.platforms.interface import Platform
from brokerconfig.resources.controller.publishing import Publisher
from brokerconfig.resources.controller.scheduler import BATCH_SIZE
from brokerconfig.resources.controller.sharing import each
from brokerconfig.resources.controller.syncer import QueueSyncer
from brokerconfig.resources.registry import ClusterRegistry
from brokerconfig.state.ledger import UnreadableLedgerError
from brokerconfig.state.queue_store import queue_ledger_name

log = logging.getLogger(__name__)

_WHILE_STALLED = 10.0
_AFTER_FAILURE = 1.0


@dataclass(slots=True)
class _SyncedCluster:
    cluster: Cluster
    syncer: QueueSyncer


@dataclass(slots=True)
class _Blocked:
    problem: Problem
    untold: set[str] = field(default_factory=set)


class QueueReconciler:
    def __init__(
        self,
        client: KubeClient,
        cache: Cache,
        platform: Platform,
        registry: ClusterRegistry,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        connect: Callable[[Engine], QueueAdmin] = lambda engine: engine.queue_admin(),
    ) -> None:
        self._client = client
        self._cache = cache
        self._platform = platform
        self._registry = registry
        self._clock = clock
        self._connect = connect
        self._synced: dict[ClusterKey, _SyncedCluster] = {}
        self._blocked: dict[ClusterKey, _Blocked] = {}

    def policy_changed(self, key: ClusterKey, namespace: str, name: str) -> None:
        """Before a cluster's first pass there is nothing to do: that pass loads all of its policies."""
        if synced := self._synced.get(key):
            synced.syncer.touch([f"{namespace}/{name}"])
            if synced.cluster.engine.queues.restart_keys and synced.syncer.at_start is None:
                self._registry.request(key, None)
        if blocked := self._blocked.get(key):
            blocked.untold.add(f"{namespace}/{name}")

    def brokers_changed(self, key: ClusterKey) -> None:
        if synced := self._synced.get(key):
            synced.syncer.sweep_soon()

    async def reconcile(self, key: ClusterKey) -> float | None:
        """Returns the seconds until the next pass."""
        # Wait before reading the cluster. Otherwise edits made after a `suspend` could be applied.
        if synced := self._synced.get(key):
            await synced.syncer.await_burst()
        try:
            cluster = await self._cluster(key)
            if cluster is not None:
                return await self._sync(key, cluster)
            if await self._is_only_uncached(key):
                return _AFTER_FAILURE
            message = f"there is no BrokerCluster {key.name} in the namespace {key.namespace}"
            problem = Problem(Reason.CLUSTER_NOT_FOUND, message)
        except InvalidSpecError as error:
            problem = Problem(Reason.INVALID_CONFIG, f"its BrokerCluster is invalid: {error}")
        except NotOursError as error:
            problem = Problem(Reason.CONFLICT, str(error))
        except UnreadableLedgerError as error:
            problem = Problem(Reason.LEDGER_UNREADABLE, f"the Secret {queue_ledger_name(key.name)} {error}")
        await self._forget(key)
        # Blocked policies request no restart, and must not delay the cluster's own restarts.
        is_lasting = problem.reason is not Reason.CLUSTER_NOT_FOUND and self._cache.policies.has_any_under(
            key
        )
        self._registry.request(key, {} if is_lasting else None)
        return await self._block(key, problem)

    async def release(self, key: ClusterKey) -> None:
        """Leave the cluster to another shard, and write nothing."""
        self._blocked.pop(key, None)
        self._registry.request(key, None)
        await self._forget(key)

    async def close(self) -> None:
        self._blocked.clear()
        for key in list(self._synced):
            await self._forget(key)

    async def _cluster(self, key: ClusterKey) -> Cluster | None:
        manifest, synced = self._cache.clusters.get(*key), self._synced.get(key)
        if synced and (manifest is None or manifest.uid != synced.cluster.manifest.uid):
            await self._forget(key)
        elif synced and manifest and _inputs(manifest) == _inputs(synced.cluster.manifest):
            return synced.cluster
        return read_cluster(manifest) if manifest else None

    async def _is_only_uncached(self, key: ClusterKey) -> bool:
        """Whether the cluster exists, though the cache lacks it.

        Two watches are not ordered, and policies lose their finalizers if their cluster is missing.
        """
        if key in self._blocked or not self._cache.policies.has_any_under(key) or not key.name.strip("."):
            return False
        try:
            return await self._client.get(BROKER_CLUSTERS, *key) is not None
        except KubeError as error:
            if error.status in (400, 403):
                return False  # no such name can exist, or not in a namespace that we watch
            raise

    async def _sync(self, key: ClusterKey, cluster: Cluster) -> float | None:
        endpoints = self._registry.get(key)
        broker_plan = self._registry.broker_plan(key)
        if endpoints is None or (
            broker_plan is None and endpoints.targets and cluster.engine.queues.restart_keys
        ):
            return None
        if key not in self._synced:
            publisher = Publisher(self._client, self._cache, self._clock)
            syncer = QueueSyncer(
                self._client, self._cache, key, self._connect(cluster.engine), publisher, self._clock
            )
            self._synced[key] = _SyncedCluster(cluster, syncer)
        synced = self._synced[key]
        synced.cluster = cluster
        try:
            nodes = self._platform.cached_topology(key).nodes(cluster)
            delay = await synced.syncer.step(cluster, nodes, endpoints, broker_plan)
        except Exception:
            # The syncer may have taken a batch that it never finished.
            await self._forget(key)
            raise
        self._blocked.pop(key, None)
        self._registry.report_for_queues(key, synced.syncer.cluster_problems)
        if cluster.engine.queues.restart_keys:
            self._registry.request(key, synced.syncer.at_start)
        if synced.syncer.is_idle:
            await self._forget(key)
            return None
        return delay

    async def _block(self, key: ClusterKey, problem: Problem) -> float | None:
        blocked = self._blocked.get(key)
        if blocked is None or blocked.problem != problem:
            blocked = self._blocked[key] = _Blocked(problem, set(self._cache.policies.ids_under(key)))
        publisher = Publisher(self._client, self._cache, self._clock)
        ids = sorted(blocked.untold)[:BATCH_SIZE]
        blocked.untold.difference_update(ids)

        async def tell(id: str) -> None:
            manifest = self._cache.policies.get(id)
            if (
                manifest
                and cluster_of(manifest) == key
                and not await self._tell(publisher, manifest, problem)
            ):
                blocked.untold.add(id)

        await each(ids, tell)
        await publisher.send_events()
        if not self._cache.policies.has_any_under(key):
            del self._blocked[key]
            return None
        if blocked.untold:
            return 0 if blocked.untold.isdisjoint(ids) else _AFTER_FAILURE
        return None if problem.reason is Reason.CLUSTER_NOT_FOUND else _WHILE_STALLED

    async def _tell(self, publisher: Publisher, manifest: PolicyManifest, problem: Problem) -> bool:
        # Without the cluster no queue can be deleted, and the finalizer would block the namespace's deletion.
        void = problem.reason is Reason.CLUSTER_NOT_FOUND or manifest.spec.get("deletionPolicy") != "Delete"
        if manifest.has_finalizer and void:
            try:
                await set_finalizer(self._client, manifest.id, manifest.uid, manifest.generation, False)
            except KubeError as error:
                log.warning("the finalizer of QueuePolicy %s was not removed: %s", manifest.id, error)
                return False
        return await publisher.blocked(manifest, problem)

    async def _forget(self, key: ClusterKey) -> None:
        if synced := self._synced.pop(key, None):
            self._registry.request(key, None)
            self._registry.report_for_queues(key, ())
            await synced.syncer.close()


def _inputs(manifest: Manifest) -> tuple[int, str]:
    return manifest.generation, manifest.discard_annotation
