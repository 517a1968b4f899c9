"""RocketMQ nodes that come back empty."""

from devtools.sandbox.images import rocketmq as images
from tests.e2e.cluster import fresh_namespace
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.rocketmq.cluster import ENVIRONMENT, SMALL_STORE, RocketMQ


def install(namespace, engine, **values):
    cluster = RocketMQ(namespace, engine)
    common = {"engine": engine, "config": SMALL_STORE, "env": ENVIRONMENT, "groups": [{"name": "a"}]}
    cluster.release.helm(common | values)
    cluster.await_applied(timeout=240)
    return cluster


def lose_volume(cluster, pod):
    cluster.kubectl("delete", "pvc", f"data-{pod}", "--wait=false")
    cluster.kubectl("delete", "pod", pod, "--grace-period=1")


def test_a_slave_whose_disk_is_replaced_is_reported_and_rejoins(sandbox):  # noqa: F811
    sandbox.load(images.rust_image())
    with fresh_namespace(sandbox, "rust-volumes") as namespace:
        cluster = install(namespace, "rocketmq-rust")
        cluster.restart_by_hand("orders-a-0")

        lose_volume(cluster, "orders-a-1")

        cluster.await_condition("Reconciling", saying="orders-a-1 came back with an empty volume")
        cluster.await_applied(timeout=120)
        assert cluster.event_messages("EmptyVolume") == ["orders-a-1 came back with an empty volume"]


def test_a_controller_quorum_that_comes_back_empty_stays_down(sandbox):  # noqa: F811
    sandbox.load(images.java_image())
    with fresh_namespace(sandbox, "java-volumes") as namespace:
        cluster = install(namespace, "rocketmq", controllers={"replicas": 1}, brokers={"replicas": 1})
        cluster.restart_by_hand("orders-controller-0")
        assert cluster.event_messages("EmptyVolume") == []

        lose_volume(cluster, "orders-controller-0")

        cluster.await_condition("Stalled", "EmptyVolume", saying="every voter came back with an empty volume")
        assert "Starting" not in cluster.kubectl("logs", "orders-controller-0").stdout
