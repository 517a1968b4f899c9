import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.overrides import judge_override
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.queues import queue_key
from brokerconfig.state.ledger import Ledger
from tests.unit.engines.fluxmq.specs import FSYNC, RAFT, cluster, judge, judge_queue, policy, said
from tests.unit.specs import override, siblings_of


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"replicas": 3, "durability": "fsync"}, "spec.durability: a replicated queue cannot be fsync"),
        ({"replicas": 3, "config": {"ack_durability": "fsync"}}, "spec.config.ack_durability: a replicated"),
        ({"partitions": 2}, "spec.partitions: a FluxMQ queue is one log"),
        ({"topics": ["a/#/b"]}, "spec.topics: a/#/b is not a topic filter"),
        ({"topics": ["a\n# stored"]}, "is not a topic filter"),
        ({"topics": [f"{n:0>100}" for n in range(50)]}, "longer than 4096 bytes"),
        ({"queue": "../etcd"}, "spec.queue: ../etcd becomes a directory"),
        ({"config": {"dlq.topic": "../../etcd"}}, "spec.config.dlq.topic: must be a queue's name"),
        ({"config": {"dlq.topic": "audit"}}, "spec.config.dlq.topic: is the queue itself"),
        ({"queue": "brokerconfig"}, "the operator's own queue"),
        ({"match": "logs.*", "durability": "fsync"}, "spec.durability: takes a restart"),
        ({"config": {"limits.message_ttl": "1h"}}, "follows spec.retention.maxAge"),
        ({"config": {"replication": {"enabled": True}}}, "follows spec.replicas"),
        ({"retention": {"maxAge": "1d"}, "config": {"retention.max_age": "2d"}}, "the two disagree"),
    ],
)
def test_what_the_broker_cannot_honour_is_denied(spec, fault):
    assert fault in judge_queue(policy(**spec), config=RAFT)[0]


@pytest.mark.parametrize(
    ("spec", "config", "warning"),
    [
        ({"topics": ["audit/#"]}, {}, "spec.topics: audit/# is outside $queue/"),
        ({"replicas": 3}, RAFT, "spec.replicas: FluxMQ's replicated queues repeat records"),
        ({"replicas": 3}, {}, "will stall: spec.replicas: without cluster.raft.enabled"),
        ({"replicas": 2}, RAFT, "will stall: spec.replicas: FluxMQ copies a queue to every node or to none"),
        ({"replicas": 3}, RAFT | FSYNC, "will stall: spec.durability: a replicated queue cannot be fsync"),
        ({"config": {"limits.max_depth": 5}}, {}, "accepts this key and ignores it"),
    ],
)
def test_what_risks_messages_or_depends_on_the_cluster_is_warned_of(spec, config, warning):
    faults, warnings = judge_queue(policy(**spec), config=config)
    assert not faults
    assert warning in warnings


def test_a_default_of_fsync_is_warned_of_from_the_clusters_side_too():
    policies = [policy(replicas=3), policy("own", replicas=3, durability="buffered")]
    siblings = siblings_of(cluster(RAFT), policies=policies)
    for faults, warnings in (
        judge(RAFT | FSYNC, policies=policies),
        said(judge_override(override("sync", FSYNC, {"brokers": ["orders-1"]}), siblings)),
    ):
        assert not faults
        assert "QueuePolicy shop/audit will stall" in warnings
        assert "shop/own" not in warnings


def test_the_preview_tells_a_restart_from_a_live_change():
    new = policy(durability="fsync", topics=["$queue/a/#"], retention={"maxAge": "30d"})
    assert judge_queue(new, policy())[1].splitlines() == [
        "restart: ack_durability buffered -> fsync (queue audit)",
        "restart: topics $queue/audit/# -> $queue/a/# (queue audit)",
        "live: retention.max_age unset -> 720h (queue audit)",
    ]


def test_writing_down_what_a_queue_has_anyway_is_no_restart():
    assert judge_queue(policy(durability="fsync", topics=["$queue/audit/#"]), policy(), FSYNC) == ("", "")


def test_an_edit_that_will_stall_the_cluster_is_given_no_plan():
    ledger = Ledger(constraints={queue_key("audit", keys.REPLICATED): True})

    judgement = judge_cluster(cluster(RAFT | FSYNC), cluster(RAFT), siblings_of(ledger=ledger))

    assert "will stall: " in said(judgement)[1]
    assert "restart: " not in said(judgement)[1]
