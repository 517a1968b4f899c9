"""Moves on the modelled cluster. Each test starts with one large partition and one empty broker."""

from tests.simulation.kafka.replication import CORDON, FOLLOWER_RATE, LEADER_LIST, MIB
from tests.simulation.link import Mishap
from tests.simulation.scenarios import scenario


async def grow(world, mebibytes=500):
    world.kafka.replication.sizes["payments"] = mebibytes * MIB
    world.scale(4)
    await world.until(lambda: world.is_applied() and len(world.brokers()) == 7)


async def begin_drain(world):
    world.set_drain("orders-0")
    await world.until(lambda: world.kafka.replication.moves)


def stop_copying(world):
    """As when more is written to the partition than its throttle lets through."""
    world.kafka.commit(3, {FOLLOWER_RATE: "1"})


@scenario(layout="split")
async def test_a_drain_takes_as_long_as_its_throttle_allows_and_leaves_only_the_cordon(world):
    await grow(world)
    await begin_drain(world)
    await world.wait(9)
    assert world.status()["moves"]["secondsLeft"] <= 2
    assert world.brokers()[0] == "Draining"

    await world.until("Applied", within=3)
    assert (world.brokers()[0], world.kafka.topics["payments"]) == ("Drained", (3, 1, 2))
    assert world.kafka.replication.partition("payments").leader == 3
    assert {id: own for id, own in world.kafka.own.items() if own} == {0: {CORDON: "*"}}
    assert world.kafka.replication.keys["payments"] == {}


@scenario(layout="split")
async def test_a_cancelled_drain_puts_the_replicas_back_in_their_order(world):
    await grow(world)
    await begin_drain(world)
    await world.wait(1)
    world.set_drain()
    await world.until("Applied", within=3)
    assert (world.kafka.topics["payments"], any(world.kafka.own.values())) == ((0, 1, 2), False)


@scenario(layout="split")
async def test_the_rebalance_after_a_cancelled_drain_moves_nothing_in_an_even_cluster(world):
    await grow(world)
    for name, replicas in {"a": (1, 2, 3), "b": (2, 3, 0), "c": (3, 0, 1)}.items():
        world.create_topic(name, replicas)
        world.kafka.replication.sizes[name] = 500 * MIB
    even = dict(world.kafka.topics)
    world.edit({"balance": {"policy": "Automatic"}})
    await world.until("Applied")
    world.set_drain("orders-3")
    await world.until(lambda: len(world.kafka.replication.moves) == 3)

    world.set_drain()

    assert not await world.reaches(lambda: "payments" in world.kafka.replication.moves, within=5)
    assert (world.is_applied(), world.kafka.topics) == (True, even)


@scenario(layout="split")
async def test_a_copy_that_does_not_gain_is_stuck_until_it_gains_again(world):
    await grow(world)
    await begin_drain(world)
    world.kafka.replication.sizes["payments"] *= 2
    stop_copying(world)
    await world.until(lambda: world.condition("Stalled").get("reason") == "MoveStuck", within=25)
    assert "the copy of payments-0 has not gained in 10s" in world.condition("Stalled")["message"]
    assert world.kafka.replication.moves

    world.kafka.commit(3, {FOLLOWER_RATE: None})
    await world.until("Applied")
    assert world.kafka.topics["payments"] == (3, 1, 2)


@scenario(layout="split")
async def test_a_slow_copy_that_gains_is_not_stuck(world):
    await grow(world, 2000)
    await begin_drain(world)
    assert not await world.reaches(lambda: "Stalled" in world.holding(), within=35)


@scenario(layout="split")
async def test_a_stuck_copy_to_a_broker_that_is_down_is_cancelled(world):
    await grow(world)
    await begin_drain(world)
    world.forbid_pods(60)
    world.delete_pod("orders-3")
    await world.until(lambda: world.events("MoveCancelled"), within=25)
    assert world.kafka.topics["payments"] == (0, 1, 2)
    await world.until(lambda: world.is_applied() and world.brokers()[0] == "Drained")


@scenario(layout="split")
async def test_a_stuck_copy_gives_way_to_a_roll(world):
    await grow(world)
    await begin_drain(world)
    world.kafka.replication.sizes["payments"] *= 2
    stop_copying(world)
    world.override("a", {"num.partitions": 3}, "orders-1")
    await world.until(lambda: world.evictions, within=30)
    assert world.events("MoveCancelled")


@scenario(layout="split")
async def test_a_partition_that_only_a_dead_broker_had_is_stuck(world):
    await grow(world)
    world.create_topic("lone", (3,))
    world.forbid_pods(60)
    world.delete_pod("orders-3")
    world.set_drain("orders-3")
    await world.until(lambda: "lone-0 has no leader" in world.condition("Stalled").get("message", ""), 10)
    assert world.condition("Stalled")["reason"] == "MoveStuck"


@scenario(layout="split")
async def test_nothing_moves_to_a_broker_that_was_scaled_away_and_is_still_registered(world):
    await grow(world)
    world.scale(3)
    world.kill_process("orders-3")
    await world.wait(0.5)
    world.set_drain("orders-0")
    await world.until("DoesNotFit", within=2)
    assert (3 in world.kafka.unfenced, world.kafka.replication.past) == (True, [])


@scenario(layout="split")
async def test_a_list_item_of_ours_stays_while_another_tool_needs_it_too(world):
    await grow(world)
    await begin_drain(world)
    await world.wait(1)
    world.edit({"suspend": True})
    await world.until(lambda: not world.kafka.replication.moves)
    world.reassign_by_hand("payments", (3, 1, 0))
    world.edit({"suspend": None, "drain": None})
    await world.wait(3)
    assert world.kafka.replication.items("payments", LEADER_LIST) == {"0:1", "0:2", "0:3"}


@scenario(layout="split")
async def test_a_move_that_got_no_answer_is_sent_again_at_once(world):
    await grow(world)
    world.trap(Mishap.FAILS, "reassign")
    world.set_drain("orders-0")
    await world.until(lambda: world.kafka.replication.moves, within=2)
    assert not world.traps


@scenario(layout="split")
async def test_a_voter_gets_its_vote_back_while_a_long_copy_goes_on(world):
    await grow(world, 20_000)
    await begin_drain(world)
    world.lose_volume("quorum-1")

    await world.until(lambda: world.events("CaughtUp"), within=60)
    assert (world.kafka.voting(), bool(world.kafka.replication.moves)) == ({100, 101, 102}, True)


@scenario(layout="split")
async def test_a_broker_whose_pod_does_not_return_from_a_restart_can_be_drained(world):
    await grow(world)
    world.forbid_pods(10_000)
    world.override("a", {"num.partitions": 3}, "orders-0")
    await world.until(lambda: world.evictions == ["orders-0"])
    world.set_drain("orders-0")

    await world.until(lambda: world.brokers()[0] == "Drained")
    assert sorted(world.kafka.topics["payments"]) == [1, 2, 3]
