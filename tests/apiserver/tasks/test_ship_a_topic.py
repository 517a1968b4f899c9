"""A team's page, with Kubernetes' `edit` role in one namespace, the operator's process and a real broker."""

import json

import pytest
import yaml

from devtools.waiting import wait_for
from tests.apiserver.controller_manager import running_controller
from tests.task_pages import TaskPage, local_shell
from tests.unit.cli.calling import body, call, call_json, said, stream

ORDERS = {"name": "orders", "namespace": "kafka"}
UNSERVED = "not-watched"


@pytest.fixture(scope="module")
def kubeconfigs(api_server, orders_operator, tmp_path_factory):
    """By built-in role: the kubeconfig of an account that has only that role, in the team's namespaces."""
    found = {}
    api_server.kubectl("create", "namespace", UNSERVED)
    for role in ("view", "edit", "admin"):
        api_server.kubectl("create", "serviceaccount", role, "--namespace=pay")
        for namespace in ("pay", UNSERVED):
            binding = ("rolebinding", role, f"--clusterrole={role}", f"--serviceaccount=pay:{role}")
            api_server.kubectl("create", *binding, f"--namespace={namespace}")
        config = yaml.safe_load(api_server.kubeconfig.read_text())
        token = api_server.kubectl("create", "token", role, "--namespace=pay").stdout.strip()
        config["users"][0]["user"] = {"token": token}
        found[role] = tmp_path_factory.mktemp(role) / "kubeconfig"
        found[role].write_text(json.dumps(config))
    with running_controller(api_server, "clusterrole-aggregation-controller"):
        wait_for("the roles to be aggregated", lambda: may(api_server, "admin", "list", "queuepolicies"))
        wait_for("the roles to be aggregated", lambda: may(api_server, "admin", "get", "brokerclusters"))
    return found


def may(api_server, role, verb, plural, namespace="pay"):
    words = ("auth", "can-i", verb, plural, f"--as=system:serviceaccount:pay:{role}", f"-n={namespace}")
    return api_server.kubectl(*words, check=False).returncode == 0


def topic(name, namespace="pay", **spec):
    return body("QueuePolicy", name, {"clusterRef": ORDERS, **spec}, namespace=namespace)


@pytest.fixture
def live(kubeconfigs):
    def run(*objects, command=("validate", "--live"), role="edit"):
        code, answer = call_json(*command, "-", "--kubeconfig", kubeconfigs[role], input=stream(*objects))
        assert code or not answer["faults"]
        return said(answer["faults"]), answer

    return run


def test_the_page(orders, kubeconfigs, tmp_path):
    page = TaskPage("tasks/ship-a-topic.md", tmp_path, local_shell(kubeconfigs["edit"], tmp_path))
    page.follow("--engine kafka")
    page.follow("--live")
    assert orders.get("queuepolicies", "pay")["items"] == []

    page.follow("kubectl apply")
    assert orders.kafka.keys("pay.invoices") == {"retention.ms": "259200000", "compression.type": "zstd"}

    planned, _, applied = page.follow("brokerconfig plan").partition("Plan: ")
    wait_for("the new retention", lambda: orders.kafka.keys("pay.invoices")["retention.ms"] == "86400000")
    page.assert_finished()
    assert (
        "`kubectl get queuepolicies,brokerusers`" in page.shell("brokerconfig status orders -n kafka").stderr
    )
    # The operator knows the BrokerCluster, and names the same token.
    assert planned.partition("discard=")[2].split()[0] == applied.partition("discard=")[2].split()[0]


def test_the_built_in_roles_get_the_tenants_kinds_and_no_more(api_server, kubeconfigs):
    plurals = ("queuepolicies", "brokerusers", "brokerclusters", "brokeroverrides")
    writable = {role: [may(api_server, role, "create", plural) for plural in plurals] for role in kubeconfigs}

    assert writable == {"view": [False] * 4} | {
        role: [True, True, False, False] for role in ("edit", "admin")
    }
    assert may(api_server, "view", "list", "queuepolicies")
    assert not may(api_server, "admin", "get", "brokerclusters", "kafka")


def test_each_verdict_of_the_operator_comes_with_its_field(orders, live):
    orders.policy("theirs", "kafka", queue="pay.taken")
    orders.policy("pay.kept", queue="pay.kept")
    orders.until("Applied", "queuepolicy/theirs")
    faults, answer = live(
        topic("pay.typos", config={"retention.msec": "banana", "cleanup.policy": 'say "no"'}),
        topic("pay.taken"),
        topic("pay.kept", queue="pay.other"),
        topic("pay.deleting", deletionPolicy="Delete"),
        topic("pay.lost", clusterRef={"name": "orders"}),
        topic("pay.unserved", UNSERVED),
        body("BrokerUser", "app", {"clusterRef": ORDERS, "produces": ["hr.*"]}, namespace="pay"),
        topic("pay.fine"),
    )

    expected = [
        "denied QueuePolicy/pay.typos spec.config.cleanup.policy: must be one of",
        "denied QueuePolicy/pay.typos spec.config.retention.msec: is not a key",
        "stalls QueuePolicy/pay.taken None: will have no effect while QueuePolicy kafka/theirs owns",
        "denied QueuePolicy/pay.kept None: spec: Invalid value",
        "stalls QueuePolicy/pay.deleting None: will have no effect: the cluster's spec.queueAccess",
        "stalls QueuePolicy/pay.lost spec.clusterRef: there is no BrokerCluster orders yet",
        "stalls QueuePolicy/pay.unserved None: the operator does not serve the namespace not-watched",
        "stalls BrokerUser/app spec.produces[0]: NotPermitted",
    ]
    assert len(faults) == len(expected), faults
    assert [
        fault[: len(start)] for fault, start in zip(sorted(faults), sorted(expected), strict=True)
    ] == sorted(expected)
    assert answer["unchecked"] == 2


def test_an_unchanged_object_is_judged_by_its_status(orders, live):
    orders.policy("pay.good")
    orders.policy("hr.bad")
    orders.until("Applied", "queuepolicy/pay.good", "pay")
    orders.until("NotPermitted", "queuepolicy/hr.bad", "pay")

    (fault,), answer = live(topic("pay.good"), topic("hr.bad"))
    assert fault.startswith("stalls QueuePolicy/hr.bad None: NotPermitted")
    assert answer["warnings"] == []


def test_a_tenants_plan_has_the_operators_verdict_if_it_may_ask(orders, live, kubeconfigs):
    (fault,), _ = live(topic("hr.new"), command=["plan"])
    assert "does not give hr.new to the namespace pay" in fault

    faults, answer = live(topic("hr.new"), command=["plan"], role="view")
    assert (faults, "the grants are not checked" in answer["notes"][0]) == ([], True)
    refused = call(
        "validate", "-", "--live", "--kubeconfig", kubeconfigs["view"], input=stream(topic("pay.new"))
    )
    assert (refused.exit_code, "cannot create resource" in refused.stderr) == (2, True)
