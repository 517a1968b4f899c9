"""No live key takes the cluster down. Each case runs under a producer with acks=all."""

import json
import re
from contextlib import contextmanager

import pytest

from devtools.driving.tools import Reported

LIMIT, BUFFER = "max.connections", "log.cleaner.dedupe.buffer.size"


def log_of(kafka, broker):
    return kafka.kubectl("logs", broker).stdout


def brokers_that_got(kafka, key, value):
    """A node logs every config record that it is sent."""
    record = re.compile(rf"Updating (?:node|cluster) .*\b{re.escape(key)} -> {value}\b")
    return [broker for broker in kafka.brokers if record.search(log_of(kafka, broker))]


@contextmanager
def idle_clients(kafka, count):
    """That many connections to each broker, each of which is opened again when the broker closes it."""
    hosts = " ".join(kafka.release.address(broker) for broker in kafka.brokers)
    kafka.tools.shell(
        "touch /tmp/clients; [ -p /tmp/silence ] || mkfifo /tmp/silence\n"
        f"for host in {hosts}; do for client in $(seq {count}); do\n"
        "  while [ -f /tmp/clients ]; do nc $host 9092 0<>/tmp/silence & echo $! >> /tmp/clients; wait; done "
        "> /dev/null 2>&1 < /dev/null &\n"
        "done; done"
    )
    try:
        yield
    finally:
        kafka.tools.shell("mv /tmp/clients /tmp/pids; kill $(cat /tmp/pids); rm -f /tmp/clients", check=False)


@pytest.mark.parametrize(
    ("key", "value"), [(LIMIT, 1), ("max.connections.per.ip", 1), ("message.max.bytes", 10)]
)
def test_a_value_that_can_never_work_is_denied(kafka, key, value):
    patch = json.dumps({"spec": {"config": {key: value}}})
    answer = kafka.kubectl(
        "patch", kafka.reference, "--dry-run=server", "--type=merge", "--patch", patch, check=False
    )

    assert answer.returncode != 0
    assert re.search(rf"{re.escape(key)}.*must be at least", answer.stderr)


def test_a_connection_limit_that_shuts_clients_out_is_taken_back_from_one_broker(kafka):
    leader = kafka.active_controller()
    with kafka.watching_restarts() as restarted, idle_clients(kafka, 35):
        kafka.patch(config={LIMIT: 28})
        stalled = kafka.await_condition("Stalled", "RolledBack", saying=f"{LIMIT}=28 was taken back")
        kafka.traffic.await_progress()
        files = kafka.files()
        limits = set(kafka.running_values(LIMIT))

    (canary,) = brokers_that_got(kafka, LIMIT, 28)
    assert canary in stalled["message"]
    assert canary != f"orders-{leader}"
    assert (restarted, limits) == ([], {"2147483647"})
    assert not any(f"{LIMIT}=" in text for text in files.values())

    kafka.configure({LIMIT: 5000})
    reported = kafka.tools.all_broker_configs()
    assert [configs[LIMIT] for configs in reported.values()] == [
        Reported("5000", "DYNAMIC_BROKER_CONFIG")
    ] * 3
    kafka.configure({LIMIT: None})
    kafka.assert_nothing_lost()


def test_a_cleaner_buffer_that_the_heap_cannot_hold_is_taken_back_from_one_broker(kafka):
    with kafka.watching_restarts() as restarted:
        kafka.patch(config={BUFFER: "1Gi"})
        stalled = kafka.await_condition("Stalled", "RolledBack", saying=f"{BUFFER}={2**30} was taken back")
        files = kafka.files()
        kafka.configure({BUFFER: "16Mi"})

    (canary,) = brokers_that_got(kafka, BUFFER, 2**30)
    assert f"{canary} did not serve with it: it logged java.lang.OutOfMemoryError" in stalled["message"]
    assert "log-cleaner-thread-0]: Starting" in log_of(kafka, canary).rpartition("OutOfMemoryError")[2]
    assert not any(f"{BUFFER}={2**30}" in text for text in files.values())
    assert restarted == []
    kafka.traffic.await_progress()


def test_an_unknown_logger_stalls_its_override_alone(kafka):
    override = kafka.override("mistyped", {"all": True}, {"log4j.logger.no.such": "DEBUG"})
    kafka.await_condition("Stalled", "Rejected", saying="log4j.logger.no.such", reference=override)

    kafka.patch(config={"log.cleaner.backoff.ms": 16000})
    kafka.await_applied(timeout=30)
    kafka.configure({"log.cleaner.backoff.ms": None})

    assert kafka.namespace.condition(override, "Stalled")["status"] == "True"


def test_a_size_limit_below_what_producers_send_is_taken_back(kafka):
    kafka.tools.run("kafka-topics", "--create", "--topic=large", "--partitions=1", "--replication-factor=3")
    kafka.tools.shell(
        "head -c 200000 /dev/zero | tr '\\0' x | /opt/kafka/bin/kafka-console-producer.sh "
        f"--bootstrap-server {kafka.tools.bootstrap} --topic large"
    )

    kafka.patch(config={"message.max.bytes": 100_000})
    stalled = kafka.await_condition("Stalled", "RolledBack", saying="message.max.bytes=100000 was taken back")
    kafka.configure({"message.max.bytes": 300_000})
    kafka.configure({"message.max.bytes": None})

    assert re.search(r"it would refuse the batches of 200\d{3} bytes that large got", stalled["message"])
    assert len(brokers_that_got(kafka, "message.max.bytes", 100_000)) == 1
    kafka.traffic.await_progress()
