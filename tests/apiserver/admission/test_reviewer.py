"""The real operator behind a real API server, as kubectl sees it."""

import json

import pytest

from devtools.waiting import wait_for
from tests.apiserver.operator_process import operator_process

NAMESPACE = "admission"
CLUSTER = """
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata: {name: orders}
spec:
  engine: kafka
  version: "4.3"
  pools: [{name: main, statefulSet: orders}]
  config: %s
"""
OVERRIDE = """
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: early}
spec: {clusterRef: {name: later}, target: {all: true}, config: {num.io.threads: 4}}
"""
LONE = """
apiVersion: brokerconfig.dev/v1alpha1
kind: QueuePolicy
metadata: {name: lone}
spec: {clusterRef: {name: orders}, replicas: 1}
"""


@pytest.fixture(scope="module")
def kubectl(api_server):
    def kubectl(*words, input=None):
        return api_server.kubectl(f"--namespace={NAMESPACE}", *words, input=input, check=False)

    with operator_process(api_server, values={"watchNamespaces": [NAMESPACE]}):
        assert kubectl("apply", "--filename=-", input=CLUSTER % "{}").returncode == 0
        yield kubectl


def dry_run(kubectl, config):
    return kubectl("apply", "--dry-run=server", "--filename=-", input=CLUSTER % config)


def ready(kubectl, reference):
    def condition():
        conditions = json.loads(kubectl("get", reference, "--output=json").stdout)["status"].get(
            "conditions", []
        )
        return next((condition for condition in conditions if condition["type"] == "Ready"), None)

    return wait_for(f"the status of {reference}", condition)


def test_all_faults_are_refused_at_once(kubectl):
    answer = dry_run(kubectl, "{num.io.thread: 8, broker.rack: 04}")

    assert answer.returncode == 1
    assert "did you mean num.io.threads?" in answer.stderr
    assert "spec.config.broker.rack: must be text" in answer.stderr


def test_a_dry_run_tells_the_plan_for_values_as_yaml_and_helm_write_them(kubectl):
    answer = dry_run(kubectl, "{message.max.bytes: 2.197152e+07, auto: {create.topics.enable: off}}")

    assert answer.stderr.splitlines() == [
        "Warning: restart: auto.create.topics.enable true -> false (3 brokers)",
        "Warning: live: message.max.bytes 1048588 -> 21971520 (3 brokers)",
    ]


def test_an_override_may_come_before_its_cluster(kubectl):
    answer = kubectl("apply", "--filename=-", input=OVERRIDE)

    assert answer.returncode == 0
    assert "there is no BrokerCluster later yet" in answer.stderr
    assert ready(kubectl, "brokeroverride/early")["reason"] == "ClusterNotFound"


def test_a_cluster_without_its_stateful_set_names_the_label(kubectl):
    assert (
        "lacks the label brokerconfig.dev/cluster=orders" in ready(kubectl, "brokercluster/orders")["message"]
    )


def test_an_edit_of_a_suspended_cluster_says_that_it_waits(kubectl):
    assert "is suspended, so nothing is applied yet" in dry_run(kubectl, "{}\n  suspend: true").stderr


def test_a_queue_that_holds_up_rolls_is_named_when_declared_and_when_a_restart_is_planned(kubectl):
    restart = "{auto.create.topics.enable: false}"
    assert "every roll will stall with WouldInterrupt" in kubectl("apply", "--filename=-", input=LONE).stderr
    stall = f"will stall: WouldInterrupt: QueuePolicy {NAMESPACE}/lone will hold up the restarts"
    wait_for("the operator to know the policy", lambda: stall in dry_run(kubectl, restart).stderr)
    assert "WouldInterrupt" not in dry_run(kubectl, "{num.io.threads: 9}").stderr

    kubectl("delete", "queuepolicy/lone")
    wait_for("the operator to forget it", lambda: stall not in dry_run(kubectl, restart).stderr)
