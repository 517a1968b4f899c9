import pytest

from tests.simulation.kafka import keys
from tests.simulation.kubernetes.kubelet import MISSING_IMAGE, OVERSIZED_IMAGE
from tests.simulation.link import Mishap
from tests.simulation.scenarios import scenario

RESTART_KEY = {"num.partitions": 3}


async def rolled_back(world):
    await world.until(lambda: world.reason() == "RolledBack" and len(world.referee.well) == 3)
    await world.wait(1)


@pytest.mark.parametrize(
    ("config", "error"),
    [
        (keys.CRASHES, "java.lang.ClassNotFoundException: no.Such"),
        (keys.HANGS, "after 3s it is not up"),
        (keys.STAYS_FENCED, "after 3s it is fenced or not registered"),
    ],
    ids=["crashes", "hangs", "stays fenced"],
)
@scenario
async def test_a_broker_that_fails_gets_its_last_good_file_and_no_other_is_touched(world, config, error):
    world.rollout(timeout="3s")
    world.configure(config)
    await rolled_back(world)
    assert world.message().startswith(f"orders-1 failed on {next(iter(config))}: {error}; change the spec")
    assert world.holding() == {"Stalled", "RestartPending"}
    assert await world.stays_quiet()

    world.revert()
    await world.until("Applied")
    assert world.evictions == ["orders-1", "orders-1"]


@scenario
async def test_the_brokers_that_had_taken_a_failed_revision_are_named_and_a_revert_heals_them(world):
    world.rollout(timeout="3s")
    world.configure(RESTART_KEY)
    world.override("risky", keys.HANGS, "orders-2")
    await rolled_back(world)
    assert "orders-1 had already taken it" in world.message()

    world.revert()
    world.delete_override("risky")
    await world.until("Applied")
    assert world.running("num.partitions") == ["1"] * 3
    assert "orders-0" not in world.evictions


@scenario
async def test_each_new_value_of_the_retry_annotation_tries_once_more(world):
    world.configure(keys.CRASHES)
    await rolled_back(world)
    world.retry()
    await world.until("Restarting")
    await rolled_back(world)
    assert world.evictions == ["orders-1"] * 4


@scenario
async def test_a_rollback_counts_for_a_restart_request(world):
    world.request_restart()
    world.configure(keys.CRASHES)
    await rolled_back(world)
    world.revert()
    await world.until("Applied")
    assert world.evictions == ["orders-1", "orders-1", "orders-2", "orders-0"]


@pytest.mark.parametrize(
    ("phase", "progress"),
    [("recovery", "is recovering its logs"), ("catch_up", "is catching up on payments-0")],
)
@scenario
async def test_the_timeout_counts_neither_recovery_nor_catching_up(world, phase, progress):
    world.rollout(timeout="2s")
    world.slow_down("orders-1", phase, 6)
    world.override("one", RESTART_KEY, "orders-1")
    await world.wait(6)
    assert world.message() == f"orders-1 {progress}"
    await world.until("Applied")
    assert world.evictions == ["orders-1"]


async def never_catching_up(world, edit):
    world.rollout(timeout="10m")
    world.slow_down("orders-1", "catch_up", 10**6)
    edit()
    await world.until(lambda: "orders-1 is catching up" in world.message())
    await world.wait(3)


@scenario
async def test_a_revert_ends_a_restart_that_never_catches_up_and_needs_no_approval(world):
    await never_catching_up(world, lambda: world.override("one", RESTART_KEY, "orders-1"))
    world.rollout(approval="Manual")
    world.delete_override("one")
    await world.until(world.is_applied, within=10)
    assert (world.evictions, world.filed("num.partitions")) == (["orders-1"] * 2, [None] * 3)


@scenario
async def test_a_reverted_template_ends_a_restart_that_never_catches_up(world):
    await never_catching_up(world, lambda: world.set_template("kafka:2"))
    world.set_template()
    await world.wait(1)
    await world.until(world.is_applied, within=10)
    assert world.evictions == ["orders-1"] * 2


@scenario
async def test_a_correction_ends_a_restart_that_never_catches_up_once_it_is_approved(world):
    await never_catching_up(world, lambda: world.configure(RESTART_KEY))
    world.rollout(approval="Manual")
    world.configure({"num.partitions": 6})
    await world.wait(5)
    assert world.evictions == ["orders-1"]
    assert "annotate with brokerconfig.dev/approve" in str(world.status()["conditions"])

    world.trap(Mishap.FAILS, "evict")
    world.approve()
    await world.until(world.is_applied, within=20)
    assert world.evictions == ["orders-1", "orders-1", "orders-2", "orders-0"]


@scenario
async def test_an_edit_for_another_broker_leaves_one_that_is_catching_up_alone(world):
    await never_catching_up(world, lambda: world.override("one", RESTART_KEY, "orders-1"))
    world.override("other", RESTART_KEY, "orders-2")
    await world.wait(20)
    assert world.evictions == ["orders-1"]


@scenario
async def test_a_revert_does_not_stop_a_lagging_broker_that_the_quorum_needs(world):
    await never_catching_up(world, lambda: world.configure(RESTART_KEY))
    world.cut_off("orders-2", 8)
    world.revert()
    await world.wait(7)
    assert world.evictions == ["orders-1"]
    await world.until(world.is_applied, within=20)


@scenario
async def test_a_revert_heals_a_broker_that_stays_fenced_before_the_timeout(world):
    world.rollout(timeout="10m")
    world.configure(keys.STAYS_FENCED)
    await world.wait(5)
    world.revert()
    await world.until(world.is_applied, within=10)
    assert world.evictions == ["orders-1"] * 2


@scenario(booted=False)
async def test_a_bad_first_config_is_fixed_with_no_approval(world):
    world.install(keys.CRASHES)
    world.rollout(approval="Manual")
    # The nodes get their permits in turn, so another may crash first.
    await world.until(lambda: "orders-0 keeps crashing: java.lang.ClassNotFoundException" in world.message())
    assert world.reason() == "StartFailed"
    world.unset(keys.CRASHES)
    await world.until("Applied")


@pytest.mark.parametrize(
    ("image", "reason", "message"),
    [
        (
            keys.CRASHING_IMAGE,
            "StartFailed",
            "orders-1 failed on its new pod template: java.lang.Unsupported",
        ),
        (keys.HANGING_IMAGE, "StartFailed", "orders-1 failed on its new pod template: after 3s it is not up"),
        (MISSING_IMAGE, "StartFailed", "orders-1 cannot start: ImagePullBackOff"),
        (OVERSIZED_IMAGE, "StartFailed", "orders-1 cannot start: Unschedulable: 0/3 nodes are available"),
    ],
)
@scenario
async def test_a_bad_template_stops_the_roll_and_a_revert_heals_it(world, image, reason, message):
    world.rollout(timeout="3s")
    world.set_template(image)
    await world.until(reason)
    assert world.message().startswith(message)
    world.set_template()
    await world.until("Applied")
    assert world.evictions == ["orders-1", "orders-1"]


@scenario
async def test_a_bad_template_that_arrives_in_mid_restart_is_not_held_against_the_keys(world):
    world.configure(RESTART_KEY)
    await world.until("Restarting")
    world.set_template(keys.CRASHING_IMAGE)
    await world.until(lambda: "orders-1 failed on its new pod template" in world.message())
    assert world.reason() == "StartFailed"
    world.set_template()
    await world.until("Applied")
    assert world.running("num.partitions") == ["3"] * 3


@scenario
async def test_a_pod_that_cannot_be_created_stops_the_roll(world):
    world.rollout(timeout="3s")
    world.forbid_pods(5)
    world.configure(RESTART_KEY)
    await world.until("StartFailed")
    assert world.message() == "orders-1 has not been created; see the events of StatefulSet orders"
    assert world.evictions == ["orders-1"]
    await world.until("Applied")


@scenario
async def test_a_live_key_that_stops_a_start_is_taken_back(world):
    world.configure(keys.STOPS_A_START, {"log.retention.ms": -1, keys.MIN_ISR: 1})
    await world.until("Applied")
    world.delete_pod("orders-1")
    await rolled_back(world)
    assert world.message().startswith(
        "log.cleaner.dedupe.buffer.size=8000000000 was taken back, since orders-1 cannot start with it: "
        "java.lang.OutOfMemoryError"
    )
    assert world.running("log.cleaner.dedupe.buffer.size") == ["134217728"] * 3
    assert world.running("log.retention.ms") == ["-1"] * 3, "taking this one back would delete data"
    assert world.kafka.min_isr() == 1


@scenario
async def test_removing_the_guilty_live_key_frees_the_other_suspects_and_the_revision(world):
    world.override("risky", keys.STOPS_A_START, "orders-1")
    world.configure(RESTART_KEY, {"compression.type": "zstd"})
    await world.until(lambda: "was taken back" in world.message() and len(world.referee.well) == 3)
    world.delete_override("risky")
    await world.until("Applied")
    assert world.running("compression.type") == ["zstd"] * 3
    assert world.running("num.partitions") == ["3"] * 3


@scenario
async def test_a_live_key_is_removed_from_the_broker_that_it_keeps_down(world):
    world.override("risky", keys.STOPS_A_START, "orders-1")
    await world.until(lambda: world.reason("risky") == "Applied")
    world.delete_pod("orders-1")
    await world.until("StartFailed")
    world.delete_override("risky")
    await world.until("Applied")
    assert world.evictions == []


@scenario
async def test_crashes_with_another_cause_take_no_live_key_back(world):
    world.configure({"compression.type": "zstd"})
    await world.until("Applied")
    world.kill_process("orders-1")
    await world.wait(2)
    world.configure({"compression.type": "lz4"})
    await world.wait(2)
    world.kill_process("orders-1")
    await world.until("StartFailed")
    await world.until("Applied")
    assert world.events("TakingBack") == []


@scenario
async def test_a_key_that_a_flag_beats_is_shadowed_after_one_restart(world):
    world.set_template(flags=["num.partitions=7"])
    world.configure(RESTART_KEY)
    await world.until(lambda: world.status() and world.brokers() == ["Shadowed"] * 3)
    assert world.reason() == "Shadowed"
    assert world.message().startswith(
        "a restart did not change num.partitions on orders-0, orders-1, orders-2"
    )
    assert await world.stays_quiet()
    assert len(world.evictions) == 3

    world.set_template()
    await world.until("Applied")


@scenario(booted=False)
async def test_a_flag_in_a_new_template_costs_no_second_restart(world):
    await world.boot(RESTART_KEY)
    world.set_template(flags=["num.partitions=7"])
    await world.until(lambda: world.brokers() == ["Shadowed"] * 3)
    assert len(world.evictions) == 3


@scenario
async def test_a_pod_that_came_back_before_its_file_was_written_is_not_shadowed(world):
    world.trap(Mishap.IS_SLOW, "replace ConfigMap", seconds=3)
    world.override("one", RESTART_KEY, "orders-1")
    await world.wait(0.2)
    world.lose_pod("orders-1")
    await world.until(lambda: world.reason("one") == "Applied")
    assert world.events("Shadowed") == []


@scenario
async def test_saying_the_same_in_an_override_gives_a_failed_revision_no_second_try(world):
    world.configure(keys.CRASHES)
    await rolled_back(world)
    revision = world.status()["revision"]
    world.override("same", {"num.partitions": 1}, "orders-2")
    await world.wait(3)
    assert (world.status()["revision"], len(world.evictions)) == (revision, 2)


@scenario
async def test_a_pod_that_was_blocked_does_not_start_on_a_file_that_nobody_wants_any_more(world):
    world.set_template(MISSING_IMAGE)
    world.configure(keys.CRASHES)
    await world.until("StartFailed")
    world.set_template()
    world.revert()
    await world.until("Applied")
    assert world.events("RollingBack") == []


@scenario(booted=False)
async def test_fenced_brokers_that_still_form_the_quorum_are_fixed_one_by_one(world):
    world.install(keys.STAYS_FENCED)
    await world.wait(11)
    world.unset(keys.STAYS_FENCED)
    await world.until(lambda: world.evictions)
    assert len(world.evictions) == 1
    await world.until(world.is_applied)
    assert sorted(world.evictions) == ["orders-0", "orders-1", "orders-2"]


@scenario
async def test_applied_waits_for_the_suspects_that_have_just_been_freed(world):
    world.override("risky", keys.STOPS_A_START, "orders-1")
    world.configure({"compression.type": "zstd"})
    await world.until(lambda: world.reason("risky") == "Applied")
    world.delete_pod("orders-1")
    await rolled_back(world)
    world.delete_override("risky")
    await world.until("Applied")
    assert world.running("compression.type") == ["zstd"] * 3


@scenario(layout="single")
async def test_a_hung_voter_that_the_others_wait_for_is_healed_by_a_change_of_the_spec(world):
    world.rollout(timeout="3s", whenUnsafe="Proceed")
    world.override("risky", keys.HANGS, "orders-0")
    await world.wait(1)
    world.scale(2)
    world.configure(RESTART_KEY)
    world.delete_override("risky")
    await world.until(world.is_applied)
    assert world.running("num.partitions") == ["3"] * 2
