"""The real guard over the model, as one replica of the operator serves it."""

import asyncio
from types import SimpleNamespace

from brokerconfig.guards.guard import EvictionRequest, Guard
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.resources import PODS, STATEFUL_SETS
from brokerconfig.platforms.interface import Platforms
from brokerconfig.platforms.statefulset import disruptions
from brokerconfig.platforms.statefulset.platform import StatefulSetPlatform
from brokerconfig.state.store import load_ledger
from tests.simulation import clock
from tests.simulation.kafka.admin import Admin
from tests.simulation.kubernetes.client import Client
from tests.simulation.kubernetes.store import merged
from tests.simulation.link import Link
from tests.simulation.manifests import CLUSTER, NAMESPACE

KEY = ClusterKey(NAMESPACE, CLUSTER)


class Guarded:
    def __init__(self, world):
        self._world = world
        link = Link(SimpleNamespace(name="webhook"), [], world.journal)
        platform = StatefulSetPlatform()
        for body in world.store.list(STATEFUL_SETS):
            platform.observe(STATEFUL_SETS, NAMESPACE, body["metadata"]["name"], body)
        self._client = Client(link, world.store, world.kubelet, world.referee)
        self.guard = Guard(
            self._client,
            Cache(),
            Platforms(platform, external=None),
            clock.date,
            lambda engine: Admin(link, world.kafka, world.referee),
        )

    async def review(self, pod, **fields):
        """As for an eviction that a PodDisruptionBudget then refuses."""
        return await self.guard.review_eviction(EvictionRequest(KEY, pod, **fields))

    async def evict(self, pod):
        if not (why := await self.review(pod)):
            self._world.delete_pod(pod)
        return why

    async def drain(self, pod, every=0.1):
        """Evicts the pod that there is now, as soon as it may."""
        uid = self.uid(pod)
        while self.uid(pod) == uid and await self.evict(pod):  # noqa: ASYNC110
            await asyncio.sleep(every)

    async def scale(self, replicas, name="orders", annotations=None, **spec):
        old = self._world.store.get(STATEFUL_SETS, name)
        patch = {"metadata": {"annotations": annotations or {}}, "spec": {"replicas": replicas, **spec}}
        change = disruptions.read_edit(NAMESPACE, old, merged(old, patch))
        if not (why := await self.guard.review_scale_down(change) if change else ""):
            self._world.store.patch(STATEFUL_SETS, name, patch)
        return why

    async def ledger(self):
        return (await load_ledger(self._client, KEY)).ledger

    def uid(self, pod):
        return (self._world.store.get(PODS, pod) or {"metadata": {}})["metadata"].get("uid")
