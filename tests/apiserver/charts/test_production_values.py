"""The values that the library chart gives all three broker charts."""

import functools
import json
import sys
from pathlib import Path

import pytest
import yaml

from devtools import REPO
from devtools.commands import run
from devtools.generate.chart_library import BROKER_CHARTS
from devtools.toolchain import kubernetes_bin

DIGEST = "sha256:" + "4f" * 32
SPREAD = {"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule"}
RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
SHIPPER = {"name": "shipper", "image": "shipper:1", "securityContext": RESTRICTED}
EVERYTHING = {
    "nameOverride": "bus",
    "fullnameOverride": "events",
    "commonLabels": {"team": "platform", "cost-center": "0042"},
    "commonAnnotations": {"example.com/owner": "a: {{ b }}"},
    "serviceAccount": {"create": True, "annotations": {"example.com/role": "brokers"}},
    "initContainers": [SHIPPER | {"name": "prepare"}],
    "sidecars": [SHIPPER],
    "topologySpreadConstraints": [SPREAD],
    "service": {"labels": {"tier": "data"}, "annotations": {"a": "b"}, "ipFamilyPolicy": "PreferDualStack"},
    "metrics": {"enabled": True},
}
OUTSIDE = {"enabled": True, "loadBalancerSourceRanges": ["10.0.0.0/8"], "externalTrafficPolicy": "Local"}
OWN = {
    "kafka": {
        "image": {"digest": DIGEST},
        "auth": {"enabled": True},
        "controllers": {"replicas": 1},
        "racks": [{"name": "a", "firstId": 0, "replicas": 1}],
        "external": OUTSIDE | {"hosts": ["a.example.com"]},
    },
    "rocketmq": {
        "images": {"rocketmq": f"apache/rocketmq:5.5.0@{DIGEST}"},
        "auth": {"enabled": True},
        "tls": {"secretName": "tls"},
        "controllers": {"replicas": 1},
        "external": OUTSIDE | {"allowAnonymous": True},
    },
    "fluxmq": {"image": {"digest": DIGEST}, "external": OUTSIDE | {"allowAnonymous": True}},
}
every_chart = pytest.mark.parametrize("chart", BROKER_CHARTS)


def helm(verb, chart, values, *flags):
    command = (kubernetes_bin() / "helm", verb, "orders", REPO / "charts" / chart, "--values=-", *flags)
    return run(*command, input=json.dumps(values), check=False)


def render(chart, values):
    done = helm("template", chart, values, "--namespace=production")
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.safe_load_all(done.stdout)))


@functools.cache
def everything(chart):
    return render(chart, EVERYTHING | OWN[chart])


def specs(objects, kind):
    return {found["metadata"]["name"]: found["spec"] for found in objects if found["kind"] == kind}


@every_chart
def test_the_api_server_takes_everything_at_once_as_restricted_and_the_operator_does_too(api_server, chart):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    namespace = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "production", "labels": labels},
    }
    api_server.kubectl("apply", "--filename=-", input=json.dumps(namespace))
    manifests = yaml.safe_dump_all(everything(chart))

    flags = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    api_server.kubectl("apply", *flags, "--filename=-", input=manifests)
    run(Path(sys.executable).with_name("brokerconfig"), "validate", "-", input=manifests)


@every_chart
def test_common_labels_and_annotations_are_on_every_object_and_in_no_immutable_field(chart):
    without = render(chart, EVERYTHING | OWN[chart] | {"commonLabels": {}, "commonAnnotations": {}})

    for found, plain in zip(everything(chart), without, strict=True):
        assert EVERYTHING["commonLabels"].items() <= found["metadata"]["labels"].items()
        assert EVERYTHING["commonAnnotations"].items() <= found["metadata"]["annotations"].items()
        if found["kind"] == "StatefulSet":
            plain["spec"]["template"]["metadata"]["labels"] |= EVERYTHING["commonLabels"]
        if found["kind"] != "BrokerCluster":
            assert found.get("spec") == plain.get("spec")


@every_chart
def test_the_release_name_is_left_only_in_the_instance_label(chart):
    lines = {line.strip() for line in yaml.safe_dump_all(everything(chart)).splitlines() if "orders" in line}

    assert lines == {"app.kubernetes.io/instance: orders"}
    assert {found["metadata"]["labels"]["app.kubernetes.io/name"] for found in everything(chart)} == {"bus"}


@every_chart
def test_each_pod_has_the_account_the_containers_the_digest_and_a_spread_over_its_own_pool(chart):
    (account,) = (found["metadata"] for found in everything(chart) if found["kind"] == "ServiceAccount")
    assert account["annotations"]["example.com/role"] == "brokers"
    for spec in specs(everything(chart), "StatefulSet").values():
        pod = spec["template"]["spec"]

        assert (pod["serviceAccountName"], pod["automountServiceAccountToken"]) == (account["name"], False)
        assert pod["containers"][0]["image"].endswith(f"@{DIGEST}")
        assert (pod["initContainers"][-1]["name"], pod["containers"][-1]) == ("prepare", SHIPPER)
        assert pod["topologySpreadConstraints"] == [SPREAD | {"labelSelector": spec["selector"]}]


def test_a_pool_adds_its_own_containers_and_replaces_the_spread():
    own = SPREAD | {"maxSkew": 2, "labelSelector": {}}
    brokers = {"sidecars": [SHIPPER | {"name": "backup"}], "topologySpreadConstraints": [own]}
    found = specs(render("rocketmq", EVERYTHING | {"brokers": brokers}), "StatefulSet")
    broker, name_server = (found[name]["template"]["spec"] for name in ("events-a", "events-nameserver"))

    assert [container["name"] for container in broker["containers"]] == ["broker", "shipper", "backup"]
    assert [container["name"] for container in name_server["containers"]] == ["nameserver", "shipper"]
    assert broker["topologySpreadConstraints"] == [own]


@every_chart
def test_each_service_has_the_settings_of_its_kind(chart):
    services = {found["metadata"]["name"]: found for found in everything(chart) if found["kind"] == "Service"}
    # No client uses these.
    del services["events-metrics"]
    if chart == "fluxmq":
        assert "a" not in services.pop("events")["metadata"]["annotations"]

    for name, service in services.items():
        metadata, spec = service["metadata"], service["spec"]
        if name.endswith("-external"):
            assert (spec["loadBalancerSourceRanges"], spec["externalTrafficPolicy"]) == (
                ["10.0.0.0/8"],
                "Local",
            )
        else:
            assert (metadata["labels"]["tier"], metadata["annotations"]["a"]) == ("data", "b")
            assert spec["ipFamilyPolicy"] == "PreferDualStack"


@every_chart
def test_the_monitor_selects_the_metrics_service_alone(chart):
    monitor = {"enabled": True, "interval": "30s", "labels": {"release": "prometheus"}}
    objects = render(chart, {"metrics": {"enabled": True, "serviceMonitor": monitor}})
    (found,) = (found for found in objects if found["kind"] == "ServiceMonitor")
    wanted = found["spec"]["selector"]["matchLabels"].items()
    services = (other["metadata"] for other in objects if other["kind"] == "Service")

    assert [other["name"] for other in services if wanted <= other["labels"].items()] == ["orders-metrics"]
    assert found["spec"]["endpoints"] == [{"port": "metrics", "interval": "30s"}]
    assert found["metadata"]["labels"]["release"] == "prometheus"


def test_fluxmqs_network_policy_lets_scrapers_in():
    scrapers = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]
    objects = render("fluxmq", {"metrics": {"enabled": True}, "networkPolicy": {"scrapers": scrapers}})

    assert {"ports": [{"port": 9464}], "from": scrapers} in specs(objects, "NetworkPolicy")["orders"][
        "ingress"
    ]


def test_the_jmx_exporters_rules_are_not_part_of_the_pod():
    usual, own = (
        render("kafka", {"metrics": {"enabled": True, "jmx": {"config": config}}})
        for config in ({}, {"rules": [{"pattern": ".*"}]})
    )

    assert [new["kind"] for old, new in zip(usual, own, strict=True) if old != new] == ["ConfigMap"]


@pytest.mark.parametrize(
    ("chart", "values", "said"),
    [
        ("kafka", {"commonLabels": {"app.kubernetes.io/name": "x"}}, "commonLabels.app.kubernetes.io/name: "),
        ("kafka", {"commonLabels": {"brokerconfig.dev/readable": "true"}}, "commonLabels.brokerconfig.dev/"),
        ("kafka", {"sidecars": [SHIPPER | {"name": "kafka"}]}, "another container called kafka; choose"),
        ("kafka", {"sidecars": [{"name": "shipper"}]}, "missing property 'image'"),
        ("kafka", {"image": {"digest": "4f2a"}}, "/image/digest"),
        ("kafka", {"service": {"type": "LoadBalancer"}}, "set external.enabled with external.type"),
        ("kafka", {"serviceAccount": {"annotations": {"a": "b"}}}, "set serviceAccount.create"),
        ("kafka", {"metrics": {"serviceMonitor": {"enabled": True}}}, "set metrics.enabled too"),
        ("kafka", {"metrics": {"enabled": True, "jmx": {"image": "a:1"}}}, "image and path go together"),
        ("kafka", {"metrics": {"enabled": True, "port": 9092}}, "metrics.port: 9092 is taken"),
        ("rocketmq", {"metrics": {"enabled": True, "port": 10911}}, "metrics.port: 10911 is taken"),
        (
            "rocketmq",
            {"engine": "rocketmq-rust", "metrics": {"enabled": True}},
            "send metrics to a collector",
        ),
        ("rocketmq", {"metrics": {"enabled": True}, "groups": [{"name": "metrics"}]}, "groups[0].name: "),
        ("fluxmq", {"metrics": {"enabled": True, "port": 8082}}, "metrics.port: 8082 is taken"),
        ("fluxmq", {"service": {"type": "NodePort"}}, "1883, 1884 have no login"),
        ("fluxmq", {"service": {"loadBalancerClass": "a"}}, "service.loadBalancerClass: it has no effect"),
        (
            "fluxmq",
            {"metrics": {"enabled": True}, "config": {"server": {"metrics_addr": "a:1"}}},
            "config.server.metrics_addr: metrics.enabled sets this key",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_the_field_and_the_fix(chart, values, said):
    assert said in helm("template", chart, values).stderr
