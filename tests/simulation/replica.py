"""One process of the operator: the real cache, work queue and reconciler."""

import traceback
from collections import deque

from brokerconfig.controllers.clusters.reconciler import ClusterReconciler
from brokerconfig.controllers.registry import ClusterRegistry
from brokerconfig.controllers.workqueue import WorkQueue
from brokerconfig.kube.cache import WATCHED, Cache
from brokerconfig.kube.errors import KubeError
from tests.simulation import clock
from tests.simulation.kafka.admin import Admin
from tests.simulation.kubernetes.client import Client
from tests.simulation.link import Link, Pass
from tests.simulation.manifests import NAMESPACE

_WATCH_LATENCY = 0.02
_TAKEOVER = 1


class Replica:
    def __init__(self, world, name):
        self.name, self._world = name, world
        self._link = Link(self, world.traps, world.journal)
        self._cache = Cache()
        self._reconciler = ClusterReconciler(
            Client(self._link, world.store, world.kubelet, world.referee),
            self._cache,
            ClusterRegistry(),
            clock.date,
            lambda engine: Admin(self._link, world.kafka, world.referee),
        )
        self._queue = WorkQueue(self._work)
        self._events = {resource: deque() for resource in WATCHED}
        for resource in WATCHED:
            for body in world.store.list(resource):
                self._observe(resource, body["metadata"]["name"], body)
        world.store.watchers.append(self._on_change)
        world.replicas.append(self)
        self._task = world.spawn(self._queue.run())

    def stop(self):
        if self in self._world.replicas:
            self._world.replicas.remove(self)
            self._world.store.watchers.remove(self._on_change)
            self._task.cancel()

    def crash(self):
        self.stop()
        clock.later(_TAKEOVER, self._world.ensure_operator)

    def depose(self, after):
        self._world.start_operator()
        clock.later(after, self.crash)

    async def _work(self, key):
        self._link.present = Pass(clock.now())
        self._world.passes += 1
        try:
            return await self._reconciler.reconcile(key)
        except KubeError:
            raise
        except Exception:
            self._world.journal.violated("no exception", traceback.format_exc())
            raise

    def _on_change(self, resource, name, old, new):
        if resource in WATCHED:
            self._events[resource].append((name, new))
            clock.later(_WATCH_LATENCY + self._world.watch_lag(resource), self._deliver, resource)

    def _deliver(self, resource):
        self._observe(resource, *self._events[resource].popleft())

    def _observe(self, resource, name, body):
        label = WATCHED[resource]
        selected = body and (label is None or label in body["metadata"].get("labels", {}))
        for key in self._cache.observe(resource, NAMESPACE, name, body if selected else None):
            self._queue.add(key)
