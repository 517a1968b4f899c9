"""The main Deployment and two shards as real processes. It is in this folder to share its brokers."""

import json
from contextlib import suppress
from pathlib import Path

from devtools.waiting import wait_for
from tests.apiserver.monitoring.scraping import metric
from tests.apiserver.operator_process import installed
from tests.apiserver.queues.workloads import API, adopt_brokers
from tests.apiserver.runtime.scene import Scene

NAMESPACE, LABEL, KEY = "sharded", "brokerconfig.dev/shard", "log.cleaner.backoff.ms"


def manifest(kind, name, labels=None, **spec):
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name, "labels": labels or {}}, "spec": spec}


def override(value):
    spec = {"clusterRef": {"name": "orders"}, "target": {"brokers": ["b1-0"]}, "config": {KEY: value}}
    return manifest("BrokerOverride", "slow", **spec)


def declare(scene, *items):
    scene.apply({"apiVersion": "v1", "kind": "List", "items": items})
    waited = scene.kubectl("wait", "qp,bo", "--all", "--for=condition=Applied", "--timeout=60s", check=False)
    assert waited.returncode == 0, scene.kubectl("get", "brokerconfig").stdout


def relabel(scene, shard):
    return scene.kubectl("label", "--overwrite", "bc/orders", f"{LABEL}={shard}").stderr


def versions(scene):
    found = json.loads(scene.kubectl("get", "qp,bo,secrets", "--output=json").stdout)
    return {item["metadata"]["name"]: item["metadata"]["resourceVersion"] for item in found["items"]}


def talks_to(replica, ports):
    process, sockets = Path(f"/proc/{replica.process.pid}"), set()
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            sockets.add(str(descriptor.readlink()))
    rows = [line.split() for line in (process / "net/tcp").read_text().splitlines()[1:]]
    return any(f"socket:[{row[9]}]" in sockets and int(row[2][-4:], 16) in ports for row in rows)


async def test_shards_divide_the_clusters_and_a_label_moves_one(api_server, ports, kafka):
    def figures(name, cluster="orders", **labels):
        return [
            metric(replica, f"brokerconfig_{name}", broker_cluster=cluster, **labels) for replica in replicas
        ]

    listeners = {"listeners": (await kafka.started_with(0))["listeners"]}
    as_it_runs = [
        {"op": "add", "path": "/spec/pools/0/config", "value": listeners},
        {"op": "add", "path": "/metadata/labels", "value": {LABEL: "a"}},
    ]
    pools = [{"name": "main", "statefulSet": "absent"}]
    other = manifest("BrokerCluster", "other", {LABEL: "b"}, engine="kafka", version="4.3", pools=pools)
    policy = manifest("QueuePolicy", "sharded", clusterRef={"name": "orders"}, deletionPolicy="Delete")
    with (
        installed(api_server, {"watchNamespaces": [NAMESPACE], "shards": ["a", "b"]}) as release,
        release.start() as main,
        release.start(shard="a") as a,
        release.start(shard="b") as b,
    ):
        replicas, scene = (main, a, b), Scene(release, NAMESPACE)
        for replica in replicas:
            replica.wait_until_ready()
        release.wait_until_called()
        adopt_brokers(api_server, NAMESPACE, ports)
        observed = '--patch={"status": {"observedGeneration": 1, "replicas": 1}}'
        scene.kubectl("patch", "statefulsets", "b0", "b1", "b2", "--subresource=status", observed)
        scene.kubectl("patch", "bc/orders", "--type=json", f"--patch={json.dumps(as_it_runs)}")
        declare(scene, other, policy, override(16_000))

        assert figures("queue_updates_total") == figures("live_updates_total") == [None, 1, None]
        assert figures("cluster_info", "other") == [None, None, 1]
        wait_for("a pass by the other shard", lambda: figures("reconciles_total", "other")[2])
        leases = api_server.kubectl("get", "leases", f"--namespace={release.name}", "--output=json").stdout
        holders = [item["spec"]["holderIdentity"] for item in json.loads(leases)["items"]]
        assert holders == [replica.identity for replica in replicas]
        assert metric(a, "brokerconfig_leader", operator_shard="a") == 1
        assert talks_to(a, ports)

        before = versions(scene)
        assert relabel(scene, "b") == ""
        wait_for("the old shard to hang up", lambda: not talks_to(a, ports))
        wait_for(
            "the new shard's passes", lambda: (figures("reconciles_total", controller="queues")[2] or 0) > 1
        )
        assert versions(scene) == before
        declare(scene, override(17_000))
        assert (await kafka.broker_keys(1))[KEY] == "17000"
        assert figures("live_updates_total") == [None, None, 1]

        assert "there is no shard c, so the main Deployment reconciles" in relabel(scene, "c")
        wait_for("the move", lambda: figures("cluster_info") == [1, None, None])
        scene.kubectl("delete", "bo,qp", "--all", "--timeout=60s")
        assert await kafka.replicas("sharded", 0) == []
        wait_for("the key to go", lambda: figures("live_updates_total") == [1, None, None])

        # What a shard's deleted cluster leaves behind falls to the main Deployment.
        scene.apply(manifest("QueuePolicy", "left", clusterRef={"name": "other"}))
        scene.kubectl("delete", "bc/other")
        orphans = {"cluster": "", "kind": "QueuePolicy", "reason": "ClusterNotFound"}
        wait_for("its status", lambda: figures("objects", **orphans) == [1, None, None])
        assert [line for replica in replicas for line in replica.log() if line["level"] == "error"] == []
