"""Discovery over processes that answer in the forms of Java 5.5."""

import json
from dataclasses import dataclass, replace

import pytest

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.discovery import Seeds
from brokerconfig.engines.observations import Feature, NotPermittedError, UnreachableError, WrongClusterError
from brokerconfig.engines.queues import QueueChange
from brokerconfig.engines.rocketmq.admin import discovering
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode
from brokerconfig.engines.rocketmq.admin.queues.session import RocketMQTopicAdmin
from brokerconfig.engines.rocketmq.admin.session import RocketMQAdmin
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.flavours import JAVA
from brokerconfig.engines.targets import Credentials, Target
from brokerconfig.platforms.external.topology import node_of


@dataclass
class Broker:
    group: str
    id: int = 0
    log: tuple[int, int] = (0, 0)
    controller_id: int = 0
    is_listed: bool = True
    hides_keys: bool = False


class World:
    """Also the list of allowed hosts. Any other host is a name server, or a controller."""

    def __init__(self, **brokers):
        self.brokers, self.asked, self.known, self.forbidden = brokers, [], [], set()

    async def resolve(self, host):
        if host in self.forbidden:
            raise NotPermittedError(f"{host} is not in externalHosts")
        return [host]

    def connect(self, endpoint):
        assert endpoint.allowed is self
        return Connection(endpoint)

    async def discover(self, forgotten=()):
        cluster_id = "DefaultCluster" if self.known else None
        seeds = Seeds([HostPort("ns", 9876)], Credentials(), self, cluster_id, self.known, forgotten)
        self.members = (await discovering.discover(self.connect, seeds)).members
        self.known = [node_of(member, "shop", self.known) for member in self.members]
        return {member.name: member.address and member.address.host for member in self.members}

    def targets(self):
        found = zip(self.known, self.members, strict=True)
        return [
            Target(node, *one.address, (), allowed=self, cluster_id="DefaultCluster") for node, one in found
        ]

    def answer(self, host, request):
        self.asked.append((host, request))
        broker = self.brokers.get(host)
        if request == RequestCode.BROKER_CONFIG and broker:
            if broker.hides_keys:
                return Reply(16, remark="User:ops has no permission to access Cluster:DefaultCluster")
            keys = {"brokerClusterName": "DefaultCluster", "brokerName": broker.group, "brokerIP1": host}
            keys |= {"namesrvAddr": "inner:9876;127.0.0.1:9876", "controllerAddr": "controller:9878"}
            keys["enableControllerMode"] = json.dumps(bool(broker.controller_id))
            return Reply(0, body="".join(f"{key}={value}\n" for key, value in keys.items()).encode())
        if request == RequestCode.RUNTIME_INFO and broker:
            start, at = broker.log
            table = {"commitLogMinOffset": start, "commitLogMaxOffset": at and start + 9, "bootTimestamp": 1}
            return document(table=table | {"earliestMessageTimeStamp": at or -1})
        if request == RequestCode.CLUSTER_INFO:
            groups = {}
            for name, one in self.brokers.items():
                if one.is_listed:
                    group = groups.setdefault(one.group, {"cluster": "DefaultCluster", "brokerAddrs": {}})
                    group["brokerAddrs"][one.id] = f"{name}:10911"
            return document(brokerAddrTable=groups)
        if request == RequestCode.SYNC_STATE:
            name, master = next((name, one) for name, one in self.brokers.items() if one.id == 0)
            state = {"masterBrokerId": master.controller_id, "masterAddress": f"{name}:10911"}
            return document(replicasInfoTable={master.group: state})
        return Reply(
            {RequestCode.DELETE_TOPIC: 0, RequestCode.DELETE_ROUTE: 0, RequestCode.ROUTE: 17}.get(request, 3)
        )


class Connection(RocketMQConnection):
    """Connects anew for each call."""

    async def _connect(self):
        await self.endpoint.allowed.resolve(self.endpoint.host)

    async def _exchange(self, request, fields, body):
        return self.endpoint.allowed.answer(self.endpoint.host, request)


def document(**fields):
    return Reply(0, body=json.dumps(fields).encode())


async def test_a_missing_broker_counts_for_a_day_or_until_it_is_forgotten(monkeypatch):
    world = World(x=Broker("a"), y=Broker("a", 1), z=Broker("b"))
    await world.discover()
    del world.brokers["y"], world.brokers["z"]
    assert await world.discover() == {"a-0": "x", "a-1": None, "b-0": None}
    steady = world.known
    await world.discover()
    assert world.known == steady

    assert await world.discover(forgotten=["b"]) == {"a-0": "x", "a-1": None}
    monkeypatch.setattr(discovering, "FORGOTTEN_AFTER", -1)
    assert await world.discover() == {"a-0": "x"}


@pytest.mark.parametrize(
    ("now", "sign"),
    [
        ({"x": Broker("a", log=(100, 51))}, "holds other messages"),
        ({"x": Broker("a", log=(0, 20))}, "holds other messages"),
        ({"x": Broker("a")}, "holds other messages"),
        ({"x": Broker("c", log=(100, 50))}, "none of the groups a, b"),
        (
            {"x": Broker("a", log=(100, 50), is_listed=False), "w": Broker("a", log=(200, 60))},
            "still runs at x",
        ),
        ({"w": Broker("a", log=(100, 50))}, None),
        ({"w": Broker("a", log=(200, 60))}, None),
        ({"x": Broker("a"), "y": Broker("b", log=(0, 7))}, None),
    ],
    ids=["twin", "younger", "empty", "strangers", "both run", "moved", "moved and expired", "a new disk"],
)
async def test_a_cluster_is_told_from_another_of_its_name(now, sign):
    world = World(x=Broker("a", log=(100, 50)), y=Broker("b", log=(0, 7)))
    await world.discover()
    world.brokers = now
    if sign:
        with pytest.raises(WrongClusterError, match=sign):
            await world.discover()
    else:
        assert (await world.discover())["a-0"] == next(iter(now))


@pytest.mark.parametrize("other", [Broker("a", log=(0, 8)), Broker("b", log=(0, 7))])
async def test_a_connection_that_leads_elsewhere_after_the_read_carries_no_write(other):
    world = World(x=Broker("a", log=(0, 7)))
    await world.discover()
    admin = RocketMQTopicAdmin(JAVA, world.connect)
    await admin.reach(world.targets(), "DefaultCluster")

    world.brokers["x"] = other
    with pytest.raises(UnreachableError, match=r"x:10911 (holds other messages|is b of the cluster)"):
        await admin.apply([QueueChange("pay", delete=True)], world.known)
    assert ("x", RequestCode.DELETE_TOPIC) not in world.asked


@pytest.mark.parametrize(("forbidden", "master"), [(set(), "a-3"), ({"controller"}, "a-2")])
async def test_an_elected_master_has_the_name_that_it_has_as_a_slave(forbidden, master):
    world = World(x=Broker("a", 1, controller_id=1), y=Broker("a", 0, controller_id=3))
    world.forbidden = forbidden
    assert await world.discover() == {"a-1": "x", master: "y"}

    world.brokers = {"w": Broker("a", 0, controller_id=1), "y": replace(world.brokers["y"], id=3)}
    assert await world.discover() == {"a-1": "w", "a-3": "y"}
    assert not forbidden & {host for host, _ in world.asked}


async def test_name_servers_that_brokers_name_are_dialled_only_if_allowed_and_never_on_our_loopback():
    world = World(x=Broker("a"))
    world.forbidden = {"inner"}
    await world.discover()
    topics, admin = RocketMQTopicAdmin(JAVA, world.connect), RocketMQAdmin(JAVA, world.connect)
    await topics.reach(world.targets(), "DefaultCluster")

    assert await topics.apply([QueueChange("pay", delete=True)], world.known) == {}
    assert {host for host, request in world.asked if request == RequestCode.DELETE_ROUTE} == {"ns", "x"}

    world.forbidden = {"x"}
    answers = await admin.read(world.targets(), JAVA.catalog("5.5"), "DefaultCluster")
    assert answers == {"a-0": "x is not in externalHosts"}


async def test_a_broker_that_hides_its_keys_still_serves_topics():
    world = World(x=Broker("a", hides_keys=True))
    await world.discover()
    topics, admin = RocketMQTopicAdmin(JAVA, world.connect), RocketMQAdmin(JAVA, world.connect)
    report = (await admin.read(world.targets(), JAVA.catalog("5.5"), "DefaultCluster"))["a-0"]
    assert "its ACLs deny" in report.limits[Feature.BROKER_KEYS]

    await topics.reach(world.targets(), "DefaultCluster")
    assert await topics.apply([QueueChange("pay", delete=True)], world.known) == {}
    assert ("x", RequestCode.DELETE_TOPIC) in world.asked


async def test_the_error_names_the_clusters_to_choose_from():
    world = World()
    groups = {name: {"cluster": name, "brokerAddrs": {0: f"{name}:10911"}} for name in ("blue", "green")}
    world.answer = lambda host, request: document(brokerAddrTable=groups)
    with pytest.raises(WrongClusterError, match=r"blue, green; name one in spec\.external\.clusterId"):
        await world.discover()
