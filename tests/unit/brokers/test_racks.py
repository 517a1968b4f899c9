"""Three racks of two: orders-*, east-* and west-*. The active controller is orders-0, or quorum-0."""

import pytest

from brokerconfig.kube.resources import STATEFUL_SETS
from tests.simulation import clock, manifests
from tests.simulation.kafka import keys
from tests.simulation.link import Mishap
from tests.simulation.scenarios import scenario

RESTART_KEY = {"num.partitions": 3}
EAST, WEST = ["east-0", "east-1"], ["west-0", "west-1"]
ALL = [*EAST, "orders-0", "orders-1", *WEST]


async def roll(world):
    world.configure(RESTART_KEY)
    await world.until(world.is_applied)


@scenario(layout="racks")
async def test_six_combined_nodes_take_four_steps_with_the_leader_last(world):
    await roll(world)
    assert world.steps == [["orders-1"], EAST, WEST, ["orders-0"]]
    assert await world.stays_quiet()


@scenario(layout="split racks")
async def test_a_controller_is_no_canary_for_brokers(world):
    await roll(world)
    assert world.steps == [["quorum-1"], ["quorum-2"], ["orders-0"], ["orders-1"], EAST, WEST, ["quorum-0"]]


@scenario(layout="racks")
async def test_the_status_names_the_whole_batch_and_who_is_left(world):
    world.configure(RESTART_KEY)
    await world.until(lambda: "east-0 is restarting" in world.message())
    assert world.message() == (
        "east-0 is restarting for num.partitions; east-1 is restarting for num.partitions; "
        "then orders-0, west-0, west-1"
    )


@scenario(layout="racks")
async def test_by_broker_racks_change_nothing(world):
    world.rollout(by="Broker")
    await roll(world)
    assert [len(step) for step in world.steps] == [1] * 6


@scenario
async def test_brokers_with_no_rack_go_alone(world):
    world.rollout(by="Rack")
    world.configure({keys.MIN_ISR: 1})
    await roll(world)
    assert world.steps == [["orders-1"], ["orders-2"], ["orders-0"]]


@scenario(layout="racks")
async def test_the_rack_of_a_broker_may_come_from_an_override(world):
    world.override("moved", {"broker.rack": "d"}, "west-0")
    await world.until(lambda: world.reason("moved") == "Applied")
    await roll(world)
    assert world.steps[1:] == [["orders-1"], ["west-0"], ["west-1"], EAST, ["orders-0"]]


@scenario(layout="racks")
async def test_a_rack_with_two_replicas_of_one_partition_goes_broker_by_broker(world):
    world.create_topic("skewed", (0, 10, 11))
    await roll(world)
    assert world.steps == [["orders-1"], ["east-0"], ["east-1"], WEST, ["orders-0"]]


@scenario(layout="racks")
async def test_accepting_an_interruption_widens_no_batch(world):
    world.create_topic("lonely", (10,))
    world.rollout(whenUnsafe="Proceed")
    await roll(world)
    assert world.steps == [["orders-1"], ["east-0"], ["east-1"], WEST, ["orders-0"]]


@scenario(layout="racks")
async def test_a_value_that_only_one_rack_has_gets_a_canary_of_its_own(world):
    for name in EAST:
        world.override(name, {"num.partitions": 6}, name)
    await roll(world)
    assert world.steps == [["orders-1"], ["east-0"], ["east-1"], WEST, ["orders-0"]]


@pytest.mark.parametrize(("image", "east"), [("kafka:2", [EAST]), ("kafka:3", [["east-0"], ["east-1"]])])
@scenario(layout="racks")
async def test_an_image_that_only_one_rack_has_gets_a_canary_of_its_own(world, image, east):
    await world.until(world.is_applied)
    for pool in world.pools:
        template = manifests.pod_template(pool, image if pool.stateful_set == "east" else "kafka:2")
        world.store.patch(STATEFUL_SETS, pool.stateful_set, {"spec": {"template": template}})
    await world.wait(1)
    await world.until(world.is_applied)
    assert world.steps == [["orders-1"], *east, WEST, ["orders-0"]]


@scenario(layout="racks")
async def test_a_revision_that_comes_back_begins_with_a_canary_again(world):
    for edit in (world.request_restart, lambda: world.configure(RESTART_KEY), world.revert):
        edit()
        await world.wait(1)
        await world.until(world.is_applied)
    assert [len(step) for step in world.steps] == [1, 2, 2, 1] * 3


@scenario(layout="racks")
async def test_a_budget_of_one_makes_the_batches_smaller_and_restarts_nobody_twice(world):
    world.set_budget(1)
    await roll(world)
    assert (sorted(world.evictions), len(world.steps)) == (ALL, 6)
    assert world.events("BatchSplit")[0] == (
        "east-1 cannot restart with its rack: raise the PodDisruptionBudget's maxUnavailable"
    )


@scenario(layout="racks")
async def test_a_late_readiness_probe_does_not_make_the_budget_split_a_batch(world):
    world.set_budget(2)
    world.kubelet.probe_delay = 3
    await roll(world)
    assert world.steps == [["orders-1"], EAST, WEST, ["orders-0"]]


@scenario(layout="racks")
async def test_a_pod_that_never_becomes_ready_only_delays_a_batch(world):
    world.kubelet.probe_delay = 10**6
    world.configure(RESTART_KEY)
    await world.until(lambda: world.message() == "the next rack waits for orders-1 to be ready")
    await world.until(lambda: EAST in world.steps, within=35)


@pytest.mark.parametrize("mishap", Mishap)
@scenario(layout="racks")
async def test_a_mishap_in_mid_batch_restarts_nobody_twice(world, mishap):
    world.trap(mishap, "evict east-1")
    await roll(world)
    await world.wait(10)
    assert sorted(world.evictions) == ALL


@scenario(layout="racks")
async def test_the_next_batch_waits_for_the_slowest_of_this_one_and_then_for_the_pause(world):
    world.rollout(pause="5s")
    world.slow_down("east-1", "catch_up", 8)
    world.configure(RESTART_KEY)
    await world.until(lambda: world.referee.well_since["east-1"] > 5)
    assert world.referee.well_since["east-0"] < clock.now() - 5
    await world.wait(4.5)
    assert world.steps == [["orders-1"], EAST]
    await world.until(lambda: WEST in world.steps, within=2)


@scenario(layout="racks")
async def test_a_window_that_closes_lets_the_batch_finish_and_holds_the_next(world):
    world.configure(RESTART_KEY)
    await world.until(lambda: EAST in world.steps)
    world.open_window(600)
    await world.until("AwaitingWindow")
    assert (world.steps, len(world.referee.well)) == ([["orders-1"], EAST], 6)


@scenario(layout="racks")
async def test_a_bad_revision_stops_at_the_canary(world):
    world.configure(keys.CRASHES)
    await world.until(lambda: world.reason() == "RolledBack" and len(world.referee.well) == 6)
    assert world.evictions == ["orders-1"] * 2


@pytest.mark.parametrize("failing", [EAST[:1], EAST], ids=["one", "both"])
@scenario(layout="racks")
async def test_whoever_fails_in_a_batch_is_rolled_back_and_a_retry_begins_with_a_canary(world, failing):
    for name in failing:
        world.make_intolerant(name, RESTART_KEY)
    world.configure(RESTART_KEY)
    await world.until(lambda: world.reason() == "RolledBack" and len(world.referee.well) == 6)
    await world.wait(30)
    assert sorted(world.evictions) == sorted(["orders-1", *EAST, *failing])
    assert world.running("num.partitions") == ["1", "1" if failing == EAST else "3", "1", "3", "1", "1"]

    world.kafka.intolerant.clear()
    before = len(world.steps)
    world.retry()
    await world.until(world.is_applied)
    assert len(world.steps[before]) == 1
