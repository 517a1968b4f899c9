from devtools.waiting import wait_for
from tests.apiserver.external.attached import condition
from tests.apiserver.moves.movable import FAST, FOLLOWER_RATE, LEADER_RATE, MIN_ISR, RACKS, SLOW


def test_replicas_are_added_and_removed_across_racks(attached, kafka):
    kafka.create("spread", on=[[1], [2], [3]])
    for count in (2, 3, 2):
        attached.policy("spread", replicas=count)
        assert attached.until("Applied", "queuepolicy/spread")["replicas"] == count
        placed = list(kafka.placement().values())
        assert [replicas[0] for replicas in placed] == [1, 2, 3]
        assert all(len(each) == count and {RACKS[id] for id in each} == {"a", "b"} for each in placed)
    wait_for("the topic's keys to go", lambda: not kafka.keys("spread"))


def test_a_slow_change_takes_writes_leaves_a_set_rate_and_is_cancelled_by_a_revert(attached, kafka):
    kafka.create("slow", {MIN_ISR: "2"})
    kafka.produce("slow", megabytes=20)
    kafka.set_on_broker(1, LEADER_RATE, "1000")
    attached.edit(balance=SLOW)
    attached.policy("slow", replicas=3)
    wait_for("the move", kafka.moving)
    assert kafka.broker_keys(1) == {LEADER_RATE: "1000", FOLLOWER_RATE: "1024"}
    assert kafka.broker_keys(2) == {LEADER_RATE: "1024", FOLLOWER_RATE: "1024"}
    assert kafka.produce("slow") == 80

    status = attached.until("Applying", "queuepolicy/slow", saying="copying: 0 of 1 partition at 3 replicas")
    assert status["unmanagedKeys"] == [MIN_ISR]
    cluster = wait_for("the progress", lambda: (found := attached.get()["status"]).get("moves") and found)
    assert (cluster["moves"]["purpose"], condition(cluster, "Ready")["status"]) == ("Replicas", "True")

    attached.policy("slow", replicas=1)
    attached.until("Applied", "queuepolicy/slow")
    assert kafka.placement() == {("slow", 0): [1]}
    wait_for("the topic's keys to be as before", lambda: kafka.keys("slow") == {MIN_ISR: "2"})
    wait_for("only our rates to go", lambda: kafka.all_broker_keys() == {1: {LEADER_RATE: "1000"}})
    kafka.set_on_broker(1, LEADER_RATE, None)


def test_a_lowered_min_isr_and_the_throttle_go_though_both_ledgers_are_lost_in_mid_move(attached, kafka):
    kafka.create("forgotten", {MIN_ISR: "2"})
    kafka.produce("forgotten", megabytes=20)
    attached.edit(balance=SLOW)
    attached.policy("forgotten", replicas=3)
    wait_for("the move", lambda: attached.get()["status"].get("moves"))
    assert kafka.keys("forgotten")[MIN_ISR] == "1"

    attached.kubectl("delete", "secret", f"{attached.name}-state", f"{attached.name}-state-queues")
    wait_for(
        "a new ledger",
        lambda: not attached.kubectl("get", f"secret/{attached.name}-state", check=False).returncode,
    )
    attached.edit(balance=FAST)
    attached.until("Applied", "queuepolicy/forgotten")
    wait_for("the topic's keys to be as before", lambda: kafka.keys("forgotten") == {MIN_ISR: "2"})


def test_the_rate_that_the_first_release_recorded_nowhere_is_lifted(attached, kafka):
    kafka.set_on_broker(2, FOLLOWER_RATE, "7000")
    attached.edit(suspend=True)
    attached.until("Applied")
    kafka.set_on_broker(2, LEADER_RATE, "52428801")
    attached.edit(suspend=None)
    wait_for("only that rate to go", lambda: kafka.broker_keys(2) == {FOLLOWER_RATE: "7000"})
    kafka.set_on_broker(2, FOLLOWER_RATE, None)


def test_new_replicas_avoid_a_drained_broker(attached, kafka):
    kafka.create("avoiding", on=[[1]] * 4)
    attached.edit(drain=[3])
    attached.policy("avoiding", replicas=2)
    attached.until("Applied", "queuepolicy/avoiding")
    assert list(kafka.placement().values()) == [[1, 2]] * 4

    attached.policy("avoiding", replicas=3)
    attached.until("DoesNotFit", "queuepolicy/avoiding", saying="neither drained nor cordoned")
    attached.edit(drain=None)
    attached.until("Applied", "queuepolicy/avoiding")
