from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace as Reply

import pytest

from brokerconfig.engines.kafka.admin import leadership
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.state import Partition
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Report

NODE = Node("k-1", "shop", "main", 1, 1, ("broker",), "k-1.k.shop.svc")
REPORT = Report("id", "marker", {"replica.lag.time.max.ms": 30_000}, {})
TIMED_OUT, INVALID_TOPIC, DENIED, POLICY_VIOLATION = 7, 17, 29, 44


def partition(topic, index=0, leader=1, in_sync=(0, 1, 2)):
    return Partition(topic, index, leader, (1, 2, 0), frozenset(in_sync))


class Broker:
    """Node 1 of three. A topic is compacted if its name says so."""

    def __init__(self, *partitions, is_reached=True, may_delete=True):
        self.partitions, self.is_reached, self.may_delete = list(partitions), is_reached, may_delete
        self.peer = KafkaPeer(NODE, self, None)

    def led(self):
        return [str(part) for part in self.partitions if part.leader == NODE.id]

    async def call(self, request, patience=None, **fields):
        request(version=request.max_version, **fields).encode()
        return getattr(self, request.__name__)(**fields)

    def DescribeClusterRequest(self, **_):
        return Reply(error_code=0, brokers=[Reply(broker_id=node, is_fenced=False) for node in range(3)])

    def MetadataRequest(self, **_):
        def described(part):
            nodes = {"leader_id": part.leader, "replica_nodes": part.replicas, "isr_nodes": part.in_sync}
            nodes["offline_replicas"] = part.offline
            return Reply(
                name=part.topic, error_code=0, partitions=[Reply(partition_index=part.index, **nodes)]
            )

        return Reply(topics=list(map(described, self.partitions)))

    def DescribeConfigsRequest(self, resources, **_):
        def described(name):
            policy = Reply(value="compact" if "compacted" in name else "delete")
            return Reply(error_code=0, resource_name=name, configs=[policy])

        return Reply(results=[described(name) for _, name, _ in resources])

    def ElectLeadersRequest(self, topic_partitions, **_):
        asked = {(topic, index) for topic, indexes in topic_partitions for index in indexes}
        self.partitions = [
            replace(part, leader=NODE.id) if (part.topic, part.index) in asked else part
            for part in self.partitions
        ]

    def DeleteRecordsRequest(self, topics, **_):
        assert {offset for _, offsets in topics for _, offset in offsets} == {0}, "this would delete records"
        return Reply(
            topics=[
                Reply(
                    name=name,
                    partitions=[Reply(partition_index=i, error_code=self._code(name)) for i, _ in asked],
                )
                for name, asked in topics
            ]
        )

    def _code(self, topic):
        refusals = {
            DENIED: not self.may_delete,
            INVALID_TOPIC: topic[0] == "_",
            POLICY_VIOLATION: "compacted" in topic,
        }
        return next((code for code, holds in refusals.items() if holds), 0 if self.is_reached else TIMED_OUT)


TEMPORARY = [
    partition(topic, index, leader=2) for topic in ("__offsets", "compacted", "pay") for index in range(2)
]


@pytest.mark.parametrize(("is_reached", "led"), [(True, len(TEMPORARY)), (False, 1)])
async def test_one_partition_that_can_tell_comes_first_and_the_rest_only_if_followers_fetch(is_reached, led):
    broker = Broker(*TEMPORARY, is_reached=is_reached)
    assert (await leadership.check_followers(broker.peer, REPORT, ["num.partitions"])).needs_leadership

    await leadership.give_back(broker.peer)
    assert broker.led() == ["pay-0"]
    await leadership.give_back(broker.peer)
    assert len(broker.led()) == led


async def test_followers_that_are_in_the_isr_but_have_not_fetched_are_no_proof():
    unreached = await leadership.check_followers(
        Broker(partition("pay"), is_reached=False).peer, REPORT, ["a"]
    )

    assert (unreached.message, unreached.is_fault) == (
        "leads pay-0, but node 0, 2 does not fetch from it",
        True,
    )
    assert unreached.waiting_message == "leads again, and waits for the first fetch of node 0, 2"
    assert await leadership.check_followers(Broker(partition("pay")).peer, REPORT, ["listeners"]) is None


@pytest.mark.parametrize(
    "broker", [Broker(partition("compacted")), Broker(partition("pay"), may_delete=False)]
)
async def test_where_kafka_will_not_say_only_a_risky_change_waits_for_the_isr_to_shrink(broker):
    assert await leadership.check_followers(broker.peer, REPORT, ["num.partitions"]) is None
    for cause in ("advertised.listeners", "(pod template)"):
        unreached = await leadership.check_followers(broker.peer, REPORT, [cause])
        assert (unreached.patience, unreached.is_fault) == (timedelta(seconds=50), False)


@pytest.mark.parametrize(
    ("in_sync", "restarted_for", "is_fault"),
    [((1, 2), ["listeners"], True), ((1, 2), [], False), ((1,), [], True)],
)
async def test_a_follower_that_is_catching_up_is_not_held_against_an_old_leader(
    in_sync, restarted_for, is_fault
):
    broker = Broker(partition("compacted", in_sync=in_sync))
    unreached = await leadership.check_followers(broker.peer, REPORT, restarted_for)

    assert bool(unreached and unreached.is_fault) is is_fault


@pytest.mark.parametrize(("follows_another", "is_fault"), [(True, True), (False, False)])
async def test_an_old_leader_is_not_blamed_for_a_follower_that_can_fetch_from_nobody(
    follows_another, is_fault
):
    elsewhere = partition("other", leader=2, in_sync=(0, 1, 2) if follows_another else (1, 2))
    broker = Broker(partition("pay", in_sync=(1, 2)), elsewhere, is_reached=False)

    assert bool(await leadership.check_followers(broker.peer, REPORT, [])) is is_fault
