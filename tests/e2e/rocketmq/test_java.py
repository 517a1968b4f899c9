"""Apache's broker, as the chart installs it by default."""

import json

import pytest

from devtools.waiting import wait_for
from tests.e2e.rocketmq.cluster import installed
from tests.e2e.rocketmq.contract import RocketMQContract

ILLEGAL_MESSAGE, NO_PERMISSION, NOT_FOUND, NO_SUCH_GROUP = 13, 16, 22, 26


@pytest.fixture(scope="module")
def shared(sandbox):
    with installed(sandbox, "java", "rocketmq") as cluster:
        yield cluster


@pytest.fixture
def cluster(shared):
    yield shared
    shared.reset()


class JavaContract(RocketMQContract):
    crashing_edit = ("messageStorePlugIn", "no.Such", "ClassNotFoundException: no.Such")


class TestJava(JavaContract):
    def test_live_keys_of_each_kind_change_what_the_broker_does(self, cluster):
        def behaviour(word):
            group = cluster.request(master, 352, group=f"group-{word}")["code"]
            large = cluster.send(master, "probe", size=20_000)
            cluster.send(master, "probe", key=word)
            wait_for("the message to be dispatched", lambda: runtime()["dispatchBehindBytes"] == "0")
            window = {"maxNum": 1, "beginTimestamp": 0, "endTimestamp": 2**62}
            found = cluster.request(master, 12, topic="probe", key=word, **window)["code"]
            return group, large, found, cluster.route_of("probe")["orders-a"]["perm"]

        def runtime():
            return json.loads(cluster.request(master, 28)["body"])["table"]

        master = "orders-a-0"
        cluster.policy("probe", partitions=1)
        cluster.await_applied("queuepolicy/probe")
        assert behaviour("before") == (0, 0, 0, 6)

        keys = {"autoCreateSubscriptionGroup": False, "maxMessageSize": "10Ki", "messageIndexEnable": False}
        with cluster.watching_restarts() as restarted:
            cluster.await_applied(
                cluster.override("probe", {"pools": ["a"]}, {**keys, "brokerPermission": 4})
            )

        wait_for("the new route", lambda: cluster.route_of("probe")["orders-a"]["perm"] == 4)
        assert behaviour("after") == (NO_SUCH_GROUP, ILLEGAL_MESSAGE, NOT_FOUND, 4)
        assert restarted == []

    def test_a_key_that_would_only_seem_to_change_is_refused_by_the_broker(self, cluster):
        for update in ("flushDiskType=SYNC_FLUSH", "brokerRole=SLAVE", "brokerconfigRevision=forged"):
            assert cluster.request("orders-a-0", 25, update)["code"] == NO_PERMISSION
