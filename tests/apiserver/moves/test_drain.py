from collections import Counter

from devtools.waiting import wait_for
from tests.apiserver.external.attached import condition
from tests.apiserver.moves.movable import CORDON, FAST, LEADER_RATE, MIN_ISR, SLOW, states
from tests.apiserver.queues.brokers import VERSION

CORDONED = {3: {CORDON: "*"}} if VERSION >= "4.3" else {}


def test_a_drain_takes_writes_shows_its_progress_is_cancelled_and_then_carried_through(attached, kafka):
    kafka.create("pairs", on=[[3, 1], [1, 2]])
    kafka.create("single", {MIN_ISR: "2"}, on=[[3]])
    for topic in ("pairs", "single"):
        kafka.produce(topic, megabytes=20)
    attached.policy("pairs", replicas=2)
    attached.until("Applied", "queuepolicy/pairs")
    policy, before = attached.get("queuepolicy/pairs"), kafka.placement()

    attached.edit(drain=[3], balance=SLOW)
    status = attached.until("Moving", saying="moving replicas off broker 3")
    assert states(status) == {"1": "Applied", "2": "Applied", "3": "Draining"}
    moves = status["moves"]
    assert (moves["purpose"], moves["partitions"], moves["bytes"] // 2**20) == ("Drain", 2, 40)
    assert moves["secondsLeft"] > 20_000
    assert not any(broker.get("unmanagedKeys") for broker in status["brokers"])
    assert kafka.broker_keys(3)[LEADER_RATE] == "1024"
    assert kafka.produce("single") == 80
    assert kafka.moving() == {("pairs", 0), ("single", 0)}

    attached.edit(drain=None)
    assert "moves" not in attached.until("Applied")
    assert kafka.placement() == before
    assert (kafka.all_broker_keys(), kafka.keys("pairs"), kafka.keys("single")) == ({}, {}, {MIN_ISR: "2"})

    attached.edit(drain=["3"], balance=FAST)
    assert states(attached.until("Applied"))["3"] == "Drained"
    assert list(kafka.placement().values())[:2] == [[2, 1], [1, 2]]
    assert 3 not in kafka.replica_counts()
    assert (kafka.all_broker_keys(), kafka.keys("single")) == (CORDONED, {MIN_ISR: "2"})
    assert kafka.produce("single") == 81
    assert attached.get("queuepolicy/pairs") == policy


def test_a_drain_that_does_not_fit_stalls_before_anything_moves_and_names_the_queues(attached, kafka):
    kafka.create("everywhere", on=[[1, 2, 3]])
    kafka.create("two-racks", on=[[1, 2]])
    kafka.create("fits", on=[[1]])
    before = kafka.placement()
    attached.edit(drain=[1])
    message = condition(attached.until("DoesNotFit"), "Stalled")["message"]
    assert "too few brokers would be left for the replicas of everywhere" in message
    assert "two-racks would lose its spread over the racks" in message
    assert (kafka.placement(), kafka.all_broker_keys()) == (before, {})

    refusal = attached.edit(check=False, drain=[7], balance={"throttle": 50}).stderr
    assert "spec.drain[0]: '7' is no broker of this cluster" in refusal
    assert "spec.balance.throttle: is in bytes per second" in refusal


def test_a_rebalance_awaits_approval_and_leaves_another_reassignment_alone(attached, kafka):
    kafka.create("skewed", on=[[2, 1]] * 8)
    kafka.create("theirs", on=[[2]])
    kafka.produce("theirs", megabytes=20)
    kafka.set("theirs", "follower.replication.throttled.replicas", "*")
    kafka.set_on_broker(1, "follower.replication.throttled.rate", "1000")
    kafka.reassign("theirs", 0, [1])
    attached.edit(rollout={"approval": "Manual"})
    attached.kubectl("annotate", attached.cluster, "brokerconfig.dev/rebalance=first")
    status = attached.until("AwaitingApproval", saying="to rebalance")
    assert "secondsLeft" not in status["moves"]
    assert kafka.replicas("skewed") == [[1, 2]] * 8

    attached.kubectl("annotate", attached.cluster, f"brokerconfig.dev/approve={status['revision']}")
    wait_for("the rebalance", lambda: attached.get()["status"].get("rebalanced") == "first")
    attached.until("Applied")
    skewed = [each for (topic, _), each in kafka.partitions().items() if topic == "skewed"]
    assert Counter(id for each in skewed for id in each.replica_nodes) == {1: 8, 2: 4, 3: 4}
    assert Counter(each.leader_id for each in skewed) == {1: 2, 2: 3, 3: 3}
    assert kafka.moving() == {("theirs", 0)}
    assert kafka.all_broker_keys() == {1: {"follower.replication.throttled.rate": "1000"}}

    even = kafka.placement()
    attached.kubectl("annotate", "--overwrite", attached.cluster, "brokerconfig.dev/rebalance=second")
    wait_for("the second rebalance", lambda: attached.get()["status"].get("rebalanced") == "second")
    assert kafka.placement() == even
    kafka.set_on_broker(1, "follower.replication.throttled.rate", None)


def test_a_broker_that_joins_is_filled_and_once_it_is_drained_and_gone_it_is_unregistered(attached, kafka):
    kafka.create("growing", on=[[2, 1], [1, 3], [3, 1], [1, 2], [2, 1], [3, 1]])
    attached.edit(balance={"policy": "Automatic"})
    attached.until("Applied")
    kafka.start(4)
    try:
        wait_for("the rebalance", lambda: kafka.replica_counts() == {1: 6, 2: 2, 3: 2, 4: 2})
        attached.edit(drain=[4])
        assert states(attached.until("Applied"))["4"] == "Drained"
    finally:
        kafka.stop(4)
    wait_for("broker 4 to be unregistered", lambda: kafka.registered() == {1, 2, 3})
    assert states(attached.until("Applied")).keys() == {"1", "2", "3"}
    assert kafka.replica_counts() == {1: 6, 2: 3, 3: 3}
