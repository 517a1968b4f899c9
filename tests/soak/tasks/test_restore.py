"""docs/tasks/restore.md, and then the other ways to lose the operator's objects or volumes. The tests build
on each other.
"""

import re

import pytest

from devtools.waiting import wait_for
from tests.e2e.kafka.conftest import VALUES

OURS = "--selector=brokerconfig.dev/cluster=orders"
FOUR = {**VALUES, "main": {"replicas": 4}, "terminationGracePeriodSeconds": 5}


@pytest.fixture(scope="module")
def snapshots(kafka, open_page):
    """Gives the blocks that the page has left. The producer's record ends where the snapshots began."""
    page = open_page("restore.md")
    kafka.tools.shell("cp /tmp/payments.out /tmp/before-the-snapshots")
    page.follow("kind: VolumeSnapshot")
    kafka.assert_nothing_lost()
    kafka.traffic.stop()
    kafka.tools.shell("mv /tmp/before-the-snapshots /tmp/payments.out")
    return page.blocks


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


@pytest.mark.parametrize("operators_objects", ["kept", "lost"])
def test_the_cluster_is_taken_back_to_its_snapshots(kafka, open_page, snapshots, operators_objects):
    page, bootstrapped = open_page("restore.md"), quorum(kafka)
    page.blocks = list(snapshots)
    kafka.tools.run("kafka-topics", "--create", "--topic=after-the-snapshots")

    page.follow("helm uninstall")
    if operators_objects == "lost":
        kafka.kubectl("delete", "secrets,configmaps", OURS)
    page.follow("dataSource")
    page.follow("helm install")
    page.follow("condition=Applied")
    page.assert_finished()

    assert quorum(kafka) == bootstrapped
    assert "after-the-snapshots" not in kafka.tools.run("kafka-topics", "--list")
    assert_every_message_is_there(kafka)
    assert kafka.tools.run("kafka-topics", "--describe", "--under-replicated-partitions").strip() == ""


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
