from dataclasses import replace

import pytest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.rocketmq.admin import probing
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.flavours import JAVA
from tests.unit.engines.rocketmq.admin.broker import Broker

NAME_SERVER = replace(Broker("n-0").peer, name_server=RocketMQConnection(Endpoint("address-of-n-0", 9876)))


async def probed(broker, key):
    """The connection that the operator already has must stay unused."""
    old = Broker(broker.name, **broker.values)
    peers = {"n-0": NAME_SERVER, broker.name: old.peer}
    trouble = await probing.probe(JAVA, lambda endpoint: broker, old.peer, peers, [key])
    assert not old.calls
    return trouble


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (0, ""),
        (16, ""),
        (12, "a send fails: too few slaves confirm it in time"),
        (13, "a send fails: not now"),
    ],
)
async def test_a_master_must_take_a_send(code, said):
    master = Broker()
    master.refused = {RequestCode.SEND: code} if code else {}

    assert await probed(master, "inSyncReplicas") == said
    assert master.calls[RequestCode.SEND] == 1


async def test_a_slave_is_sent_nothing():
    slave = Broker("a-1")

    assert await probed(slave, "maxMessageSize") == ""
    assert set(slave.calls) == {RequestCode.BROKER_CONFIG}


@pytest.mark.parametrize(
    ("ratio", "said"), [(60, ""), (40, "its disk is 50% full, and above 40% it refuses all sends")]
)
async def test_a_disk_ratio_must_leave_room(ratio, said):
    broker = Broker(diskSpaceWarningLevelRatio=ratio)
    broker.disk_use = 0.5

    assert await probed(broker, "diskSpaceWarningLevelRatio") == said


@pytest.mark.parametrize(
    ("listed", "said"),
    [
        ("n-0.n:9876", ""),
        ("typo:9876;headless:9876", ""),
        ("elsewhere:1", ""),
        ("typo:9876", "typo is no known name"),
        ("headless:9867", "headless has no name server on port 9867"),
        ("a-0.a:9876", "a-0.a has no name server on port 9876"),
    ],
)
async def test_one_of_its_name_servers_must_exist(listed, said, monkeypatch):
    async def resolve(host, fqdn):
        return {"headless": {"address-of-n-0"}, "elsewhere": {"another-address"}}.get(host, set())

    monkeypatch.setattr(probing, "resolve", resolve)

    trouble = await probed(Broker(namesrvAddr=listed), "namesrvAddr")

    assert trouble == (said and f"it would drop out of the routes: {said}")


async def test_a_new_name_that_a_broker_advertises_must_resolve(monkeypatch):
    async def resolve(host, fqdn):
        return {"192.0.2.1"} if host == "mq.example.test" else set()

    monkeypatch.setattr(probing, "resolve", resolve)

    assert await probing.check_own_name(Broker(brokerIP1="mq.example.test").peer) is None
    unreached = await probing.check_own_name(Broker(brokerIP1="typo.example.test").peer)
    assert unreached.is_fault
    assert "typo.example.test, a name that does not resolve" in unreached.message
