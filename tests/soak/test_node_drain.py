"""A node drain evicts with no regard for Kafka. The guard and the PodDisruptionBudget each hold it back."""

import json
from contextlib import contextmanager

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES

# The probe gives up on an operator that it has not heard from for 60 s.
LONGER_THAN_A_LAPSE = 70


def is_evicted(kafka, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{kafka.namespace.name}/pods/{pod}/eviction"
    answer = kafka.kubectl("create", "--raw", path, "--filename=-", input=json.dumps(eviction), check=False)
    assert answer.returncode == 0 or "TooManyRequests" in answer.stderr, answer.stderr
    return answer.returncode == 0


def budget_allows(kafka):
    return kafka.namespace.get("poddisruptionbudget/orders")["status"]["disruptionsAllowed"] > 0


@contextmanager
def new_pods_cannot_fetch(kafka):
    """In the sandbox's own network, the brokers' port is open only to the pods that exist now."""
    run = kafka.namespace.sandbox.run
    pods = kafka.namespace.get("pods")["items"]
    operators = json.loads(run("kubectl", "--namespace=brokerconfig", "get", "pods", "--output=json").stdout)
    known = ",".join(filter(None, (pod["status"].get("podIP") for pod in pods + operators["items"])))
    brokers = ",".join(pod["status"]["podIP"] for pod in pods if pod["metadata"]["name"] in kafka.brokers)
    port = ("FORWARD", "-d", brokers, "-p", "tcp", "--dport", "9092")
    rules = [(*port, "-j", "DROP"), (*port, "-s", known, "-j", "ACCEPT")]
    for rule in rules:
        run("iptables", "--insert", *rule)
    try:
        yield
    finally:
        for rule in rules:
            run("iptables", "--delete", *rule)


def await_new_process(kafka, pod, earlier):
    def has_started():
        is_new = kafka.release.instances().get(pod, earlier) != earlier
        return is_new and "Kafka Server started" in kafka.kubectl("logs", pod, check=False).stdout

    wait_for(f"a new {pod}", has_started, 180, interval=1)


def await_all_ready(kafka):
    waited = kafka.kubectl(
        "wait",
        *(f"pod/{pod}" for pod in kafka.brokers),
        "--for=condition=Ready",
        "--timeout=200s",
        check=False,
    )
    assert waited.returncode == 0, kafka.describe()


def stop_all_at_once(kafka):
    before = kafka.release.instances()
    kafka.kubectl("delete", "pods", *kafka.brokers, "--grace-period=1", "--wait=false")
    for pod in kafka.brokers:
        await_new_process(kafka, pod, before[pod])


@pytest.mark.timeout(1800)
def test_a_broker_counts_as_away_until_it_has_caught_up_and_needs_no_operator_to_be_ready(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "node-drain") as kafka:
        kafka.release.helm(VALUES, "--wait")
        kafka.tools.start()
        kafka.start_traffic()

        before = kafka.release.instances()
        with new_pods_cannot_fetch(kafka):
            wait_for("the first eviction", lambda: is_evicted(kafka, "orders-0"), interval=1)
            await_new_process(kafka, "orders-0", before["orders-0"])
            assert "payments" in kafka.tools.run(
                "kafka-topics", "--describe", "--under-replicated-partitions"
            )
            with pytest.raises(TimeoutError):
                wait_for(
                    "an eviction",
                    lambda: budget_allows(kafka) or is_evicted(kafka, "orders-1"),
                    LONGER_THAN_A_LAPSE,
                    interval=2,
                )

        wait_for("the second eviction", lambda: is_evicted(kafka, "orders-1"), interval=1)
        await_new_process(kafka, "orders-1", before["orders-1"])
        await_all_ready(kafka)
        kafka.traffic.await_progress()
        tally = kafka.traffic.tally()
        assert (tally.failed, tally.lost) == (0, 0)

        stop_all_at_once(kafka)
        await_all_ready(kafka)

        # To the pods, that is an operator that is down.
        kafka.patch(suspend=True)
        stop_all_at_once(kafka)
        await_all_ready(kafka)
        pods = kafka.namespace.get("pods", *kafka.brokers)["items"]
        assert [pod["metadata"].get("annotations") for pod in pods] == [None] * 3
