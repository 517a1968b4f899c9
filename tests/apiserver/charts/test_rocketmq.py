"""charts/rocketmq as `helm template` renders it, and as admission and a real API server judge it."""

import json

import pytest
import yaml

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement
from brokerconfig.api.base import Manifest
from brokerconfig.platforms.statefulset.topology import StatefulSet
from devtools import REPO
from devtools.commands import CommandFailed, run
from devtools.sandbox.images import rocketmq as images
from devtools.toolchain import kubernetes_bin
from tests.unit.specs import siblings_of

EXTERNAL = {"enabled": True, "allowAnonymous": True}


def template(values, namespace="default"):
    helm = (kubernetes_bin() / "helm", "template", "orders", REPO / "charts/rocketmq", "--values=-")
    return run(*helm, f"--namespace={namespace}", input=json.dumps(values)).stdout


def render(**values):
    documents = list(filter(None, yaml.safe_load_all(template(values))))
    (cluster,) = (Manifest.of(document) for document in documents if document["kind"] == "BrokerCluster")
    return cluster, {
        document["metadata"]["name"]: document for document in documents if document["kind"] == "StatefulSet"
    }


def judged(cluster, stateful_sets):
    found = {name: StatefulSet.of(body) for name, body in stateful_sets.items()}
    return judge_cluster(cluster, None, siblings_of(stateful_sets=found))


@pytest.mark.parametrize(
    ("engine", "image"), [("rocketmq", "apache/rocketmq:"), ("rocketmq-rust", "rust/broker:")]
)
def test_the_default_is_a_name_server_and_two_groups_of_master_and_slave(engine, image):
    cluster, stateful_sets = render(engine=engine)

    sizes = {name: body["spec"]["replicas"] for name, body in stateful_sets.items()}
    assert sizes == {"orders-nameserver": 1, "orders-a": 2, "orders-b": 2}
    assert [pool.get("group") for pool in cluster.spec["pools"]] == [None, "orders-a", "orders-b"]
    assert image in stateful_sets["orders-a"]["spec"]["template"]["spec"]["containers"][0]["image"]
    assert judged(cluster, stateful_sets) == Judgement()


def test_acls_controllers_and_more_name_servers_are_admitted_without_a_warning():
    cluster, stateful_sets = render(
        acl={"secretName": "login"}, controllers={"replicas": 3}, nameServers={"replicas": 2}
    )

    assert cluster.spec["config"]["namesrvAddr"].count(":9876") == 2
    assert judged(cluster, stateful_sets) == Judgement()


def test_a_group_beats_what_is_set_for_all_brokers_and_keys_leave_the_pods_alone():
    brokers = {"config": {"fileReservedTime": 10, "maxMessageSize": 10_485_760}}
    groups = [{"name": "a"}, {"name": "b", "replicas": 3, "config": {"fileReservedTime": 20}}]

    cluster, stateful_sets = render(brokers=brokers, groups=groups)

    assert [pool.get("config") for pool in cluster.spec["pools"][1:]] == [
        brokers["config"],
        brokers["config"] | {"fileReservedTime": 20},
    ]
    assert stateful_sets["orders-b"]["spec"]["replicas"] == 3
    assert stateful_sets["orders-a"] == render()[1]["orders-a"]


def test_the_default_images_are_those_that_the_projects_publish():
    named = yaml.safe_load((REPO / "charts/rocketmq/values.yaml").read_text())["images"]
    assert images.NAMES.items() <= named.items()


def test_each_broker_gets_a_service_and_advertises_its_host_on_the_external_port():
    external = {**EXTERNAL, "port": 9000, "hosts": ["a.example.test", "192.0.2.1"]}
    external["annotations"] = {"name": "$(POD_NAME).example.test"}
    values = {"external": external, "brokers": {"replicas": 1}, "controllers": {"replicas": 1}}
    found = [body for body in yaml.safe_load_all(template(values)) if body]
    services = [body for body in found if body["kind"] == "Service" and "type" in body["spec"]]
    overrides = [body["spec"] for body in found if body["kind"] == "BrokerOverride"]

    assert {
        service["spec"]["selector"]["statefulset.kubernetes.io/pod-name"]: service["spec"]["ports"][0]["port"]
        for service in services
    } == {"orders-a-0": 9000, "orders-b-0": 9000, "orders-nameserver-0": 9876}
    assert services[-1]["metadata"]["annotations"] == {"name": "orders-b-0.example.test"}
    assert [(*override["target"]["brokers"], override["config"]["brokerIP1"]) for override in overrides] == [
        ("orders-a-0", "a.example.test"),
        ("orders-b-0", "192.0.2.1"),
    ]
    assert render(**values)[0].spec["config"]["listenPort"] == 9000


def test_the_platform_can_choose_the_user():
    _, stateful_sets = render(podSecurityContext=dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup")))

    for stateful_set in stateful_sets.values():
        context = stateful_set["spec"]["template"]["spec"]["securityContext"]
        assert context.keys() == {
            "runAsNonRoot",
            "fsGroupChangePolicy",
            "seccompProfile",
            "supplementalGroups",
        }


@pytest.mark.parametrize("name", ["1", "y", "no"])
def test_a_group_name_that_yaml_would_read_as_another_type_stays_text(name):
    _, stateful_sets = render(groups=[{"name": name}])

    labels = stateful_sets[f"orders-{name}"]["spec"]["selector"]["matchLabels"]
    assert labels["app.kubernetes.io/component"] == name


def test_services_alone_restart_nobody():
    assert render(external=EXTERNAL) == render()


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("allow", "-Xmx1g"),
        ("prefer", "-Dtls.enable=true -Xmx1g"),
        ("require", "-Dtls.enable=true -Dtls.server.mode=enforcing -Xmx1g"),
    ],
)
def test_the_operator_uses_tls_from_the_second_step_on(mode, options):
    cluster, stateful_sets = render(
        tls={"secretName": "tls", "mode": mode},
        acl={"secretName": "login"},
        brokers={"javaOptions": "-Xmx1g"},
    )

    assert cluster.spec["admin"].keys() == ({"auth"} if mode == "allow" else {"auth", "tls"})
    (container,) = stateful_sets["orders-a"]["spec"]["template"]["spec"]["containers"]
    assert {"name": "JAVA_OPT_EXT", "value": options} in container["env"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"engine": "rust"}, "engine"),
        ({"groups": [{"replicas": 1}]}, "name"),
        ({"groups": [{"name": "nameserver"}]}, "groups[0].name: nameserver is the name of the name servers'"),
        ({"groups": [{"name": "a"}, {"name": "a"}]}, "groups[1].name: a is the name of an earlier group"),
        ({"brokers": {"name": "a"}}, "brokers.name: only a group has a name"),
        ({"config": {"nameserver.listenPort": 9877}}, "config.nameserver.listenPort: this chart's probes"),
        ({"brokers": {"config": {"broker": {"listenPort": 1234}}}}, "have the port 10911; remove the key"),
        ({"images": {"rocketmq": "registry:5000/rocketmq:latest"}}, "set version too"),
        ({"external": {"enabled": True}}, "a name server has no login"),
        ({"external": {"enabled": True, "type": "NodePort"}}, "which NodePorts cannot share"),
        (
            {"external": {**EXTERNAL, "hosts": ["a", "b"]}},
            "orders-a-0, orders-a-1, orders-b-0, orders-b-1",
        ),
        ({"external": {**EXTERNAL, "hosts": ["a", "b", "c", "a"]}}, "a host of its own"),
        ({"external": {**EXTERNAL, "hosts": ["http://a"]}}, "hosts"),
        ({"engine": "rocketmq-rust", "tls": {"secretName": "a"}}, "set prefer"),
        ({"tls": {"secretName": "a"}, "env": [{"name": "JAVA_OPT_EXT"}]}, "each pool's javaOptions"),
    ],
)
def test_a_mistake_is_refused_by_name(values, complaint):
    with pytest.raises(CommandFailed) as refusal:
        template(values)

    assert complaint in refusal.value.stderr


def test_a_restricted_namespace_accepts_everything_without_a_warning(api_server):
    namespace = "rocketmq-chart"
    api_server.kubectl("create", "namespace", namespace)
    api_server.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")

    applied = api_server.kubectl(
        *("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"),
        input=template({"controllers": {"replicas": 3, "javaOptions": "-Xmx1g"}}, namespace),
    )

    assert len(applied.stdout.splitlines()) == 10
