"""charts/fluxmq as a strict cluster has it: restricted pods of any user, a DNS cache, and clients outside."""

import sys

import pytest

from devtools.sandbox.images import BUSYBOX_IMAGE
from tests.e2e.cluster import fresh_namespace
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.fluxmq.cluster import CONFIG, PODS, FluxMQ
from tests.e2e.platforms import ARBITRARY_USER, restrict

pytestmark = [pytest.mark.real_fluxmq, pytest.mark.timeout(900)]

PUBLISH = (
    "import sys, paho.mqtt.publish as p\n"
    "p.single('$queue/audit/x', sys.argv[3], 1, hostname=sys.argv[1], port=int(sys.argv[2]))"
)


def test_raft_nodes_start_behind_a_stale_dns_cache_and_serve_through_node_ports(sandbox):  # noqa: F811
    with fresh_namespace(sandbox, "stock-dns-fluxmq") as namespace:
        restrict(namespace)
        flux = FluxMQ(namespace, real=True)
        flux.install(
            config=CONFIG | {"cluster.raft.enabled": True},
            podSecurityContext=ARBITRARY_USER,
            external={"enabled": True, "type": "NodePort", "allowAnonymous": True},
        )
        flux.policy("audit")
        flux.await_applied("queuepolicy/audit")

        # So that the cache has the address of the pod before.
        sandbox.run("getent", "hosts", flux.release.address("orders-1"))
        flux.restart_by_hand("orders-1")

        assert [restarts for _, restarts in flux.release.instances().values()] == [0, 0, 0]
        node = namespace.get("pod/orders-0")["status"]["hostIP"]
        for number, pod in enumerate(PODS):
            (port,) = namespace.get(f"service/{pod}-external")["spec"]["ports"]
            sandbox.run(sys.executable, "-c", PUBLISH, node, str(port["nodePort"]), str(number))
        assert flux.records("audit") == {0, 1, 2}
        assert flux.inside("orders-1", "id", "-u") == "1000680000\n"
        files = flux.inside("orders-0", "find", "/tmp", "-type", "f").split()
        assert all(file.startswith("/tmp/brokerconfig/") for file in files)


def test_the_status_says_what_to_set_for_an_image_without_fluxmq(sandbox):  # noqa: F811
    with fresh_namespace(sandbox, "fluxmq-faults") as namespace:
        flux = FluxMQ(namespace, real=True)
        repository, _, tag = BUSYBOX_IMAGE.partition(":")

        flux.release.helm({"image": {"repository": repository, "tag": tag}, "main": {"replicas": 1}})

        flux.await_condition("Stalled", "StartFailed", saying="the image has no fluxmq on its PATH")
