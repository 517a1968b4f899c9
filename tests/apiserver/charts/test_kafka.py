"""charts/kafka as `helm template` renders it, and as a real API server judges it."""

import json
from typing import Any

import pytest
import yaml

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement
from brokerconfig.api.base import Manifest
from brokerconfig.engines.kafka.config.addresses import items, protocol_of
from devtools import REPO
from devtools.apiserver import ApiServer
from devtools.commands import CommandFailed, run
from devtools.toolchain import kubernetes_bin
from tests.unit.specs import desired, siblings_of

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
    assert ports[container["startupProbe"]["tcpSocket"]["port"]] == port
    assert spec["enableServiceLinks"] is False


def test_clients_never_bootstrap_from_a_controller_but_one_budget_covers_both_pools() -> None:
    objects = render(SEPARATE)
    pods = [pod(objects), pod(objects, "orders-controllers")]
    service = objects["Service/orders"]["spec"]
    budget = objects["PodDisruptionBudget/orders"]["spec"]

    assert [selects(service["selector"], pod) for pod in pods] == [True, False]
    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    assert all(selects(budget["selector"]["matchLabels"], pod) for pod in pods)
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
        ({"external": {"enabled": True, "hosts": ["a"]}}, "orders", "order: orders-0, orders-1, orders-2"),
        ({"external": {"enabled": True, "hosts": ["a", "a", "b"]}}, "orders", "a host of its own"),
        ({"external": {"enabled": True, "hosts": ["a,b"]}}, "orders", "hosts"),
        ({"external": {"enabled": True, "type": "NodePort"}}, "orders", "external.port"),
        (
            {"external": {"enabled": True, "hosts": list("abc")}, "config": {"listener": {"name": {}}}},
            "orders",
            "write each with its full name",
        ),
        ({"external": {"enabled": True, "hosts": list("abc")}}, "orders", "set sasl.secretName"),
        (
            {"external": {"enabled": True, "hosts": list("abc")}, "tls": {"secretName": "certificates"}},
            "orders",
            "CONTROLLER:SSL,EXTERNAL:SSL",
        ),
        ({"main": {"selector": {"app": "kafka"}}}, "orders", "main.selector must have"),
        ({"main": {"alsoBrokers": True}}, "orders", "alsoBrokers"),
        (
            {"racks": [{"name": "controllers", "firstId": 0, "replicas": 3}]},
            "orders",
            "give the rack another",
        ),
        ({"main": {"heap": "2g"}}, "orders", "write -Xms2g -Xmx2g"),
        ({"main": {"resources": {"limits": {"memory": "512m"}}}}, "orders", "write 512Mi"),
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
    assert judge_cluster(Manifest.of(objects["BrokerCluster/orders"]), None, siblings_of()) == Judgement()


@pytest.mark.parametrize("tls", ["", "certificates"])
@pytest.mark.parametrize("sasl", ["", "users"])
def test_each_mix_of_tls_and_sasl_is_admitted_without_a_warning(tls: str, sasl: str) -> None:
    objects = render({"tls": {"secretName": tls}, "sasl": {"secretName": sasl, "scram": ["SCRAM-SHA-256"]}})

    assert judge_cluster(Manifest.of(objects["BrokerCluster/orders"]), None, siblings_of()) == Judgement()


OUTSIDE = {"enabled": True, "type": "ClusterIP", "hosts": ["a.example.com", "b.example.com", "2001:db8::1"]}


def brokers_keys(objects: Objects) -> list[Any]:
    """What the operator would give each broker. Any fault fails the test."""
    overrides = [Manifest.of(body) for name, body in objects.items() if name.startswith("BrokerOverride/")]
    result = desired(Manifest.of(objects["BrokerCluster/orders"]), *overrides)
    assert [
        *result.faults,
        *(fault for override in result.overrides.values() for fault in override.faults),
    ] == []
    return [broker.values for broker in result.brokers.values() if "broker" in broker.node.roles]


@pytest.mark.parametrize(
    ("values", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({**SEPARATE, "tls": {"secretName": "certificates"}}, "SSL"),
        (
            {
                "config": {
                    "listeners": ["APPS://:9092", "PEERS://:9094", "CONTROLLER://:9093"],
                    "listener.security.protocol.map": "APPS:SSL, PEERS:PLAINTEXT, CONTROLLER:PLAINTEXT",
                    "inter.broker.listener.name": "PEERS",
                }
            },
            "SSL",
        ),
    ],
)
def test_each_broker_advertises_its_own_service_with_the_protocol_of_port_9092(
    values: dict[str, Any], protocol: str
) -> None:
    objects = render({**values, "external": {**OUTSIDE, "annotations": {"dns": "$(POD_NAME).example.com"}}})
    keys, service = brokers_keys(objects), objects["Service/orders-1-external"]

    assert [items(key["advertised.listeners"])[-1] for key in keys] == [
        f"EXTERNAL://{host}:9094" for host in ("a.example.com", "b.example.com", "[2001:db8::1]")
    ]
    assert {protocol_of("EXTERNAL", key) for key in keys} == {protocol}
    assert service["metadata"]["annotations"] == {"dns": "orders-1.example.com"}
    assert service["spec"]["selector"]["statefulset.kubernetes.io/pod-name"] == "orders-1"
    assert f"EXTERNAL://:{service['spec']['ports'][0]['targetPort']}" in items(keys[1]["listeners"])
    assert hashes(objects) == hashes(render(values))


def test_the_external_listener_asks_of_clients_what_the_inner_one_does() -> None:
    secured = {"tls": {"secretName": "certificates"}, "sasl": {"secretName": "users"}}
    config = {"listener.name.sasl_ssl.ssl.client.auth": "required"}
    external = {**OUTSIDE, "type": "LoadBalancer"}

    own = cluster(render({**secured, "config": config, "external": external}))["pools"][0]["config"]

    assert own["listener.name.external.ssl.client.auth"] == "required"
    assert own["listener.name.external.plain.sasl.jaas.config"]["secretKeyRef"]["name"] == "users"


def test_without_hosts_there_are_services_and_no_broker_changes() -> None:
    objects, plain = render({"external": {"enabled": True}}), render()

    assert objects.keys() - plain.keys() == {f"Service/orders-{ordinal}-external" for ordinal in range(3)}
    assert plain.items() <= objects.items()


def test_a_node_port_follows_the_brokers_id() -> None:
    external = {"enabled": True, "type": "NodePort", "port": 30000, "hosts": ["node"]}
    protocols = {
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,EXTERNAL:PLAINTEXT"
    }
    objects = render({"main": {"firstId": 100}, "config": protocols, "external": external})

    assert objects["Service/orders-2-external"]["spec"]["ports"][0]["nodePort"] == 30102
    assert items(brokers_keys(objects)[2]["advertised.listeners"])[-1] == "EXTERNAL://node:30102"


def test_the_platform_can_choose_the_user() -> None:
    unset = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"))

    context = pod(render({"podSecurityContext": unset}))["spec"]["securityContext"]

    assert context.keys() == {"runAsNonRoot", "fsGroupChangePolicy", "seccompProfile"}


def test_the_log_follows_the_volume_to_another_path() -> None:
    objects = render({"main": {"storage": {"mountPath": "/data"}}})

    assert brokers_keys(objects)[0]["log.dirs"] == ("/data/log",)


def test_drain_balance_and_features_reach_the_cluster_and_change_no_pod() -> None:
    values = {"drain": ["orders-2"], "balance": {"throttle": "10Mi"}, "features": {"metadata.version": "4.3"}}
    objects, plain = render(values), render()

    assert cluster(objects) == cluster(plain) | values
    assert pod(objects) == pod(plain)
    assert objects["StatefulSet/orders"]["metadata"]["annotations"]["brokerconfig.dev/drain"] == "orders-2"
