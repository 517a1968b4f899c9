import os
from contextlib import contextmanager

import pytest

from tests.e2e.kafka.cluster import kafka_namespace

# A broker stops and is unfenced in step with its heartbeats, so quick ones shorten every restart.
# Frequent looks for expired segments make a wrong retention delete at once.
VALUES = {
    "config": {
        "log.cleaner.dedupe.buffer.size": "16Mi",
        "broker.heartbeat.interval.ms": 500,
        "log.retention.check.interval.ms": 1000,
    }
}


@contextmanager
def cluster_under_a_producer(sandbox, values, suffix=""):
    with kafka_namespace(sandbox, os.environ.get("BROKERCONFIG_TEST_NAMESPACE", "shared") + suffix) as kafka:
        kafka.release.helm(values, "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        yield kafka


@pytest.fixture(scope="session")
def shared_cluster(sandbox):
    with cluster_under_a_producer(sandbox, VALUES) as kafka:
        yield kafka


@pytest.fixture
def kafka(shared_cluster):
    """Three combined nodes under a producer."""
    yield shared_cluster
    shared_cluster.reset()
