from dataclasses import replace
from datetime import UTC, datetime

import pytest

from brokerconfig.admission.policies import PolicySiblings, judge_policy
from tests.unit.resources.queues.builders import STATEFUL_SETS, cluster, manifest
from tests.unit.specs import siblings_of

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def judge(new, old=None, others=(), **spec):
    siblings = siblings_of(cluster(**spec), stateful_sets=STATEFUL_SETS)
    judgement = judge_policy(new, old, siblings, PolicySiblings(others, {}))
    return list(map(str, judgement.faults)), list(map(str, judgement.warnings))


def running(name="audit", status=None, **spec):
    status = {"observedGeneration": 0, "conditions": [{}], "owner": f"shop/{name}", **(status or {})}
    return manifest(name, meta={"status": status}, **spec)


def test_every_fault_comes_at_once_with_its_path():
    config = {"log.retention.hours": 1, "min.insync.replicas": 3, "segment.bytes": "big"}
    faults, _ = judge(manifest(queue="a b", replicas=2, retention={"maxAge": "3600"}, config=config))
    assert sorted(fault.partition(":")[0] for fault in faults) == [
        "spec.config.log.retention.hours",
        "spec.config.min.insync.replicas",
        "spec.config.segment.bytes",
        "spec.queue",
        "spec.retention.maxAge",
    ]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"config": {"message.max.bytes": 1}}, "did you mean max.message.bytes?"),
        ({"config": {"max.message.bytes": 10}}, "at least"),
        ({"config": {"segment.index.bytes": 10}}, "at least"),
        ({"config": {"message.timestamp.before.max.ms": 0}}, "at least"),
        ({"queue": "__consumer_offsets"}, "internal"),
        ({"queue": "x" * 250}, "at most 249"),
        ({"queue": ".."}, "cannot be called"),
        ({"match": "logs.[ab]"}, "with * and ? as wildcards"),
        ({"match": "a*", "queue": "a"}, "keep one"),
        ({"match": "a*", "partitions": 2}, "only sets settings"),
        ({"match": "a*", "deletionPolicy": "Delete"}, "never deletes"),
        ({"priority": 1}, "ranks patterns"),
        ({"partitions": 2**31}, "at most"),
        ({"retention": {"maxBytes": 0}}, "write unlimited"),
        ({"retention": {"maxAge": "1d"}, "config": {"retention.ms": "2d"}}, "the two disagree"),
        ({"durability": "fsync", "config": {"flush.messages": 10}}, "the two disagree"),
        ({"config": {"compression.type": "$(POD_NAME)"}}, "no placeholders"),
    ],
)
def test_a_mistake_is_refused_with_the_reason(spec, words):
    (fault,), _ = judge(manifest(**spec))
    assert words in fault


def test_fewer_partitions_than_the_queue_has_are_refused():
    (fault,), _ = judge(manifest(partitions=3), running(partitions=6, status={"partitions": 6}))
    assert "write 6 or more" in fault


def test_a_count_that_was_never_applied_can_be_taken_back():
    assert judge(manifest(partitions=6), running(partitions=60_000, status={"partitions": 6}))[0] == []


def test_an_edit_answers_with_its_plan_and_its_hazards():
    old = running(partitions=3, replicas=1, retention={"maxAge": "3d"})
    new = manifest(
        partitions=6, replicas=3, retention={"maxAge": "1d"}, config={"cleanup.policy": "compact,delete"}
    )
    held = (
        "(queue audit); if unread messages, or nearly all, would go, it is held until this QueuePolicy has "
        "brokerconfig.dev/discard=a9ce8f4c"
    )
    assert judge(new, old) == (
        [],
        [
            "discards data: retention.ms 3d -> 1d drops the records beyond the new limit " + held,
            "discards data: cleanup.policy delete -> compact,delete keeps only the last record of each key "
            + held,
            "live: cleanup.policy unset -> compact,delete (queue audit)",
            "live: retention.ms 3d -> 1d (queue audit)",
            "live: partitions 3 -> 6 (queue audit)",
            "live: replicas 1 -> 3 (queue audit, copied under a throttle)",
            "more partitions move keys: a key's new messages may be read before its old ones",
        ],
    )


def test_a_dropped_retention_is_judged_by_what_it_falls_back_to():
    def discards(*others, **spec):
        _, warnings = judge(manifest(), running(retention={"maxAge": "3d"}), others, **spec)
        return any("discards data" in warning for warning in warnings)

    assert not discards()
    assert discards(config={"log.retention.hours": 1})
    assert discards(running("all", {"matchedQueues": 1}, match="*", retention={"maxAge": "1h"}))


def test_another_spelling_of_a_value_is_no_change():
    assert judge(manifest(retention={"maxAge": "1d"}), running(config={"retention.ms": 8.64e7})) == ([], [])


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (manifest("second", queue="a.b"), "while QueuePolicy shop/a.b owns"),
        (manifest("second", queue="a_b"), "collides with a.b"),
        (manifest(replicas=4), "can hold 3"),
        (manifest(namespace="team"), "queueAccess does not give audit"),
    ],
)
def test_what_depends_on_a_sibling_is_only_a_warning(new, words):
    faults, warnings = judge(new, others=[running("a.b")])
    assert faults == []
    assert any(words in warning for warning in warnings)


def test_without_a_cluster_only_the_shape_is_judged():
    judgement = judge_policy(manifest(priority=1, config={"nope": 1}), None, siblings_of(), PolicySiblings())
    assert [fault.path for fault in judgement.faults] == ["spec.priority"]
    assert "no BrokerCluster orders yet" in str(judgement.warnings[0])


def test_a_key_of_a_later_version_passes_since_the_same_commit_may_upgrade():
    faults, warnings = judge(manifest(config={"remote.copy.lag.ms": 1}))
    assert faults == []
    assert "needs Kafka 4.4" in warnings[0]


def test_a_policy_that_is_being_deleted_is_no_rival_of_its_successor():
    renamed, owner = manifest("renamed", queue="audit"), running()

    assert judge(renamed, others=[replace(owner, deleting=True)]) == (
        [],
        ["live: queue audit is created, or adopted if it exists"],
    )
    (warning,) = judge(renamed, others=[owner])[1]
    assert warning.endswith("once that is deleted, this one takes the queue over with its messages")


def test_a_policy_with_no_access_is_no_rival():
    stranger = manifest(namespace="team")
    assert judge(manifest(), others=[stranger])[1] == [
        "live: queue audit is created, or adopted if it exists"
    ]


def test_an_edit_of_a_stalled_policy_starts_from_the_queue_as_it_is():
    stalled = {"conditions": [{"type": "Ready", "reason": "InvalidConfig"}]}
    has_three = running(replicas=5, status=stalled | {"partitions": 1, "replicas": 3})

    assert judge(manifest(replicas=3), has_three) == ([], [])
    assert judge(manifest(replicas=3), running(replicas=5, status=stalled))[1] == [
        "live: queue audit is created, or adopted if it exists"
    ]


def test_the_repair_of_an_invalid_policy_is_judged_by_the_retention_that_its_queue_has_kept():
    def discards(**spec):
        _, warnings = judge(
            manifest(retention={"maxAge": "10d"}), running(retention={"maxAge": "30d"}, **spec)
        )
        return [warning for warning in warnings if "discards data" in warning]

    (of_a_valid_policy,) = discards()
    assert discards(config={"nope": 1}) == [of_a_valid_policy]
    assert discards(replicas=1, config={"min.insync.replicas": 2}) == [of_a_valid_policy]
