"""The caches, admission and the reconcilers, wired together for process.py to run."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from prometheus_client import Metric

from brokerconfig.admission.reviewer import Reviewer
from brokerconfig.admission.warnings import shortened
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.brokers.observe.dns_ttl import ask_dns
from brokerconfig.brokers.reconciler import ClusterReconciler
from brokerconfig.kube.cache import WATCHED, Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import BROKER_CLUSTERS, QUEUE_POLICIES, Json, Resource
from brokerconfig.metrics.activity import ACTIVITY, Controller
from brokerconfig.metrics.status_metrics import StatusMetrics
from brokerconfig.platforms.interface import Platform
from brokerconfig.platforms.statefulset.platform import StatefulSetPlatform
from brokerconfig.resources.controller.reconciler import QueueReconciler
from brokerconfig.resources.registry import ClusterRegistry
from brokerconfig.runtime.settings import Settings
from brokerconfig.runtime.shards import Shards
from brokerconfig.runtime.webhooks import AdmissionRequest, AdmissionResponse
from brokerconfig.runtime.workqueue import WorkQueue


class Operator:
    """Every method is called on the one event loop, and none may block it."""

    def __init__(self, client: KubeClient, settings: Settings) -> None:
        self._shards = Shards(settings.shard, settings.known_shards)
        self._cache = Cache()
        self._platform: Platform = StatefulSetPlatform()
        self._status_metrics = StatusMetrics(self._shards.owns)
        self._reviewer = Reviewer(client, self._cache, self._platform)
        registry = ClusterRegistry(self._brokers_changed, self._queues_changed)
        self._clusters = ClusterReconciler(client, self._cache, self._platform, registry, ask_dns=ask_dns)
        self._cluster_work = self._work_queue("brokers", self._clusters)
        self._queues = QueueReconciler(client, self._cache, self._platform, registry)
        self._queue_work = self._work_queue("queues", self._queues)

    @property
    def watched(self) -> Mapping[Resource, str | None]:
        """The kinds to watch, each with a label selector for the API server to apply."""
        return {**WATCHED, **self._platform.watched}

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> None:
        """Called on every replica. See `Observer`."""
        cache = self._cache if resource in WATCHED else self._platform
        for key in filter(self._shards.owns, cache.observe(resource, namespace, name, body)):
            if resource == QUEUE_POLICIES:
                self._queues.policy_changed(key, namespace, name)
            else:
                self._cluster_work.add(key)
            if resource in (QUEUE_POLICIES, BROKER_CLUSTERS, self._platform.workload_resource):
                self._queue_work.add(key)
        self._status_metrics.observe(resource.kind, namespace, name, body)
        if resource == BROKER_CLUSTERS:
            self._assign(ClusterKey(namespace, name), body)

    async def review(self, review: AdmissionRequest, /) -> AdmissionResponse:
        """Called on every replica but a shard's, once the first lists are complete."""
        kind = PolicyManifest if review.resource == QUEUE_POLICIES else Manifest
        new = kind.of(review.new, review.namespace)
        old = kind.of(review.old, review.namespace) if review.old else None
        judgement = await self._reviewer.review(review.resource, new, old)
        warnings = shortened(judgement.warnings)
        if review.resource == BROKER_CLUSTERS and (stray := self._shards.warning(review.new)):
            warnings.insert(0, stray)
        return AdmissionResponse(list(dict.fromkeys(map(str, judgement.faults))), warnings)

    async def reconcile(self) -> None:
        """Works until cancelled. Called each time that this replica becomes the leader."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._cluster_work.run(), name="clusters")
                group.create_task(self._queue_work.run(), name="queues")
        finally:
            await self._clusters.close()
            await self._queues.close()

    def stuck(self) -> Sequence[str]:
        """The work that has hung. Any entry fails the liveness probe."""
        return [
            *(f"BrokerCluster {key}" for key in self._cluster_work.stuck()),
            *(f"the queues of {key}" for key in self._queue_work.stuck()),
        ]

    def gauges(self) -> Iterable[Metric]:
        return [*self._status_metrics.collect(), self._shards.gauge()]

    def _work_queue(
        self, controller: Controller, reconciler: ClusterReconciler | QueueReconciler
    ) -> WorkQueue[ClusterKey]:
        work = self._shards.confine(reconciler.reconcile, reconciler.release)
        return WorkQueue(work, ran=partial(ACTIVITY.reconciled, controller))

    def _assign(self, key: ClusterKey, body: Json | None) -> None:
        # The cache does not report a changed label.
        if self._shards.observe(key, body):
            self._cluster_work.add(key)
            self._queue_work.add(key)
        (ACTIVITY.open if body and self._shards.owns(key) else ACTIVITY.close)(key)

    def _queues_changed(self, key: ClusterKey) -> None:
        self._cluster_work.add(key)

    def _brokers_changed(self, key: ClusterKey) -> None:
        self._queues.brokers_changed(key)
        self._queue_work.add(key)
