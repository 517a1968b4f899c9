"""Helm takes a null to mean "remove the chart's default", so a template can find any value missing."""

import copy
import json
import re

import pytest
import yaml

from devtools import REPO
from devtools.commands import run
from devtools.toolchain import kubernetes_bin

# With these, each template of a chart renders.
FEATURES = {
    "kafka": {
        "tls": {"secretName": "tls"},
        "sasl": {"secretName": "sasl"},
        "controllers": {"replicas": 1},
        "external": {"enabled": True, "hosts": ["a", "b", "c"]},
        "config": {"listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:SSL,EXTERNAL:SSL"},
    },
    "rocketmq": {
        "tls": {"secretName": "tls"},
        "acl": {"secretName": "acl"},
        "controllers": {"replicas": 1},
        "external": {"enabled": True, "type": "ClusterIP"},
    },
    "fluxmq": {"external": {"enabled": True, "type": "ClusterIP"}},
    "brokerconfig": {
        "image": {"repository": "example.invalid/brokerconfig"},
        "certManager": {"enabled": True},
        "monitoring": {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")},
    },
}
# These go to Kubernetes as they are, and a null is how to remove their defaults, as on OpenShift.
REMOVABLE = ("podSecurityContext", "resources", "monitoring.dashboard.labels")


def paths(values, prefix=()):
    for key, value in values.items():
        if ".".join(path := (*prefix, key)) not in REMOVABLE:
            yield path
            if isinstance(value, dict) and key != "podLabels":
                yield from paths(value, path)


def helm(chart, values):
    command = (kubernetes_bin() / "helm", "template", "orders", REPO / "charts" / chart, "--values=-")
    return run(*command, input=json.dumps(values), check=False)


def with_null(values, path):
    """The values with a null at this path, and with nothing there."""
    null, absent = copy.deepcopy(values), copy.deepcopy(values)
    in_null, in_absent = null, absent
    for key in path[:-1]:
        in_null, in_absent = in_null.setdefault(key, {}), in_absent.get(key, {})
    in_null[path[-1]] = None
    in_absent.pop(path[-1], None)
    return null, absent


@pytest.mark.parametrize("chart", FEATURES)
def test_a_null_is_like_leaving_the_value_out_or_the_schema_names_it(chart):
    features = FEATURES[chart]
    usual = helm(chart, features)
    assert usual.returncode == 0, usual.stderr
    wrong = {}
    for path in paths(yaml.safe_load((REPO / "charts" / chart / "values.yaml").read_text())):
        null, absent = with_null(features, path)
        got = helm(chart, null)
        if "schema" in got.stderr and re.search(rf"\b{path[-1]}\b", got.stderr):
            continue
        expected = usual if absent == features else helm(chart, absent)
        if (got.stdout, got.stderr) != (expected.stdout, expected.stderr) or "nil pointer" in got.stderr:
            wrong[".".join(path)] = got.stderr or "renders something else"
    assert not wrong, "\n".join(f"{path}: {problem}" for path, problem in wrong.items())
