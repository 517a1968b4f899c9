"""The policies that an import by address writes, held to the reconciler's planner."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.queues import OperationError, Queue
from brokerconfig.importing.drafts import Drafts, Names
from brokerconfig.importing.external_queues import QueueImport
from brokerconfig.importing.folding import MOST_PATTERNS, fold
from brokerconfig.manifests import schemas
from brokerconfig.manifests.documents import parse_documents
from brokerconfig.manifests.writing import as_yaml
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext, declared_defaults, inherited_from
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet

DAY = 86_400_000
SPEC = {"engine": "kafka", "version": "4.3", "external": {"bootstrap": ["kafka.test.invalid:9092"]}}
CLUSTER = read_cluster(Manifest("default", "orders", SPEC))
CONTEXT = replace(QueueContext.of(CLUSTER, []), inherited=inherited_from(CLUSTER, [{}]))
ZSTD, WEEK = {"compression.type": "zstd"}, {"retention.ms": 7 * DAY}


def folded(queues):
    return {pattern.glob: pattern.values for pattern in fold(queues, lambda glob, values: values)}


def imported(queues, with_patterns=True):
    drafts = Drafts("orders", None)
    QueueImport(drafts, CONTEXT, declared_defaults(CLUSTER)).add(queues, with_patterns)
    return drafts


def spec_of(own, replicas=(3,), **more):
    drafts = imported({"pay": Queue(len(replicas), replicas, own, **more)})
    (body,) = drafts.bodies
    del body["spec"]["clusterRef"]
    return body["spec"], [key for key, _ in drafts.left_out]


def test_a_pattern_takes_the_longest_prefix_and_a_narrower_one_only_further_keys():
    queues = {f"com.pay.{name}": ZSTD for name in ("in", "out")}
    queues |= {f"com.pay.audit.{name}": ZSTD | WEEK for name in "abc"}
    assert folded(queues) == {"com.pay.*": ZSTD, "com.pay.audit.*": WEEK}


@pytest.mark.parametrize("other", ["pay.other", "pay.", "pay..x"])
def test_one_queue_without_the_value_keeps_it_out_of_the_pattern(other):
    assert folded({f"pay.{name}": ZSTD | WEEK for name in "abc"} | {other: ZSTD}) == {"pay.*": ZSTD}


@pytest.mark.parametrize(
    "names", ["pay1 pay2 pay3", "a.x a.y a.z", "_x _y _z", "12-a 12-b 12-c", "pay.a pay.b"]
)
def test_a_prefix_is_a_word_with_its_separator_and_has_three_queues(names):
    assert folded(dict.fromkeys(names.split(), ZSTD)) == {}


def test_the_patterns_that_save_least_go_first():
    queues = {f"team{team}.{name}": ZSTD for team in range(MOST_PATTERNS) for name in "abcd"}
    found = folded(queues | {f"small.{name}": ZSTD for name in "abc"})
    assert len(found) == MOST_PATTERNS and "small.*" not in found


def test_portable_fields_and_units_are_used_where_they_say_the_same():
    own = WEEK | {"retention.bytes": -1, "flush.messages": 1, "segment.bytes": 1 << 28}
    own |= {"cleanup.policy": ("compact", "delete"), "max.message.bytes": 1048588}
    config = {"cleanup.policy": "compact,delete", "max.message.bytes": 1048588, "segment.bytes": "256Mi"}
    retention = {"maxAge": "7d", "maxBytes": "unlimited"}
    expected = {
        "partitions": 1,
        "replicas": 3,
        "retention": retention,
        "durability": "fsync",
        "config": config,
    }
    assert spec_of(own) == (expected, [])
    assert spec_of({"retention.ms": 0})[0]["config"] == {"retention.ms": 0}


@pytest.mark.parametrize(
    ("own", "replicas", "left_out"),
    [
        ({"leader.replication.throttled.replicas": ("*",)}, (3,), "leader.replication.throttled.replicas"),
        ({"confluent.placement.constraints": "{}"}, (3,), "confluent.placement.constraints"),
        ({"min.insync.replicas": 2}, (1,), "min.insync.replicas"),
        ({"segment.bytes": 100}, (3,), "segment.bytes"),
        ({}, (3, 2), "replicas"),
    ],
)
def test_what_a_policy_cannot_say_is_left_out_and_the_rest_stays(own, replicas, left_out):
    spec, keys = spec_of(own | ZSTD, replicas)
    assert (keys, spec["config"], "replicas" in spec) == ([left_out], ZSTD, left_out != "replicas")


def test_a_queue_that_cannot_be_read_has_no_policy_and_no_pattern_reaches_it():
    queues = {f"pay.{name}": Queue(1, (3,), ZSTD) for name in "abc"}
    assert [body["spec"].get("match") for body in imported(queues).bodies] == ["pay.*", None, None, None]
    assert len(imported(queues, with_patterns=False).bodies) == 3
    drafts = imported(queues | {"pay.hidden": OperationError("denied", lasting=True)})
    assert [body["spec"].get("config") for body in drafts.bodies] == [ZSTD] * 3
    assert drafts.left_out == {("", "cannot be read: denied"): ["queue pay.hidden"]}


def test_a_valid_name_is_kept_even_if_another_would_have_become_it():
    altered = Names().take("Pay")
    names = Names().take_all(["Pay", altered])
    assert names[altered] == altered != names["Pay"]


WORDS = st.sampled_from(["pay", "Pay", "all-pay", "1e3", "no", "_", "x" * 70])
NAMES = st.lists(st.tuples(WORDS, st.sampled_from([".", ".", "-", "_", ""])), min_size=1, max_size=3).map(
    lambda parts: "".join(word + mark for word, mark in parts)
)
OWN = st.fixed_dictionaries(
    {"compression.type": st.just("zstd")},
    optional={
        "retention.ms": st.sampled_from([DAY, -1, 0, 1001, 2**63 - 1]),
        "retention.bytes": st.sampled_from([-1, 1001, 1 << 30]),
        "min.insync.replicas": st.sampled_from([1, 2]),
        "cleanup.policy": st.sampled_from([("compact",), ("delete", "compact"), ()]),
        "min.cleanable.dirty.ratio": st.sampled_from([0.00001, 1.0]),
        "min.compaction.lag.ms": st.just(DAY),
        "max.compaction.lag.ms": st.sampled_from([1000, 2 * DAY]),
        "segment.jitter.ms": st.just(70_301),
        "plugin.key": st.just("on"),
    },
)
QUEUES = st.builds(
    lambda replicas, own, moving: Queue(len(replicas), replicas, own, CONTEXT.inherited[0], moving),
    st.sampled_from([(1,), (3, 3), (2, 3)]),
    OWN,
    st.sampled_from([False, False, True]),
)


@settings(max_examples=25)
@given(st.dictionaries(NAMES.map("pay.{}".format) | NAMES, QUEUES, min_size=4, max_size=10))
def test_the_written_policies_are_valid_and_change_no_queue(queues):
    drafts, policies = imported(queues), PolicySet()
    bodies = [body for body, _ in parse_documents(as_yaml(drafts.bodies))]
    assert bodies == drafts.bodies
    for body in bodies:
        policy = read_policy(PolicyManifest.of(body), CONTEXT, Access.FULL)
        assert not (schemas.admit(body)[1] or policy.faults or policies.get(policy.id))
        assert not policy.is_pattern or re.fullmatch(r"[^*]*[a-zA-Z]{2}[^*]*[-._]\*", policy.subject)
        policies.put(policy.id, policy)
    for name, queue in queues.items():
        reported = {key for (key, _), places in drafts.left_out.items() if f"queue {name}" in places}
        if "" in reported:
            assert not (policies.claimants(name) or policies.patterns_for(name))
            continue
        plan = plan_queue(CONTEXT, policies, name, QueueEntry(), queue)
        assert plan.owner and not (plan.change or plan.problems or plan.question)
        assert set(plan.unmanaged) == reported - {"replicas"}
