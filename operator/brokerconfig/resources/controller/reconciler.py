"""One pass over one kind of resource in one cluster. Each kind has its own reconciler and work queue."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.parsing import InvalidSpecError
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotOursError
from brokerconfig.kube.reporting import Reporter
from brokerconfig.kube.resources import BROKER_CLUSTERS
from brokerconfig.resources.controller.batch import set_finalizer
from brokerconfig.resources.controller.publishing import Publisher
from brokerconfig.resources.controller.scheduler import BATCH_SIZE
from brokerconfig.resources.controller.sharing import each
from brokerconfig.resources.controller.syncer import Syncer
from brokerconfig.resources.kind import AnyKind
from brokerconfig.resources.registry import ClusterRegistry
from brokerconfig.state.ledger import UnreadableLedgerError

log = logging.getLogger(__name__)

_WHILE_STALLED = 10.0
_AFTER_FAILURE = 1.0


class ResourceReconciler:
    def __init__(
        self,
        client: KubeClient,
        cache: Cache,
        registry: ClusterRegistry,
        new_kind: Callable[[KubeClient, Cache, ClusterRegistry, ClusterKey], AnyKind],
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._client = client
        self._cache = cache
        self._registry = registry
        self._new_kind = partial(new_kind, client, cache, registry)
        self._clock = clock
        self._reporter = Reporter(client, cache)
        self._syncers: dict[ClusterKey, Syncer] = {}
        self._blocked: dict[ClusterKey, tuple[Problem, set[str]]] = {}
        """Why a cluster cannot be served, and the objects whose status does not say so yet."""

    def object_changed(self, key: ClusterKey, namespace: str, name: str) -> None:
        """Before a cluster's first pass there is nothing to do: that pass loads all of its objects."""
        if syncer := self._syncers.get(key):
            syncer.touch([f"{namespace}/{name}"])
        if key in self._blocked:
            self._blocked[key][1].add(f"{namespace}/{name}")

    def brokers_changed(self, key: ClusterKey) -> None:
        if syncer := self._syncers.get(key):
            syncer.sweep_soon()

    async def reconcile(self, key: ClusterKey) -> float | None:
        """Returns the seconds until the next pass."""
        # Wait before reading the cluster. Otherwise edits made after a `suspend` could be applied.
        if syncer := self._syncers.get(key):
            await syncer.await_burst()
        kind = self._new_kind(key)
        try:
            if cluster := await self._cluster(key):
                return await self._sync(key, kind, cluster)
            if kind.is_needed and await self._is_only_uncached(key):
                return _AFTER_FAILURE
            fix = "create it, or correct the name and the namespace in spec.clusterRef"
            message = f"there is no BrokerCluster {key.name} in the namespace {key.namespace}; {fix}"
            problem = Problem(Reason.CLUSTER_NOT_FOUND, message)
        except InvalidSpecError as error:
            problem = Problem(Reason.INVALID_CONFIG, f"its BrokerCluster is invalid: {error}")
        except NotOursError as error:
            problem = Problem(Reason.CONFLICT, str(error))
        except UnreadableLedgerError as error:
            message = f"the Secret {names.ledger_name(key.name, kind.name)} {error}"
            problem = Problem(Reason.LEDGER_UNREADABLE, message)
        await self._forget(key)
        return await self._block(key, self._new_kind(key), problem)

    async def release(self, key: ClusterKey) -> None:
        """Leave the cluster to another shard, and write nothing."""
        self._blocked.pop(key, None)
        self._new_kind(key).withdraw(None)
        await self._forget(key)

    async def close(self) -> None:
        self._blocked.clear()
        for key in list(self._syncers):
            await self._forget(key)

    async def _cluster(self, key: ClusterKey) -> Cluster | None:
        manifest, syncer = self._cache.clusters.get(*key), self._syncers.get(key)
        if syncer and (manifest is None or manifest.uid != syncer.cluster.manifest.uid):
            await self._forget(key)
        elif syncer and self._is_latest(key, syncer.cluster):
            return syncer.cluster
        return read_cluster(manifest) if manifest else None

    def _is_latest(self, key: ClusterKey, cluster: Cluster) -> bool:
        manifest = self._cache.clusters.get(*key)
        return manifest is not None and _inputs(manifest) == _inputs(cluster.manifest)

    async def _is_only_uncached(self, key: ClusterKey) -> bool:
        """Whether the cluster exists, though the cache lacks it.

        Two watches are not ordered, and objects lose their finalizers if their cluster is missing.
        """
        if key in self._blocked or not key.name.strip("."):
            return False
        try:
            return await self._client.get(BROKER_CLUSTERS, *key) is not None
        except KubeError as error:
            if error.status in (400, 403):
                return False  # no such name can exist, or not in a namespace that we watch
            raise

    async def _sync(self, key: ClusterKey, kind: AnyKind, cluster: Cluster) -> float | None:
        if (endpoints := self._registry.endpoints.get(key)) is None:
            return None
        if key not in self._syncers:
            self._syncers[key] = Syncer(self._client, self._reporter, kind, cluster, self._clock)
        try:
            delay = await self._syncers[key].step(cluster, endpoints, partial(self._is_latest, key, cluster))
        except Exception:
            # The syncer may have taken a batch that it never finished.
            await self._forget(key)
            raise
        self._blocked.pop(key, None)
        if delay is not None and self._syncers[key].is_idle:
            await self._forget(key)
            return None
        return delay

    async def _block(self, key: ClusterKey, kind: AnyKind, problem: Problem) -> float | None:
        kind.withdraw(problem)
        if key not in self._blocked or self._blocked[key][0] != problem:
            self._blocked[key] = problem, set(kind.ids())
        publisher, untold = Publisher(self._reporter, kind, self._clock), self._blocked[key][1]
        ids = sorted(untold)[:BATCH_SIZE]
        untold.difference_update(ids)

        async def tell(id: str) -> None:
            if not kind.writes_statuses or (manifest := kind.manifest(id)) is None:
                return
            status, frees = kind.blocked(manifest, problem, self._clock())
            try:
                if frees:
                    await set_finalizer(self._client, kind, manifest, False)
                if await publisher.write(manifest, status):
                    return
            except KubeError as error:
                log.warning("the finalizer of %s %s was not removed: %s", kind.api.kind, id, error)
            untold.add(id)

        await each(ids, tell)
        await publisher.send_events()
        if not kind.is_needed and problem.reason is not Reason.LEDGER_UNREADABLE:
            del self._blocked[key]
            return None
        if untold:
            return 0 if untold.isdisjoint(ids) else _AFTER_FAILURE
        return None if problem.reason is Reason.CLUSTER_NOT_FOUND else _WHILE_STALLED

    async def _forget(self, key: ClusterKey) -> None:
        if syncer := self._syncers.pop(key, None):
            await syncer.close()


def _inputs(manifest: Manifest) -> tuple[str, int, str, str]:
    return manifest.uid, manifest.generation, manifest.discard_annotation, manifest.retry_request
