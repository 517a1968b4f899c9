"""docs/tasks/production-values.md. No pod runs here: tests/e2e/kafka/test_metrics.py has a broker."""

import json

import pytest

from devtools import REPO
from tests.task_pages import TaskPage, local_shell

TEXT = {"type": "string"}
ENDPOINT = {"type": "object", "properties": {"port": TEXT}}
SELECTOR = {"type": "object", "properties": {"matchLabels": {"type": "object", "additionalProperties": TEXT}}}
SPEC = {
    "type": "object",
    "required": ["selector", "endpoints"],
    "properties": {"selector": SELECTOR, "endpoints": {"type": "array", "items": ENDPOINT}},
}
SCHEMA = {"openAPIV3Schema": {"type": "object", "properties": {"spec": SPEC}}}
# The part of the Prometheus operator's CRD that the page needs.
CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
    },
}


@pytest.fixture
def shell(api_server, tmp_path):
    (tmp_path / "charts").symlink_to(REPO / "charts")
    api_server.kubectl("create", "--filename=-", input=json.dumps(CRD))
    api_server.kubectl("wait", "--for=condition=Established", f"crd/{CRD['metadata']['name']}")
    shell = local_shell(api_server.kubeconfig, tmp_path)
    yield shell
    shell("helm uninstall streaming -n orders")
    api_server.kubectl("delete", f"crd/{CRD['metadata']['name']}")


def test_the_values_install_and_later_labels_can_change_and_a_plan_shows_a_rename(shell, tmp_path):
    page = TaskPage("tasks/production-values.md", tmp_path, shell)
    page.follow("brokerconfig validate")
    page.follow("helm install")
    page.follow("kubectl -n orders get")
    page.assert_finished()

    upgrade = f"cd {tmp_path}; helm upgrade streaming charts/kafka -n orders -f values.yaml"
    relabelled = shell(f"{upgrade} --set commonLabels.team=data,commonAnnotations.a=b,service.labels.c=d")
    assert relabelled.returncode == 0, relabelled.stderr
    render = "helm template streaming charts/kafka -n orders -f values.yaml"
    renamed = shell(
        f"cd {tmp_path}; {render} --set fullnameOverride=events | brokerconfig plan - --against <({render})"
    )
    assert (renamed.returncode, "is deleted with its brokers" in renamed.stdout) == (1, True), renamed
