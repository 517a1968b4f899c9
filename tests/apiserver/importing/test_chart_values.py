"""`import -o values` on a stand-in for Bitnami's release, and the upgrade, on a real API server."""

import asyncio
import itertools
import json

import pytest

from brokerconfig.engines.importing import CannotImportError, ImportedKey, Place
from brokerconfig.importing.assembling import ImportOutcome
from brokerconfig.importing.chart_values import as_chart_values
from brokerconfig.kube.client import KubeClient
from devtools import REPO
from devtools.commands import run
from devtools.toolchain import kubernetes_bin

CONTROLLERS, BROKERS = "orders-kafka-controller", "orders-kafka-broker"
COMBINED = {"name": "a", "statefulSet": CONTROLLERS, "roles": ["broker", "controller"]}
ONLY_BROKERS = {"name": "b", "statefulSet": BROKERS, "roles": ["broker"], "firstId": 100}
_NAMESPACES = (f"bitnami-{number}" for number in itertools.count())


class Installed:
    def __init__(self, server, values=None, *flags):
        self.server, self.namespace = server, next(_NAMESPACES)
        self.helm("install", "tests/bitnami/chart", values or {}, "--create-namespace", *flags)

    def helm(self, verb, chart, values, *flags):
        place = (f"--kubeconfig={self.server.kubeconfig}", f"--namespace={self.namespace}")
        command = (kubernetes_bin() / "helm", verb, "orders", REPO / chart, "--values=-", *place, *flags)
        run(*command, input=json.dumps(values))

    def kubectl(self, *words):
        return self.server.kubectl(f"--namespace={self.namespace}", *words).stdout

    def get(self, name):
        return json.loads(self.kubectl("get", name, "--output=json"))

    def imported(self, *pools, name="orders", siblings=(), config=None):
        config = {"log.dirs": ["/bitnami/kafka/data"], **(config or {})}
        spec = {"engine": "kafka", "version": "4.0", "pools": list(pools), "config": config}
        junk = ImportedKey("logs.dir", "", Place(""))
        junk.reject("is not a key")
        outcome = ImportOutcome(
            [{"metadata": {"name": name}, "spec": spec}, *siblings], [junk], [], [], "", []
        )

        async def convert():
            async with KubeClient.connect(self.server.kubeconfig) as client:
                return await as_chart_values(client, self.namespace, outcome)

        return asyncio.run(convert())


@pytest.mark.parametrize(
    ("pools", "server_side"),
    [
        ([COMBINED], False),
        ([COMBINED, ONLY_BROKERS], False),
        ([{**COMBINED, "roles": ["controller"]}, ONLY_BROKERS], True),
    ],
    ids=["combined", "mixed", "separate"],
)
def test_one_upgrade_keeps_the_stateful_sets_the_clients_address_and_the_policies(
    api_server, pools, server_side
):
    old = {
        "controller": {"controllerOnly": len(pools[0]["roles"]) == 1},
        "broker": {"replicaCount": len(pools) - 1},
    }
    release = Installed(api_server, old, f"--server-side={str(server_side).lower()}")
    kept = ["service/orders-kafka", "serviceaccount/orders-kafka"] + [
        form.format(pool["statefulSet"])
        for pool in pools
        for form in ("statefulset/{}", "service/{}-headless", "networkpolicy/{}")
    ]
    before = [release.get(name)["metadata"]["uid"] for name in kept]

    outcome = release.imported(*pools)
    release.helm("upgrade", "charts/kafka", outcome.bodies[0], "--reset-values")

    assert outcome.warnings == []
    assert [release.get(name)["metadata"]["uid"] for name in kept] == before
    assert release.get("service/orders-kafka")["spec"]["ports"][0]["targetPort"] == 9092
    cluster = release.get("brokercluster/orders")
    assert cluster["metadata"]["annotations"]["brokerconfig.dev/accept-changes"] == "logs.dir"
    assert {
        pool["statefulSet"]: (sorted(pool["roles"]), pool["firstId"]) for pool in cluster["spec"]["pools"]
    } == {pool["statefulSet"]: (pool["roles"], pool.get("firstId", 0)) for pool in pools}
    for pool in pools:
        spec = release.get(f"statefulset/{pool['statefulSet']}")["spec"]
        pod = spec["template"]["spec"]
        (container,) = pod["containers"]
        assert spec["updateStrategy"] == {"type": "OnDelete"}
        assert "initContainers" not in pod
        assert "livenessProbe" not in container
        assert [pod["securityContext"][field] for field in ("runAsUser", "fsGroup")] == [1001, 1001]
        assert {"name": "data", "mountPath": "/bitnami/kafka"} in container["volumeMounts"]
        assert {"name": "KAFKA_HEAP_OPTS", "value": "-Xms256m -Xmx512m"} in container["env"]


def test_what_the_values_lack_is_an_error_and_no_secret_is_printed(api_server):
    release = Installed(api_server)
    kafka = {
        "name": "kafka",
        "env": [{"name": "KAFKA_OPTS", "value": "-Dpassword=hunter2"}, {"name": "TZ", "value": "UTC"}],
        "volumeMounts": [
            {"name": "certs", "mountPath": "/certs"},
            {"name": "plugins", "mountPath": "/plugins"},
        ],
    }
    pod = {
        "containers": [kafka, {"name": "jmx-exporter", "image": "a"}, {"name": "proxy", "image": "b"}],
        "volumes": [{"name": "certs", "emptyDir": {}}, {"name": "plugins", "configMap": {"name": "jars"}}],
    }
    release.kubectl(
        "patch", f"statefulset/{CONTROLLERS}", "--patch", json.dumps({"spec": {"template": {"spec": pod}}})
    )
    pinned = {"kind": "BrokerOverride", "spec": {"target": {"brokers": [f"{CONTROLLERS}-0"]}}}

    outcome = release.imported(
        COMBINED, siblings=[pinned, {"kind": "QueuePolicy"}], config={"listeners": ["CLIENT://:9000"]}
    )

    (values,), errors = outcome.bodies, [warning.message for warning in outcome.warnings if warning.fails]
    for error, subject in zip(errors, ("/certs", "proxy", "port 9092", "KAFKA_OPTS"), strict=True):
        assert subject in error
    assert "hunter2" not in repr(outcome)
    assert values["env"] == [{"name": "TZ", "value": "UTC"}]
    assert values["extraVolumeMounts"] == [{"name": "plugins", "mountPath": "/plugins"}]
    assert values["extraObjects"][-1] == pinned
    assert "jmx-exporter is left out" in outcome.notes[0]


def test_the_pods_resolve_names_as_before(api_server):
    release = Installed(api_server)
    pod = {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.53"]}}
    release.kubectl(
        "patch", f"statefulset/{CONTROLLERS}", "--patch", json.dumps({"spec": {"template": {"spec": pod}}})
    )

    outcome = release.imported(COMBINED)

    assert outcome.warnings == []
    assert {field: outcome.bodies[0].get(field) for field in pod} == pod


def test_a_forgotten_stateful_set_and_another_name_are_refused(api_server):
    release = Installed(api_server, {"broker": {"replicaCount": 1}})

    with pytest.raises(CannotImportError, match=f"Helm would delete {BROKERS}"):
        release.imported(COMBINED)
    with pytest.raises(CannotImportError, match="pass --name orders"):
        release.imported(COMBINED, ONLY_BROKERS, name="other")
