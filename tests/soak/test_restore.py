"""A cluster of its own, which loses first the operator's objects and then its volumes. The tests build on
each other.
"""

import re

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES

OURS = "--selector=brokerconfig.dev/cluster=orders"
FOUR = {**VALUES, "main": {"replicas": 4}, "terminationGracePeriodSeconds": 5}


@pytest.fixture(scope="module")
def kafka(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "restore") as kafka:
        kafka.release.helm({**FOUR, "main": {"replicas": 3}})
        kafka.await_applied(timeout=150)
        kafka.tools.start()
        kafka.start_traffic()
        kafka.traffic.stop()
        yield kafka


def quorum(kafka):
    described = kafka.tools.run("kafka-metadata-quorum", "describe", "--status")
    voters = re.findall(r'"id": (\d+)', re.search(r"CurrentVoters:.*", described)[0])
    return re.search(r"ClusterId:\s+(\S+)", described)[1], sorted(map(int, voters))


def assert_every_message_is_there(kafka):
    tally = kafka.traffic.tally()
    assert tally.acknowledged > 0
    assert tally.lost == 0


def lose_volumes(kafka, *pods):
    kafka.kubectl("delete", "pvc", *(f"data-{pod}" for pod in pods), "--wait=false")
    kafka.kubectl("delete", "pod", *pods, "--grace-period=1")


def test_a_scaled_cluster_is_installed_again_on_its_volumes_alone(kafka):
    bootstrapped = quorum(kafka)
    kafka.release.helm(FOUR)
    kafka.await_condition("Applied", saying="4 brokers")

    kafka.namespace.run("helm", "uninstall", "orders", input=None, check=True)
    wait_for("the pods to go", lambda: not kafka.release.instances(), interval=1)
    kafka.kubectl("delete", "secrets,configmaps", OURS)
    kafka.release.helm(FOUR)
    kafka.await_condition("Applied", saying="4 brokers")

    assert quorum(kafka) == (bootstrapped[0], [0, 1, 2])
    assert "process.roles=broker\n" in kafka.file_of("orders-3")
    assert_every_message_is_there(kafka)


def test_two_empty_voters_wait_for_a_person_and_then_take_what_the_third_has(kafka):
    bootstrapped = quorum(kafka)
    lose_volumes(kafka, "orders-1", "orders-2")
    stalled = kafka.await_condition("Stalled", "EmptyVolume", saying="orders-1, orders-2 came back empty")
    assert "Formatting" not in kafka.kubectl("logs", "orders-1").stdout

    kafka.annotate("format", stalled["message"].rpartition("=")[2])
    kafka.await_condition("Applied", saying="4 brokers")

    assert quorum(kafka) == bootstrapped
    assert_every_message_is_there(kafka)


def test_voters_that_are_all_empty_found_nothing(kafka):
    lose_volumes(kafka, "orders-0", "orders-1", "orders-2")

    kafka.await_condition("Stalled", "EmptyVolume", saying="every voter came back with an empty volume")

    assert "start-permits" not in kafka.files()
    for pod in kafka.brokers:
        assert kafka.kubectl("exec", pod, "--", "ls", "/var/lib/kafka/data").stdout == ""
