"""On-call's page, and overrides of queues, with the operator's process and a real broker."""

import json

import pytest

from devtools.driving import messages
from devtools.waiting import wait_for
from tests.apiserver.external.plain_kafka import OF_CLUSTER
from tests.task_pages import TaskPage, local_shell

AGE, DAY = "retention.ms", 86_400_000
VARYING = (r"\d{4}-\d\d-\d\dT[\d:]{8}Z", r"orders-\d{4}-\d{6}")


@pytest.fixture
def shell(api_server, tmp_path):
    return local_shell(api_server.kubeconfig, tmp_path)


@pytest.fixture
def override(shell):
    return lambda words: shell(f"brokerconfig override orders -n kafka {words} 2>&1")


def events(orders, namespace, reason):
    found = json.loads(orders.kubectl("get", "events", "--output=json", namespace=namespace).stdout)["items"]
    return [
        (event["involvedObject"]["name"], event["message"]) for event in found if event["reason"] == reason
    ]


def until_runs(kafka, topic, keys):
    wait_for(f"{topic} to have {keys}", lambda: kafka.keys(topic) == keys)


def test_the_page(orders, shell, tmp_path):
    kafka, page = orders.kafka, TaskPage("tasks/change-something-for-an-hour.md", tmp_path, shell, VARYING)
    orders.policy("pay.orders", retention={"maxAge": "1d"})
    orders.until("Applied", "queuepolicy/pay.orders", "pay")
    usual = kafka.level("state.change.logger")

    page.follow("state.change.logger=DEBUG")
    assert kafka.level("state.change.logger") == "DEBUG" != usual
    page.follow("request.loger")
    assert len(orders.get("brokeroverrides")["items"]) == 1
    orders.kubectl("delete", "brokeroverrides", "--all")
    wait_for("the usual level", lambda: kafka.level("state.change.logger") == usual)

    page.follow("--queue pay.orders")
    assert kafka.keys("pay.orders") == {AGE: str(30 * DAY)}
    messages.produce(kafka.bootstrap, "pay.orders", 100, 10)
    messages.produce(kafka.bootstrap, "pay.orders", 900)
    messages.commit(kafka.bootstrap, "pay.orders", "billing", 40)
    page.follow("kubectl delete")
    page.follow("Stalled", retry=True)
    assert messages.readable(kafka.bootstrap, "pay.orders") == 1000
    wait_for(
        "the policy to tell", lambda: "which has ended" in str(orders.get("queuepolicy/pay.orders", "pay"))
    )
    page.follow("approve --discard")
    until_runs(kafka, "pay.orders", {AGE: str(DAY)})
    orders.until("Applied")

    page.follow('"suspend": true')
    kafka.set("pay.orders", AGE, str(DAY // 2))
    wait_for(
        "the operator to see the value",
        lambda: orders.get("queuepolicy/pay.orders", "pay")["status"].get("pendingKeys"),
    )
    assert kafka.keys("pay.orders") == {AGE: str(DAY // 2)}
    assert "live: retention.ms 12h -> 1d" in page.follow('"suspend": null')
    until_runs(kafka, "pay.orders", {AGE: str(DAY)})
    repair = ("pay.orders", "on pay.orders, retention.ms was set to 1d, where someone had set 12h")
    wait_for("the Event", lambda: repair in events(orders, "pay", "DriftRepaired"))

    orders.kubectl("apply", "--dry-run=server", "--filename=-", input=page.follow("--dry-run"))
    page.assert_finished()


def test_an_override_gives_back_what_was_set_by_hand_and_the_latest_command_wins(orders, override):
    kafka, by_hand = orders.kafka, {AGE: str(90 * DAY)}
    kafka.create("legacy", by_hand)
    assert (
        override("retention.ms=100d max.message.bytes=2Mi --queue legacy --for 1h --name a").returncode == 0
    )
    assert override("retention.ms=200d --queue legacy --for 1h --name b").returncode == 0
    assert "give another --name" in override("retention.ms=300d --queue legacy --for 1h --name b").stdout
    assert kafka.keys("legacy") == {AGE: str(200 * DAY), "max.message.bytes": str(2**21)}

    kafka.set("legacy", "max.message.bytes", "5000")
    repair = ("a", "on legacy, max.message.bytes was set to 2Mi, where someone had set 5k")
    wait_for("the repair", lambda: repair in events(orders, "kafka", "DriftRepaired"))

    orders.kubectl("delete", "brokeroverride/b")
    until_runs(kafka, "legacy", {AGE: str(100 * DAY), "max.message.bytes": str(2**21)})
    orders.kubectl("patch", "brokeroverride/a", "--type=merge", '--patch={"spec": {"expiresAfter": "1s"}}')
    orders.until("Expired", "brokeroverride/a")
    assert kafka.keys("legacy") == by_hand


def test_a_held_override_has_the_token_that_the_webhook_foretold(orders, override, shell):
    kafka = orders.kafka
    orders.policy("pay.audit-log", retention={"maxAge": "30d"})
    orders.until("Applied", "queuepolicy/pay.audit-log", "pay")
    messages.produce(kafka.bootstrap, "pay.audit-log", 100, 10)
    words = "retention.ms=30s --queue pay.audit-log --for 1h --name slip"
    foretold = shell(
        f"brokerconfig override orders -n kafka {words} --dry-run | kubectl apply --dry-run=server -f -"
    )

    done = override(words)
    token = orders.get("brokeroverride/slip")["status"]["discard"]["token"]
    assert (done.returncode, messages.readable(kafka.bootstrap, "pay.audit-log")) == (1, 100)
    assert "brokerconfig approve --discard brokeroverride/slip -n kafka" in done.stdout
    assert "live: retention.ms 30d -> 30s (queue pay.audit-log)" in foretold.stderr
    assert f"brokeroverride/slip has brokerconfig.dev/discard={token}" in foretold.stderr
    assert shell("brokerconfig approve --discard brokeroverride/slip -n kafka").returncode == 0
    until_runs(kafka, "pay.audit-log", {AGE: "30000"})


def test_a_mistake_names_the_field_and_the_fix_and_leaves_nothing(orders, override):
    orders.kafka.create("shipments")
    for words, said in {
        "retention.ms=9d --queue shipmnets": "spec.target.queues: the cluster has no queue shipmnets; did "
        "you mean shipments?",
        "retention.msec=9d --queue shipments": "did you mean retention.ms?",
        "num.partitions=3": "spec.config.num.partitions: is not a live key",
        "num.io.threads=9 --broker 7": "spec.target.brokers: orders has no broker 7; use one of 1",
    }.items():
        done = override(f"{words} --for 1h")
        assert (done.returncode, said in done.stdout) == (1, True), done.stdout
    assert orders.get("brokeroverrides")["items"] == []

    spec = {"clusterRef": {"name": "orders"}, "target": {"all": True}, "config": {"num.io.threads": 9}}
    for times, said in (
        ({"expiresAfter": 60}, "spec.expiresAfter: 60 has no unit; write 60m for minutes, or 60h for hours"),
        (
            {"expiresAfter": "1h", "expiresAt": "2099-01-01T00:00:00Z"},
            "spec.expiresAfter: cannot go with spec.expiresAt; keep one",
        ),
    ):
        assert said in orders.apply("BrokerOverride", "wrong", spec | times, check=False).stderr


def test_a_repair_on_a_broker_tells_the_value_that_it_removed(orders):
    orders.declare(config={"num.io.threads": 9})
    orders.until("Applied")
    orders.kafka.set_on_broker(1, "num.io.threads", "12")
    wait_for(
        "the Event",
        lambda: any(
            "where someone had set 12" in text for _, text in events(orders, "kafka", "DriftRepaired")
        ),
    )

    # Once the key is no longer declared, their value is back, and nothing of ours lies beneath it.
    orders.until("Applied")
    orders.declare()
    orders.until("Applied")
    assert orders.kafka.broker_keys() == {"num.io.threads": "12"}
    orders.kafka.set_on_broker(1, "num.io.threads", None)
    assert "num.io.threads" not in orders.kafka.broker_keys(layer=OF_CLUSTER)
