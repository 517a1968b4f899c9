"""The reconciler's plans under a namespace's limits, on Kafka."""

import json
from dataclasses import replace

import pytest

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.queues import Queue
from brokerconfig.resources.queues.access import access_of
from brokerconfig.resources.queues.ledger import QUEUES, Charge, QueueEntry
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.totals import Totals
from brokerconfig.state.resource_ledger import Codec
from tests.unit.resources.queues.builders import INHERITED, context, manifest

DAY, GIB = 86_400_000, 2**30
AGE, SIZE = "retention.ms", "retention.bytes"
USUAL = {**INHERITED, SIZE: -1, "default.replication.factor": 3}
SHORT = {"maxAge": "1d", "maxBytes": "1Gi"}


class Cluster:
    """Brokers that take every change. Each pass is a new batch, of an operator that remembers nothing."""

    def __init__(self, **limits):
        self.limits, self.policies, self.queues, self.entries = limits, {}, {}, {}
        self.problems, self.losses = {}, ()

    def declare(self, name, namespace="pay", status=None, **spec):
        subject = {} if "match" in spec else {"queue": f"pay.{name}"}
        self.policies[name] = manifest(name, namespace, {"status": status or {}}, **subject | spec)

    def create(self, name, partitions=1, **own):
        self.queues[f"pay.{name}"] = Queue(partitions, (3,) * partitions, own, USUAL)

    def plan(self, *names):
        grant = {"namespaceSelector": {}, "queues": ["pay.*"], "limits": self.limits}
        given = replace(context(queueAccess=[grant]), inherited=[USUAL])
        policies = PolicySet(
            read_policy(written, given, access_of(written, given.grants, {}), {})
            for written in self.policies.values()
        )
        totals = Totals(self.entries, policies.limited.values()) if given.has_limits else None
        for name in names or sorted({*policies.names, *self.entries, *self.queues}):
            entry, answers = self.entries.get(name, QueueEntry()), []
            found = self.queues.get(name)
            while (plan := plan_queue(given, policies, name, entry, found, answers, totals=totals)).question:
                answers.append((plan.question, self.losses))
            self.entries[name] = plan.entry
            self.problems |= {policy.id.partition("/")[2]: problem for policy, problem in plan.problems}
            if change := plan.change:
                own = {**(found.own if found else {}), **change.values}
                partitions = change.partitions or (found.partitions if found else 1)
                self.create(name[4:], partitions, **{key: own[key] for key in own if own[key] is not None})
        self.entries = Codec(QUEUES, QueueEntry).decode(Codec(QUEUES, QueueEntry).encode("", self.entries))[1]

    def settle(self):
        """Returns the message of each policy that is not permitted."""
        for _ in range(3):
            self.problems = {}
            self.plan()
        assert {problem.reason for problem in self.problems.values()} <= {Reason.NOT_PERMITTED}
        return {name: problem.message for name, problem in self.problems.items()}

    def keys(self, name):
        return self.queues[f"pay.{name}"].own


def test_policies_that_arrive_together_get_only_the_room_that_there_is():
    cluster = Cluster(queues=3, partitions=5)
    for name, partitions in zip("abcde", (2, 2, 2, 1, 1), strict=True):
        cluster.declare(name, partitions=partitions)
    cluster.declare("own", "shop", partitions=50)
    refused = cluster.settle()
    assert sorted(cluster.queues) == ["pay.a", "pay.b", "pay.d", "pay.own"]
    assert all("limits.queues" in refused[name] and "limits.partitions" in refused[name] for name in "ce")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"retention": {**SHORT, "maxAge": "3d"}}, "spec.retention.maxAge: by its retention.ms"),
        ({"retention": {**SHORT, "maxAge": "unlimited"}}, "for ever"),
        ({"retention": {"maxBytes": "1Gi"}}, "for 7d"),
        ({"retention": {"maxAge": "1d"}}, "spec.retention.maxBytes: by its retention.bytes"),
        ({"retention": {"maxBytes": "1Gi"}, "config": {AGE: -1}}, "spec.config.retention.ms"),
        ({"retention": SHORT, "config": {"cleanup.policy": "compact"}}, "spec.config.cleanup.policy"),
        ({"retention": SHORT, "config": {"segment.ms": "365d"}}, "spec.config.segment.ms"),
        ({"retention": SHORT, "config": {"message.timestamp.after.max.ms": "365d"}}, "timestamp"),
        ({"retention": SHORT, "partitions": 4, "config": {"segment.bytes": "1500Mi"}}, "segment.bytes"),
        ({"retention": SHORT, "partitions": 5}, "could keep 5Gi"),
    ],
)
def test_no_spelling_gets_past_a_limit_on_a_new_queue_or_by_an_edit(spec, words):
    cluster = Cluster(maxAge="2d", maxBytes="4Gi")
    cluster.declare("a", **{"partitions": 4, **spec})
    assert words in cluster.settle()["a"]
    assert cluster.queues == {}

    cluster.declare("a", partitions=4, retention=SHORT)
    assert cluster.settle() == {}
    cluster.declare("a", **{"partitions": 4, **spec})
    assert "limits.max" in cluster.settle()["a"]
    assert (cluster.queues["pay.a"].partitions, cluster.keys("a")) == (4, {AGE: DAY, SIZE: GIB})


def test_partitions_must_be_written_only_where_they_count():
    for limits, refused in (({"partitions": 9}, True), ({"maxBytes": "9Gi"}, True), ({"queues": 1}, False)):
        cluster = Cluster(**limits)
        cluster.declare("a", retention=SHORT)
        assert ("spec.partitions: is missing" in cluster.settle().get("a", "")) == refused


def test_a_tenants_pattern_cannot_raise_a_queue_by_coming_or_by_going():
    cluster = Cluster(maxAge="2d")
    cluster.create("undeclared")
    cluster.declare("a")
    cluster.declare("all", match="pay.*", retention={"maxAge": "1d"})
    assert cluster.settle() == {}
    cluster.declare("all", match="pay.*", retention={"maxAge": "30d"}, config={"flush.ms": 5})
    assert cluster.settle().keys() == {"all"}
    assert cluster.keys("a") == cluster.keys("undeclared") == {AGE: DAY, "flush.ms": 5}

    del cluster.policies["a"], cluster.policies["all"]
    cluster.settle()
    assert (cluster.keys("a"), cluster.keys("undeclared")) == ({AGE: DAY}, {})


def test_the_clusters_pattern_reaches_existing_queues_but_is_no_way_out_for_a_tenant():
    cluster = Cluster(maxAge="2d")
    cluster.declare("a")
    cluster.declare("b", retention={"maxAge": "1d"})
    cluster.declare("c", retention={"maxAge": "1d"})
    cluster.declare("ours", match="pay.*", retention={"maxAge": "2d"})
    cluster.settle()
    cluster.declare("theirs", "shop", match="pay.*", retention={"maxAge": "30d"})
    cluster.declare("b")
    del cluster.policies["c"]
    cluster.declare("d")
    assert cluster.settle().keys() == {"b", "d"}
    assert [cluster.keys(name)[AGE] for name in "abc"] == [30 * DAY, DAY, DAY]


def test_a_retained_queue_counts_until_it_is_gone_or_taken_over():
    cluster = Cluster(queues=1)
    cluster.declare("a")
    cluster.settle()
    del cluster.policies["a"]
    cluster.declare("b")
    assert "limits.queues" in cluster.settle()["b"]
    cluster.declare("again", queue="pay.a")
    assert cluster.settle().keys() == {"b"}

    del cluster.policies["again"]
    cluster.declare("theirs", "shop", queue="pay.a")
    assert cluster.settle() == {}
    del cluster.policies["b"]
    cluster.declare("c")
    assert cluster.settle().keys() == {"c"}
    del cluster.queues["pay.b"]
    assert (cluster.settle(), sorted(cluster.queues)) == ({}, ["pay.a", "pay.c"])


def test_an_adoption_needs_room_too():
    cluster = Cluster(partitions=4)
    cluster.create("wide", 5)
    cluster.declare("wide", config={"flush.ms": 5})
    cluster.declare("z", partitions=4)
    assert (cluster.settle().keys(), cluster.keys("wide")) == ({"wide"}, {})


def test_a_lower_limit_changes_nothing_and_allows_each_step_towards_it():
    cluster = Cluster()
    cluster.declare("a", partitions=4, retention={"maxAge": "30d"})
    cluster.settle()
    assert cluster.entries["pay.a"].charge is None
    cluster.limits = {"queues": 0, "partitions": 1, "maxAge": "1d", "maxBytes": "1Gi"}
    assert (cluster.settle(), cluster.keys("a")) == ({}, {AGE: 30 * DAY})

    cluster.declare("a", partitions=4, retention={"maxAge": "20d", "maxBytes": "5Gi"})
    assert (cluster.settle(), cluster.keys("a")) == ({}, {AGE: 20 * DAY, SIZE: 5 * GIB})
    cluster.declare("a", partitions=4, retention={"maxAge": "21d", "maxBytes": "5Gi"})
    assert cluster.settle().keys() == {"a"}
    cluster.limits = {}
    assert (cluster.settle(), cluster.entries["pay.a"].charge) == ({}, None)


def test_a_smaller_size_makes_room_for_partitions_only_once_it_is_applied():
    cluster = Cluster(maxBytes="4Gi")
    cluster.declare("a", partitions=2, retention={"maxBytes": "2Gi"})
    cluster.settle()
    cluster.declare("a", partitions=4, retention={"maxBytes": "1Gi"})
    cluster.losses = "the brokers do not answer"
    for _ in range(3):
        cluster.plan()
    assert (cluster.queues["pay.a"].partitions, cluster.keys("a")) == (2, {SIZE: 2 * GIB})
    cluster.losses = ()
    assert (cluster.settle(), cluster.entries["pay.a"].charge) == ({}, Charge("pay", 4, 4 * GIB))


@pytest.mark.parametrize("is_ledger_lost", [False, True])
def test_nothing_is_let_in_before_the_existing_queues_are_counted(is_ledger_lost):
    cluster = Cluster()
    cluster.declare("old", status={"owner": "pay/old", "partitions": 1})
    cluster.settle()
    cluster.limits, cluster.entries = {"queues": 1}, {} if is_ledger_lost else cluster.entries
    cluster.declare("new")
    cluster.plan("pay.new")
    assert cluster.problems["new"].reason is Reason.APPLYING

    readable = cluster.queues["pay.old"]
    cluster.queues["pay.old"] = Problem(Reason.REJECTED, "the brokers refuse")
    cluster.plan("pay.old", "pay.new")
    assert cluster.problems["new"].reason is Reason.NOT_PERMITTED
    cluster.queues["pay.old"] = readable
    assert (cluster.settle().keys(), list(cluster.queues)) == ({"new"}, ["pay.old"])


def test_a_bad_limit_that_got_past_admission_lets_nothing_grow():
    cluster = Cluster(maxAge="7")
    cluster.declare("a")
    assert "limits.maxAge: must be a time with a unit" in cluster.settle()["a"]


def test_a_charge_is_stored_before_acting_and_only_where_there_is_one():
    small, large = (QueueEntry("pay/a", charge=Charge("pay", 2, size)) for size in (GIB, None))
    assert large.must_precede_acting(small)
    assert small.must_precede_acting(QueueEntry("pay/a"))
    assert not small.must_precede_acting(large)
    assert json.dumps(QueueEntry("pay/a", {}).to_json()) == '["pay/a", {}, null, null]'
