import pytest

from tests.simulation import clock
from tests.simulation.scenarios import scenario

RESTART_KEY = {"num.partitions": 3}
LEADER_LAST = ["orders-1", "orders-2", "orders-0"]


@scenario
async def test_a_restart_key_restarts_each_broker_once_and_the_leader_last(world):
    world.configure(RESTART_KEY)
    await world.until("Restarting")
    assert world.message() == "orders-1 is restarting for num.partitions; then orders-0, orders-2"
    assert world.holding() == {"Reconciling", "RestartPending"}
    assert world.filed("num.partitions") == [None, "3", None]

    await world.until("Applied")
    assert world.evictions == LEADER_LAST
    assert world.running("num.partitions") == ["3"] * 3
    assert world.holding() == {"Applied", "Ready"}
    assert await world.stays_quiet()


@scenario
async def test_writing_down_a_default_restarts_nobody(world):
    revision = world.status()["revision"]
    world.configure({"num.partitions": 1})
    await world.until("Applied")
    assert (world.evictions, world.status()["revision"]) == ([], revision)


@scenario
async def test_an_override_restarts_only_its_broker(world):
    world.override("one", RESTART_KEY, "orders-2")
    await world.until(lambda: world.reason("one") == "Applied")
    assert world.evictions == ["orders-2"]


@scenario
async def test_manual_approval_holds_the_restart_but_not_the_live_key(world):
    world.rollout(approval="Manual")
    world.configure(RESTART_KEY, {"compression.type": "zstd"})
    await world.until("AwaitingApproval")
    assert world.running("compression.type") == ["zstd"] * 3
    assert world.message().endswith(f"annotate with brokerconfig.dev/approve={world.status()['revision']}")
    assert world.holding() == {"Ready", "RestartPending"}
    assert world.condition("RestartPending")["message"] == "num.partitions on orders-0, orders-1, orders-2"
    assert await world.stays_quiet()

    world.approve()
    await world.until("Applied")
    assert world.evictions == LEADER_LAST


@scenario
async def test_an_approval_covers_only_the_revision_that_it_names(world):
    world.rollout(approval="Manual")
    world.configure(RESTART_KEY)
    await world.until("AwaitingApproval")
    world.approve()
    await world.until("Restarting")
    world.configure({"num.partitions": 6})
    await world.until("AwaitingApproval")
    assert world.running("num.partitions") == ["1", "3", "1"]


@scenario
async def test_a_pod_that_dies_while_a_restart_waits_starts_on_its_old_keys(world):
    world.rollout(approval="Manual")
    world.configure(RESTART_KEY, {"compression.type": "zstd"})
    await world.until("AwaitingApproval")
    world.lose_pod("orders-1")
    await world.wait(5)
    assert world.reason() == "AwaitingApproval"
    assert world.running("num.partitions") == ["1"] * 3
    assert world.kafka.processes["orders-1"].file["compression.type"] == "zstd"


@pytest.mark.parametrize(
    ("window", "opening"),
    [
        ({"start": "12:02"}, "2030-01-07T12:02:00Z"),
        ({"start": "21:02", "days": ["Mon"], "timeZone": "Asia/Tokyo"}, "2030-01-07T12:02:00Z"),
    ],
)
@scenario
async def test_a_restart_waits_for_its_window(world, window, opening):
    world.rollout(windows=[{**window, "duration": "1h"}])
    world.configure(RESTART_KEY)
    await world.until("AwaitingWindow")
    assert world.message() == f"the next window opens at {opening}"
    assert world.holding() == {"Ready", "RestartPending"}
    await world.wait(120 - clock.now() + 0.1)
    assert world.evictions == ["orders-1"]


@scenario
async def test_a_window_that_closes_lets_one_restart_finish_and_holds_the_rest(world):
    world.rollout(windows=[{"start": "12:00", "duration": "1m"}])
    await world.wait(59 - clock.now())
    world.configure(RESTART_KEY)
    await world.until("AwaitingWindow")
    assert world.brokers() == ["RestartPending", "Applied", "RestartPending"]


@scenario
async def test_a_pause_lies_between_two_restarts(world):
    world.rollout(pause="5s")
    world.configure(RESTART_KEY)
    await world.until(lambda: world.message().startswith("pausing until"))
    await world.wait(4.5)
    assert len(world.evictions) == 1
    await world.wait(1)
    assert len(world.evictions) == 2


@scenario
async def test_an_edit_in_mid_roll_is_folded_in(world):
    world.configure(RESTART_KEY)
    await world.until(lambda: "catching up" in world.message())
    world.configure({"auto.create.topics.enable": False})
    await world.until("Applied")
    assert sorted(world.evictions) == ["orders-0", "orders-1", "orders-1", "orders-2"]


@scenario
async def test_the_rest_of_a_commit_reaches_the_broker_that_its_first_object_stops(world):
    world.configure(RESTART_KEY)
    await world.until("Restarting")
    world.override("a", {"auto.create.topics.enable": False}, "orders-1")
    await world.until("Applied")
    assert world.evictions == LEADER_LAST
    assert world.running("auto.create.topics.enable")[1] == "false"


@scenario
async def test_a_stopping_broker_gets_no_edit_that_awaits_approval(world):
    world.rollout(approval="Manual")
    world.configure(RESTART_KEY)
    await world.until("AwaitingApproval")
    world.approve()
    await world.until("Restarting")
    world.configure({"auto.create.topics.enable": False})
    await world.until("AwaitingApproval")
    assert world.filed("auto.create.topics.enable") == [None] * 3


@scenario
async def test_a_revert_in_mid_roll_restarts_only_the_broker_that_had_changed(world):
    world.configure(RESTART_KEY)
    await world.until(lambda: "catching up" in world.message())
    world.revert()
    await world.until("Applied")
    assert world.evictions == ["orders-1", "orders-1"]


@scenario
async def test_each_new_value_of_the_restart_annotation_rolls_all_once(world):
    world.request_restart()
    await world.until("Applied")
    assert world.evictions == LEADER_LAST
    assert world.events("Restarting")[0] == "orders-1 is restarting for (restart request)"
    world.annotate("brokerconfig.dev/restart", None)
    assert await world.stays_quiet()


@scenario
async def test_suspend_reports_and_changes_nothing(world):
    world.edit({"suspend": True})
    world.configure(RESTART_KEY, {"compression.type": "zstd"})
    before = len(world.journal.writes)
    await world.until("Suspended")
    assert world.message().startswith("spec.suspend holds back compression.type, num.partitions on orders-0")
    await world.wait(60)
    assert set(world.journal.writes[before:]) == {"status BrokerCluster"}

    world.edit({"suspend": False})
    await world.until("Applied")
    assert world.evictions == LEADER_LAST


@scenario
async def test_a_queue_that_no_order_keeps_writable_holds_the_roll_unless_told_to_proceed(world):
    world.kafka.topics["scratch"] = (2,)
    world.configure(RESTART_KEY)
    await world.until("WouldInterrupt")
    assert "orders-2 cannot restart: every replica of scratch is needed for writes" in world.message()
    assert "Stalled" in world.holding()

    world.rollout(whenUnsafe="Proceed")
    await world.until("Applied")
    assert world.evictions == LEADER_LAST


@scenario
async def test_no_restart_begins_while_a_broker_is_cut_off(world):
    world.cut_off("orders-2", 5)
    world.configure(RESTART_KEY)
    await world.until("WaitingForSafety")
    assert world.message() == "no restart begins while orders-2 is not in step with the controller quorum"
    await world.wait(4)
    assert world.evictions == []
    await world.until("Applied")


@scenario
async def test_a_disruption_budget_holds_the_roll(world):
    world.set_budget(0)
    world.configure(RESTART_KEY)
    await world.until("WaitingForSafety")
    assert world.message() == (
        "orders-1 cannot restart yet: a PodDisruptionBudget forbids it: orders has no pod to spare"
    )
    assert world.events("BatchSplit") == []
    world.set_budget(1)
    await world.until("Applied")
    assert world.evictions == LEADER_LAST


@scenario
async def test_a_second_budget_stalls_the_roll_until_it_is_gone(world):
    world.store.has_second_budget = True
    world.configure(RESTART_KEY)
    await world.until("EvictionRefused")
    await world.wait(1200)
    assert world.reason() == "EvictionRefused"
    world.store.has_second_budget = False
    await world.until("Applied")
    assert world.evictions == LEADER_LAST


@scenario
async def test_a_roll_waits_for_the_pod_that_a_drain_has_taken(world):
    world.set_budget(1)
    world.drain("orders-2")
    await world.wait(0.1)
    world.configure(RESTART_KEY)
    await world.until("WaitingForSafety")
    assert world.evictions == []
    await world.until("Applied")
    assert world.evictions == LEADER_LAST


@scenario
async def test_a_new_image_and_a_restart_key_share_one_roll(world):
    world.set_template("kafka:2")
    world.configure(RESTART_KEY)
    await world.until("Applied")
    assert world.evictions == LEADER_LAST
    assert {process.image for process in world.kafka.processes.values()} == {"kafka:2"}


@scenario
async def test_nobody_is_evicted_while_a_stateful_set_rolls_by_itself(world):
    world.set_strategy("RollingUpdate")
    world.set_template("kafka:2")
    await world.until("Restarting")
    assert world.message() == "StatefulSet orders is rolling by itself"
    await world.until("Applied")
    assert world.evictions == []


@scenario(layout="single")
async def test_a_cluster_of_one_simply_restarts(world):
    world.configure(RESTART_KEY)
    await world.until("Applied")
    assert world.evictions == ["orders-0"]


@scenario(layout="split")
async def test_the_active_controller_of_a_separate_pool_goes_last(world):
    world.configure(RESTART_KEY)
    await world.until("Applied")
    assert len(set(world.evictions)) == len(world.evictions) == 6
    assert world.evictions[-1] == "quorum-0"


@scenario(layout="split")
async def test_a_plain_broker_that_is_cut_off_holds_the_roll_before_it_is_fenced(world):
    world.cut_off("orders-2", 2)
    world.configure(RESTART_KEY)
    await world.wait(1.5)
    assert (world.reason(), world.evictions) == ("WaitingForSafety", [])
