"""QueuePolicies on real pods, with the results read by Kafka's own tools."""

import re

from devtools.driving.namespace import Namespace
from devtools.driving.tools import Reported
from devtools.driving.traffic import Traffic
from devtools.waiting import wait_for
from tests.e2e.cluster import API

OWN = "DYNAMIC_TOPIC_CONFIG"


def declare(kafka, name, namespace=None, **spec):
    reference = {"name": kafka.release.name, "namespace": kafka.namespace.name}
    body = {"apiVersion": API, "kind": "QueuePolicy", "metadata": {"name": name}}
    (namespace or kafka.namespace).apply({**body, "spec": {"clusterRef": reference, **spec}})
    return f"queuepolicy/{name}"


def topics(kafka):
    return kafka.tools.run("kafka-topics", "--list").split()


def in_sync(kafka, topic):
    described = kafka.tools.run("kafka-topics", "--describe", f"--topic={topic}")
    return [len(ids.split(",")) for ids in re.findall(r"Isr: ([0-9,]+)", described)]


def test_a_topic_is_created_grown_has_a_key_removed_and_outlives_its_policy(kafka):
    kafka.await_applied(declare(kafka, "audit", partitions=2, retention={"maxAge": "3d"}))
    assert kafka.tools.topic_configs("audit")["retention.ms"] == Reported("259200000", OWN)

    kafka.await_applied(declare(kafka, "audit", partitions=3))
    assert kafka.tools.topic_configs("audit")["retention.ms"].source != OWN
    kafka.kubectl("delete", "queuepolicy/audit")
    assert len(in_sync(kafka, "audit")) == 3


def test_a_pattern_reaches_a_topic_that_a_client_creates(kafka):
    kafka.patch(drift={"interval": "2s"})
    kafka.await_applied(declare(kafka, "logs", match="logs.*", retention={"maxAge": "1h"}))
    kafka.tools.run("kafka-topics", "--create", "--topic=logs.web")
    wait_for("the pattern's key", lambda: kafka.tools.topic_configs("logs.web")["retention.ms"].source == OWN)


def test_a_team_gets_only_its_queues_and_they_go_with_its_namespace(kafka, sandbox):
    team = Namespace(sandbox, "queues-team")
    team.delete()
    team.create(team="pay")
    selector = {"matchLabels": {"team": "pay"}}
    kafka.patch(queueAccess=[{"namespaceSelector": selector, "queues": ["pay.*"], "allowDelete": True}])

    allowed, refused = declare(kafka, "pay.in", team, deletionPolicy="Delete"), declare(kafka, "hr.in", team)
    team.kubectl("wait", allowed, "--for=condition=Applied", "--timeout=60s")
    wait_for("the refusal", lambda: team.condition(refused, "Stalled").get("reason") == "NotPermitted")
    assert {"pay.in", "hr.in"}.intersection(topics(kafka)) == {"pay.in"}

    team.delete()
    assert "pay.in" not in topics(kafka)


def test_one_replica_becomes_three_with_nothing_lost(kafka):
    kafka.await_applied(declare(kafka, "ledger", partitions=3, replicas=1))
    traffic = Traffic(kafka.tools, "ledger")
    traffic.start()

    kafka.await_applied(declare(kafka, "ledger", partitions=3, replicas=3))
    traffic.await_progress()
    tally = traffic.tally()
    traffic.stop()

    assert (tally.failed, tally.lost) == (0, 0)
    assert in_sync(kafka, "ledger") == [3, 3, 3]
    assert not [key for key, entry in kafka.tools.topic_configs("ledger").items() if entry.source == OWN]
    for configs in kafka.tools.all_broker_configs().values():
        assert not [key for key, entry in configs.items() if "throttled" in key and "DYNAMIC" in entry.source]
