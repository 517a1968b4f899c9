from types import SimpleNamespace as Reply
from unittest.mock import AsyncMock
from uuid import UUID

import pytest

from brokerconfig.engines.kafka.admin.surveying import read_quorum
from brokerconfig.engines.kafka.safety import judge
from brokerconfig.engines.kafka.state import KafkaClusterState, Partition, Quorum
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import HealthState

ALL = (0, 1, 2)


def members(
    *, replicas=ALL, in_sync=ALL, minimum=2, leader=0, voters=ALL, in_step=ALL, unfenced=ALL, ids=ALL
):
    nodes = [Node(f"k-{id}", "shop", "main", id, id, ("broker", "controller"), "") for id in ids]
    partitions = [Partition("pay", 0, leader, replicas, frozenset(in_sync))]
    quorum = Quorum(0, frozenset(voters), frozenset(in_step))
    return list(
        judge(
            nodes, KafkaClusterState(quorum, frozenset(unfenced), partitions, {"pay": minimum})
        ).members.values()
    )


@pytest.mark.parametrize(
    ("replicas", "in_sync", "in_step", "spared"),
    [
        pytest.param((0, 2, 4), (0, 2, 4), range(6), True, id="one replica in each rack"),
        pytest.param((0, 1, 4), (0, 1, 4), range(6), False, id="two in this rack"),
        pytest.param((0, 1, 2, 4), (0, 1, 2, 4), range(6), True, id="two of four in this rack"),
        pytest.param((0, 2, 4), (0, 2), range(6), False, id="a replica elsewhere lags"),
        pytest.param((0, 2, 4), (0, 2, 4), range(5), False, id="a voter elsewhere lags"),
        pytest.param((0,), (0,), range(6), False, id="the only replica"),
        pytest.param((2,), (2,), range(6), True, id="the only replica, elsewhere"),
    ],
)
def test_a_batch_is_judged_without_all_of_its_nodes(replicas, in_sync, in_step, spared):
    ids = frozenset(range(6))
    nodes = [Node(f"k-{id}", "shop", "main", id, id, ("broker", "controller"), "") for id in ids]
    partitions = [Partition("pay", 0, in_sync[0], replicas, frozenset(in_sync))]
    state = KafkaClusterState(Quorum(2, ids, frozenset(in_step)), ids, partitions, {"pay": 2})

    assert judge(nodes, state).can_spare({"k-0", "k-1"}) is spared


def holds(**state):
    return [
        member.obstacle and ("never" if member.obstacle.permanent else "wait") for member in members(**state)
    ]


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        pytest.param({}, [None, None, None], id="healthy"),
        pytest.param({"in_sync": (0, 1)}, ["wait", "wait", None], id="at min ISR"),
        pytest.param({"in_sync": (0, 1), "minimum": 1}, [None, None, None], id="above min ISR"),
        pytest.param({"in_sync": (0,)}, ["wait", None, None], id="below min ISR"),
        pytest.param({"minimum": 3}, ["never"] * 3, id="every replica needed"),
        pytest.param(
            {"minimum": 3, "in_sync": (0, 1)}, ["wait", "wait", None], id="every replica needed, one behind"
        ),
        pytest.param(
            {"replicas": (1,), "in_sync": (1,), "leader": 1}, [None, "never", None], id="one replica"
        ),
        pytest.param({"in_step": (0, 1)}, ["wait", "wait", None], id="a voter lags"),
        pytest.param({"in_step": (0, 1), "minimum": 3}, ["wait", "wait", "never"], id="waiting beats never"),
        pytest.param({"voters": (0, 1)}, ["never", "never", None], id="two voters"),
        pytest.param({"voters": (0,)}, [None, None, None], id="one voter"),
        pytest.param(
            {"ids": (0,), "voters": (0,), "unfenced": (0,), "replicas": (0,), "in_sync": (0,)},
            [None],
            id="one broker",
        ),
    ],
)
def test_who_may_be_stopped(state, expected):
    assert holds(**state) == expected


def test_the_active_controller_ranks_last():
    assert [member.rank for member in members()] == [1, 0, 0]


def test_a_replica_that_is_behind_is_catching_up_on_the_partition_named():
    behind = members(in_sync=(0, 1))[2]

    assert (behind.state, behind.detail) == (HealthState.CATCHING_UP, "is catching up on pay-0")


def test_a_partition_without_a_leader_keeps_nobody_catching_up():
    assert {member.state for member in members(in_sync=(), leader=-1)} == {HealthState.SERVING}


def test_a_fenced_broker_is_down():
    assert members(unfenced=(0, 1))[2].state is HealthState.DOWN


@pytest.mark.parametrize(("size", "spared"), [(3, [False, False, True]), (5, [True] * 5)])
async def test_an_observer_with_the_id_of_a_voter_has_no_vote(size, spared):
    def replica(id, caught_up, directory=1):
        ids = {"replica_id": id, "replica_directory_id": UUID(int=directory)}
        return Reply(**ids, last_caught_up_timestamp=caught_up, log_end_offset=7)

    voters = [replica(id, -1 if id == 2 else 60_000) for id in range(size)]
    observers = [replica(2, 60_000, directory=2), replica(2, 1, directory=3)]
    log = Reply(error_code=0, leader_id=0, high_watermark=7, current_voters=voters, observers=observers)
    reply = Reply(error_code=0, topics=[Reply(partitions=[log])], nodes=[])
    leader = Reply(call=AsyncMock(return_value=reply))
    nodes = [Node(f"k-{id}", "shop", "main", id, id, ("broker", "controller"), "") for id in range(size)]
    health = judge(nodes, KafkaClusterState(await read_quorum(leader), frozenset(range(size))))

    assert [health.can_spare({node.name}) for node in nodes] == spared
    assert [member.obstacle is None for member in health.members.values()] == spared
    assert {member.state for member in health.members.values()} == {HealthState.SERVING}
    assert not any(member.obstacle.permanent for member in health.members.values() if member.obstacle)
    assert health.membership.is_displaced(2)
    assert health.membership.observers[2].directory == "AAAAAAAAAAAAAAAAAAAAAg"
