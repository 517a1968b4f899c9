"""Restarts that go wrong, on three brokers and a controller under a producer."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka import conftest
from tests.e2e.kafka.cluster import IDLE_KEY, fresh_idle_time, kafka_namespace

BROKERS = {"pools": ["main"]}
VALUES = {
    **conftest.VALUES,
    "controllers": {"replicas": 1},
    "env": [{"name": "KAFKA_OPTS", "value": "-XX:+ExitOnOutOfMemoryError"}],
}


@pytest.fixture(scope="module")
def installed(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "recovery") as kafka:
        kafka.release.helm(VALUES, "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        yield kafka


@pytest.fixture
def kafka(installed):
    yield installed
    installed.reset()
    installed.assert_nothing_lost()


def states(kafka):
    return {broker["name"]: broker["state"] for broker in kafka.status()["brokers"]}


@contextmanager
def announcing_a_huge_request(kafka):
    """Each second, to each broker. One that takes the size allocates it, and runs out of heap."""
    hosts = " ".join(map(kafka.release.address, kafka.brokers))
    send = rf"for host in {hosts}; do printf '\077\000\000\000' | nc -w 1 $host 9092; done"
    loop = f"while [ -f /tmp/huge ]; do {send}; sleep 1; done"
    kafka.tools.shell(f"touch /tmp/huge; ({loop}) > /dev/null 2>&1 < /dev/null &")
    try:
        yield
    finally:
        kafka.tools.shell("rm /tmp/huge")


def test_a_broker_that_fails_after_it_was_seen_serving_is_rolled_back(kafka):
    key = "socket.request.max.bytes"
    kafka.patch(rollout={"pause": "10m"})

    with kafka.watching_restarts() as restarted:
        override = kafka.override("huge", BROKERS, {key: "1Gi"})
        (back,) = wait_for("the first broker to be back", lambda: kafka.event_messages("Restarted"), 180)
        first = back.split()[0]
        with announcing_a_huge_request(kafka):
            stalled = kafka.await_condition("Stalled", "RolledBack", saying=f"{first} failed on {key}")
            wait_for("the last good file", lambda: states(kafka)[first] == "RestartPending", 180, 0.5)
        limits = kafka.running_values(key)
        kafka.kubectl("delete", override)
        kafka.await_applied()

    assert "OutOfMemoryError" in stalled["message"]
    assert (set(restarted), limits) == ({first}, ["104857600"] * 3)


def test_a_failed_template_quotes_the_container_and_a_revert_replaces_that_pod_alone(kafka):
    with kafka.watching_restarts() as restarted:
        kafka.release.helm({**VALUES, "main": {"heap": "-XX:+NoSuchOption"}})
        stalled = kafka.await_condition("Stalled", "StartFailed", saying="failed on its new pod template")
        kafka.release.helm(VALUES)
        kafka.await_applied()

    assert "NoSuchOption" in stalled["message"]
    assert set(restarted) == {stalled["message"].split()[0]}


def test_an_invalid_spec_stops_no_rollback_no_expiry_and_no_report(kafka):
    expiry = datetime.now(UTC) + timedelta(seconds=30)
    brief = kafka.override("brief", BROKERS, {"compression.type": "zstd"}, expiresAt=expiry.isoformat())
    kafka.await_applied(brief)
    before = kafka.release.instances()

    def gone():
        now = kafka.release.instances()
        return [pod for pod in kafka.brokers if now.get(pod) != before[pod]]

    kafka.patch(config={"replica.selector.class": "no.Such"})
    (first,) = wait_for("the first broker to go", gone, 180)
    kafka.kubectl("scale", "statefulset/orders-controllers", "--replicas=2")
    try:
        kafka.await_condition("Stalled", "InvalidConfig")
        assert "no.Such" in kafka.file_of(first), "the rollback came before the spec was invalid"
        wait_for("the rollback", lambda: "no.Such" not in kafka.file_of(first), 180, 0.5)
        wait_for("it to serve", lambda: states(kafka)[first] == "RestartPending", 180, 0.5)
        kafka.await_value("compression.type", dict.fromkeys(range(3), "producer"))

        assert kafka.namespace.condition(kafka.reference, "Stalled")["reason"] == "InvalidConfig"
        assert gone() == [first]
        assert set(kafka.brokers) <= set(states(kafka))
    finally:
        kafka.kubectl("scale", "statefulset/orders-controllers", "--replicas=1")
        kafka.patch(config={"replica.selector.class": None})


def test_with_the_ledger_lost_a_broker_that_is_down_gets_no_key_that_awaits_approval(kafka):
    timeout, idle = 10, fresh_idle_time()
    kafka.patch(rollout={"approval": "Manual", "timeout": f"{timeout}s"})
    kafka.override("idle", BROKERS, {IDLE_KEY: idle})
    kafka.await_condition("Ready", "AwaitingApproval")

    kafka.kubectl("delete", "pod", "orders-1")
    kafka.kubectl("wait", "pod/orders-1", "--for=create", "--for=jsonpath={.status.podIP}")
    with kafka.cut_off("orders-1"), kafka.watching_restarts(forecast=False) as restarted:
        kafka.kubectl("delete", "secret", "orders-state")
        kafka.kubectl("wait", "secret/orders-state", "--for=create")
        since = time.monotonic()
        wait_for("the timeout to pass twice", lambda: time.monotonic() - since > 2 * timeout, interval=1)
        files, meanwhile = kafka.files(), states(kafka)
    kafka.patch(rollout={"timeout": None})

    assert meanwhile["orders-1"] == "Unreachable"
    assert restarted == []
    assert not any(str(idle) in text for text in files.values())
