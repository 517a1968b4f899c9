"""The guards on three real nodes under a producer. The tests build on each other."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.soak.test_node_drain import await_all_ready, await_new_process, is_evicted
from tests.soak.test_stock_dns import watching_partitions

NO_BUDGET = {**VALUES, "podDisruptionBudget": {"enabled": False}}
# For a new leader, and a new active controller, on a busy machine.
LONGEST_PAUSE = 10


@pytest.fixture(scope="module")
def kafka(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "guards") as kafka:
        kafka.release.helm(NO_BUDGET, "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        yield kafka


@contextmanager
def writes_never_stop(kafka):
    earlier = len(acknowledgements(kafka))
    try:
        with watching_partitions(kafka) as views:
            yield
    except TimeoutError as error:
        raise AssertionError(f"{error}\n{kafka.describe()}") from None
    kafka.traffic.await_progress()
    times = acknowledgements(kafka)[earlier - 1 :]
    pause = max(later - first for first, later in itertools.pairwise(times))
    fewest = min(len(in_sync) for view in views for _, in_sync in view["partitions"].values())
    tally = kafka.traffic.tally()
    print(f"in {times[-1] - times[0]:.0f} s: longest pause {pause:.1f} s, smallest ISR {fewest}, {tally}")
    assert (fewest, tally.failed, tally.lost) == (2, 0, 0), views
    assert pause < LONGEST_PAUSE


def acknowledgements(kafka):
    lines = kafka.tools.shell("grep producer_send_success /tmp/payments.out").stdout.splitlines()[:-1]
    return [json.loads(line)["timestamp"] / 1000 for line in lines]


def evict(kafka, pod):
    wait_for(f"{pod} to go", lambda: is_evicted(kafka, pod), 400, interval=1)
    for other in kafka.namespace.get("pods", *(set(kafka.brokers) - {pod}))["items"]:
        name = other["metadata"]["name"]
        assert "deletionTimestamp" not in other["metadata"], f"{pod} went with {name}"
        assert "Kafka Server started" in kafka.kubectl("logs", name).stdout, (
            f"{pod} went before {name} was back"
        )


def evict_all(kafka, after_the_first=lambda: None):
    """At once, as a drain of their common node would, but retrying much sooner."""
    before = kafka.release.instances()
    with ThreadPoolExecutor() as pool:
        evictions = [pool.submit(evict, kafka, pod) for pod in kafka.brokers]
        wait_for("the first eviction", lambda: any(eviction.done() for eviction in evictions))
        after_the_first()
        for eviction in evictions:
            eviction.result()
    for pod in kafka.brokers:
        await_new_process(kafka, pod, before[pod])
    await_all_ready(kafka)
    kafka.await_applied()


@pytest.mark.timeout(1800)
def test_with_no_budget_evictions_of_all_brokers_never_stop_writes(kafka):
    with writes_never_stop(kafka):
        evict_all(kafka)


@pytest.mark.timeout(1800)
def test_nor_do_they_with_the_charts_budget_when_the_operator_is_killed(kafka):
    kafka.release.helm(VALUES, "--wait")

    with writes_never_stop(kafka):
        evict_all(kafka, after_the_first=kafka.kill_operator)


@pytest.mark.timeout(1800)
def test_the_chart_lowers_replicas_only_after_a_drain(kafka):
    def values(replicas, *drain):
        return {**VALUES, "main": {"replicas": replicas}, "drain": drain}

    kafka.release.helm(values(4), "--wait")
    kafka.tools.run("kafka-topics", "--create", "--topic=wide", "--replica-assignment=3:0:1")

    with kafka.watching_restarts() as restarted:
        refused = kafka.release.helm(values(3), check=False)
        assert "orders-3 holds replicas of wide-0. Add orders-3 to spec.drain" in refused.stderr
        refused = kafka.release.helm(values(3, "orders-3"), check=False)
        assert "in a change of its own" in refused.stderr

        kafka.release.helm(values(4, "orders-3"), "--wait")
        assert kafka.status()["brokers"][3]["state"] == "Drained"
        kafka.release.helm(values(3), "--wait")
        kafka.kubectl("wait", "pod/orders-3", "--for=delete", "--timeout=120s")
        kafka.await_applied()

    assert restarted == []
    assert "orders-2 holds replicas" in kafka.release.helm(values(2), check=False).stderr
    kafka.assert_nothing_lost()
