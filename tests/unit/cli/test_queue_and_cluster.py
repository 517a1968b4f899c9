"""Keys that are valid alone, and do not go with those of the queue's cluster."""

import pytest

from tests.unit.cli.calling import MAIN, call, call_json, cluster, policy, said, stream
from tests.unit.resources.queues.test_misfits import SYSTEM, TIERED

ROCKETMQ = {
    "pools": [
        {"name": "names", "statefulSet": "names", "roles": ["nameserver"]},
        {**MAIN, "roles": ["broker"]},
    ]
}
JAVA = {"engine": "rocketmq", "version": "5.5", **ROCKETMQ}
RUST = {"engine": "rocketmq-rust", "version": "1.0", **ROCKETMQ}


def problems(*objects):
    _, report = call_json("validate", "-", input=stream(*objects))
    return [line for line in said(report["faults"] + report["warnings"]) if "QueuePolicy" in line]


def test_a_tiered_topic_needs_the_switch_on_the_controllers_too():
    pools = [
        {**MAIN, "roles": ["broker"], "config": SYSTEM},
        {"name": "quorum", "statefulSet": "quorum", "roles": ["controller"], "firstId": 100},
    ]
    for without in (cluster(), cluster(pools=pools)):
        (problem,) = problems(without, policy("history", config=TIERED))
        assert "needs remote.log.storage.system.enable on every node" in problem
    assert problems(cluster(SYSTEM), policy("history", config=TIERED)) == []


@pytest.mark.parametrize(
    ("of_cluster", "of_topic", "source", "cure"),
    [
        ({"log.cleanup.policy": "compact"}, TIERED, "log.cleanup.policy", {"cleanup.policy": "delete"}),
        ({}, TIERED | {"local.retention.ms": "10d"}, "log.retention.ms", {"retention.ms": "30d"}),
        (
            {"log.local.retention.bytes": "10Gi"},
            TIERED | {"retention.bytes": "1Gi"},
            "log.local.retention.bytes",
            {"local.retention.bytes": -2},
        ),
        (
            {"log.local.retention.ms": "1d"},
            TIERED | {"remote.log.copy.disable": True},
            "log.local.retention.ms",
            {"local.retention.ms": -2},
        ),
        (
            {"log.cleaner.min.compaction.lag.ms": "1d"},
            {"max.compaction.lag.ms": "1h"},
            "log.cleaner.min.compaction.lag.ms",
            {"min.compaction.lag.ms": 0},
        ),
    ],
)
def test_kafka_checks_a_topics_keys_with_those_that_it_inherits(of_cluster, of_topic, source, cure):
    brokers = cluster(SYSTEM | of_cluster)
    (problem,) = problems(brokers, policy("history", config=of_topic))

    assert f"from the brokers' {source}" in problem
    assert problems(brokers, policy("history", config=of_topic | cure)) == []
    assert problems(brokers, policy("history", config=of_topic), policy("all", match="*", config=cure)) == []


@pytest.mark.parametrize(
    ("engine", "of_topic", "switch"),
    [
        (JAVA, {"message.type": "MIXED"}, "enableMixedMessageType"),
        (JAVA, {"cleanup.policy": "COMPACTION"}, "enableCompaction"),
        (RUST, {"cleanup.policy": "COMPACTION"}, "enableCompaction"),
    ],
)
def test_a_kind_of_rocketmq_topic_needs_its_switch_on_the_brokers(engine, of_topic, switch):
    (problem,) = problems(cluster({switch: False}, **engine), policy("history", config=of_topic))

    assert f"set {switch}: true" in problem
    assert problems(cluster({switch: True}, **engine), policy("history", config=of_topic)) == []


def test_the_rust_broker_takes_mixed_messages_with_no_switch():
    assert problems(cluster(**RUST), policy("history", config={"message.type": "MIXED"})) == []


def test_only_the_java_broker_compacts_by_default():
    compacted = policy("history", config={"cleanup.policy": "COMPACTION"})

    assert [len(problems(cluster(**engine), compacted)) for engine in (JAVA, RUST)] == [0, 1]


def test_the_order_of_a_cleanup_policy_is_no_change(tmp_path):
    for name, order in (("old", "compact,delete"), ("new", "delete,compact")):
        objects = cluster({"log.cleanup.policy": order}), policy("history", config={"cleanup.policy": order})
        (tmp_path / name).with_suffix(".yaml").write_text(stream(*objects))

    assert (
        "cleanup.policy" not in call("plan", tmp_path / "new.yaml", "--against", tmp_path / "old.yaml").stdout
    )


def test_an_edit_of_the_cluster_names_the_topics_that_kafka_will_no_longer_take(tmp_path):
    topic = policy("history", config=TIERED | {"local.retention.ms": "10d"})
    for name, retention in (("old", "30d"), ("new", "8d")):
        (tmp_path / f"{name}.yaml").write_text(
            stream(cluster(SYSTEM | {"log.retention.ms": retention}), topic)
        )
    done = call("plan", tmp_path / "new.yaml", "--against", tmp_path / "old.yaml")

    assert "may then refuse any edit of QueuePolicy" in " ".join(done.output.split())
    assert "would stall" not in done.output


@pytest.mark.parametrize("engine", [JAVA, RUST])
def test_a_rocketmq_switch_is_needed_on_the_brokers_alone(engine):
    names, brokers = engine["pools"]
    pools = [names, {**brokers, "config": {"enableCompaction": True, "enableMixedMessageType": True}}]
    topic = policy("history", config={"cleanup.policy": "COMPACTION", "message.type": "MIXED"})

    assert problems(cluster(**engine | {"pools": pools}), topic) == []
