from datetime import timedelta
from unittest import mock

import pytest

from brokerconfig.engines.observations import Unreached
from brokerconfig.kube.resources import PODS
from tests.simulation.kafka import keys
from tests.simulation.kafka.admin import Admin
from tests.simulation.link import Mishap
from tests.simulation.scenarios import scenario

RESTART_KEY = {"num.partitions": 3}


async def rolled_back(world):
    await world.until(lambda: world.events("RollingBack") and len(world.referee.well) == 3)
    await world.wait(2)
    assert world.reason() == "RolledBack"


@pytest.mark.parametrize(
    ("address", "error"),
    [
        ("$(POD_FQDN):9093", "orders-1.orders.shop.svc:9093, which is its listener CONTROLLER"),
        ("orders-2.orders:9092", "orders-2.orders:9092, which is the pod orders-2"),
    ],
)
@scenario
async def test_a_broker_whose_address_leads_elsewhere_is_rolled_back_before_it_leads(world, address, error):
    world.configure(RESTART_KEY)
    world.override("wrong", {"advertised.listeners": f"PLAINTEXT://{address}"}, "orders-1")
    await rolled_back(world)
    assert f"it advertises {error}" in world.message()
    assert world.evictions == ["orders-1"] * 2


@scenario
async def test_a_leader_that_no_follower_reaches_is_rolled_back_and_no_other_is_touched(world):
    world.create_topic("led-by-one", (1, 2, 0))
    world.configure(keys.SHUTS_OUT_FOLLOWERS)
    await world.until("UnderMinIsr")
    assert world.message().startswith(
        "writes with acks=all fail on 1 partition under min.insync.replicas: led"
    )
    assert "orders-1 leads led-by-one-0, but no follower fetches from it" in world.message()
    await rolled_back(world)
    assert world.evictions == ["orders-1"] * 2
    assert await world.stays_quiet()


@scenario
async def test_the_wait_for_a_first_fetch_is_not_worded_as_a_fault(world):
    unreached = Unreached("is not fetched from", timedelta(seconds=5), waiting_message="waits for a fetch")
    with mock.patch.object(Admin, "check_followers", return_value=unreached):
        world.configure(RESTART_KEY)
        await world.until(lambda: "orders-1 waits for a fetch" in world.message())
    await world.until(world.is_applied)
    assert "is not fetched from" not in world.story()


@scenario
async def test_an_operator_that_was_away_while_the_broker_came_back_still_checks_it(world):
    world.create_topic("led-by-one", (1, 2, 0))
    world.configure(keys.SHUTS_OUT_FOLLOWERS)
    await world.reaches(lambda: world.evictions, within=5, every=0.001)
    world.replicas[0].stop()
    await world.wait(5)
    world.ensure_operator()
    await rolled_back(world)
    assert world.evictions == ["orders-1"] * 2


@scenario
async def test_a_revert_needs_no_wait_for_the_verdict_though_the_broker_is_the_only_replica_in_sync(world):
    world.create_topic("led-by-one", (1, 2, 0))
    world.rollout(timeout="10m")
    world.configure(keys.SHUTS_OUT_FOLLOWERS)
    await world.until("UnderMinIsr")
    world.rollout(approval="Manual")
    world.revert()
    await world.until(world.is_applied, within=10)
    assert world.evictions == ["orders-1"] * 2


@scenario
async def test_a_revert_makes_progress_when_two_brokers_wait_for_each_other(world):
    world.configure(RESTART_KEY)
    world.slow_down("orders-2", "catch_up", 2)
    await world.until(lambda: "orders-2 is catching up" in world.message())
    world.configure({"message.max.bytes": 2_000_000})  # so that no probation explains the progress
    world.create_topic("led-by-one", (1, 2, 0))
    world.create_topic("led-by-two", (2, 0, 1))
    world.shut_out_followers("orders-1")
    world.shut_out_followers("orders-2")
    world.unset(RESTART_KEY)
    await world.until(world.is_applied, within=40)
    assert sorted(world.evictions) == ["orders-1", "orders-1", "orders-2", "orders-2"]


@scenario
async def test_a_held_roll_names_the_leader_that_is_not_reached_and_not_its_followers(world):
    world.create_topic("led-by-two", (2, 0, 1))
    world.shut_out_followers("orders-2")
    world.configure(RESTART_KEY)
    await world.until(
        lambda: "no restart begins while orders-2 leads led-by-two-0" in world.message(), within=5
    )


@scenario
async def test_partitions_under_min_isr_show_with_no_restart_due_and_beside_a_stall(world):
    world.shut_out_followers("orders-0")
    await world.until("UnderMinIsr", within=35)
    assert world.holding() == {"Reconciling"}
    assert world.evictions == []

    world.configure(keys.REFUSED)
    await world.until("Rejected")
    assert "under min.insync.replicas: payments-0" in world.message()


@scenario
async def test_a_broker_that_copies_nothing_from_its_leaders_is_rolled_back(world):
    world.configure(keys.CANNOT_FETCH)
    await rolled_back(world)
    assert "it is catching up on payments-0, but has copied nothing for 10s" in world.message()
    assert world.evictions == ["orders-1"] * 2


@scenario
async def test_a_broker_that_fails_just_after_it_served_is_rolled_back(world):
    world.rollout(timeout="10m", pause="1m")
    world.configure(keys.FAILS_LATE)
    await rolled_back(world)
    assert world.events("Restarted")[0] == "orders-1 is back and has caught up"
    assert world.message().startswith("orders-1 failed on queued.max.requests: java.lang.OutOfMemoryError")
    assert world.running("queued.max.requests") == ["500"] * 3
    assert await world.stays_quiet()
    assert world.evictions == ["orders-1"] * 2


@scenario
async def test_every_broker_that_took_a_value_that_fails_late_is_rolled_back(world):
    world.rollout(timeout="10m")
    world.configure(keys.FAILS_LATE)
    await world.until(
        lambda: world.events("RollingBack") and world.running("queued.max.requests") == ["500"] * 3
    )
    await rolled_back(world)
    assert await world.stays_quiet()


@scenario
async def test_a_template_that_serves_between_its_crashes_stops_the_roll_until_it_is_reverted(world):
    world.rollout(timeout="10m", pause="20s")
    world.set_template(keys.LEAKING_IMAGE)
    await world.until("StartFailed")
    await world.wait(120)
    assert world.message().startswith("orders-1 failed on its new pod template: java.lang.OutOfMemoryError")
    assert world.evictions == ["orders-1"]

    world.set_template()
    await world.until(world.is_applied)
    assert world.evictions == ["orders-1"] * 2


@scenario
async def test_crashes_long_after_a_restart_roll_nothing_back(world):
    world.override("one", RESTART_KEY, "orders-1")
    await world.until(lambda: world.evictions and world.is_applied())
    assert await world.stays_quiet(15)
    for _ in range(2):
        world.kill_process("orders-1")
        await world.wait(2)
    await world.until(world.is_applied)
    assert world.events("RollingBack") == []


@pytest.mark.parametrize("approval", ["Manual", "Automatic"])
@scenario
async def test_with_the_ledger_lost_a_broker_that_is_down_is_no_first_boot(world, approval):
    world.rollout(timeout="3s", approval=approval)
    world.cut_off("orders-1", 40)
    world.delete_pod("orders-1")
    await world.wait(2)
    world.configure(RESTART_KEY)
    world.lose_ledger()
    await world.wait(30)
    assert (world.evictions, world.filed("num.partitions")) == ([], [None] * 3)


@scenario(booted=False)
async def test_a_bad_first_config_is_fixed_with_the_ledger_lost_once_that_is_approved(world):
    world.install(keys.HANGS)
    world.rollout(timeout="3s", approval="Manual")
    await world.wait(2)
    world.lose_ledger()
    await world.wait(1)
    world.unset(keys.HANGS)
    await world.wait(20)
    assert world.evictions == []
    assert "annotate with brokerconfig.dev/approve" in world.message()
    world.approve()
    await world.until(world.is_applied)


@scenario
async def test_a_pod_that_changes_just_before_its_eviction_does_not_use_up_the_budget(world):
    world.set_budget(1)
    world.trap(Mishap.IS_SLOW, "replace ConfigMap", seconds=1)
    world.override("one", RESTART_KEY, "orders-1")
    await world.wait(0.5)
    world.store.patch(PODS, "orders-1", {"metadata": {"labels": {"touched": "yes"}}})
    await world.until(lambda: world.reason("one") == "Applied", within=10)


@scenario
async def test_a_write_that_fails_on_one_broker_hides_no_event_of_the_others(world):
    world.trap(Mishap.FAILS, "alter orders-2")
    world.override("one", {"compression.type": "zstd"}, "orders-1")
    world.override("two", {"compression.type": "lz4"}, "orders-2")
    world.override("zero", {"compression.type": "gzip"}, "orders-0")
    world.trap(Mishap.FAILS, "alter orders-0")
    await world.until(lambda: world.running("compression.type") == ["gzip", "zstd", "lz4"])
    await world.wait(1)
    assert sorted(message.partition(",")[0] for message in world.events("LiveKeyApplied")) == [
        "compression.type was set to gzip on orders-0",
        "compression.type was set to lz4 on orders-2",
        "compression.type was set to zstd on orders-1",
    ]


@scenario
async def test_an_ordinary_live_change_does_not_end_the_watch_on_a_restarted_broker(world):
    world.rollout(timeout="10m", pause="1m")
    world.configure(keys.FAILS_LATE)
    await world.until(lambda: world.events("Restarted"))
    world.configure({"compression.type": "zstd"})
    await rolled_back(world)
    assert world.running("queued.max.requests") == ["500"] * 3
    assert world.evictions == ["orders-1"] * 2


@scenario
async def test_crashes_in_a_live_trial_are_not_blamed_on_the_restart_before_it(world):
    world.rollout(timeout="10m")
    world.configure(RESTART_KEY)
    await world.until(lambda: len(world.evictions) == 3 and world.is_applied())
    world.configure({"max.connections": 500})
    await world.reaches(lambda: world.running("max.connections")[0] == "500", within=2, every=0.01)
    world.kill_process("orders-0")
    await world.reaches(lambda: "orders-0" in world.kafka.processes, within=20, every=0.01)
    # The first exit has no known cause, so the value is tried once more.
    await world.reaches(lambda: world.running("max.connections")[0] == "500", within=20, every=0.01)
    world.kill_process("orders-0")
    await world.until(lambda: "was taken back" in world.message())
    assert (world.events("RollingBack"), world.running("num.partitions")) == ([], ["3"] * 3)


@scenario
async def test_a_network_cut_does_not_roll_back_what_earlier_brokers_serve_on(world):
    world.rollout(timeout="60s")
    world.configure({"num.partitions": 3})
    await world.until(lambda: len(world.evictions) == 3 and world.is_applied())
    world.cut_off(world.evictions[-1], 90)
    await world.wait(200)
    assert (world.events("RollingBack"), world.reason()) == ([], "Applied")
