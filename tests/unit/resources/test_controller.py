"""The controller with no brokers. In a kind like ACLs, objects need several resources, and share some."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from unittest.mock import AsyncMock, Mock

from brokerconfig.api.conditions import conditions
from brokerconfig.api.policy import DELETE_FINALIZER
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason, Status
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.resources import BROKER_CLUSTERS, QUEUE_POLICIES
from brokerconfig.resources.claims import Claim, Claims
from brokerconfig.resources.controller.problem_index import ProblemIndex
from brokerconfig.resources.controller.reconciler import ResourceReconciler
from brokerconfig.resources.kind import ResourceKind, ResourcePlan
from brokerconfig.resources.queues.kind import QueueKind
from brokerconfig.resources.registry import BrokerPlanSummary, ClusterRegistry, Endpoints
from tests.simulation import clock, manifests
from tests.simulation.kubernetes.client import Client
from tests.simulation.kubernetes.store import Store
from tests.simulation.link import Link
from tests.simulation.scenarios import scenario

KEY = ClusterKey(manifests.NAMESPACE, manifests.CLUSTER)


class Granted(NamedTuple):
    ours: bool = False

    @classmethod
    def from_json(cls, stored):
        return cls(stored)

    def to_json(self):
        return self.ours

    def must_precede_acting(self, stored):
        return self.ours and not stored.ours


@dataclass(frozen=True, kw_only=True)
class User(Claim):
    names: tuple = ()


def acl_kind(acls):
    """`acls` is what the brokers hold. A QueuePolicy stands for a user, and its `topics` for the ACLs."""

    class Acls(ResourceKind):
        name, entry_type, api, finalizer = "acls", Granted, QUEUE_POLICIES, DELETE_FINALIZER

        def __init__(self, client, cache, registry, key):
            self.claims, self._users, self._problems = Claims(), cache.policies, ProblemIndex()

        @property
        def is_needed(self):
            return self._users.has_any_under(KEY)

        def ids(self):
            return self._users.ids_under(KEY)

        def manifest(self, id):
            return self._users.get(id)

        def parse(self, manifest, labels):
            fields = ("id", "uid", "generation", "created", "deleting", "has_finalizer")
            return User(
                names=tuple(manifest.spec["topics"]), **{name: getattr(manifest, name) for name in fields}
            )

        def connect(self, engine):
            return AsyncMock()

        async def configure(self, cluster, endpoints):
            return cluster.spec

        async def read(self, names):
            return dict.fromkeys(acls.intersection(names), True)

        async def plan(self, names, found, entry_of, now):
            return [self._plan(name, name in found, entry_of) for name in names]

        def _is_wanted(self, name):
            return any(not user.deleting for user in self.claims.claimants(name))

        def _plan(self, name, exists, entry_of):
            ours = entry_of(name).ours
            change = not exists and "grant" if self._is_wanted(name) else exists and ours and "revoke"
            finalizers = [
                (user, not user.deleting)
                for user in self.claims.claimants(name)
                if user.deleting == user.has_finalizer
                if all(self._is_wanted(other) or not entry_of(other).ours for other in user.names)
            ]
            entry = Granted(bool(change) or (ours and exists))
            return ResourcePlan(name=name, found=exists, entry=entry, change=change, finalizers=finalizers)

        async def apply(self, changes):
            for name in changes.keys() - {"refused"}:
                (acls.add if changes[name] == "grant" else acls.remove)(name)
            return dict.fromkeys(changes.keys() & {"refused"}, Problem(Reason.REJECTED, "no"))

        def events(self, plan, source, part):
            return [Event(part, plan.name)]

        def record(self, result, stored):
            users = self.claims.claimants(result.plan.name)
            self._problems.record(
                result.plan.name, {user.id: list(result.failures.values()) for user in users}
            )
            return 1 if any(user.deleting for user in users) else None

        def statuses(self, result, now):
            for user in self.claims.claimants(result.plan.name):
                if (manifest := self.current(user)) and self._problems.count(user.id) == len(user.names):
                    found = conditions(manifest, self._problems.of(user.id), now, applied="granted")
                    yield manifest, Status(observed_generation=user.generation, conditions=found)

    return Acls


@scenario
async def test_objects_share_resources_and_each_is_revoked_with_the_last_that_needs_it(world):
    store, cache, registry, acls = Store(), Cache(), ClusterRegistry(), {"theirs"}
    client = Client(Link(AsyncMock(), [], world.journal), store, None, None)
    reconciler = ResourceReconciler(client, cache, registry, acl_kind(acls), clock.date)
    registry.endpoints.set(KEY, Endpoints("id", ()))

    def observe(resource, name, old, new):
        if resource in (BROKER_CLUSTERS, QUEUE_POLICIES) and cache.observe(
            resource, KEY.namespace, name, new
        ):
            reconciler.object_changed(KEY, KEY.namespace, name)

    async def settle():
        for _ in range(5):
            await asyncio.sleep(min(await reconciler.reconcile(KEY) or 0, 1))
        return {
            body["metadata"]["name"]: body["status"]["conditions"][0]["reason"]
            for body in store.list(QUEUE_POLICIES)
        }

    def delete(name):
        store.patch(QUEUE_POLICIES, name, {"metadata": {"deletionTimestamp": clock.stamp()}})

    store.watchers.append(observe)
    store.create(BROKER_CLUSTERS, manifests.cluster(world.pools))
    for name, needs in {"a": ["one", "shared"], "b": ["shared", "theirs"], "c": ["refused", "two"]}.items():
        store.create(QUEUE_POLICIES, manifests.policy(name, {"topics": needs}))
    assert await settle() == {"a": "Applied", "b": "Applied", "c": "Rejected"}
    assert acls == {"one", "two", "shared", "theirs"}

    delete("a")
    assert (list(await settle()), acls) == (["b", "c"], {"two", "shared", "theirs"})
    await reconciler.close()
    delete("b")
    assert (list(await settle()), acls) == (["c"], {"two", "theirs"})


@scenario
async def test_restart_keys_are_published_only_once_every_policy_and_edit_has_been_read(world):
    store, cache, registry = Store(), Cache(), ClusterRegistry()
    client = Client(Link(AsyncMock(), [], world.journal), store, None, None)
    admin = AsyncMock(expect=Mock(), reach=AsyncMock(side_effect=UnreachableError("no broker answers")))
    kind = partial(QueueKind, connect=lambda engine: admin)
    reconciler = ResourceReconciler(client, cache, registry, kind, clock.date)

    def observe(resource, name, old, new):
        if resource in (BROKER_CLUSTERS, QUEUE_POLICIES) and cache.observe(
            resource, KEY.namespace, name, new
        ):
            reconciler.object_changed(KEY, KEY.namespace, name)

    async def durability():
        await reconciler.reconcile(KEY)
        return (registry.restart_keys.get(KEY) or {}).get("invoices", {}).get("ack_durability")

    store.watchers.append(observe)
    spec = {"engine": "fluxmq", "version": "0.52", "pools": [{"name": "main", "statefulSet": "orders"}]}
    store.create(BROKER_CLUSTERS, {"metadata": {"name": KEY.name, "namespace": KEY.namespace}, "spec": spec})
    store.create(QUEUE_POLICIES, manifests.policy("first", {"durability": "fsync"}))
    registry.endpoints.set(KEY, Endpoints(None, [Mock()]))
    assert await durability() is None  # brokers answer, but their plan is not known yet
    registry.broker_plans.set(KEY, BrokerPlanSummary((), ()))
    assert await durability() == "fsync"

    store.patch(QUEUE_POLICIES, "first", {"spec": {"durability": "buffered"}})
    assert registry.restart_keys.get(KEY) is None
    assert await durability() == "buffered"
