"""The chart's roles for people."""

import pytest
import yaml

from brokerconfig.api.kinds import KINDS
from tests.apiserver.operator_process import installed, render

WRITES = {
    "view": set(),
    "edit-queues": {"queuepolicies"},
    "edit-users": {"brokerusers"},
    "edit-clusters": {"brokerclusters", "brokeroverrides"},
}
FOR_TENANTS = {"view": "view", "edit-queues": "edit", "edit-users": "edit"}
AGGREGATE = "rbac.authorization.k8s.io/aggregate-to-"


def test_each_role_reads_every_kind_and_writes_only_its_own(api_server):
    with installed(api_server, {"watchNamespaces": ["people"]}) as release:
        for role, written in WRITES.items():
            binding = ("rolebinding", role, f"--clusterrole={release.name}-{role}", f"--user={role}")
            api_server.kubectl("create", *binding, "--namespace=people")
            listed = api_server.kubectl(
                "auth", "can-i", "--list", f"--as={role}", "--namespace=people"
            ).stdout
            rows = [line for line in listed.splitlines() if "brokerconfig.dev" in line or "secrets" in line]

            assert {row.split(".")[0] for row in rows if "list" in row} == {kind.plural for kind in KINDS}
            assert {row.split(".")[0] for row in rows if "patch" in row} == written
            assert len(rows) == len(KINDS)


@pytest.mark.parametrize(
    ("values", "joined"),
    [
        ({}, FOR_TENANTS),
        ({"roles": None}, FOR_TENANTS),
        ({"roles": {"aggregate": False}}, {}),
        ({"roles": {"aggregateClusters": True}}, FOR_TENANTS | {"edit-clusters": "admin"}),
    ],
)
def test_the_built_in_roles_write_no_cluster_unless_that_is_asked_for(values, joined):
    rendered = filter(None, yaml.safe_load_all(render({"crds": {"install": False}, **values})))

    assert joined == {
        body["metadata"]["name"].removeprefix("brokerconfig-"): label.removeprefix(AGGREGATE)
        for body in rendered
        for label in body["metadata"]["labels"]
        if label.startswith(AGGREGATE)
    }
