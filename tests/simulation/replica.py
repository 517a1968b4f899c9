"""One process of the operator: the real cache, work queues and reconcilers."""

import traceback
from collections import deque
from functools import partial

from brokerconfig.brokers.reconciler import ClusterReconciler
from brokerconfig.kube.cache import WATCHED, Cache
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_USERS, QUEUE_POLICIES
from brokerconfig.platforms.interface import Platforms
from brokerconfig.platforms.statefulset.platform import StatefulSetPlatform
from brokerconfig.resources.controller.reconciler import ResourceReconciler
from brokerconfig.resources.queues.kind import QueueKind
from brokerconfig.resources.registry import ClusterRegistry
from brokerconfig.runtime.workqueue import WorkQueue
from tests.simulation import clock
from tests.simulation.access.actions import OF_TENANT
from tests.simulation.access.intent import TENANT
from tests.simulation.access.kafka import user_kind
from tests.simulation.kafka.admin import Admin
from tests.simulation.kafka.quotas import quota_kind
from tests.simulation.kafka.topics import TopicAdmin
from tests.simulation.kubernetes.client import Client
from tests.simulation.link import Link, Pass
from tests.simulation.manifests import NAMESPACE

_WATCH_LATENCY = 0.02
_TAKEOVER = 1
_WATCHED = WATCHED | StatefulSetPlatform.watched


class Replica:
    def __init__(self, world, name):
        self.name, self._world = name, world
        self._link = Link(self, world.traps, world.journal)
        self._cache, self._platform = Cache(), StatefulSetPlatform()
        registry = ClusterRegistry(self._brokers_changed, lambda key: self._cluster_work.add(key))
        self._reconciler = ClusterReconciler(
            Client(self._link, world.store, world.kubelet, world.referee),
            self._cache,
            Platforms(self._platform, external=None),
            registry,
            clock.date,
            lambda engine: Admin(self._link, world.kafka, world.referee),
        )
        self._cluster_work = WorkQueue(self._work)
        # A link of its own, since a link knows of one pass at a time.
        queue_link = Link(self, world.traps, world.journal)
        self._queue_reconciler = ResourceReconciler(
            Client(queue_link, world.store, world.kubelet, world.referee),
            self._cache,
            registry,
            partial(QueueKind, connect=lambda engine: TopicAdmin(queue_link, world.kafka, world.referee)),
            clock.date,
        )
        quota_link = Link(self, world.traps, world.journal)
        self._quota_reconciler = ResourceReconciler(
            Client(quota_link, world.store, world.kubelet, world.referee),
            self._cache,
            registry,
            quota_kind(quota_link, world.quotas),
            clock.date,
        )
        user_link = Link(self, world.traps, world.journal)
        self._user_reconciler = ResourceReconciler(
            Client(user_link, world.store, world.kubelet, world.referee),
            self._cache,
            registry,
            user_kind(user_link, world),
            clock.date,
        )
        self._user_work = WorkQueue(partial(self._run_pass, user_link, self._user_reconciler))
        self._quota_work = WorkQueue(partial(self._run_pass, quota_link, self._quota_reconciler))
        self._queue_work = WorkQueue(partial(self._run_pass, queue_link, self._queue_reconciler))
        self._events = {resource: deque() for resource in _WATCHED}
        for resource in _WATCHED:
            for body in world.store.list(resource):
                self._observe(resource, body["metadata"]["name"], body)
        world.store.watchers.append(self._on_change)
        world.replicas.append(self)
        self._tasks = [world.spawn(self._cluster_work.run())]
        if world.has_queues:
            self._tasks.append(world.spawn(self._queue_work.run()))
        if world.quotas is not None:
            self._tasks.append(world.spawn(self._quota_work.run()))
        if world.authorizer:
            self._tasks.append(world.spawn(self._user_work.run()))

    def stop(self):
        if self in self._world.replicas:
            self._world.replicas.remove(self)
            self._world.store.watchers.remove(self._on_change)
            for task in self._tasks:
                task.cancel()

    def crash(self):
        self.stop()
        clock.later(_TAKEOVER, self._world.ensure_operator)

    def depose(self, after):
        self._world.start_operator()
        clock.later(after, self.crash)

    async def _work(self, key):
        return await self._run_pass(self._link, self._reconciler, key)

    async def _run_pass(self, link, reconciler, key):
        link.present = Pass(clock.now())
        self._world.passes += 1
        try:
            return await reconciler.reconcile(key)
        except KubeError:
            raise
        except Exception:
            self._world.journal.violated("no exception", traceback.format_exc())
            raise

    def _on_change(self, resource, name, old, new):
        if resource in _WATCHED:
            self._events[resource].append((name, new))
            clock.later(_WATCH_LATENCY + self._world.watch_lag(resource), self._deliver, resource)

    def _deliver(self, resource):
        self._observe(resource, *self._events[resource].popleft())

    def _observe(self, resource, name, body):
        label = _WATCHED[resource]
        selected = body and (label is None or label in body["metadata"].get("labels", {}))
        cache = self._cache if resource in WATCHED else self._platform
        namespace = TENANT if resource == BROKER_USERS and name in OF_TENANT else NAMESPACE
        for key in cache.observe(resource, namespace, name, body if selected else None):
            if resource == QUEUE_POLICIES:
                self._queue_reconciler.object_changed(key, namespace, name)
            elif resource == BROKER_USERS:
                self._user_reconciler.object_changed(key, namespace, name)
            else:
                self._cluster_work.add(key)
            if resource in (QUEUE_POLICIES, BROKER_CLUSTERS):
                self._queue_work.add(key)
            if resource in (BROKER_USERS, BROKER_CLUSTERS):
                self._user_work.add(key)
            if resource == BROKER_CLUSTERS:
                self._quota_work.add(key)

    def _brokers_changed(self, key):
        self._queue_reconciler.brokers_changed(key)
        self._queue_work.add(key)
        self._quota_reconciler.brokers_changed(key)
        self._quota_work.add(key)
        self._user_reconciler.brokers_changed(key)
        self._user_work.add(key)
