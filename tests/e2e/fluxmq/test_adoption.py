"""A real FluxMQ that runs on a file of its own, and its move onto ours."""

import json

import pytest

from devtools.sandbox.images import fluxmq
from tests.e2e.cluster import API, fresh_namespace
from tests.e2e.fluxmq.cluster import FluxMQ

pytestmark = pytest.mark.real_fluxmq

CONFIG = {"cluster": {"enabled": False}, "storage": {"badger_dir": "/data/own"}}
LABELS = {"app": "orders"}


def stateful_set(config_map, path, command):
    container = {
        "name": "fluxmq",
        "image": fluxmq.NAME,
        "command": command,
        "volumeMounts": [{"name": "config", "mountPath": path}, {"name": "data", "mountPath": "/data"}],
    }
    pod = {
        "securityContext": {"runAsUser": 1000, "fsGroup": 1000},
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": config_map}}],
    }
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "orders", "labels": {"brokerconfig.dev/cluster": "orders"}},
        "spec": {
            "serviceName": "orders",
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": LABELS},
            "template": {"metadata": {"labels": LABELS}, "spec": pod},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        },
    }


def test_it_gets_queues_at_once_and_a_durability_only_once_it_mounts_our_file(sandbox):
    with fresh_namespace(sandbox, "fluxmq-adopted") as namespace:
        flux = FluxMQ(namespace, real=True)
        own = json.dumps(CONFIG | {"cluster": {"enabled": False, "node_id": "orders-0"}})
        flux.kubectl("create", "configmap", "own", f"--from-literal=own.yaml={own}")
        namespace.apply(stateful_set("own", "/own", ["fluxmq", "--config", "/own/own.yaml"]))
        spec = {"engine": "fluxmq", "version": "0.52", "pools": [{"name": "main", "statefulSet": "orders"}]}
        namespace.apply(
            {"apiVersion": API, "kind": "BrokerCluster", "metadata": {"name": "orders"}, "spec": spec}
        )
        flux.await_applied()

        with flux.watching_restarts() as restarted:
            flux.policy("audit", retention={"maxAge": "7d"})
            flux.await_applied("queuepolicy/audit")
            assert "ephemeral" in flux.kubectl("get", "queuepolicy/audit", "--output=json").stdout
            flux.policy("audit", retention={"maxAge": "7d"}, durability="fsync")
            flux.await_condition("Stalled", "ConfigNotMounted", reference="queuepolicy/audit")
        assert not restarted
        assert "config reload" not in flux.kubectl("logs", "orders-0").stdout

        flux.patch(config=CONFIG)
        flux.annotate("accept-changes", "*")
        namespace.apply(
            stateful_set("orders-main-config", "/etc/brokerconfig", ["sh", "/etc/brokerconfig/start.sh"])
        )
        flux.await_applied("queuepolicy/audit")
        flux.await_applied()
        assert '"AckDurability": "fsync"' in flux.inside(
            "orders-0", "cat", "/data/own/queue/config/queues.json"
        )
