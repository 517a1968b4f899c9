"""charts/fluxmq as `helm template` renders it, and as a real API server judges it."""

import json
import re

import pytest
import yaml

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement
from brokerconfig.api.base import Manifest
from brokerconfig.platforms.statefulset.topology import StatefulSet
from devtools import REPO
from devtools.commands import CommandFailed, run
from devtools.sandbox.images import fluxmq
from devtools.toolchain import kubernetes_bin
from tests.apiserver import operator_process
from tests.unit.specs import siblings_of

LISTENERS = {
    "server": {"mqtt.tcp": {"v3": {"addr": ""}}, "coap": {"plain.addr": ":5683"}, "admin_api_addr": ":9000"},
    "server.mqtt.websocket.v5.addr": "0.0.0.0:8084",
}


def template(values):
    helm = (kubernetes_bin() / "helm", "template", "orders", REPO / "charts/fluxmq", "--values=-")
    return run(*helm, "--namespace=default", input=json.dumps(values)).stdout


def render(**values):
    documents = filter(None, yaml.safe_load_all(template(values)))
    return {f"{document['kind']}/{document['metadata']['name']}": document for document in documents}


def container(objects):
    return objects["StatefulSet/orders"]["spec"]["template"]["spec"]["containers"][0]


def test_the_default_is_three_nodes_that_only_the_operator_restarts():
    objects = render()
    stateful_set = StatefulSet.of(objects["StatefulSet/orders"])

    assert (stateful_set.cluster, stateful_set.mounted) == ("orders", "orders-main-config")
    assert (len(stateful_set.ordinals), stateful_set.rolls_itself) == (3, False)
    assert objects["BrokerCluster/orders"]["spec"]["pools"][0]["templateHash"] == stateful_set.template_hash
    assert container(objects)["image"] == fluxmq.NAME
    assert judge_cluster(Manifest.of(objects["BrokerCluster/orders"]), None, siblings_of()) == Judgement()


def test_only_the_operator_reaches_the_admin_port_and_clients_only_the_listeners():
    objects = render(config=LISTENERS)
    peers, admin, clients = objects["NetworkPolicy/orders"]["spec"]["ingress"]
    open_ports = [(5683, "UDP"), (1884, "TCP"), (8084, "TCP")]

    assert peers["from"] == [{"podSelector": objects["StatefulSet/orders"]["spec"]["selector"]}]
    assert admin["ports"] == [{"port": 9000}]
    assert all(source.keys() == {"namespaceSelector", "podSelector"} for source in admin["from"])
    for ports in (clients["ports"], objects["Service/orders-clients"]["spec"]["ports"]):
        assert [(port["port"], port["protocol"]) for port in ports] == open_ports


def test_the_policy_admits_the_pods_of_every_deployment_of_the_operator():
    admitted = render()["NetworkPolicy/orders"]["spec"]["ingress"][1]["from"]
    rendered = yaml.safe_load_all(operator_process.render({"shards": ["a"]}))
    pods = [body["spec"]["template"] for body in rendered if body and body["kind"] == "Deployment"]

    assert len(pods) == 2
    for pod in pods:
        labels = pod["metadata"]["labels"].items()
        assert any(peer["podSelector"]["matchLabels"].items() <= labels for peer in admitted)


def test_each_node_gets_a_service_with_the_one_listener_and_nobody_restarts():
    hosts = ["a.example.test", "b.example.test", "c.example.test"]
    objects = render(external={"enabled": True, "allowAnonymous": True, "port": 1884, "hosts": hosts})

    for ordinal, host in enumerate(hosts):
        service = objects.pop(f"Service/orders-{ordinal}-external")
        assert service["spec"]["selector"]["statefulset.kubernetes.io/pod-name"] == f"orders-{ordinal}"
        assert [port["port"] for port in service["spec"]["ports"]] == [1884]
        assert list(service["metadata"]["annotations"].values()) == [host]
    assert objects == render()


@pytest.mark.parametrize(
    ("external", "complaint"),
    [({"port": 8082}, "no listener has the port 8082"), ({"hosts": ["a"]}, "each of the 3 nodes")],
)
def test_a_wrong_external_value_is_refused_by_name(external, complaint):
    with pytest.raises(CommandFailed) as refusal:
        template({"external": {"enabled": True, **external}})

    assert complaint in refusal.value.stderr


MTLS = {"addr": ":8883", "cert_file": "/tls/crt", "key_file": "/tls/key", "ca_file": "/tls/ca"}
AUTH = {"url": "http://auth:9090"}


@pytest.mark.parametrize(
    ("config", "external", "is_exposed"),
    [
        ({}, {}, False),
        ({}, {"type": "NodePort"}, False),
        ({}, {"type": "ClusterIP"}, True),
        ({"server.mqtt.tcp.mtls": MTLS}, {}, False),
        ({"server.mqtt.tcp.mtls": MTLS}, {"port": 8883}, True),
        ({"server.mqtt.tcp.mtls": MTLS | {"client_auth": "verify_if_given"}}, {"port": 8883}, False),
        ({"server.mqtt.tcp.tls": MTLS | {"ca_file": ""}}, {"port": 8883}, False),
        ({"auth.external": AUTH}, {}, True),
        ({"auth.external": AUTH | {"protocols": {"mqtt": True}}}, {}, True),
        ({"auth.external": AUTH | {"protocols": {"amqp": True}}}, {}, False),
    ],
)
def test_only_a_listener_with_a_login_leaves_the_cluster(config, external, is_exposed):
    values = {"config": config, "external": {"enabled": True, **external}}

    if is_exposed:
        assert "Service/orders-0-external" in render(**values)
    else:
        with pytest.raises(CommandFailed, match="has no login"):
            template(values)


def test_the_platform_can_choose_the_user():
    objects = render(podSecurityContext=dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup")))

    context = objects["StatefulSet/orders"]["spec"]["template"]["spec"]["securityContext"]
    assert context.keys() == {"runAsNonRoot", "fsGroupChangePolicy", "seccompProfile"}


def test_the_operator_can_probe_listeners_that_are_closed_to_strangers():
    shop = {"podSelector": {"matchLabels": {"app": "shop"}}}
    _, admin, clients = render(networkPolicy={"clients": [shop]})["NetworkPolicy/orders"]["spec"]["ingress"]
    assert clients["from"] == [*admin["from"], shop]


def test_readiness_asks_etcd_unless_there_is_none():
    def probe(config):
        command = container(render(config=config))["readinessProbe"]["exec"]["command"][-1]
        return re.findall(r"127.0.0.1:(\S+)", command)

    assert probe({}) == ["8081/ready", "2379/readyz"]
    assert probe({"cluster.enabled": False, "server": {"health_enabled": "False"}}) == ["8082/health"]


def test_the_operator_and_not_the_pod_template_takes_an_edit_of_the_config():
    assert render(config=LISTENERS)["StatefulSet/orders"] == render()["StatefulSet/orders"]


def test_a_tagged_release_gives_its_version_so_that_an_old_one_is_refused():
    assert render(image={"tag": "v0.51.0"})["BrokerCluster/orders"]["spec"]["version"] == "0.51.0"


def test_a_misspelt_value_is_refused():
    with pytest.raises(CommandFailed, match="replica"):
        template({"main": {"replica": 5}})


def test_the_api_server_accepts_it(api_server):
    answer = api_server.kubectl(
        "apply", "--dry-run=server", "--filename=-", input=template({"config": LISTENERS})
    )
    assert "networkpolicy" in answer.stdout
