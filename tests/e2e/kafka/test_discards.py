"""The brokers' own retention, over a topic whose messages are ten days old and unread."""

import json
import sys
from datetime import UTC, datetime, timedelta

import pytest

from devtools import REPO
from devtools.waiting import wait_for

TOPIC, AGE, MONTH = "ledger", "log.retention.ms", 30 * 86_400_000


def messages(kafka, action, *arguments):
    call = json.dumps([action, kafka.tools.bootstrap, TOPIC, *arguments])
    command = ("env", f"PYTHONPATH={REPO / 'dev'}", sys.executable, "-m", "devtools.driving.messages", call)
    return json.loads(kafka.namespace.sandbox.run(*command).stdout)


def brokerconfig(kafka, *words):
    return kafka.namespace.sandbox.run(
        "brokerconfig", *words, f"--namespace={kafka.namespace.name}", check=False
    )


@pytest.fixture
def store(kafka):
    """Call it once the retention is long enough. No other topic has messages that are old."""

    def store():
        kafka.tools.run("kafka-topics", "--create", f"--topic={TOPIC}", "--partitions=1")
        messages(kafka, "produce", 1000, 10)
        messages(kafka, "commit", "billing", 400)

    yield store
    kafka.tools.run("kafka-topics", "--delete", "--if-exists", f"--topic={TOPIC}")
    kafka.kubectl("annotate", kafka.reference, "brokerconfig.dev/discard-")


def assert_held(kafka, saying, reference=None):
    kafka.await_condition("Stalled", "WouldDiscard", saying, reference)
    discard = kafka.namespace.get(reference or kafka.reference)["status"]["discard"]
    counts = {"messages": 1000, "unread": 600, "groups": ["billing"], "queues": [TOPIC]}
    assert discard == {"token": discard["token"], **counts}
    assert messages(kafka, "readable") == 1000
    return discard["token"]


def test_each_way_to_a_shorter_retention_is_held_until_it_is_approved(kafka, store):
    kafka.await_applied(kafka.override("keep", {"all": True}, {AGE: MONTH}))
    store()
    keep = kafka.override("keep", {"all": True}, {AGE: "20d"})
    kafka.await_applied(keep)

    kafka.override("keep", {"all": True}, {AGE: "20h"})
    assert_held(kafka, f"{AGE} 20d -> 20h is held", keep)
    kafka.override("keep", {"all": True}, {"compression.type": "producer"})
    assert_held(kafka, "the key is no longer declared", keep)

    expiry = datetime.now(UTC) + timedelta(seconds=5)
    kafka.override("keep", {"all": True}, {AGE: "20d"}, expiresAt=expiry.isoformat())
    token = assert_held(kafka, "has expired) is held")
    assert any(token in message and "billing" in message for message in kafka.event_messages("WouldDiscard"))

    kafka.kill_operator()
    kafka.kubectl("delete", keep)
    assert assert_held(kafka, "was deleted) is held") == token
    assert "approve --discard orders" in brokerconfig(kafka, "status", "orders").stdout
    assert brokerconfig(kafka, "approve", "--discard", "orders", "--token=00000000").returncode == 1

    assert f"discard {token} is approved" in brokerconfig(kafka, "approve", "--discard", "orders").stdout
    kafka.await_applied()
    wait_for("the brokers to delete the messages", lambda: messages(kafka, "readable") == 0)


def test_the_repair_of_a_retention_that_was_raised_by_hand_is_held(kafka, store):
    kafka.configure({AGE: "5d", "log.retention.hours": None})
    kafka.patch(drift={"policy": "Report", "interval": "2s"})
    kafka.await_applied()
    kafka.alter_by_hand("--entity-default", f"--add-config={AGE}={MONTH}")
    kafka.await_condition("Drifted")
    store()

    kafka.patch(drift={"policy": "Repair"})
    assert_held(kafka, "someone had changed it by hand")
    kafka.configure({AGE: MONTH})
    kafka.patch(config={AGE: None})
    assert_held(kafka, "the key is no longer declared")
