"""From the last release to this tree, in mid-roll. Nothing else may use the sandbox meanwhile."""

from dataclasses import replace

import pytest

from devtools import REPO
from devtools.commands import run
from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka import conftest
from tests.e2e.kafka.cluster import IDLE_KEY, fresh_idle_time, kafka_namespace
from tests.e2e.kafka.with_tls_and_sasl.setting import secret

RELEASE = "b846387"
EXAMPLES = ("retention-for-one-topic", "threads-for-all-brokers", "debug-for-a-while", "client-quotas")
PASSWORD = {"secretKeyRef": {"name": "orders-tokens", "key": "key"}}
VALUES = {"config": {**conftest.VALUES["config"], "ssl.key.password": PASSWORD}}


@pytest.fixture
def released_tree(sandbox, tmp_path):  # noqa: F811
    run("git", "archive", f"--output={tmp_path / 'tree.tar'}", RELEASE, cwd=REPO)
    run("tar", "--extract", "--file=tree.tar", cwd=tmp_path)
    try:
        sandbox.up(tree=tmp_path)
        yield tmp_path
    finally:
        sandbox.up()


def in_force(kafka):
    return {
        "threads": kafka.running_values("log.cleaner.threads"),
        "topic": kafka.tools.topic_configs("shipments")["retention.ms"],
        "quota": kafka.tools.run("kafka-configs", "--describe", "--user=etl", "--client-defaults"),
    }


def awaiting_approval(kafka):
    kafka.await_condition("Ready", "AwaitingApproval")
    status = kafka.status()
    return status["revision"], [
        broker["name"] for broker in status["brokers"] if broker["state"] != "Applied"
    ]


@pytest.mark.timeout(1800)
def test_an_upgrade_keeps_what_was_stored_restarts_nobody_and_ends_the_roll(sandbox, released_tree):  # noqa: F811
    with kafka_namespace(sandbox, "upgrade") as kafka:
        secret(kafka, "orders-tokens", {"key": "changeit"})
        replace(kafka.release, chart=str(released_tree / "charts" / "kafka")).helm(VALUES, "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        examples = [f"--filename={released_tree / 'examples' / name}" for name in EXAMPLES]
        kafka.kubectl("apply", *examples)
        kafka.kubectl("wait", *examples, "--for=condition=Applied", "--timeout=180s")

        # The pause keeps the second broker up until the approval is withdrawn.
        idle = fresh_idle_time()
        kafka.patch(rollout={"pause": "1h"}, drift={"interval": "2s"})
        kafka.override("idle", {"pools": ["main"]}, {IDLE_KEY: idle})
        wait_for("the first restart", lambda: kafka.event_messages("Restarted"), 240, interval=1)
        kafka.patch(rollout={"approval": "Manual", "pause": None})
        revision, pending = awaiting_approval(kafka)
        before = kafka.release.instances(), in_force(kafka)
        assert len(pending) == 2

        sandbox.up()
        # A new generation of the spec, so that the status is the new operator's.
        kafka.patch(drift={"interval": "3s"})
        assert awaiting_approval(kafka) == (revision, pending)
        assert (kafka.release.instances(), in_force(kafka)) == before

        with kafka.watching_restarts() as restarted:
            kafka.annotate("approve", revision)
            kafka.await_applied()
        assert sorted(restarted) == pending
        assert kafka.running_values(IDLE_KEY) == [str(idle)] * 3
        assert in_force(kafka) == before[1]

        # Only the ledgers say that these keys are ours to remove.
        kafka.kubectl("delete", *examples[1:])
        kafka.policy("shipments", retention={"maxAge": "3d"})
        kafka.await_value("log.cleaner.threads", dict.fromkeys(range(3), "1"))
        wait_for("the quota to go", lambda: "byte_rate" not in in_force(kafka)["quota"])
        wait_for(
            "the topic's key to go",
            lambda: kafka.tools.topic_configs("shipments")["segment.bytes"].source != "DYNAMIC_TOPIC_CONFIG",
        )

        kafka.patch(rollout=None)
        with kafka.watching_restarts() as restarted:
            kafka.release.helm(VALUES, "--wait", "--force-conflicts")
        assert len(restarted) == len(set(restarted))
        kafka.assert_nothing_lost()
