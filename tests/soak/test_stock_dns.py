"""Rolls of Kafka under the DNS of a stock cluster, which caches answers and denials for 30 s."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from devtools import REPO
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import IDLE_KEY, fresh_idle_time, kafka_namespace

JVM_DEFAULTS = "-Dsun.net.inetaddr.ttl=30 -Dsun.net.inetaddr.negative.ttl=10"
MIN_ISR = 2
CONFIG = {
    "log.cleaner.dedupe.buffer.size": "16Mi",
    # Kafka gives partitions back by itself too, and by default that meets only one restart in ten.
    "leader.imbalance.check.interval.seconds": 5,
}
# The default of two minutes would hide a partition that takes no write for one.
IMPATIENT_PRODUCER = "delivery.timeout.ms=20000\nrequest.timeout.ms=10000\n"


@contextmanager
def watching_partitions(kafka):
    """Yields a list that afterwards has each state that a broker has reported."""
    states = []
    script = Path(__file__).with_name("partition_watch.py")
    command = ("env", f"PYTHONPATH={REPO / 'dev'}", sys.executable, script, kafka.namespace.name)
    with kafka.namespace.sandbox.popen(*command) as watch:
        try:
            states.append(json.loads(watch.stdout.readline()))
            yield states
        finally:
            watch.terminate()
            states += map(json.loads, watch.stdout)
            print(*states, sep="\n")


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("namespace", "env"),
    [("stock-dns-kafka", []), ("stock-dns-jvm", [{"name": "KAFKA_OPTS", "value": JVM_DEFAULTS}])],
    ids=["our_jvm_cache", "default_jvm_cache"],
)
def test_a_roll_fails_no_send_and_leaves_no_partition_under_min_isr(sandbox, namespace, env):  # noqa: F811
    with kafka_namespace(sandbox, namespace) as kafka:
        kafka.release.helm({"env": env, "config": CONFIG}, "--wait")
        kafka.tools.start(IMPATIENT_PRODUCER)
        kafka.start_traffic()

        with watching_partitions(kafka) as states, kafka.watching_restarts() as restarted:
            kafka.patch(config={IDLE_KEY: fresh_idle_time()})
            kafka.await_applied()

        kafka.traffic.await_progress()
        kafka.tools.write("/tmp/client.properties", "")
        tally = kafka.traffic.tally()
        print(tally)
        assert {
            "failed": tally.failed,
            "lost": tally.lost,
            "smallest ISR": min(len(isr) for state in states for _, isr in state["partitions"].values()),
            "served under a stale name": sorted({state["pod"] for state in states if state["stale"]}),
            "restarted": sorted(restarted),
            "rollbacks": kafka.event_messages("RollingBack"),
        } == {
            "failed": 0,
            "lost": 0,
            "smallest ISR": MIN_ISR,
            "served under a stale name": [],
            "restarted": kafka.brokers,
            "rollbacks": [],
        }
