"""The queue reconciler over many namespaces and topics, without the rest of the simulation.

Statuses take their time, as on an API server. The topics are a dictionary, and hold no message.
"""

import asyncio
import contextlib
import itertools
import json
from collections import defaultdict
from functools import partial

from brokerconfig.engines.queues import OperationError, Queue, QueueAdmin
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.namespaces import NAMESPACES
from brokerconfig.kube.resources import BROKER_CLUSTERS, EVENTS, QUEUE_POLICIES
from brokerconfig.resources.controller.reconciler import ResourceReconciler
from brokerconfig.resources.queues.kind import QueueKind
from brokerconfig.resources.registry import ClusterRegistry, Endpoints
from brokerconfig.runtime.workqueue import WorkQueue
from tests.simulation import clock
from tests.simulation.kubernetes.store import Store

KEY = ClusterKey("kafka", "orders")
STATUS_SECONDS, BROKER_SECONDS = 0.05, 0.01
_SPEC = {
    "engine": "kafka",
    "version": "4.3",
    "pools": [{"name": "main", "statefulSet": "orders"}],
    "queueAccess": [{"namespaceSelector": {}, "queues": ["*"], "allowDelete": True}],
}
_INHERITED = {"cleanup.policy": ("delete",), "retention.ms": 604_800_000, "retention.bytes": -1}


def slow_for_batches(count):
    return BROKER_SECONDS * count


class Topics(QueueAdmin):
    def __init__(self):
        self.keys, self.writes = {}, 0
        self.history, self.failing_once = defaultdict(list), set()
        self.seconds = lambda count: BROKER_SECONDS
        """What a call about so many topics takes."""

    async def reach(self, targets, cluster_id):
        pass

    async def close(self):
        pass

    async def names(self):
        return list(self.keys)

    async def read(self, names, catalog):
        await asyncio.sleep(self.seconds(len(names)))
        existing = (name for name in names if name in self.keys)
        return {name: Queue(1, (3,), dict(self.keys[name]), inherited=_INHERITED) for name in existing}

    async def losses(self, transitions):
        await asyncio.sleep(2 * BROKER_SECONDS * len(transitions))
        return {}

    async def apply(self, changes, nodes):
        await asyncio.sleep(self.seconds(len(changes)))
        errors = {}
        for change in changes:
            self.writes += 1
            if change.queue in self.failing_once:
                self.failing_once.remove(change.queue)
                errors[change.queue] = OperationError("it is not the controller", lasting=False)
            elif change.delete:
                del self.keys[change.queue]
                self.history[change.queue].append(None)
            elif change.create == (change.queue in self.keys):
                errors[change.queue] = OperationError("it exists, or is missing", lasting=False)
            else:
                keys = {**self.keys.get(change.queue, {}), **change.values}
                self.keys[change.queue] = {key: value for key, value in keys.items() if value is not None}
                self.history[change.queue].append(self.keys[change.queue])
        return errors


class ManyQueues:
    """It is its own `KubeClient`."""

    def __init__(self, **spec):
        self.topics, self.stores, self.writes = Topics(), defaultdict(Store), 0
        self.admins = [self.topics, self.topics]
        """For the first worker and the second."""
        self.ledger_seconds = lambda: 0
        self._observe = lambda resource, namespace, name, body: None
        metadata = {"name": KEY.name, "namespace": KEY.namespace}
        self.stores[KEY.namespace].create(BROKER_CLUSTERS, {"metadata": metadata, "spec": _SPEC | spec})

    @contextlib.asynccontextmanager
    async def operator(self):
        cache, registry = Cache(), ClusterRegistry()
        admins = itertools.cycle(self.admins)
        kind = partial(QueueKind, connect=lambda engine: next(admins))
        reconciler = ResourceReconciler(self, cache, registry, kind, clock.date)
        work = WorkQueue(
            reconciler.reconcile, ran=lambda key, seconds, failed: failures.extend([key] * failed)
        )
        failures = []

        def observe(resource, namespace, name, body):
            # As from the wire, so that nothing is shared with the store.
            if cache.observe(resource, namespace, name, json.loads(json.dumps(body))):
                reconciler.object_changed(KEY, namespace, name)
                work.add(KEY)

        self._observe = observe
        registry.endpoints.set(KEY, Endpoints("id", (), [{"min.insync.replicas": 2}]))
        for namespace, store in self.stores.items():
            for resource in (BROKER_CLUSTERS, QUEUE_POLICIES):
                for body in store.list(resource):
                    observe(resource, namespace, body["metadata"]["name"], body)
        running = asyncio.create_task(work.run())
        try:
            yield
        finally:
            running.cancel()
            await asyncio.wait([running])
        assert not failures

    def edit_cluster(self, **spec):
        written = self.stores[KEY.namespace].patch(BROKER_CLUSTERS, KEY.name, {"spec": spec})
        self._observe(BROKER_CLUSTERS, *KEY, written)

    def declare(self, namespace, name, target=None, **config):
        store = self.stores[namespace]
        spec = {"clusterRef": KEY._asdict(), **(target or {"replicas": 3}), "config": config}
        body = {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
        is_new = store.get(QUEUE_POLICIES, name) is None
        written = store.create(QUEUE_POLICIES, body) if is_new else store.patch(QUEUE_POLICIES, name, body)
        self._observe(QUEUE_POLICIES, namespace, name, written)

    def ready(self, namespace, name):
        """The condition, if it is about the latest spec."""
        body = self.stores[namespace].get(QUEUE_POLICIES, name)
        status = body.get("status", {})
        return (
            status["conditions"][0]
            if status.get("observedGeneration") == body["metadata"]["generation"]
            else {}
        )

    async def until_applied(self, namespace, names, every=0.005, within=3600):
        """Returns the seconds that it took."""
        started = clock.now()
        async with asyncio.timeout(within):
            for name in names:
                while self.ready(namespace, name).get("reason") != "Applied":  # noqa: ASYNC110
                    await asyncio.sleep(every)
        return clock.now() - started

    async def get(self, resource, namespace, name):
        if resource == NAMESPACES:
            return {"metadata": {"name": name, "labels": {}}}
        return self.stores[namespace].get(resource, name)

    async def create(self, resource, namespace, body):
        self.writes += 1
        return {} if resource == EVENTS else self.stores[namespace].create(resource, body)

    async def replace(self, resource, namespace, body):
        self.writes += 1
        await asyncio.sleep(self.ledger_seconds())
        return self.stores[namespace].replace(resource, body)

    async def patch(self, resource, namespace, name, merge_patch):
        written = self.stores[namespace].patch(resource, name, merge_patch)
        self._observe(resource, namespace, name, self.stores[namespace].get(resource, name))
        return written

    async def patch_status(self, resource, namespace, name, merge_patch):
        self.writes += 1
        await asyncio.sleep(STATUS_SECONDS)
        return self.stores[namespace].patch(resource, name, merge_patch)
