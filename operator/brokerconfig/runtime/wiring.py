"""The caches, admission and the reconcilers, wired together for process.py to run."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from kubernetes.aio.config.incluster_config import SERVICE_TOKEN_FILENAME
from prometheus_client import Metric

from brokerconfig.admission.reviewer import Reviewer
from brokerconfig.admission.warnings import shortened
from brokerconfig.brokers.observe.dns_ttl import ask_dns
from brokerconfig.brokers.reconciler import ClusterReconciler
from brokerconfig.config.grants import Identities
from brokerconfig.guards.guard import EvictionRequest, Guard
from brokerconfig.kube.cache import MANIFEST_TYPES, WATCHED, Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import BROKER_CLUSTERS, STATEFUL_SETS, Json, Resource
from brokerconfig.metrics.activity import ACTIVITY, Controller
from brokerconfig.metrics.status_metrics import StatusMetrics
from brokerconfig.platforms.external.hosts import HostList
from brokerconfig.platforms.external.platform import ExternalPlatform
from brokerconfig.platforms.interface import Platforms
from brokerconfig.platforms.statefulset import disruptions
from brokerconfig.platforms.statefulset.platform import StatefulSetPlatform
from brokerconfig.resources.controller.reconciler import ResourceReconciler
from brokerconfig.resources.groups.kind import GroupKind
from brokerconfig.resources.queues.kind import QueueKind
from brokerconfig.resources.quotas.kind import QuotaKind
from brokerconfig.resources.registry import ClusterRegistry
from brokerconfig.resources.users.kind import UserKind
from brokerconfig.runtime.guard_webhooks import GuardRequest, GuardResponse
from brokerconfig.runtime.settings import Settings
from brokerconfig.runtime.shards import Shards
from brokerconfig.runtime.webhooks import AdmissionRequest, AdmissionResponse
from brokerconfig.runtime.workqueue import WorkQueue

_KINDS: Mapping[Controller, type[QueueKind | QuotaKind | UserKind | GroupKind]] = {
    "queues": QueueKind,
    "quotas": QuotaKind,
    "users": UserKind,
    "groups": GroupKind,
}
_OF_KINDS = {kind.api for kind in _KINDS.values()} - {BROKER_CLUSTERS}
"""The objects that only a resource kind acts on."""


class Operator:
    """Every method is called on the one event loop, and none may block it."""

    def __init__(self, client: KubeClient, settings: Settings) -> None:
        self._shards = Shards(settings.shard, settings.known_shards)
        self._cache = Cache()
        self._client, self._platform = client, StatefulSetPlatform()
        api_token = None if settings.kubeconfig else Path(SERVICE_TOKEN_FILENAME)
        identities = Identities(settings.token_directory, settings.aws_namespaces, api_token)
        external = ExternalPlatform(client, HostList.parse(settings.external_hosts), identities)
        platforms = Platforms(self._platform, external, external.grants)
        self._status_metrics = StatusMetrics(self._shards.owns)
        self._reviewer = Reviewer(client, self._cache, platforms)
        self._guard = Guard(client, self._cache, platforms)
        registry = ClusterRegistry(
            self._brokers_changed, lambda key: self._cluster_work.add(key), self._groups_changed
        )
        self._clusters = ClusterReconciler(
            client,
            self._cache,
            platforms,
            registry,
            ask_dns=ask_dns,
            watch_namespaces=settings.watch_namespaces,
            shard=settings.shard or None,
            lease=f"{settings.namespace}/{settings.lease_name}",
        )
        self._cluster_work: WorkQueue[ClusterKey] = self._work_queue("brokers", self._clusters)
        self._kinds = {
            name: ResourceReconciler(client, self._cache, registry, kind) for name, kind in _KINDS.items()
        }
        self._kind_work = {
            name: self._work_queue(name, reconciler) for name, reconciler in self._kinds.items()
        }

    @property
    def watched(self) -> Mapping[Resource, str | None]:
        """The kinds to watch, each with a label selector for the API server to apply."""
        return {**WATCHED, **self._platform.watched}

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> None:
        """Called on every replica. See `Observer`."""
        cache = self._cache if resource in WATCHED else self._platform
        for key in filter(self._shards.owns, cache.observe(resource, namespace, name, body)):
            if resource not in _OF_KINDS:
                self._cluster_work.add(key)
            for controller, kind in _KINDS.items():
                if resource == BROKER_CLUSTERS:
                    self._kind_work[controller].add(key)
                elif resource == kind.api:
                    self._kinds[controller].object_changed(key, namespace, name)
                    self._kind_work[controller].add(key)
        self._status_metrics.observe(resource.kind, namespace, name, body)
        if resource == BROKER_CLUSTERS:
            self._assign(ClusterKey(namespace, name), body)

    async def review(self, review: AdmissionRequest, /) -> AdmissionResponse:
        """Called on every replica but a shard's, once the first lists are complete."""
        kind = MANIFEST_TYPES[review.resource]
        new = kind.of(review.new, review.namespace)
        old = kind.of(review.old, review.namespace) if review.old else None
        judgement = await self._reviewer.review(review.resource, new, old)
        warnings = shortened(judgement.warnings)
        if review.resource == BROKER_CLUSTERS and (stray := self._shards.warning(review.new)):
            warnings.insert(0, stray)
        return AdmissionResponse(list(dict.fromkeys(map(str, judgement.faults))), warnings)

    async def guard(self, request: GuardRequest, /) -> GuardResponse:
        """Called on the same replicas as `review`, for the clusters of every shard."""
        if (why := await self._refusal(request)) or request.kind != STATEFUL_SETS.kind:
            return GuardResponse(why)
        edit = request.namespace, request.old, request.new
        change = await disruptions.read_new_template(self._platform, self._client, *edit)
        return GuardResponse("", shortened(await self._reviewer.review_template(change)) if change else ())

    async def _refusal(self, request: GuardRequest) -> str:
        kind, namespace, name, new, old, dry_run = request
        if kind == "Eviction":
            if (key := disruptions.cluster_of_pod(self._platform, namespace, name)) is None:
                return ""
            given = (new.get("deleteOptions") or {}).get("preconditions") or {}
            precondition = given.get("uid", ""), given.get("resourceVersion", "")
            return await self._guard.review_eviction(EvictionRequest(key, name, dry_run, precondition))
        if kind == BROKER_CLUSTERS.kind:
            key = ClusterKey(namespace, name)
            for removal in await disruptions.read_removed_pools(self._platform, self._client, key, old, new):
                if why := await self._guard.review_scale_down(removal):
                    return why
            return ""
        if kind == "Scale":
            change = await disruptions.read_scale(self._platform, self._client, namespace, name, new)
        elif (image := disruptions.read_image(namespace, old, new)) and (
            why := await self._guard.review_image(image)
        ):
            return why
        else:
            change = disruptions.read_edit(namespace, old, new)
        return await self._guard.review_scale_down(change) if change else ""

    async def reconcile(self) -> None:
        """Works until cancelled. Called each time that this replica becomes the leader."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._cluster_work.run(), name="clusters")
                for name, work in self._kind_work.items():
                    group.create_task(work.run(), name=name)
        finally:
            await self._clusters.close()
            for reconciler in self._kinds.values():
                await reconciler.close()

    def stuck(self) -> Sequence[str]:
        """The work that has hung. Any entry fails the liveness probe."""
        return [
            *(f"BrokerCluster {key}" for key in self._cluster_work.stuck()),
            *(f"the {name} of {key}" for name, work in self._kind_work.items() for key in work.stuck()),
        ]

    def gauges(self) -> Iterable[Metric]:
        return [*self._status_metrics.collect(), self._shards.gauge()]

    def _work_queue(
        self, controller: Controller, reconciler: ClusterReconciler | ResourceReconciler
    ) -> WorkQueue[ClusterKey]:
        work = self._shards.confine(reconciler.reconcile, reconciler.release)
        return WorkQueue(work, ran=partial(ACTIVITY.reconciled, controller))

    def _assign(self, key: ClusterKey, body: Json | None) -> None:
        # The cache does not report a changed label.
        if self._shards.observe(key, body):
            for work in (self._cluster_work, *self._kind_work.values()):
                work.add(key)
        if body is None:
            self._guard.forget(key)
        (ACTIVITY.open if body and self._shards.owns(key) else ACTIVITY.close)(key)

    def _brokers_changed(self, key: ClusterKey) -> None:
        for name, reconciler in self._kinds.items():
            reconciler.brokers_changed(key)
            self._kind_work[name].add(key)

    def _groups_changed(self, key: ClusterKey, user: str) -> None:
        self._kinds["users"].object_changed(key, *user.split("/"))
        self._kind_work["users"].add(key)
