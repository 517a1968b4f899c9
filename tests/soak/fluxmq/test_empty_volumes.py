import pytest

from tests.e2e.cluster import fresh_namespace
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.fluxmq.cluster import FluxMQ


@pytest.mark.parametrize(
    "real", [False, pytest.param(True, marks=pytest.mark.real_fluxmq)], ids=["stand-ins", "real"]
)
def test_members_that_come_back_empty_found_no_second_quorum_with_our_objects_lost(sandbox, real):  # noqa: F811
    with fresh_namespace(sandbox, "fluxmq-empty") as namespace:
        flux = FluxMQ(namespace, real)
        flux.install()

        flux.kubectl("delete", "pvc", "data-orders-1", "data-orders-2", "--wait=false")
        flux.kubectl("delete", "pod", "orders-1", "orders-2", "--grace-period=1")
        flux.await_condition("Stalled", "EmptyVolume", saying="orders-1, orders-2 came back empty")

        flux.namespace.run("helm", "uninstall", "orders", "--wait", input=None, check=True)
        flux.kubectl("delete", "pods", "--all", "--grace-period=1")
        flux.kubectl("delete", "secrets,configmaps", "--selector=brokerconfig.dev/cluster")
        flux.release.helm(flux.values)
        flux.await_condition("Stalled", "EmptyVolume", saying="orders-1, orders-2 came back empty")
        assert flux.inside("orders-1", "ls", "/var/lib/fluxmq") == ""
