"""Apache's broker, as the chart installs it by default."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from devtools.waiting import wait_for
from tests.e2e.rocketmq.cluster import TRAFFIC, installed
from tests.e2e.rocketmq.contract import RocketMQContract
from tests.e2e.rocketmq.discards import (
    GROUP,
    HOURS,
    KEEP,
    MASTER,
    DiscardContract,
    assert_held,
    close_a_file,
    keep,
    oldest_offset,
)
from tests.e2e.rocketmq.external import ExternalContract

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


class TestJava(JavaContract, ExternalContract):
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

    def test_system_topics_stay_guarded_though_creating_topics_is_switched_live(self, cluster):
        with cluster.watching_restarts() as restarted:
            cluster.configure({"autoCreateTopicEnable": False})
            cluster.configure({"autoCreateTopicEnable": True})

        assert restarted == []
        for pod in cluster.masters():
            assert cluster.send(pod, "created-again") == 0
            assert "system topic" in cluster.request(pod, 215, topic="TBW102")["remark"]

    def test_a_key_that_would_only_seem_to_change_is_refused_by_the_broker(self, cluster):
        for update in ("flushDiskType=SYNC_FLUSH", "brokerRole=SLAVE", "brokerconfigRevision=forged"):
            assert cluster.request("orders-a-0", 25, update)["code"] == NO_PERMISSION


class TestLiveTrials:
    @pytest.mark.parametrize(
        ("key", "value", "said"),
        [
            # Each thread that takes sends would need a buffer of this size.
            ("maxMessageSize", 2**31 - 1, "OutOfMemoryError"),
            ("namesrvAddr", "orders-nameserver:9867", "has no name server on port 9867"),
        ],
    )
    def test_a_value_that_stops_a_broker_is_taken_back_from_the_one_that_tried_it(
        self, cluster, key, value, said
    ):
        before, updates = cluster.running_values(key), cluster.updates_received()

        with cluster.watching_restarts() as restarted:
            override = cluster.override("harmful", {"pools": ["a", "b"]}, {key: value})
            stalled = cluster.await_condition("Stalled", "RolledBack", "was taken back", override, timeout=60)

        assert said in stalled["message"]
        assert cluster.running_values(key) == before
        counts = zip(cluster.brokers, updates, cluster.updates_received(), strict=False)
        assert [pod for pod, earlier, now in counts if earlier != now] == [MASTER]
        assert [cluster.send(pod, TRAFFIC) for pod in cluster.masters()] == [0, 0]
        assert restarted == []


class TestDiscards(DiscardContract):
    def while_kept(self, cluster):
        """An override that expires leaves its longer retention in force."""
        keep(cluster, expiresAt=f"{datetime.now(UTC) + timedelta(seconds=8):%Y-%m-%dT%H:%M:%SZ}")
        assert_held(cluster, cluster.reference, "has expired) is held")
        keep(cluster)
        cluster.await_applied(KEEP)

    def once_nothing_is_kept(self, cluster):
        """A retention that was raised by hand is not repaired at the cost of messages."""
        cluster.patch(drift={"interval": "1s", "policy": "Report"})
        cluster.await_applied()
        assert cluster.request(MASTER, 25, f"{HOURS}=96")["code"] == 0
        oldest = oldest_offset(cluster)
        cluster.request(MASTER, 15, consumerGroup=GROUP, topic=TRAFFIC, queueId=0, commitOffset=oldest)
        close_a_file(cluster)

        cluster.patch(drift={"policy": "Repair"})

        assert_held(cluster, "brokeroverride/short", "by hand", hours=96)
        assert oldest_offset(cluster) == oldest
