"""What the CRDs enforce by themselves, with no operator running."""

import json

import pytest
import yaml

from devtools import REPO

POOL = {"name": "main", "statefulSet": "orders"}
CLUSTER = {"engine": "kafka", "version": "4.3", "pools": [POOL]}
OVERRIDE = {"clusterRef": {"name": "orders"}, "target": {"all": True}, "config": {}}


@pytest.fixture(scope="module")
def apply(api_server):
    api_server.kubectl("create", "namespace", "schemas")

    def apply(kind, spec, *flags):
        body = {
            "apiVersion": "brokerconfig.dev/v1alpha1",
            "kind": kind,
            "metadata": {"name": "orders"},
            "spec": spec,
        }
        command = ("apply", "--namespace=schemas", "--filename=-", "--output=json", *flags)
        return api_server.kubectl(*command, input=json.dumps(body), check=False)

    apply("BrokerCluster", CLUSTER)
    apply("BrokerOverride", OVERRIDE)
    yield apply
    api_server.kubectl("delete", "brokerconfig", "--all", "--namespace=schemas")


def test_a_new_object_is_stored_as_written_and_is_not_yet_observed(apply):
    stored = json.loads(apply("BrokerCluster", CLUSTER).stdout)

    assert stored["spec"] == CLUSTER
    assert stored["status"] == {"observedGeneration": -1}


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("BrokerCluster", {**CLUSTER, "pools": [{**POOL, "firstId": 5}]}),
        ("BrokerCluster", {**CLUSTER, "pools": [{**POOL, "statefulSet": "other"}]}),
        ("BrokerOverride", {**OVERRIDE, "clusterRef": {"name": "other"}}),
    ],
)
def test_an_immutable_field_cannot_change(apply, kind, spec):
    assert "is immutable" in apply(kind, spec, "--dry-run=server").stderr


def test_writing_down_the_default_first_id_is_no_change(apply):
    assert (
        apply("BrokerCluster", {**CLUSTER, "pools": [{**POOL, "firstId": 0}]}, "--dry-run=server").returncode
        == 0
    )


@pytest.mark.parametrize("path", sorted((REPO / "crds").iterdir()), ids=lambda path: path.stem)
def test_every_field_has_a_description(path):
    def undescribed(schema):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            yield from [name] if "description" not in field else undescribed(field)

    schema = yaml.safe_load(path.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert list(undescribed(schema)) == ["metadata"]
