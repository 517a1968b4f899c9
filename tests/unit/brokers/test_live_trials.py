import pytest

from brokerconfig.config import validation
from tests.simulation.kafka import keys
from tests.simulation.scenarios import scenario

LIMIT, SIZE = "max.connections", "message.max.bytes"
NO_LIMIT = "2147483647"


def written(world, key):
    """Node 0 is the active controller, and None stands for all nodes."""
    return [(node, changes[key]) for node, changes in world.kafka.writes if key in changes]


async def reverted(world, override=None):
    await world.until(lambda: "was taken back" in world.message(override))


@scenario
async def test_a_value_that_turns_clients_away_touches_one_broker_and_no_file(world):
    world.configure(keys.TURNS_CLIENTS_AWAY, {"compression.type": "zstd"})
    while "was taken back" not in world.message():
        assert world.filed(LIMIT) == [None] * 3
        await world.wait(0.2)

    assert (world.reason(), world.holding()) == ("RolledBack", {"Stalled"})
    assert world.message() == (
        "max.connections=60 was taken back, since orders-1 did not serve with it: port 9092 does not answer; "
        "change the spec, or set brokerconfig.dev/retry to a new value to try again"
    )
    assert written(world, LIMIT) == [(1, "60"), (1, None)]
    assert world.running("compression.type") == ["zstd"] * 3
    assert await world.stays_quiet()
    assert (world.filed(LIMIT), world.evictions) == ([None] * 3, [])


@scenario
async def test_a_value_that_failed_beside_a_bad_one_is_tried_again_once_that_is_fixed(world):
    world.configure(keys.TURNS_CLIENTS_AWAY, {SIZE: 50000})
    await reverted(world)
    assert await world.stays_quiet()
    world.configure({LIMIT: 500, SIZE: 50000})
    await world.until("Applied")
    assert world.running(SIZE) == ["50000"] * 3


@scenario
async def test_a_limit_that_binds_the_quorum_goes_node_by_node_and_to_the_active_controller_last(world):
    world.configure({LIMIT: 500})
    await world.until("Applied")
    assert written(world, LIMIT) == [(1, "500"), (2, "500"), (0, "500")]
    assert world.filed(LIMIT) == ["500"] * 3
    assert await world.stays_quiet()


@scenario
async def test_any_other_risky_value_goes_to_all_once_one_broker_has_passed(world):
    world.configure({SIZE: 50000})
    await world.wait(3)
    assert (world.running(SIZE), world.filed(SIZE)) == (["1048588", "50000", "1048588"], [None] * 3)
    assert f"orders-1 tries {SIZE} first" in world.message()
    await world.until("Applied")
    assert written(world, SIZE) == [(1, "50000"), (None, "50000"), (1, None)]
    assert world.filed(SIZE) == ["50000"] * 3


@scenario(booted=False)
async def test_the_others_keep_the_earlier_cluster_default_untouched_during_a_trial(world):
    await world.boot()
    world.configure({SIZE: 2_000_000})
    await world.until("Applied", within=1)
    world.configure({SIZE: 50000})
    await world.wait(3)
    assert written(world, SIZE) == [(None, "2000000"), (1, "50000")]
    assert world.filed(SIZE) == ["2000000"] * 3


@scenario(booted=False)
async def test_raising_or_removing_a_limit_takes_no_trial(world):
    await world.boot({LIMIT: 500})
    world.configure({LIMIT: 900})
    await world.until("Applied", within=1)
    world.unset({LIMIT})
    await world.until("Applied", within=1)
    assert world.running(LIMIT) == [NO_LIMIT] * 3


@scenario(booted=False)
async def test_removing_a_key_is_tried_where_its_default_is_the_risk(world):
    await world.boot(small := {"log.cleaner.dedupe.buffer.size": 2**24})
    (key,) = small
    world.unset(small)
    await world.wait(3)
    assert world.running(key) == ["16777216", "134217728", "16777216"]
    await world.until("Applied")
    assert (world.running(key), world.filed(key)) == (["134217728"] * 3, [None] * 3)


@pytest.mark.parametrize("policy", ["Repair", "Report"])
@scenario(booted=False)
async def test_the_broker_goes_back_to_the_value_that_it_had(world, policy):
    await world.boot({LIMIT: 500})
    world.edit({"drift": {"policy": policy}})
    world.configure(keys.TURNS_CLIENTS_AWAY)
    await reverted(world)
    assert world.running(LIMIT) == world.filed(LIMIT) == ["500"] * 3
    assert world.events("DriftRepaired") == []


@scenario
async def test_a_retry_or_an_edit_tries_again_and_a_revert_ends_the_stall(world):
    world.configure(keys.TURNS_CLIENTS_AWAY)
    await reverted(world)
    world.retry()
    await world.until(lambda: len(written(world, LIMIT)) == 4)
    await reverted(world)
    world.unset({LIMIT})
    await world.until("Applied")
    world.configure({LIMIT: 500})
    await world.until("Applied")
    assert world.running(LIMIT) == ["500"] * 3


@scenario
async def test_a_value_is_taken_back_from_a_broker_that_it_silences_by_an_operator_that_did_not_send_it(
    world,
):
    world.configure({LIMIT: 500})
    await world.reaches(lambda: world.running(LIMIT)[1] == "500", within=2, every=0.01)
    world.kill_operator()
    world.deafen("orders-1", 60)
    world.ensure_operator()
    await world.wait(30)
    assert world.running(LIMIT) == [NO_LIMIT] * 3
    assert "max.connections=500 is being taken back, since orders-1" in world.message()
    await reverted(world)


@scenario
async def test_a_failure_on_a_later_node_takes_the_value_from_those_that_passed(world):
    world.configure({LIMIT: 500})
    await world.reaches(lambda: world.running(LIMIT)[2] == "500", within=10, every=0.01)
    world.deafen("orders-2", 5)
    await reverted(world)
    assert (world.running(LIMIT), world.filed(LIMIT)) == ([NO_LIMIT] * 3, [None] * 3)


@scenario
async def test_an_error_that_shows_only_in_the_log_fails_the_trial(world):
    key = "log.cleaner.dedupe.buffer.size"
    world.configure({key: 2**30})
    await world.wait(1)
    world.kafka.processes["orders-1"].log.append("java.lang.OutOfMemoryError: Java heap space")
    await reverted(world)
    assert "it logged java.lang.OutOfMemoryError: Java heap space" in world.message()
    assert written(world, key) == [(1, str(2**30)), (1, None)]


@scenario
async def test_a_pod_that_is_deleted_in_its_trial_is_no_failure(world):
    world.configure({LIMIT: 500})
    await world.wait(1)
    world.delete_pod("orders-1")
    await world.until("Applied")
    assert (world.running(LIMIT), world.events("TakingBack")) == (["500"] * 3, [])


@scenario
async def test_a_new_broker_does_not_start_on_a_value_that_failed(world):
    world.configure(keys.TURNS_CLIENTS_AWAY)
    await reverted(world)
    world.scale(4)
    await world.wait(20)
    assert world.running(LIMIT) == [NO_LIMIT] * 4


@scenario
async def test_a_roll_waits_for_the_trial_that_came_with_it(world):
    world.configure({SIZE: 50000, "num.partitions": 3})
    await world.wait(3.5)
    assert world.evictions == []
    await world.until("Applied")
    assert len(world.evictions) == 3


@scenario
async def test_a_limit_too_low_for_the_quorum_reaches_no_broker(world):
    world.configure({LIMIT: 20})
    await world.until("Rejected")
    assert "3 nodes and the operator need up to 28 connections" in world.message()
    assert (written(world, LIMIT), world.filed(LIMIT)) == ([], [None] * 3)


@scenario(booted=False)
async def test_a_value_that_already_runs_is_not_tried_even_with_the_ledger_lost(world, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(validation, "_check_first_boot", lambda *_: ())
        await world.boot({LIMIT: 20, SIZE: 50000})
    world.lose_ledger()
    await world.wait(40)
    assert (world.reason(), written(world, LIMIT), written(world, SIZE)) == ("Applied", [], [])


@scenario(booted=False)
async def test_no_cluster_first_boots_on_a_limit_that_is_too_low_for_its_quorum(world):
    world.install({LIMIT: 20})
    await world.until("InvalidConfig")
    assert f"spec.config.{LIMIT}: 20 cannot work" in world.message()
    world.configure({LIMIT: 500})
    await world.until(world.is_applied)


@scenario
async def test_an_invalid_spec_does_not_leave_a_failing_value_in_force(world):
    world.configure(keys.TURNS_CLIENTS_AWAY)
    await world.reaches(lambda: world.running(LIMIT)[1] == "60", within=2, every=0.01)
    world.configure({"num.io.thread": 4})
    await world.wait(10)
    assert (world.reason(), world.running(LIMIT)) == ("InvalidConfig", [NO_LIMIT] * 3)


@scenario
async def test_min_isr_goes_up_only_once_every_broker_has_caught_up_but_down_at_once(world):
    world.slow_down("orders-2", "catch_up", 20)
    world.delete_pod("orders-2")
    await world.wait(1)
    world.configure({keys.MIN_ISR: 1})
    await world.wait(2)
    assert world.kafka.min_isr() == 1

    world.configure({keys.MIN_ISR: 3})
    await world.wait(10)
    assert (world.kafka.min_isr(), world.reason()) == (1, "WaitingForSafety")
    assert "could stop writes while orders-2 is down or catching up" in world.message()
    await world.until("Applied")
    assert world.kafka.min_isr() == 3


@scenario
async def test_a_limit_that_is_a_cluster_default_moves_to_the_nodes_without_changing(world):
    world.tamper({LIMIT: 500})
    await world.wait(1)
    world.configure({LIMIT: 500})
    await world.until("Applied", within=1)
    assert written(world, LIMIT)[1:] == [(2, "500"), (1, "500"), (0, "500"), (None, None)]
    assert (world.running(LIMIT), world.evictions) == (["500"] * 3, [])


@scenario
async def test_no_trial_begins_while_another_broker_is_down(world):
    world.slow_down("orders-1", "recovery", 30)
    world.delete_pod("orders-1")
    await world.wait(5)
    world.configure({LIMIT: 500})
    await world.wait(10)
    assert written(world, LIMIT) == []
    await world.until("Applied")
    assert world.running(LIMIT) == ["500"] * 3


@scenario
async def test_an_edit_in_mid_roll_starts_no_trial_beside_the_restart(world):
    world.rollout(timeout="10m")
    world.slow_down("orders-1", "recovery", 30)
    world.configure({"num.partitions": 3})
    await world.until(lambda: world.evictions)
    world.configure({"num.partitions": 4, LIMIT: 500})
    await world.wait(10)
    assert written(world, LIMIT) == []
    await world.until(world.is_applied)
    assert (world.running(LIMIT), world.running("num.partitions")) == (["500"] * 3, ["4"] * 3)


@scenario
async def test_a_retry_tries_no_second_broker_while_the_first_is_still_out(world):
    world.configure({LIMIT: 500})
    await world.reaches(lambda: world.running(LIMIT)[1] == "500", within=2, every=0.01)
    world.cut_off("orders-1", 60)
    await world.wait(30)
    world.retry()
    await world.wait(20)
    assert {node for node, _ in written(world, LIMIT)} == {1}
    await world.until("Applied")


@scenario
async def test_a_refused_override_holds_up_no_other_value_of_its_key(world):
    world.override("one", keys.REFUSED, "orders-1")
    await world.until(lambda: world.reason("one") == "Rejected")
    world.configure({LIMIT: 500})
    await world.until("Applied")
    assert (world.running(LIMIT), world.reason("one")) == (["500", NO_LIMIT, "500"], "Rejected")


@pytest.mark.parametrize(("kills", "reason"), [(1, "Applied"), (2, "RolledBack")])
@scenario
async def test_a_canary_that_exits_for_no_known_cause_gets_one_more_try(world, kills, reason):
    key, value = "max.connections.per.ip.overrides", "10.0.0.7:200"

    def runs_it():
        return [name for name, process in world.kafka.processes.items() if process.running.get(key) == value]

    world.configure({key: value})
    for _ in range(kills):
        await world.until(runs_it, within=40)
        world.kill_process(runs_it()[0])
        await world.until(lambda: world.message().count("tries") == 0 and not runs_it(), within=40)

    await world.until(reason, within=60)
    assert len(runs_it()) == (3 if reason == "Applied" else 0)
