"""Calls the command line in this process, and writes the objects that it is given."""

import json
from functools import cache
from pathlib import Path

import fastjsonschema
import yaml
from typer.testing import CliRunner

from brokerconfig.cli.main import app

API = "brokerconfig.dev/v1alpha1"
MAIN = {"name": "main", "statefulSet": "orders"}


def call(*words, input=None, env=None):
    environment = {"GITHUB_ACTIONS": None, **(env or {})}
    return CliRunner().invoke(app, [str(word) for word in words], input, environment, catch_exceptions=False)


def call_json(*words, input=None):
    done = call(*words, "--output=json", input=input)
    assert done.stdout, done.stderr
    answer = json.loads(done.stdout)
    if words[0] == "plan":
        plan_validator()(answer)
    return done.exit_code, answer


@cache
def plan_validator():
    """Stricter than the published schema, so that a field which it lacks fails too."""
    text = (Path(__file__).parents[3] / "schemas/plan.json").read_text()
    schema = json.loads(
        text,
        object_hook=lambda node: node | {"additionalProperties": False} if "properties" in node else node,
    )
    return fastjsonschema.compile(schema, use_default=False)


def stream(*objects):
    return yaml.safe_dump_all(json.loads(json.dumps(objects)), sort_keys=False)


def body(kind, name, spec, **metadata):
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def cluster(config=None, metadata=None, **spec):
    spec = {"engine": "kafka", "version": "4.3", "pools": [MAIN], "config": config or {}, **spec}
    return body("BrokerCluster", "orders", spec, **metadata or {})


def override(name, config, target=None, **spec):
    spec = {"clusterRef": {"name": "orders"}, "target": target or {"all": True}, "config": config, **spec}
    return body("BrokerOverride", name, spec)


def policy(name, metadata=None, **spec):
    return body("QueuePolicy", name, {"clusterRef": {"name": "orders"}, **spec}, **metadata or {})


def user(name, metadata=None, **spec):
    reference = {"name": "orders", "namespace": "default"}
    return body("BrokerUser", name, {"clusterRef": reference, **spec}, **metadata or {})


def stateful_set(replicas=3, image="kafka:1", strategy="OnDelete", mounted=True):
    mounts = [{"name": "config", "mountPath": "/etc/brokerconfig"}] if mounted else []
    pod = {
        "containers": [{"name": "kafka", "image": image, "volumeMounts": mounts}],
        "volumes": [{"name": "config", "configMap": {"name": "orders-main-config"}}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "orders", "labels": {"brokerconfig.dev/cluster": "orders"}},
        "spec": {
            "serviceName": "orders",
            "replicas": replicas,
            "selector": {"matchLabels": {"app": "orders"}},
            "updateStrategy": {"type": strategy},
            "template": {"metadata": {"labels": {"app": "orders"}}, "spec": pod},
        },
    }


def secret(name, **data):
    metadata = {"name": name, "labels": {"brokerconfig.dev/readable": "true"}}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


def said(problems):
    return [
        f"{problem['severity']} {problem['object']} {problem['field']}: {problem['message']}"
        for problem in problems
    ]
