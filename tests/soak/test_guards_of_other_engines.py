"""The guards on real RocketMQ brokers and on FluxMQ's stand-ins, with no PodDisruptionBudget to help."""

import pytest

from devtools.waiting import wait_for
from tests.e2e.cluster import fresh_namespace
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.fluxmq.cluster import FluxMQ
from tests.e2e.rocketmq.cluster import installed
from tests.soak.test_node_drain import is_evicted

NO_BUDGET = {"podDisruptionBudget": {"enabled": False}}


def refusal_of_scaling(cluster, name, replicas):
    scale = ("scale", f"statefulset/{name}", f"--replicas={replicas}", "--dry-run=server")
    return cluster.kubectl(*scale, check=False).stderr


def evict_in_turn(cluster, first, second):
    before = cluster.release.instances()
    wait_for(f"{first} to go", lambda: is_evicted(cluster, first), interval=2)
    assert not is_evicted(cluster, second)
    wait_for(f"{second} to go", lambda: is_evicted(cluster, second), 240, interval=2)
    assert cluster.release.instances()[first] != before[first]
    wait_for("its new pod", lambda: cluster.release.instances().get(second, before[second]) != before[second])
    cluster.kubectl("wait", f"pod/{second}", "--for=condition=Ready", "--timeout=180s")
    cluster.await_applied()


@pytest.mark.timeout(1200)
def test_rocketmq_keeps_its_masters_and_loses_them_one_at_a_time(sandbox):  # noqa: F811
    with installed(sandbox, "guards-rocketmq", "rocketmq", **NO_BUDGET) as cluster:
        assert "Add orders-b-0 to spec.drain" in refusal_of_scaling(cluster, "orders-b", 0)
        assert refusal_of_scaling(cluster, "orders-b", 1) == ""
        assert refusal_of_scaling(cluster, "orders-nameserver", 0) == ""
        one_group = cluster.release.helm(cluster.values | {"groups": [{"name": "a"}]}, check=False)
        assert "StatefulSet orders-b cannot lose orders-b-0" in one_group.stderr
        assert "deletionTimestamp" not in cluster.namespace.get("statefulset/orders-b")["metadata"]

        evict_in_turn(cluster, "orders-a-0", "orders-b-0")

        print(cluster.drive(do="count"))
        cluster.assert_nothing_lost()


@pytest.mark.timeout(1200)
def test_fluxmq_keeps_its_members_and_loses_them_one_at_a_time(sandbox):  # noqa: F811
    with fresh_namespace(sandbox, "guards-fluxmq") as namespace:
        flux = FluxMQ(namespace, real=False)
        flux.install(**NO_BUDGET)
        assert "orders-2 is a voter of the quorum. fluxmq has no spec.drain" in refusal_of_scaling(
            flux, "orders", 2
        )
        assert refusal_of_scaling(flux, "orders", 0) == ""

        evict_in_turn(flux, "orders-0", "orders-1")
