"""Follows docs/tasks/see-what-is-going-on.md, and asks the same commands about harder states."""

import json

import pytest

from devtools.waiting import wait_for
from tests.apiserver.tasks.conftest import HOME, TENANT
from tests.task_pages import TaskPage, local_shell
from tests.unit.cli.calling import call, call_json


@pytest.fixture
def flags(api_server):
    return "--kubeconfig", api_server.kubeconfig, "-n", HOME


def override(orders, name, queue, config):
    spec = {"clusterRef": {"name": "orders"}, "target": {"queues": [queue]}, "config": config}
    orders.apply("BrokerOverride", name, {**spec, "expiresAfter": "2h"})
    orders.until("Applied", f"brokeroverride/{name}")


def test_the_page(orders, api_server, tmp_path):
    for leftover in ("pay.invoices", "pay.refunds"):
        orders.kafka.delete(leftover)
    orders.kafka.create("pay.refunds", on=[[1], [1]])
    config = {"compression.type": "zstd"}
    orders.policy("invoices", queue="pay.invoices", partitions=3, retention={"maxAge": "3d"}, config=config)
    orders.policy("refunds", queue="pay.refunds", partitions=1)
    orders.until("Applied", "queuepolicy/invoices", TENANT)
    override(orders, "replay", "pay.invoices", {"retention.ms": "30d"})
    shell = local_shell(api_server.kubeconfig, tmp_path)
    # Another test's cluster may bring the column SHARD.
    page = TaskPage("tasks/see-what-is-going-on.md", tmp_path, shell, varying=[r"ENGINE +(SHARD +)?"])

    orders.until("InvalidConfig", "queuepolicy/refunds", TENANT)
    page.follow("status -A")
    page.follow("status orders")
    assert "Who may use it:" in page.follow("--queue pay.invoices")
    page.follow("retention.ms")
    page.follow("min.insync.replicas")
    page.follow("--engine kafka")
    page.follow("kubectl get events", retry=True)
    page.assert_finished()

    orders.close()
    orders.kafka.delete("pay.invoices")
    orders.kafka.delete("pay.refunds")


def test_what_explain_says_of_a_queue_is_what_the_brokers_say(orders, flags):
    def runs(*words):
        found = call_json("explain", *words, "--queue=pay.told")[1]["config"]
        return {
            each["key"]: (each.get("running", "unknown"), each["source"], each["state"]) for each in found
        }

    orders.policy("told", queue="pay.told", retention={"maxAge": "3d"}, config={"segment.ms": "1h"})
    orders.policy("all", match="pay.to*", config={"segment.ms": "2h", "compression.type": "lz4"})
    orders.until("Applied", "queuepolicy/told", TENANT)
    orders.until("Applied", "queuepolicy/all", TENANT)
    wait_for("the pattern", lambda: "compression.type" in orders.kafka.keys("pay.told"))
    orders.policy(
        "told", queue="pay.told", retention={"maxAge": "5d"}, config={"segment.ms": "1h"}, suspend=True
    )
    orders.until("Suspended", "queuepolicy/told", TENANT)
    orders.kafka.set("pay.told", "flush.ms", "9000")
    wait_for("the stranger's key", lambda: "flush.ms" in runs("orders", *flags))

    declared, asked = runs("orders", *flags), runs("--bootstrap", orders.kafka.bootstrap)
    assert declared["retention.ms"] == (3 * 86_400_000, "QueuePolicy/pay/told", "Suspended")
    assert declared["segment.ms"] == (3_600_000, "QueuePolicy/pay/told", "applied")
    assert declared["compression.type"][1] == "QueuePolicy/pay/all"
    assert (declared["flush.ms"], asked["flush.ms"][0]) == (("unknown", "someone else", "left alone"), 9000)
    known = {key: value[0] for key, value in declared.items() if value[0] != "unknown"}
    assert len(known) >= 6
    assert known == {key: asked[key][0] for key in known}
    assert "QueuePolicy/told in pay   Suspended" in call("status", "orders", *flags).stdout
    assert "did you mean pay.told?" in call("explain", "orders", "--queue=pay.tolt", *flags).stdout
    asked = call("explain", "--queue=pay.tolt", "--bootstrap", orders.kafka.bootstrap).stdout
    assert "the brokers show no queue pay.tolt; did you mean pay.told?" in asked


def test_a_suspended_cluster_says_so_first_and_a_stranger_is_listed(orders, flags):
    orders.declare(suspend=True, queueAccess=[])
    orders.policy("stranger", queue="pay.stranger")
    orders.until("Suspended")
    orders.until("NotPermitted", "queuepolicy/stranger", TENANT)

    lines = call("status", "orders", *flags).stdout.splitlines()
    assert lines[1] == "Suspended: spec.suspend is set; applied on 1 broker"
    assert lines[-1].startswith("QueuePolicy/stranger in pay   NotPermitted")
    assert "Suspended" in call("status", *flags).stdout.splitlines()[1]
    assert "True    Suspended" in orders.kubectl("get", "brokercluster/orders").stdout


def test_nothing_is_written_at_rest_and_applied_is_said_once(orders):
    def reasons():
        events = json.loads(orders.kubectl("get", "events", "--output=json").stdout)["items"]
        return [event["reason"] for event in events if event["involvedObject"]["uid"] == uid]

    uid, key = orders.get("brokercluster/orders")["metadata"]["uid"], "log.cleaner.backoff.ms"
    orders.declare(config={key: 20_000})
    orders.until("Applied")
    wait_for("the edit's Event", lambda: reasons().count("Applied") == 2)

    orders.kafka.set_on_broker(1, key, "9000")
    wait_for("the repair", lambda: "DriftRepaired" in reasons())
    orders.until("Applied")
    version = orders.get("brokercluster/orders")["metadata"]["resourceVersion"]
    # A repair of a queue shows that time has passed, and writes no status of the cluster.
    orders.policy("clock", queue="pay.clock", config={"segment.ms": "1h"})
    orders.until("Applied", "queuepolicy/clock", TENANT)
    for _ in range(2):
        orders.kafka.delete("pay.clock")
        wait_for("the queue to be back", lambda: orders.kafka.replicas("pay.clock"))
    assert orders.get("brokercluster/orders")["metadata"]["resourceVersion"] == version
    assert reasons().count("Applied") == 2

    orders.declare()
    wait_for("the key to go", lambda: not orders.kafka.broker_keys())
    orders.until("Applied")


def test_an_approval_of_another_revision_gets_a_warning(orders, flags):
    def said(revision):
        annotation = f"brokerconfig.dev/approve={revision}"
        return orders.kubectl("annotate", "--dry-run=server", "brokercluster/orders", annotation).stderr

    revision = orders.until("Applied")["revision"]
    wait_for("the warning", lambda: f"abc approves nothing, since the revision is {revision}" in said("abc"))
    assert said(revision) == ""
    refused = call("approve", "orders", "--revision=abc", *flags)
    assert (refused.exit_code, f"is {revision}, not abc" in refused.stderr) == (1, True)
