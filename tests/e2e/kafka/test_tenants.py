"""A tenant cannot hold up a roll, and the owner's policy that does is named."""

import pytest

from tests.e2e.kafka.cluster import IDLE_KEY, fresh_idle_time


@pytest.fixture
def team(kafka):
    with kafka.tenant("pay") as namespace:
        yield namespace


@pytest.fixture(autouse=True)
def deleting_the_owners_topics(kafka):
    yield
    kafka.kubectl("delete", "queuepolicy/pay.ledger", "queuepolicy/lone", "--ignore-not-found")


def declare(kafka, team, name, **spec):
    return kafka.policy(name, check=False, namespace=team, **spec)


def test_a_tenant_stays_inside_its_grant(kafka, team):
    kafka.policy("pay.ledger", deletionPolicy="Delete")
    kafka.await_applied("queuepolicy/pay.ledger")

    assert "NotPermitted" in declare(kafka, team, "pay.lone", replicas=1).stderr
    assert "NotPermitted" in declare(kafka, team, "pay.two", replicas=2).stderr
    assert declare(kafka, team, "pay.files", config={"segment.ms": 1}).returncode == 1
    declare(kafka, team, "pay.in", deletionPolicy="Delete")
    declare(kafka, team, "short", match="pay.*", priority=1000, retention={"maxAge": "1h"})
    team.kubectl("wait", "qp/pay.in", "qp/short", "--for=condition=Applied", "--timeout=60s")
    team.kubectl("wait", "qp/pay.lone", "qp/pay.two", "--for=condition=Stalled", "--timeout=60s")

    assert team.condition("qp/pay.two", "Stalled")["reason"] == "NotPermitted"
    topics = kafka.tools.run("kafka-topics", "--list").split()
    assert {topic for topic in topics if topic.startswith("pay.")} == {"pay.in", "pay.ledger"}
    assert kafka.tools.topic_configs("pay.in")["retention.ms"].value == "3600000"
    assert kafka.tools.topic_configs("pay.ledger")["retention.ms"].source != "DYNAMIC_TOPIC_CONFIG"


def test_the_owners_queue_that_holds_up_a_roll_is_named_before_and_after_the_approval(kafka):
    named = f"QueuePolicy {kafka.namespace.name}/lone"
    assert "WouldInterrupt" in kafka.policy("lone", partitions=3, replicas=1, deletionPolicy="Delete").stderr
    kafka.await_applied("queuepolicy/lone")
    running = kafka.namespace.get(kafka.reference)["spec"]["config"].get(IDLE_KEY)

    with kafka.watching_restarts() as restarted:
        assert named in kafka.patch(config={IDLE_KEY: fresh_idle_time()}).stderr
        kafka.await_condition("Stalled", "WouldInterrupt", saying=f"add replicas in {named}")
        kafka.configure({IDLE_KEY: running})
    assert restarted == []
