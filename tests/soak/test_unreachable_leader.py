"""A broker that leads nothing cannot be checked during its restart, and is found out only when it does."""

import pytest

from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES

# Each follower dials itself.
WRONG = {"advertised.listeners": "PLAINTEXT://127.0.1.1:9092,CONTROLLER://$(POD_FQDN):9093"}


@pytest.mark.timeout(1800)
def test_a_revert_restarts_the_last_replica_in_sync_since_the_others_would_never_catch_up(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "late-leader") as kafka:
        kafka.release.helm({**VALUES, "drift": {"interval": "2s"}}, "--wait")
        kafka.tools.start()
        override = kafka.override("wrong", {"brokers": ["orders-1"]}, WRONG)
        kafka.await_applied(override)
        # After a change of a live key, the broker is not rolled back by itself.
        kafka.configure({"compression.type": "zstd"})

        kafka.tools.run("kafka-topics", "--create", "--topic=a", "--replica-assignment=1:0:2", via="orders-0")
        kafka.await_condition("Reconciling", "UnderMinIsr", saying="under min.insync.replicas: a-0")

        with kafka.watching_restarts() as restarted:
            kafka.kubectl("delete", override)
            kafka.await_condition("Applied", timeout=240)
        assert restarted == ["orders-1"]
