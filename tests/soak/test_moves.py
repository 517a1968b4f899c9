"""Real brokers grow, even out and shrink under a producer. The tests build on each other."""

import json
import re
from collections import Counter

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import IDLE_KEY, fresh_idle_time, kafka_namespace
from tests.e2e.kafka.conftest import VALUES

SLOW, USUAL = {"throttle": "200Ki"}, {"throttle": "20Mi"}


@pytest.fixture(scope="module")
def kafka(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "moves") as kafka:
        kafka.release.helm(VALUES, "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        kafka.tools.run("kafka-topics", "--create", "--topic=bulk", "--partitions=9")
        kafka.tools.shell(
            'yes "$(head -c 50000 /dev/zero | tr "\\0" x)" | head -n 1800 | '
            "/opt/kafka/bin/kafka-console-producer.sh --topic bulk "
            f"--bootstrap-server {kafka.tools.bootstrap}"
        )
        yield kafka


def helm(kafka, replicas, *flags, **values):
    kafka.release.helm({**VALUES, "main": {"replicas": replicas}, **values}, *flags)


def command(kafka, *words):
    return kafka.namespace.run("brokerconfig", *words, input=None, check=False)


def placement(kafka):
    described = kafka.tools.run("kafka-topics", "--describe")
    found = re.findall(
        r"Topic: (\S+)\s+Partition: (\d+)\s+Leader: (\d+)\s+Replicas: (\S+)\s+Isr: (\S+)", described
    )
    assert all(set(replicas.split(",")) == set(in_sync.split(",")) for *_, replicas, in_sync in found), (
        described
    )
    return {(topic, index): (leader, replicas.split(",")) for topic, index, leader, replicas, _ in found}


def await_copying(kafka):
    def is_copying():
        moves = kafka.status().get("moves") or {}
        return moves if moves.get("secondsLeft") and moves["bytesDone"] else None

    print(wait_for("bytes to be copied", is_copying, interval=0.5))


def await_webhook(kafka):
    edit = ("patch", kafka.reference, "--dry-run=server", "--type=merge", '--patch={"spec":{"suspend":true}}')
    wait_for(
        "the new operator's webhook", lambda: not kafka.kubectl(*edit, check=False).returncode, interval=1
    )


def assert_at_rest(kafka):
    kafka.await_applied()
    assert "moves" not in kafka.status()
    for keys in (
        *kafka.tools.all_broker_configs().values(),
        *map(kafka.tools.topic_configs, ("bulk", "payments")),
    ):
        assert not [key for key, entry in keys.items() if "throttled" in key and "DYNAMIC" in entry.source]
    kafka.traffic.await_progress()
    tally = kafka.traffic.tally()
    print(tally)
    assert (tally.failed, tally.lost) == (0, 0)


@pytest.mark.timeout(1800)
def test_three_brokers_grow_to_four_and_are_rebalanced_though_the_operator_is_killed(kafka):
    helm(kafka, 4, "--wait", balance=SLOW)
    before = kafka.release.instances()
    preview = command(kafka, "rebalance", "orders", "--dry-run", "--output=json")
    planned = json.loads(preview.stdout)["clusters"][0]["moves"]
    assert [broker["after"]["replicas"] for broker in planned["brokers"]] == [9] * 4
    kafka.annotate("rebalance", "grown")
    await_copying(kafka)
    assert re.search(r"Rebalance: .* of .*MiB, .* left", command(kafka, "status", "orders").stdout)
    kafka.kill_operator()
    await_webhook(kafka)
    helm(kafka, 4, balance=USUAL)
    wait_for("the rebalance", lambda: kafka.status().get("rebalanced") == "grown", 300, 1)

    assert_at_rest(kafka)
    placed = placement(kafka).values()
    assert kafka.release.instances() == before
    assert Counter(id for _, replicas in placed for id in replicas) == dict.fromkeys("0123", 9)
    assert Counter(leader for leader, _ in placed) == dict.fromkeys("0123", 3)


@pytest.mark.timeout(1800)
def test_a_drain_is_cancelled_while_the_operator_is_killed(kafka):
    smaller = kafka.namespace.get("statefulset", "orders")
    smaller["spec"]["replicas"] = 3
    refused = kafka.namespace.run("brokerconfig", "plan", "-", input=json.dumps(smaller), check=False)
    assert (refused.returncode, "orders-3 would strand replicas" in refused.stdout) == (1, True), refused

    helm(kafka, 4, drain=["orders-3"], balance=SLOW)
    await_copying(kafka)
    assert kafka.tools.broker_configs(3)["cordoned.log.dirs"].value == "*"
    helm(kafka, 4, balance=SLOW)
    kafka.kill_operator()

    assert_at_rest(kafka)
    assert any("3" in replicas for _, replicas in placement(kafka).values())
    assert all(len(replicas) == 3 for _, replicas in placement(kafka).values())
    assert "DYNAMIC" not in kafka.tools.broker_configs(3)["cordoned.log.dirs"].source


@pytest.mark.timeout(1800)
def test_four_shrink_to_three_with_a_restart_in_between_though_the_operator_is_killed(kafka):
    helm(kafka, 4, drain=["orders-3"], balance=SLOW)
    await_copying(kafka)
    before = kafka.release.instances()
    kafka.override("one", {"brokers": ["orders-1"]}, {IDLE_KEY: fresh_idle_time()})
    kafka.await_condition("RestartPending")
    assert kafka.release.instances() == before
    kafka.kill_operator()
    await_webhook(kafka)
    helm(kafka, 4, "--wait", drain=["orders-3"], balance=USUAL)
    assert kafka.status()["brokers"][3]["state"] == "Drained"
    assert [pod for pod, run in kafka.release.instances().items() if run != before[pod]] == ["orders-1"]

    helm(kafka, 3, "--wait")
    wait_for("broker 3 to be unregistered", lambda: kafka.event_messages("BrokerUnregistered"), interval=1)
    assert_at_rest(kafka)
    assert all(sorted(replicas) == list("012") for _, replicas in placement(kafka).values())
