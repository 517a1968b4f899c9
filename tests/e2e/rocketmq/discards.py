"""Each way to a discard, on a master with a closed commit log file and a group that has read nothing.

Retention counts in hours, so only 0 deletes anything here. The last tests do delete messages, so a module
runs these after its others.
"""

import json

import pytest

from devtools.waiting import wait_for
from tests.e2e.rocketmq.cluster import TRAFFIC

MASTER, GROUP, HOURS = "orders-a-0", "billing", "fileReservedTime"
KEEP = "brokeroverride/keep"


def keep(cluster, config=None, **spec):
    cluster.override("keep", {"brokers": [MASTER]}, config or {HOURS: 48}, priority=10, **spec)


def close_a_file(cluster):
    assert cluster.send(MASTER, TRAFFIC) == 0
    for _ in range(5):
        assert cluster.send(MASTER, "filler", size=3_500_000) == 0


def oldest_offset(cluster):
    return int(cluster.request(MASTER, 31, topic=TRAFFIC, queueId=0)["fields"]["offset"])


def assert_held(cluster, reference, saying, hours=48):
    stalled = cluster.await_condition("Stalled", "WouldDiscard", saying, reference)
    discard = cluster.namespace.get(reference)["status"]["discard"]

    assert discard["messages"] >= discard["unread"] > 0
    assert GROUP in discard["groups"]
    assert TRAFFIC in discard["queues"]
    assert discard["token"] in stalled["message"]
    assert cluster.config_of(MASTER)[HOURS] == str(hours)
    return discard["token"]


class DiscardContract:
    @pytest.fixture(scope="class")
    @classmethod
    def stored(cls, shared):
        """With a shortening from 72 to 48 hours, which deletes nothing, and so must not be held."""
        shared.policy("filler", partitions=1)
        shared.await_applied("queuepolicy/filler")
        assert shared.request(MASTER, 200, json.dumps({"groupName": GROUP}))["code"] == 0
        place = {"consumerGroup": GROUP, "topic": TRAFFIC, "queueId": 0, "commitOffset": 0}
        assert shared.request(MASTER, 15, **place)["code"] == 0
        close_a_file(shared)
        keep(shared)
        shared.await_applied(KEEP)
        assert shared.config_of(MASTER)[HOURS] == "48"
        return shared

    def test_each_way_to_a_discard_is_held_and_every_message_can_still_be_read(self, stored):
        def reverted():
            keep(stored)
            stored.await_applied(KEEP)
            stored.await_applied()
            assert "discard" not in stored.status()

        instances = stored.release.instances()
        stored.patch(config={HOURS: 0})
        assert_held(stored, stored.reference, f"{HOURS} 3d -> 0")
        stored.configure({HOURS: None})

        keep(stored, {HOURS: 0})
        assert_held(stored, KEEP, f"{HOURS} 2d -> 0")
        reverted()

        stored.override("short", {"brokers": [MASTER]}, {HOURS: 0})
        keep(stored, {"brokerPermission": 6})
        assert_held(stored, KEEP, "no longer declared")
        reverted()

        self.while_kept(stored)
        stored.kubectl("delete", KEEP)
        assert_held(stored, stored.reference, "was deleted) is held")

        assert stored.release.instances() == instances
        assert oldest_offset(stored) == 0
        stored.assert_nothing_lost()

    def test_only_the_right_token_lets_a_discard_through_also_after_the_operator_is_killed(self, stored):
        stored.override("short", {"brokers": [MASTER]}, {HOURS: 0})
        stored.kubectl("delete", KEEP, "--ignore-not-found")
        assert_held(stored, stored.reference, "was deleted) is held")
        operator = ("--namespace=brokerconfig", "pods", "--all", "--force")
        stored.namespace.sandbox.run("kubectl", "delete", *operator)
        # Its webhook is away for a moment.
        wrong = ("annotate", "--overwrite", stored.reference, "brokerconfig.dev/discard=0badc0de")
        wait_for("a new operator", lambda: stored.kubectl(*wrong, check=False).returncode == 0, interval=1)
        token = assert_held(stored, stored.reference, "0badc0de")

        stored.annotate("discard", token)
        stored.await_applied()

        assert stored.config_of(MASTER)[HOURS] == "0"
        wait_for("the oldest file to go", lambda: oldest_offset(stored) > 0, interval=1)
        self.once_nothing_is_kept(stored)

    def while_kept(self, cluster):
        """For what only a live key can show."""

    def once_nothing_is_kept(self, cluster):
        """For what only a live key can show."""
