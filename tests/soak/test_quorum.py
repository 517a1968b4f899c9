"""Kafka's voters change under an acks=all producer, and the operator is killed once in each scenario."""

import json
import re
import time
from contextlib import contextmanager

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES

pytestmark = pytest.mark.timeout(1800)

QUICK = {**VALUES, "terminationGracePeriodSeconds": 20}


@contextmanager
def under_a_producer(sandbox, name, values, replicas=3):  # noqa: F811
    with kafka_namespace(sandbox, name) as kafka:
        kafka.release.helm(values)
        kafka.await_applied(timeout=240)
        kafka.tools.start()
        kafka.start_traffic(replicas)
        began = time.monotonic()
        try:
            yield kafka
        finally:
            print(f"{time.monotonic() - began:.0f} s\n{kafka.describe()}")
        kafka.assert_nothing_lost()
        print(kafka.traffic.tally())


def voters(kafka):
    """Each voter's directory id, by Kafka's own tool. A static quorum has none."""
    described = kafka.tools.run("kafka-metadata-quorum", "describe", "--status")
    listed = json.loads(re.search(r"CurrentVoters:\s*(.*)", described)[1])
    return {voter["id"]: voter.get("directoryId") for voter in listed}


def states(kafka):
    return {broker["name"]: broker["state"] for broker in kafka.status()["brokers"]}


def await_event(kafka, reason):
    wait_for(f"the Event {reason}", lambda: kafka.event_messages(reason), timeout=240, interval=0.3)


def test_a_voters_volume_is_replaced(sandbox):  # noqa: F811
    with under_a_producer(sandbox, "voter-volume", QUICK) as kafka:
        before = voters(kafka)

        with kafka.watching_restarts(forecast=False) as restarted:
            kafka.kubectl("delete", "pvc", "data-orders-1", "--wait=false")
            kafka.kubectl("delete", "pod", "orders-1")
            kafka.await_condition("Reconciling", saying="orders-1 came back with an empty")
            kafka.kill_operator()
            kafka.await_applied(timeout=240)

        after = voters(kafka)
        assert restarted == ["orders-1"]
        assert [node for node in (0, 1, 2) if after[node] != before[node]] == [1]
        assert kafka.event_messages("EmptyVolume") == ["orders-1 came back with an empty volume"]
        assert kafka.event_messages("CaughtUp") == ["orders-1 has caught up on its new volume"]

        # The new vote counts: the quorum goes on without a founder.
        kafka.restart_by_hand("orders-0")


def test_three_controllers_become_five_and_then_three(sandbox):  # noqa: F811
    def values(controllers, drain=()):
        pools = {"main": {"replicas": 2}, "controllers": {"replicas": controllers}}
        return {**QUICK, **pools, "drain": list(drain)}

    leaving = ["orders-controllers-3", "orders-controllers-4"]
    with under_a_producer(sandbox, "five-voters", values(3), replicas=2) as kafka:
        founders = voters(kafka)

        with kafka.watching_restarts() as restarted:
            kafka.release.helm(values(5))
            await_event(kafka, "VoterAdded")
            kafka.kill_operator()
            kafka.await_condition("Applied", saying="7 brokers", timeout=240)
            assert sorted(voters(kafka)) == [1000, 1001, 1002, 1003, 1004]

            kafka.release.helm(values(5, leaving))
            kafka.await_applied(timeout=240)
            assert [name for name, state in states(kafka).items() if state == "Drained"] == leaving
            assert voters(kafka) == founders

            kafka.release.helm(values(3, leaving))
            kafka.await_condition("Applied", saying="5 brokers")
            kafka.release.helm(values(3))
            kafka.await_applied()

        assert restarted == []
        assert "controllers-3" not in kafka.file_of("orders-0")
        kafka.restart_by_hand(f"orders-controllers-{kafka.active_controller() - 1000}")


def test_a_static_quorum_becomes_dynamic_when_asked(sandbox):  # noqa: F811
    with under_a_producer(sandbox, "to-dynamic", {**QUICK, "features": {"kraft.version": 0}}) as kafka:
        assert voters(kafka) == dict.fromkeys((0, 1, 2))

        with kafka.watching_restarts() as restarted:
            kafka.release.helm({**QUICK, "features": {"kraft.version": 1}})
            await_event(kafka, "Restarting")
            kafka.kill_operator()
            kafka.await_applied()

        assert sorted(restarted) == kafka.brokers
        assert all(voters(kafka).values())
        assert kafka.running_values("controller.quorum.voters") == [""] * 3
