"""A BrokerCluster and the queue reconciler, which a test steps by hand."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from brokerconfig.api.names import DISCARD_ANNOTATION
from brokerconfig.api.problems import Problem
from brokerconfig.engines.discards import Transitions
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.queues import QueueAdmin, QueueChange
from brokerconfig.engines.targets import Target
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.namespaces import NAMESPACES
from brokerconfig.kube.resources import BROKER_CLUSTERS, EVENTS, QUEUE_POLICIES, SECRETS, Json, Resource
from brokerconfig.resources.controller.batch import HANDOVER_GRACE
from brokerconfig.resources.controller.reconciler import ResourceReconciler
from brokerconfig.resources.queues.kind import QueueKind
from brokerconfig.resources.registry import ClusterRegistry, Endpoints
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, VERSION

LEDGER = "orders-state-queues"
# What the reconciler of the brokers would read from those of brokers.py.
_INHERITED = {"default.replication.factor": 1, "min.insync.replicas": 2}


def condition(policy: Json, kind: str = "Ready") -> Json:
    return next(
        (condition for condition in policy["status"].get("conditions", ()) if condition["type"] == kind), {}
    )


class Scene:
    """Tests share the brokers, so each keeps to topics that begin with its namespace."""

    def __init__(self, client: KubeClient, namespace: str, ports: Sequence[int]) -> None:
        self.client = client
        self.namespace = namespace
        self.key = ClusterKey(namespace, "orders")
        self.sent: list[Sequence[QueueChange]] = []
        """Each batch of changes that went to the brokers."""
        self.asked: list[Transitions] = []
        """Each batch of questions about what a change would delete."""
        self.before_sending: Callable[[Sequence[QueueChange]], Awaitable[None]] | None = None
        self.clock_ahead = HANDOVER_GRACE
        """So that no deletion waits for a successor, unless a test takes this back."""
        self._namespaces = [namespace]
        self._ports = ports
        self._inherited = [_INHERITED]
        self._begin()

    async def open(self) -> None:
        await self.client.create(NAMESPACES, None, {"metadata": {"name": self.namespace}})
        spec = {"engine": "kafka", "version": VERSION, "pools": [{"name": "main", "statefulSet": "orders"}]}
        await self.client.create(
            BROKER_CLUSTERS, self.namespace, {"metadata": {"name": "orders"}, "spec": spec}
        )

    async def restart(self) -> None:
        """As when the operator is killed: nothing is remembered."""
        await self.reconciler.close()
        self._begin()

    def topic(self, name: str) -> str:
        return f"{self.namespace}-{name}"

    def point_at(self, ports: Sequence[int], cluster_id: str = CLUSTER_ID) -> None:
        nodes = (
            Node(f"orders-{id}", self.namespace, "main", id, id, ("broker",), HOST)
            for id in range(len(ports))
        )
        targets = [Target(node, HOST, port, ({},)) for node, port in zip(nodes, ports, strict=True)]
        self._registry.endpoints.set(self.key, Endpoints(cluster_id, targets, self._inherited))
        self.reconciler.brokers_changed(self.key)

    def hide_broker_keys(self) -> None:
        """So that only the brokers themselves can refuse what does not go with their keys."""
        self._inherited = []
        self.point_at(self._ports)

    async def team(self, **labels: str) -> str:
        name = f"{self.namespace}-team{len(self._namespaces)}"
        await self.client.create(NAMESPACES, None, {"metadata": {"name": name, "labels": labels}})
        self._namespaces.append(name)
        return name

    async def approve(self, token: str, name: str = "orders", kind: Resource = BROKER_CLUSTERS) -> None:
        patch = {"metadata": {"annotations": {DISCARD_ANNOTATION: token}}}
        await self.client.patch(kind, self.namespace, name, patch)

    def left_to_the_cluster(self) -> Sequence[Problem]:
        return self._registry.queue_problems.get(self.key) or ()

    async def edit_cluster(self, **spec: Any) -> None:
        await self.client.patch(BROKER_CLUSTERS, self.namespace, "orders", {"spec": spec})

    async def declare(self, name: str, namespace: str | None = None, **spec: Any) -> None:
        reference = {"name": "orders", **({"namespace": self.namespace} if namespace else {})}
        subject = {} if "match" in spec else {"queue": self.topic(name)}
        body = {"metadata": {"name": name}, "spec": {"clusterRef": reference, **subject, **spec}}
        await self.client.create(QUEUE_POLICIES, namespace or self.namespace, body)

    async def edit(self, name: str, namespace: str | None = None, **spec: Any) -> None:
        await self.client.patch(QUEUE_POLICIES, namespace or self.namespace, name, {"spec": spec})

    async def delete(self, name: str, namespace: str | None = None, kind: Resource = QUEUE_POLICIES) -> None:
        await self.client.delete(kind, namespace or self.namespace, name)

    async def policy(self, name: str, namespace: str | None = None) -> Json | None:
        return await self.client.get(QUEUE_POLICIES, namespace or self.namespace, name)

    async def events(self, name: str) -> list[str]:
        events = await self.client.list(EVENTS, self.namespace)
        events.sort(key=lambda one: int(one["metadata"]["resourceVersion"]))
        return [event["reason"] for event in events if event["involvedObject"]["name"] == name]

    async def versions(self) -> dict[tuple[str, str], str]:
        """Of all that the reconciler could write."""
        return {
            (kind.kind, body["metadata"]["name"]): body["metadata"]["resourceVersion"]
            for kind in (QUEUE_POLICIES, SECRETS, EVENTS)
            for body in await self.client.list(kind, self.namespace)
        }

    async def sweep(self) -> None:
        """All that would happen by the end of the next drift interval."""
        self.reconciler.brokers_changed(self.key)
        while await self.step() == 0:
            pass

    async def reaches(self, name: str, reason: str = "Applied", namespace: str | None = None) -> Json:
        policy = None
        try:
            async with asyncio.timeout(60):
                while True:
                    delay = await self.step()
                    policy = await self.policy(name, namespace)
                    assert policy
                    is_current = policy["status"]["observedGeneration"] == policy["metadata"]["generation"]
                    if is_current and condition(policy).get("reason") == reason:
                        return policy
                    assert delay is not None and delay < 20, f"it has come to rest: {policy['status']}"
                    await asyncio.sleep(delay)
        except TimeoutError:
            raise AssertionError(f"{name} is not {reason}: {policy and policy['status']}") from None

    async def step(self) -> float | None:
        for kind in (BROKER_CLUSTERS, QUEUE_POLICIES):
            await self.observe(kind)
        return await self.reconciler.reconcile(self.key)

    def _begin(self) -> None:
        self._cache, self._registry = Cache(), ClusterRegistry()
        self._seen: dict[Resource, Mapping[tuple[str, str], Json]] = {}
        self.reconciler = ResourceReconciler(
            self.client, self._cache, self._registry, partial(QueueKind, connect=self._connect), self._now
        )
        self.point_at(self._ports)

    def _now(self) -> datetime:
        return datetime.now(UTC) + self.clock_ahead

    def _connect(self, engine: Engine) -> QueueAdmin:
        admin = engine.queue_admin()
        apply, losses = admin.apply, admin.losses

        async def recorded(changes: Sequence[QueueChange], nodes: Sequence[Node]) -> Any:
            self.sent.append(changes)
            if self.before_sending:
                await self.before_sending(changes)
            return await apply(changes, nodes)

        async def counted(transitions: Transitions) -> Any:
            self.asked.append(transitions)
            return await losses(transitions)

        admin.apply, admin.losses = recorded, counted
        return admin

    async def observe(self, kind: Resource) -> None:
        bodies = [body for namespace in self._namespaces for body in await self.client.list(kind, namespace)]
        now = {(body["metadata"]["namespace"], body["metadata"]["name"]): body for body in bodies}
        for place in {**self._seen.get(kind, {}), **now}:
            for key in self._cache.observe(kind, *place, now.get(place)):
                if kind == QUEUE_POLICIES:
                    self.reconciler.object_changed(key, *place)
        self._seen[kind] = now
