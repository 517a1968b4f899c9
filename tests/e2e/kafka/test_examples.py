"""The examples for Kafka that need no cluster of their own."""

import re

from devtools import REPO
from devtools.driving.tools import Reported
from devtools.waiting import wait_for

EXAMPLES = REPO / "examples"


def apply(kafka, name):
    answer = kafka.kubectl("apply", f"--filename={EXAMPLES / name}")
    kafka.kubectl("wait", f"--filename={EXAMPLES / name}", "--for=condition=Applied", "--timeout=120s")
    return answer


def level_of(kafka, broker, logger):
    described = kafka.tools.run("kafka-configs", "--describe", f"--broker-logger={broker}")
    return re.search(rf" {logger}=(\w+)", described)[1]


def test_retention_for_one_topic(kafka):
    apply(kafka, "retention-for-one-topic")

    reported = kafka.tools.topic_configs("shipments")
    assert (reported["retention.ms"].value, reported["segment.bytes"].value) == ("259200000", "536870912")


def test_threads_for_all_brokers(kafka):
    apply(kafka, "threads-for-all-brokers")

    assert kafka.tools.values_of("log.cleaner.threads") == {0: "4", 1: "4", 2: "4"}


def test_throttle_one_broker(kafka):
    answer = apply(kafka, "throttle-one-broker")

    assert "does nothing unless a queue has leader.replication.throttled.replicas" in answer.stderr
    rate = kafka.tools.broker_configs(2)["follower.replication.throttled.rate"]
    assert rate == Reported("52428800", "DYNAMIC_BROKER_CONFIG")


def test_a_log_level_is_put_back_after_a_restart_and_reverts_when_removed(kafka):
    logger = "kafka.server.ReplicaManager"
    apply(kafka, "debug-for-a-while")
    assert [level_of(kafka, broker, logger) for broker in (0, 1)] == ["INFO", "DEBUG"]

    kafka.restart_by_hand("orders-1")
    assert level_of(kafka, 1, logger) == "DEBUG"

    kafka.kubectl("delete", "brokeroverride/debug-replica-manager")
    wait_for("the earlier level", lambda: level_of(kafka, 1, logger) == "INFO")


def test_removing_a_quota_removes_only_it(kafka):
    def quotas():
        kinds = (("--entity-type=users", "--entity-type=clients"), ("--entity-type=ips",))
        return "".join(kafka.tools.run("kafka-configs", "--describe", *kind) for kind in kinds)

    by_hand = ("kafka-configs", "--alter", "--user=etl", "--client-defaults")
    kafka.tools.run(*by_hand, "--add-config=request_percentage=50")
    apply(kafka, "client-quotas")
    assert {"producer_byte_rate=1.048576E7", "connection_creation_rate=5.0"} <= set(
        re.split(r"[ ,\n]", quotas())
    )

    kafka.kubectl("delete", "brokeroverride/batch-jobs")

    wait_for("the quota to go", lambda: "byte_rate" not in quotas())
    assert re.findall(r"(\w+)=", quotas()) == ["request_percentage", "connection_creation_rate"]
    kafka.tools.run(*by_hand, "--delete-config=request_percentage")
