"""Edits whose cost depends on the file that a broker started on. One node, since each takes a restart."""

import pytest

from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.e2e.kafka.test_discards import TOPIC, messages

EXCEPTIONS, CLEANER = "max.connections.per.ip.overrides", "log.cleaner.enable"


@pytest.fixture(scope="module")
def kafka(sandbox):  # noqa: F811
    config = {**VALUES["config"], EXCEPTIONS: "10.9.9.9:200", CLEANER: False}
    with kafka_namespace(sandbox, "booted") as kafka:
        values = {"config": config, "main": {"replicas": 1}, "rollout": {"whenUnsafe": "Proceed"}}
        kafka.release.helm(values, "--wait")
        kafka.tools.start()
        yield kafka


def test_dropping_a_live_key_that_the_file_had_is_a_restart_that_needs_its_own_approval(kafka):
    kafka.patch(rollout={"approval": "Manual"})
    kafka.await_applied()
    earlier = kafka.status()["revision"]
    kafka.annotate("approve", earlier)

    with kafka.watching_restarts() as restarted_meanwhile:
        assert f"restart: {EXCEPTIONS}" in kafka.patch(config={EXCEPTIONS: None}).stderr
        kafka.await_condition("Ready", "AwaitingApproval")
    revision = kafka.status()["revision"]
    with kafka.watching_restarts() as restarted:
        kafka.annotate("approve", revision)
        kafka.await_applied()
    kafka.patch(rollout={"approval": None})

    assert revision != earlier
    assert (restarted_meanwhile, restarted) == ([], ["orders-0"])
    assert kafka.running_values(EXCEPTIONS) == [""]


def test_a_restart_key_that_would_compact_unread_messages_is_held_until_it_is_approved(kafka):
    kafka.tools.run("kafka-topics", "--create", f"--topic={TOPIC}", "--config=cleanup.policy=compact")
    messages(kafka, "produce", 1000, 1)
    messages(kafka, "commit", "billing", 400)
    before = kafka.release.instances()

    kafka.patch(config={CLEANER: True})
    kafka.await_condition("Stalled", "WouldDiscard", saying=f"{CLEANER} false -> true is held")
    discard = kafka.status()["discard"]

    assert (discard["unread"], discard["groups"]) == (600, ["billing"])
    assert f"{CLEANER}=false" in kafka.file_of("orders-0")
    assert (kafka.release.instances(), messages(kafka, "readable")) == (before, 1000)

    with kafka.watching_restarts() as restarted:
        kafka.annotate("discard", discard["token"])
        kafka.await_applied()

    assert (restarted, kafka.running_values(CLEANER)) == (["orders-0"], ["true"])
