"""charts/kafka as `helm template` renders it, and as a real API server judges it."""

import json
from typing import Any

import pytest
import yaml

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement, Siblings
from brokerconfig.api.base import Manifest
from devtools import REPO
from devtools.apiserver import ApiServer
from devtools.commands import CommandFailed, run
from devtools.toolchain import kubernetes_bin
from tests.unit.specs import NOW

Objects = dict[str, Any]

SEPARATE = {"controllers": {"replicas": 3}}


def template(values: dict[str, Any], *flags: str, release: str = "orders") -> str:
    helm = (kubernetes_bin() / "helm", "template", release, REPO / "charts/kafka", "--values=-")
    return run(*helm, *flags, input=json.dumps(values)).stdout


def render(values: dict[str, Any] | None = None, *flags: str) -> Objects:
    documents = filter(None, yaml.safe_load_all(template(values or {}, *flags)))
    return {f"{document['kind']}/{document['metadata']['name']}": document for document in documents}


def cluster(objects: Objects) -> Any:
    return objects["BrokerCluster/orders"]["spec"]


def pod(objects: Objects, stateful_set: str = "orders") -> Any:
    return objects[f"StatefulSet/{stateful_set}"]["spec"]["template"]


def hashes(objects: Objects) -> dict[str, str]:
    return {pool["name"]: pool["templateHash"] for pool in cluster(objects)["pools"]}


def selects(selector: dict[str, str], template: Any) -> bool:
    return selector.items() <= template["metadata"]["labels"].items()


def test_the_default_is_three_combined_nodes_that_only_the_operator_restarts() -> None:
    objects = render()
    stateful_set = objects["StatefulSet/orders"]
    (pool,) = cluster(objects)["pools"]

    assert (pool["name"], pool["statefulSet"], pool["roles"]) == ("main", "orders", ["controller", "broker"])
    assert stateful_set["metadata"]["labels"]["brokerconfig.dev/cluster"] == "orders"
    assert stateful_set["spec"]["replicas"] == 3
    assert stateful_set["spec"]["updateStrategy"] == {"type": "OnDelete"}
    assert stateful_set["spec"]["podManagementPolicy"] == "Parallel"
    assert pod(objects)["spec"]["containers"][0]["image"] == "apache/kafka:4.3.1"


def test_separate_controllers_leave_the_main_pool_to_the_brokers() -> None:
    pools = cluster(render(SEPARATE))["pools"]

    assert [(pool["name"], pool["statefulSet"], pool["roles"], pool["firstId"]) for pool in pools] == [
        ("main", "orders", ["broker"], 0),
        ("controllers", "orders-controllers", ["controller"], 1000),
    ]


@pytest.mark.parametrize(
    ("pool", "stateful_set", "port"), [("main", "orders", 9092), ("controllers", "orders-controllers", 9093)]
)
def test_each_pool_keeps_the_pod_contract(pool: str, stateful_set: str, port: int) -> None:
    spec = pod(render(SEPARATE), stateful_set)["spec"]
    (container,) = spec["containers"]
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    mounted = {mount["mountPath"]: volumes.get(mount["name"], {}) for mount in container["volumeMounts"]}
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}

    assert container["command"] == ["sh", "/etc/brokerconfig/start.sh"]
    assert mounted["/etc/brokerconfig"]["configMap"] == {"name": f"orders-{pool}-config"}
    assert mounted["/etc/brokerconfig-secrets"]["secret"] == {
        "secretName": f"orders-{pool}-secrets",
        "optional": True,
    }
    assert {"/tmp", "/var/lib/kafka/data"} <= mounted.keys()
    assert ports[container["readinessProbe"]["tcpSocket"]["port"]] == port
    assert spec["enableServiceLinks"] is False


def test_clients_never_bootstrap_from_a_controller_but_one_budget_covers_both_pools() -> None:
    objects = render(SEPARATE)
    pods = [pod(objects), pod(objects, "orders-controllers")]
    service = objects["Service/orders"]["spec"]
    budget = objects["PodDisruptionBudget/orders"]["spec"]

    assert [selects(service["selector"], one) for one in pods] == [True, False]
    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    assert all(selects(budget["selector"]["matchLabels"], one) for one in pods)
    assert (budget["maxUnavailable"], budget["unhealthyPodEvictionPolicy"]) == (1, "AlwaysAllow")


def test_settings_reach_the_broker_cluster_unchanged_and_leave_the_pods_alone() -> None:
    passed = {
        "config": {"log.retention.bytes": 10_737_418_240, "auto.create.topics.enable": False, "a": "<&> é"},
        "allowUnknownKeys": ["my.plugin.*"],
        "admin": {"port": 9094},
        "rollout": {"approval": "Manual"},
        "drift": {"policy": "Report"},
        "suspend": True,
        "version": "4.2",
    }
    objects = render(passed | {"main": {"config": {"broker.rack": "04", "log.cleaner.enable": False}}})

    assert passed.items() <= cluster(objects).items()
    assert cluster(objects)["pools"][0]["config"] == {"broker.rack": "04", "log.cleaner.enable": False}
    assert objects["StatefulSet/orders"] == render()["StatefulSet/orders"]


def test_the_largest_long_is_not_rounded() -> None:
    largest = 2**63 - 1
    spec = cluster(render({}, f"--set=config.a={largest},main.config.b={largest}"))

    assert (spec["config"], spec["pools"][0]["config"]) == ({"a": largest}, {"b": largest})


@pytest.mark.parametrize(("tag", "version"), [("", "4.3.1"), ("4.2.2-rc1", "4.2.2"), ("v4.10", "4.10")])
def test_the_version_follows_the_image_tag(tag: str, version: str) -> None:
    assert cluster(render({"image": {"tag": tag}}))["version"] == version


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        ({"image": {"tag": "4.3.1-rebuilt"}}, {"main", "controllers"}),
        ({"main": {"replicas": 4}}, {"main"}),
        ({"controllers": {"replicas": 3, "heap": "-Xmx2g"}}, {"controllers"}),
    ],
)
def test_a_change_of_pods_changes_that_pools_hash_in_both_places(
    change: dict[str, Any], changed: set[str]
) -> None:
    before, objects = hashes(render(SEPARATE)), render(SEPARATE | change)

    assert {name for name, value in hashes(objects).items() if value != before[name]} == changed
    for pool in cluster(objects)["pools"]:
        annotations = objects[f"StatefulSet/{pool['statefulSet']}"]["metadata"]["annotations"]
        assert annotations["brokerconfig.dev/template-hash"] == pool["templateHash"]


def test_pod_labels_cannot_take_a_pod_out_of_its_stateful_set() -> None:
    labels = pod(render({"podLabels": {"app.kubernetes.io/name": "x", "team": "pay"}}))["metadata"]["labels"]

    assert (labels["app.kubernetes.io/name"], labels["team"]) == ("kafka", "pay")


@pytest.mark.parametrize(
    ("values", "release", "complaint"),
    [
        ({"replica": 3}, "orders", "replica"),
        ({"main": {"replicas": -1}}, "orders", "replicas"),
        ({"version": 4.1}, "orders", "want string"),
        ({"image": {"tag": "latest"}}, "orders", "set version too"),
        (SEPARATE, "x" * 41, "at most 52 characters"),
        ({}, "orders.eu", "no dots"),
        (
            {"racks": [{"name": "controllers", "firstId": 0, "replicas": 3}]},
            "orders",
            "give the rack another",
        ),
    ],
)
def test_a_mistake_is_refused_by_name(values: dict[str, Any], release: str, complaint: str) -> None:
    with pytest.raises(CommandFailed) as refusal:
        template(values, release=release)

    assert complaint in refusal.value.stderr


def test_a_restricted_namespace_accepts_everything_without_a_warning(api_server: ApiServer) -> None:
    namespace = "kafka-chart"
    api_server.kubectl("create", "namespace", namespace)
    api_server.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    values = SEPARATE | {
        "main": {"heap": "-Xmx1g", "resources": {"limits": {"memory": "2Gi"}}, "nodeSelector": {"a": "b"}},
        "env": [{"name": "A", "value": "b"}],
        "extraVolumes": [{"name": "tls", "secret": {"secretName": "tls"}}],
        "extraVolumeMounts": [{"name": "tls", "mountPath": "/etc/tls"}],
    }

    applied = api_server.kubectl(
        *("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"),
        input=template(values, f"--namespace={namespace}"),
    )

    assert len(applied.stdout.splitlines()) == 6


def test_racks_become_pools_that_one_service_covers() -> None:
    racks = [
        {"name": name, "firstId": first, "replicas": 1, "nodeSelector": {"zone": name}}
        for name, first in (("a", 0), ("b", 100))
    ]
    objects = render({**SEPARATE, "racks": racks, "main": {"config": {"num.io.threads": 4}}})
    selector = objects["Service/orders"]["spec"]["selector"]

    assert [(pool["name"], pool["firstId"], pool.get("config")) for pool in cluster(objects)["pools"]] == [
        ("a", 0, {"broker.rack": "a", "num.io.threads": 4}),
        ("b", 100, {"broker.rack": "b", "num.io.threads": 4}),
        ("controllers", 1000, None),
    ]
    assert pod(objects, "orders-b")["spec"]["nodeSelector"] == {"zone": "b"}
    assert [selects(selector, pod(objects, f"orders-{name}")) for name in ("a", "b", "controllers")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("controllers", [0, 3])
def test_a_roll_by_rack_is_admitted_without_a_warning_and_its_budget_spares_a_rack(controllers: int) -> None:
    values = yaml.safe_load((REPO / "dev/devtools/bench/racks.values.yaml").read_text())
    objects = render({**values, "controllers": {"replicas": controllers}})

    assert objects["PodDisruptionBudget/orders"]["spec"]["maxUnavailable"] == 2
    assert judge_cluster(Manifest.of(objects["BrokerCluster/orders"]), None, Siblings(NOW)) == Judgement()


@pytest.mark.parametrize("tls", ["", "certificates"])
@pytest.mark.parametrize("sasl", ["", "users"])
def test_each_mix_of_tls_and_sasl_is_admitted_without_a_warning(tls: str, sasl: str) -> None:
    objects = render({"tls": {"secretName": tls}, "sasl": {"secretName": sasl, "scram": ["SCRAM-SHA-256"]}})

    assert judge_cluster(Manifest.of(objects["BrokerCluster/orders"]), None, Siblings(NOW)) == Judgement()
