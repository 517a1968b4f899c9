"""A cluster of its own: one controller apart from the brokers."""

import pytest

from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import IDLE_KEY, fresh_idle_time, kafka_namespace
from tests.e2e.kafka.conftest import VALUES


def values(brokers=2, controller_config=None):
    return {
        **VALUES,
        "main": {"replicas": brokers},
        "controllers": {"replicas": 1, "config": controller_config or {}},
    }


@pytest.fixture(scope="module")
def kafka(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "pools") as kafka:
        kafka.release.helm(values(), "--wait")
        kafka.tools.start()
        kafka.start_traffic(replicas=2)
        yield kafka


def controller_reports(kafka, key):
    address = f"{kafka.release.address('orders-controllers-0')}:9093"
    described = kafka.tools.shell(
        f"/opt/kafka/bin/kafka-configs.sh --bootstrap-controller {address} --describe --all --broker 1000"
    )
    return next(
        line.split()[0].partition("=")[2] for line in described.stdout.splitlines() if f" {key}=" in line
    )


def test_a_pools_keys_reach_only_that_pool(kafka):
    idle = fresh_idle_time()
    with kafka.watching_restarts() as restarted:
        kafka.release.helm(values(controller_config={"num.io.threads": 2}), "--wait")
    assert restarted == []
    assert controller_reports(kafka, "num.io.threads") == "2"

    with kafka.watching_restarts() as restarted:
        kafka.release.helm(values(controller_config={"num.io.threads": 2, IDLE_KEY: idle}), "--wait")

    assert restarted == ["orders-controllers-0"]
    assert controller_reports(kafka, IDLE_KEY) == str(idle)
    assert kafka.tools.values_of("num.io.threads") == {0: "8", 1: "8"}
    kafka.assert_nothing_lost()


def test_scaling_the_brokers_restarts_nobody(kafka):
    with kafka.watching_restarts() as restarted:
        kafka.kubectl("scale", "statefulset/orders", "--replicas=3")
        kafka.await_condition("Applied", saying="4 brokers")
        grown = kafka.tools.values_of("default.replication.factor")
        kafka.tools.run("kafka-topics", "--create", "--topic=wide", "--replica-assignment=0:1:2")

        kafka.patch(drift={"interval": "2s"})
        refused = kafka.kubectl("scale", "statefulset/orders", "--replicas=2", check=False)
        assert "orders-2 holds replicas of wide-0" in refused.stderr
        kafka.kubectl("annotate", "statefulset/orders", "brokerconfig.dev/allow-scale-to=2")
        kafka.kubectl("scale", "statefulset/orders", "--replicas=2")
        stalled = kafka.await_condition("Stalled", "BrokerRemoved")
        kafka.tools.run("kafka-topics", "--delete", "--topic=wide")
        kafka.await_applied()

    assert restarted == []
    assert grown == {0: "2", 1: "2", 2: "2"}
    assert "node 2 is in no pool but holds replicas of wide-0" in stalled["message"]
