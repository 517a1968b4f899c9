"""The groups kind on the real controller, over stand-ins for the brokers and the API server."""

import itertools
from collections import Counter
from unittest.mock import AsyncMock

import pytest

from brokerconfig.api.status import Reason
from brokerconfig.engines.groups import GroupActivity, GroupAdmin, GroupConfig
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.errors import Conflict
from brokerconfig.kube.namespaces import NAMESPACES
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_USERS, SECRETS
from brokerconfig.resources.controller import publishing
from brokerconfig.resources.controller.reconciler import ResourceReconciler
from brokerconfig.resources.grants import NAME_LABEL
from brokerconfig.resources.groups.kind import GroupKind
from brokerconfig.resources.registry import ClusterRegistry, Endpoints

KEY = ClusterKey("kafka", "orders")
SESSION, BEAT = "consumer.session.timeout.ms", "consumer.heartbeat.interval.ms"
DEAD_LETTERS = "errors.deadletterqueue.topic.name"
APPLIED = {"observedGeneration": 1, "conditions": [{"type": "Applied", "status": "True"}]}


def grant(*queues, **fields):
    return {"namespaceSelector": {"matchLabels": {NAME_LABEL: "pay"}}, "queues": list(queues), **fields}


class Brokers(GroupAdmin):
    def __init__(self):
        self.groups, self.active, self.calls = {}, {}, Counter()
        self.needs_creation, self.down, self.refusal = False, False, ""

    async def reach(self, targets, cluster_id):
        if self.down:
            raise UnreachableError("no broker answers")

    async def close(self):
        pass

    async def read(self, names, catalog):
        self._call("read")
        return {
            name: GroupConfig(name in self.groups or not self.needs_creation, dict(self.groups.get(name, {})))
            for name in names
        }

    async def alter(self, changes):
        self._call("alter")
        for name, values in changes.items():
            merged = {**self.groups.get(name, {}), **values}
            self.groups[name] = {key: value for key, value in merged.items() if value is not None}
        return {}

    async def activity(self, patterns, with_lag):
        self._call("activity")
        return self.active

    def _call(self, name):
        self.calls[name] += 1
        if self.refusal:
            raise UnsupportedError(self.refusal)


class World:
    """It is also the Kubernetes client."""

    def __init__(self):
        self.brokers, self.cache, self.users, self.ledger = Brokers(), Cache(), {}, None
        self.writes, self.woken, self._serial = 0, [], itertools.count(1)
        self.restart()
        self.cluster()

    def restart(self):
        self.registry = ClusterRegistry(wake_user=lambda key, id: self.woken.append(id))
        self.registry.endpoints.set(KEY, Endpoints("id", []))
        self.reconciler = ResourceReconciler(self, self.cache, self.registry, GroupKind)

    async def get(self, resource, namespace, name):
        if resource == NAMESPACES:
            return {"metadata": {"labels": {NAME_LABEL: name}}}
        return self.ledger if resource == SECRETS else self.users.get(f"{namespace}/{name}")

    async def create(self, resource, namespace, body):
        assert resource == SECRETS
        if body["metadata"].get("resourceVersion") != (
            self.ledger and self.ledger["metadata"]["resourceVersion"]
        ):
            raise Conflict("the ledger has changed")
        self.writes += 1
        self.ledger = {**body, "metadata": {**body["metadata"], "resourceVersion": str(self.writes)}}
        return self.ledger

    replace = create

    def cluster(self, **spec):
        spec = {"engine": "kafka", "version": "4.4", "external": {"bootstrap": ["kafka:9092"]}, **spec}
        metadata = {"namespace": "kafka", "name": "orders", "generation": next(self._serial)}
        self.cache.observe(BROKER_CLUSTERS, *KEY, {"metadata": metadata, "spec": spec})

    def user(self, id, groups=(), status=None, **spec):
        namespace, name = id.split("/")
        metadata = {"namespace": namespace, "name": name, "uid": id, "generation": 1}
        metadata["creationTimestamp"] = f"{next(self._serial):06}"
        if before := self.users.get(id):
            metadata = {**before["metadata"], "generation": before["metadata"]["generation"] + 1}
        spec |= {"groups": [{"name": name, "config": config} for name, config in dict(groups).items()]}
        spec |= {"clusterRef": {"name": "orders", "namespace": "kafka"}}
        self.users[id] = {"metadata": metadata, "spec": spec, "status": status or {}}
        self.show(id, self.users[id])

    def delete(self, id):
        del self.users[id]
        self.show(id, None)

    def show(self, id, body):
        self.cache.observe(BROKER_USERS, *id.split("/"), body)
        self.reconciler.object_changed(KEY, *id.split("/"))

    async def sweep(self):
        self.reconciler.brokers_changed(KEY)
        while await self.reconciler.reconcile(KEY) == 0:
            pass

    def report(self, id):
        return self.registry.group_reports.about(KEY, self.cache.users.get(id))

    def reasons(self, id):
        return [problem.reason for problem in self.report(id).problems]

    def shown(self, id):
        return [group.model_dump(by_alias=True, exclude_none=True) for group in self.report(id).groups]


@pytest.fixture
def world(monkeypatch):
    found = World()
    monkeypatch.setattr(Kafka, "group_admin", lambda engine: found.brokers)
    monkeypatch.setattr(publishing.Reporter, "post", AsyncMock())
    return found


async def test_deleting_a_user_unsets_only_its_keys_and_only_once_it_is_gone(world):
    world.brokers.groups["billing"] = {BEAT: 6000}
    world.user("kafka/billing", {"billing": {SESSION: "50s"}})
    await world.sweep()
    assert world.brokers.groups["billing"] == {BEAT: 6000, SESSION: 50_000}
    assert world.shown("kafka/billing") == [{"name": "billing", "unmanagedKeys": [BEAT]}]

    world.show("kafka/billing", None)
    world.restart()
    await world.sweep()
    assert SESSION in world.brokers.groups["billing"]
    world.delete("kafka/billing")
    await world.sweep()
    assert (world.brokers.groups, world.registry.group_reports.of(KEY)) == ({"billing": {BEAT: 6000}}, {})


async def test_keys_have_one_owner_and_the_clusters_namespace_comes_first(world):
    world.cluster(queueAccess=[grant("pay.*")])
    world.user("pay/first", {"pay.g": {SESSION: 50_000}})
    world.user("pay/second", {"pay.g": {SESSION: 55_000}})
    world.user("pay/watcher", {"pay.g": {}})
    await world.sweep()
    assert world.brokers.groups == {"pay.g": {SESSION: 50_000}}
    assert [world.reasons(f"pay/{name}") for name in ("first", "second", "watcher")] == [
        [],
        [Reason.CONFLICT],
        [],
    ]

    world.user("kafka/secret-name", {"pay.g": {BEAT: 6000}})
    await world.sweep()
    assert (world.brokers.groups, world.reasons("kafka/secret-name")) == ({"pay.g": {BEAT: 6000}}, [])
    (conflict,) = world.report("pay/first").problems
    assert "another namespace" in conflict.message
    assert "secret-name" not in conflict.message

    world.delete("kafka/secret-name")
    await world.sweep()
    assert world.brokers.groups == {"pay.g": {SESSION: 50_000}}


async def test_a_held_user_gets_nothing_new_and_loses_what_its_grant_no_longer_covers(world):
    world.cluster(queueAccess=[grant("pay.*", "dead.*", groups=["pay.*", "old.*"])])
    groups = {"pay.g": {SESSION: 50_000, DEAD_LETTERS: "dead.pay"}, "old.g": {SESSION: 50_000}}
    world.user("pay/billing", groups)
    await world.sweep()
    world.user("pay/billing", {**groups, "pay.new": {BEAT: 6000}, "old.g": {SESSION: "soon"}})
    await world.sweep()
    assert world.brokers.groups == groups

    # A broken selector selects nobody, and takes nothing away.
    world.cluster(queueAccess=[{"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}])
    await world.sweep()
    assert world.brokers.groups == groups
    world.cluster(queueAccess=[grant("pay.*")])
    await world.sweep()
    assert world.brokers.groups == {"pay.g": {SESSION: 50_000}, "old.g": {}}


async def test_a_tenant_cannot_send_dead_letters_to_a_queue_that_it_only_reads(world):
    world.cluster(queueAccess=[grant("pay.*", consume=["shop.*"])])
    world.user("pay/billing", {"pay.g": {DEAD_LETTERS: "shop.orders"}})
    await world.sweep()
    assert world.brokers.groups == {}


async def test_a_user_past_the_limit_of_users_waits_for_room(world):
    world.cluster(queueAccess=[grant("pay.*", limits={"users": 1})])
    world.user("pay/first")
    world.user("pay/second", {"pay.g": {SESSION: 50_000}})
    await world.sweep()
    assert (world.brokers.groups, world.reasons("pay/second")) == ({}, [Reason.APPLYING])
    world.delete("pay/first")
    await world.sweep()
    assert (world.brokers.groups, world.reasons("pay/second")) == ({"pay.g": {SESSION: 50_000}}, [])


async def test_drift_is_reported_or_repaired_until_it_is_contested(world):
    world.cluster(drift={"policy": "Report"})
    world.user("kafka/billing", {"g": {SESSION: 50_000}})
    await world.sweep()
    world.brokers.groups["g"] = {SESSION: 60_000}
    await world.sweep()
    assert (world.brokers.groups["g"], world.reasons("kafka/billing")) == (
        {SESSION: 60_000},
        [Reason.DRIFTED],
    )

    world.cluster()
    held = []
    for _ in range(4):
        world.brokers.groups["g"] = {SESSION: 60_000}
        await world.sweep()
        held.append(world.brokers.groups["g"][SESSION])
        world.restart()
    await world.sweep()
    assert (held, world.reasons("kafka/billing")) == ([50_000] * 3 + [60_000], [Reason.CONTESTED])


async def test_a_listed_group_is_created_where_brokers_need_that_and_its_absence_is_drift(world):
    world.brokers.needs_creation = True
    world.cluster(suspend=True)
    world.user("kafka/billing", {"g": {}})
    await world.sweep()
    assert (world.brokers.groups, world.reasons("kafka/billing")) == ({}, [Reason.SUSPENDED])
    world.cluster(drift={"policy": "Report"})
    await world.sweep()
    assert world.brokers.groups.pop("g") == {}
    await world.sweep()
    assert (world.brokers.groups, world.reasons("kafka/billing")) == ({}, [Reason.DRIFTED])
    world.cluster()
    await world.sweep()
    world.delete("kafka/billing")
    await world.sweep()
    assert world.brokers.groups == {"g": {}}


async def test_a_tenant_is_told_only_of_the_groups_and_queues_in_its_grant(world):
    world.cluster(queueAccess=[grant("pay.*", consume=["shop.*"])])
    queues = ["hr.salaries", "pay.in", "shop.orders"]
    busy = GroupActivity(dict(zip(queues, (100, 20, 3), strict=True)), queues)
    world.brokers.active = dict.fromkeys(("hr.g", "hr.other", "pay.g", "pay.other"), busy)
    world.brokers.groups["hr.g"] = {BEAT: 6000}
    for id in ("pay/billing", "kafka/billing"):
        world.user(id, {"hr.g": {}, "pay.g": {}}, consumes=[{"queue": "pay.in", "group": "*"}])
    await world.sweep()

    assert world.shown("pay/billing") == [
        {"name": "pay.g", "lag": 23, "activeQueues": queues[1:]},
        {"name": "pay.other", "activeQueues": queues[1:]},
    ]
    assert [group.get("lag") for group in world.shown("kafka/billing")] == [123, 123, None, None]


async def test_a_thousand_consumers_cost_one_call_a_sweep_and_no_write(world):
    for number in range(1000):
        world.user(f"kafka/u{number}", consumes=[{"queue": "orders", "group": f"g{number}"}])
    world.brokers.active = {"g7": GroupActivity({}, ["orders"])}
    await world.sweep()
    await world.sweep()
    assert (world.brokers.calls, world.writes, world.woken) == ({"activity": 2}, 0, ["kafka/u7"])

    world.brokers.active = {}
    await world.sweep()
    assert world.registry.group_reports.of(KEY) == {}


async def test_trouble_reaches_only_the_users_that_declare_groups(world):
    world.brokers.active = {"g": GroupActivity({"orders": 5}, ["orders"])}
    world.user("kafka/reader", consumes=[{"queue": "orders", "group": "g"}])
    world.user("kafka/applied", {"g": {}}, status=APPLIED)
    await world.sweep()
    world.brokers.down = True
    world.user("kafka/new", {"g": {SESSION: 50_000}})
    await world.sweep()
    users = ("kafka/reader", "kafka/applied", "kafka/new")
    assert [world.reasons(id) for id in users] == [[], [], [Reason.BROKER_UNREACHABLE]]
    assert world.shown("kafka/applied") == [{"name": "g", "activeQueues": ["orders"]}]

    world.brokers.down, world.brokers.refusal = False, "the cluster does not offer ListGroups"
    await world.sweep()
    assert world.report("kafka/reader") is None
    assert set(world.reasons("kafka/new")) == {Reason.UNSUPPORTED}


async def test_a_status_stands_after_a_restart_until_the_brokers_have_answered(world):
    status = {**APPLIED, "groups": [{"name": "g", "activeQueues": ["orders"]}]}
    world.user("kafka/reader", consumes=[{"queue": "orders", "group": "g"}], status=status)
    world.brokers.down = True
    await world.sweep()
    assert world.shown("kafka/reader") == status["groups"]
    world.brokers.down = False
    await world.sweep()
    assert (world.report("kafka/reader"), world.woken) == (None, ["kafka/reader"])


async def test_somebody_elses_secret_in_the_ledgers_place_is_reported_and_no_status_is_written(world):
    world.ledger = {"metadata": {"resourceVersion": "1"}}
    world.user("kafka/billing", {"g": {SESSION: 50_000}})
    world.user("kafka/reader", consumes=[{"queue": "orders", "group": "g"}])
    await world.sweep()
    assert (world.reasons("kafka/billing"), world.report("kafka/reader")) == ([Reason.CONFLICT], None)
    assert (world.brokers.groups, world.writes) == ({}, 0)
