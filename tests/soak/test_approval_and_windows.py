"""Restarts of real brokers that wait for an approval or for a maintenance window."""

# ruff: noqa: F811
from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import IDLE_KEY
from tests.e2e.kafka.conftest import VALUES, cluster_under_a_producer, kafka  # noqa: F401


@pytest.fixture(scope="module")
def shared_cluster(sandbox):
    with cluster_under_a_producer(sandbox, VALUES, "-approval") as kafka:
        yield kafka


def test_a_pod_that_dies_while_approval_is_awaited_starts_on_its_last_good_file(kafka):
    old = kafka.tools.broker_configs(1)[IDLE_KEY].value
    kafka.patch(rollout={"approval": "Manual"})
    override, new = kafka.ask_for_restart_of("orders-1", also={"max.connections": 4000})
    kafka.await_condition("Ready", "AwaitingApproval")
    assert kafka.tools.broker_configs(1)["max.connections"].value == "4000"

    kafka.kubectl("delete", "pod", "orders-1")
    kafka.kubectl("wait", "pod/orders-1", "--for=create", "--for=condition=Ready", "--timeout=120s")
    kafka.await_condition("Ready", "AwaitingApproval")
    assert kafka.tools.broker_configs(1)[IDLE_KEY].value == old

    with kafka.watching_restarts() as restarted:
        kafka.annotate("approve", kafka.status()["revision"])
        kafka.await_applied(override)
    assert restarted == ["orders-1"]
    assert kafka.tools.broker_configs(1)[IDLE_KEY].value == str(new)
    kafka.assert_nothing_lost()


def test_a_restart_waits_for_its_window(kafka):
    opens = (datetime.now(UTC) + timedelta(seconds=70)).replace(second=0, microsecond=0)
    kafka.patch(rollout={"windows": [{"start": f"{opens:%H:%M}", "duration": "1h"}]})

    with kafka.watching_restarts() as restarted:
        override, _ = kafka.ask_for_restart_of("orders-0")
        kafka.await_condition("Ready", "AwaitingWindow", saying=f"{opens:%H:%M}")
        kafka.await_applied(override)

    assert restarted == ["orders-0"]
    assert (
        datetime.fromisoformat(kafka.namespace.get("pod/orders-0")["metadata"]["creationTimestamp"]) >= opens
    )
