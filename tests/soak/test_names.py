"""Kafka in pods that cannot resolve the short names, and then no name at all."""

import pytest

from devtools.sandbox.state import NODE_ADDRESS
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace

# With no search list, the stand-in's glibc does what musl does where ndots is low.
VALUES = {
    "dnsPolicy": "None",
    "dnsConfig": {"nameservers": [NODE_ADDRESS], "options": [{"name": "ndots", "value": "2"}]},
    "config": {"log.cleaner.dedupe.buffer.size": "16Mi"},
}


@pytest.mark.timeout(1800)
def test_brokers_use_their_full_names_and_the_status_tells_of_one_that_is_gone(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "full-names") as kafka:
        kafka.release.helm(VALUES)
        kafka.await_applied(timeout=150)

        # Before the restart, since a broker that crashes just after one is rolled back.
        kafka.kubectl("delete", "service", "orders")
        kafka.kubectl("delete", "pods", *kafka.brokers, "--grace-period=1", "--wait=false")
        advice = "cannot be resolved; if that pod runs, set publishNotReadyAddresses: true"
        print(kafka.await_condition("Ready", status="False", saying=advice))
        print(kafka.await_condition("Stalled", "StartFailed", saying=advice, timeout=300))

        kafka.release.helm(VALUES)
        kafka.await_applied()

        kafka.tools.start()
        kafka.start_traffic()
        assert kafka.running_values("advertised.listeners")[0].startswith(
            "PLAINTEXT://orders-0.orders.full-names.svc.cluster.local:9092"
        )
        with kafka.watching_restarts() as restarted:
            kafka.await_applied(kafka.ask_for_restart_of("orders-1")[0])
            kafka.await_applied()
        assert restarted == ["orders-1"]
        kafka.assert_nothing_lost()
