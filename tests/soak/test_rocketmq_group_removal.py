"""A replica group of the chart is drained and removed, under a producer and a consumer."""

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.rocketmq.applications import Application, cluster_for_applications

TOPIC, GROUP = "payments", ["orders-b-0", "orders-b-1"]
SETUPS = {"rocketmq-rust": {}, "rocketmq": {"controllers": {"replicas": 1}}}


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("engine", SETUPS)
def test_a_group_is_drained_only_once_it_is_read_and_no_send_fails(sandbox, engine):  # noqa: F811
    def upgrade(**values):
        cluster.release.helm(cluster.values | values, "--force-conflicts")

    def states():
        return [broker["state"] for broker in cluster.status()["brokers"] if broker["name"] in GROUP]

    def permissions():
        return {group: leg["perm"] for group, leg in cluster.route_of(TOPIC).items()}

    def await_closed():
        cluster.await_condition("Reconciling", "Moving", "closed to writes, and")
        assert (permissions(), states()) == ({"orders-a": 6, "orders-b": 4}, ["Draining"] * 2)

    with cluster_for_applications(sandbox, f"drain-{engine}", engine, **SETUPS[engine]) as cluster:
        cluster.policy(TOPIC, partitions=2)
        cluster.await_applied(f"queuepolicy/{TOPIC}")
        shop = Application(cluster, "shop")
        shop.do("keep-sending", topic=TOPIC)
        instances = cluster.release.instances()

        upgrade(drain=GROUP)
        await_closed()
        upgrade(drain=[])
        cluster.await_applied()
        wait_for("the routes", lambda: permissions() == {"orders-a": 6, "orders-b": 6})

        upgrade(drain=GROUP)
        await_closed()
        assert cluster.release.instances() == instances
        cluster.kill_operator()
        cluster.await_condition("Stalled", "WouldDiscard", f"of {TOPIC} that no consumer group reads")
        # Suspended, so that it is the file that keeps the broker closed.
        cluster.patch(suspend=True)
        cluster.kubectl("delete", "pod/orders-b-0")
        cluster.kubectl("wait", "pod/orders-b-0", "--for=create", "--for=condition=Ready", "--timeout=180s")
        assert cluster.config_of("orders-b-0")["brokerPermission"] == "4"
        cluster.patch(suspend=False)

        cluster.await_names()
        shop.do("consume", topic=TOPIC, group="billing")
        cluster.await_applied()
        assert states() == ["Drained"] * 2
        upgrade(groups=[{"name": "a"}], drain=[])
        cluster.await_applied()

        sent = shop.messages("sent")
        wait_for("every message to be read", lambda: sent <= shop.messages("received"), interval=1)
        print(f"{len(sent)} messages")
        assert shop.failures() == []
        assert cluster.event_messages("DriftRepaired") == []
