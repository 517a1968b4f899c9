import pytest

from tests.simulation.kafka import keys
from tests.simulation.link import Mishap, Trap
from tests.simulation.scenarios import scenario

CODEC, THREADS = "compression.type", "num.io.threads"


@scenario
async def test_a_live_key_is_applied_filed_and_taken_away_with_no_restart(world):
    world.configure({CODEC: "zstd"})
    await world.until("Applied")
    assert world.running(CODEC) == world.filed(CODEC) == ["zstd"] * 3
    assert world.events("LiveKeyApplied") == [f"{CODEC} was set to zstd on all brokers, with no restart"]

    world.delete_pod("orders-1")
    await world.until(world.is_applied)
    world.unset({CODEC})
    await world.until("Applied")
    assert world.running(CODEC) == ["producer"] * 3
    assert world.evictions == []
    assert await world.stays_quiet()


@scenario
async def test_a_thread_pool_moves_in_steps_and_a_restart_does_not_spring_the_trap(world):
    world.configure({THREADS: 64})
    await world.until("Applied")
    assert [changes[THREADS] for _, changes in world.kafka.writes[1:]] == ["16", "32", "64"]
    world.kill_process("orders-1")
    await world.wait(3)
    assert world.running(THREADS) == ["64"] * 3
    assert len(world.kafka.writes) == 4


@scenario
async def test_a_live_key_is_applied_while_a_broker_is_down(world):
    world.forbid_pods(3)
    world.lose_pod("orders-2")
    world.configure({CODEC: "zstd"})
    await world.wait(1)
    assert world.running(CODEC) == ["zstd"] * 2
    assert (world.reason(), world.message()) == ("BrokerUnreachable", "orders-2 has no pod")


@scenario
async def test_applied_waits_for_the_last_broker_to_report_the_value(world):
    world.slow_down("orders-2", "propagation", 5)
    world.configure({CODEC: "zstd"})
    await world.wait(4)
    assert (world.reason(), world.brokers()[2]) == ("Applying", "Applying")
    await world.until("Applied")


@scenario
async def test_a_refused_value_is_an_error_that_enters_no_file_and_holds_up_no_other_key(world):
    world.configure(keys.REFUSED, {CODEC: "zstd"})
    await world.until("Rejected")
    await world.wait(1)
    assert world.message() == "max.connections was refused: a plugin forbids this many connections"
    assert world.running(CODEC) == ["zstd"] * 3
    assert (world.filed("max.connections"), world.evictions) == ([None] * 3, [])


@scenario
async def test_an_override_falls_back_when_it_expires(world):
    world.configure({CODEC: "lz4"})
    world.override("brief", {CODEC: "zstd"}, "orders-2", lasts=100)
    await world.wait(98)
    assert world.running(CODEC) == ["lz4", "lz4", "zstd"]
    await world.wait(3)
    assert world.running(CODEC) == ["lz4"] * 3
    assert (world.reason("brief"), world.holding("brief")) == ("Expired", {"Ready"})


@scenario
async def test_an_override_that_expires_during_a_pass_is_not_said_to_have_fallen_back(world):
    world.override("brief", {CODEC: "zstd"}, "orders-2", lasts=20)
    await world.wait(18)
    world.traps.append(Trap(Mishap.IS_SLOW, seconds=4))
    world.configure({"num.io.threads": 4})
    await world.until(lambda: world.reason("brief") == "Expired")
    assert world.running(CODEC) == ["producer"] * 3


@scenario
async def test_an_invalid_override_stalls_alone(world):
    world.override("mistyped", {"num.io.thread": 4})
    world.override("sound", {CODEC: "zstd"})
    await world.wait(1)
    assert (world.reason("mistyped"), world.holding("mistyped")) == ("InvalidConfig", {"Stalled"})
    assert "did you mean num.io.threads?" in world.message("mistyped")
    assert world.reason() == world.reason("sound") == "Applied"


@pytest.mark.parametrize("broker", [None, "orders-1"], ids=["for all", "for one"])
@scenario(booted=False)
async def test_drift_is_repaired_at_the_level_where_it_sits(world, broker):
    await world.boot({CODEC: "zstd"})
    world.tamper({CODEC: "lz4"}, broker)
    await world.wait(31)
    assert world.running(CODEC) == ["zstd"] * 3
    assert world.kafka.writes[-1][0] == (1 if broker else None)
    assert f"on {broker or 'all brokers'}, where someone had set lz4" in world.events("DriftRepaired")[0]


@scenario(booted=False)
async def test_drift_is_only_reported_under_the_report_policy(world):
    await world.boot({CODEC: "zstd"})
    world.edit({"drift": {"policy": "Report"}})
    world.tamper({CODEC: "lz4"}, "orders-1")
    await world.until("Drifted")
    assert (world.holding(), world.message()) == ({"Drifted"}, f"someone changed {CODEC} on orders-1")
    assert await world.stays_quiet()

    world.configure({CODEC: "gzip"})
    await world.until("Applied")
    assert world.running(CODEC) == ["gzip"] * 3


@scenario(booted=False)
async def test_drift_in_an_ignored_key_is_neither_repaired_nor_reported(world):
    await world.boot({CODEC: "zstd"})
    world.edit({"drift": {"ignore": ["compression.*"]}})
    world.tamper({CODEC: "lz4"})
    await world.wait(61)
    assert (world.reason(), world.running(CODEC)) == ("Applied", ["lz4"] * 3)


@scenario
async def test_keys_that_others_set_are_listed_and_survive_edits_and_restarts(world):
    throttle = "leader.replication.throttled.rate"
    world.tamper({throttle: 1000}, "orders-1")
    world.override("one", {CODEC: "zstd", "num.partitions": 3}, "orders-1")
    await world.until(lambda: world.reason("one") == "Applied")
    assert world.running(throttle) == [None, "1000", None]
    assert world.brokers("unmanagedKeys") == [[], [throttle], []]
