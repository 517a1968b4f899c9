"""BrokerOverrides on top of a queue's policies, and a policy's `suspend`."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.config.queue_overrides import QueueOverride
from brokerconfig.discards.holds import Hold
from brokerconfig.engines.discards import Loss
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policy_set import PolicySet
from tests.unit.resources.queues.builders import context, policy, queue, reasons

AGE, DAY = "retention.ms", 86_400_000
ONE_OLD = [Loss("audit", 1, 1000)]
CONTEXT = context()


def override(age, name="night", **fields):
    return QueueOverride(name, frozenset(["audit"]), {AGE: age * DAY}, **{"expiry": "02:00", **fields})


def expired(found):
    return replace(found, values={}, has_expired=True)


def keeping(age, **fields):
    return policy(config={AGE: age * DAY}, **fields)


class Topic:
    """A queue and its ledger, which is written only when the operator must write it."""

    def __init__(self, age=None, policies=(), **fields):
        self.own = {AGE: age * DAY} if age else {}
        self.policies, self.overrides, self.losses = policies, (), ()
        self.context = replace(CONTEXT, **fields)
        self.entry = self.stored = QueueEntry()

    @property
    def age(self):
        return self.own[AGE] // DAY if AGE in self.own else None

    def step(self, sends=True):
        policy_set, answers = PolicySet(self.policies), []
        policy_set.overrides = self.overrides
        arguments = self.context, policy_set, "audit", self.entry, queue(self.own), answers
        while (plan := plan_queue(*arguments)).question:
            answers.append((plan.question, self.losses))
        if plan.entry.must_precede_acting(self.entry):
            self.stored = QueueEntry.from_json(json.loads(json.dumps(plan.entry.to_json(), default=dict)))
        self.entry = plan.entry
        if sends:
            self.own = {key: value for key, value in (self.own | plan.change.values).items() if value}
        return plan

    def settle(self, **changes):
        vars(self).update(changes)
        self.step(), self.step()
        plan = self.step()
        assert not plan.change
        return plan


def held(plan):
    (hold,) = (problem for _, problem in plan.left_behind if isinstance(problem, Hold))
    return hold


@pytest.mark.parametrize(
    ("by_hand", "policies", "afterwards"),
    [(None, [], None), (9, [], 9), (None, [keeping(3)], 3), (None, [keeping(3, match="aud*")], 3)],
)
def test_an_override_beats_everything_and_then_gives_it_back(by_hand, policies, afterwards):
    topic = Topic(by_hand, policies)
    topic.settle()
    plan = topic.settle(overrides=[override(30)])
    assert (topic.age, plan.problems, plan.unmanaged) == (30, [], [])
    topic.settle(overrides=[expired(override(30))])
    assert (topic.age, topic.entry.overridden) == (afterwards, None)


@pytest.mark.parametrize(
    ("policies", "afterwards"),
    [([keeping(5)], 5), ([policy()], None), ([], 3), ([keeping(5, suspend=True)], 3)],
)
def test_what_happens_to_the_policy_meanwhile_counts_at_the_end(policies, afterwards):
    topic = Topic(policies=[keeping(3)])
    topic.settle()
    topic.settle(overrides=[override(30)])
    topic.settle(policies=policies)
    assert topic.age == 30
    topic.settle(overrides=[])
    assert topic.age == afterwards


@pytest.mark.parametrize(
    ("remaining", "reporter", "cause"),
    [
        ([], "the BrokerCluster", "BrokerOverride night until 02:00 was deleted"),
        ([expired(override(30))], "the BrokerCluster", "BrokerOverride night until 02:00 has expired"),
        ([override(5, "weaker")], "the BrokerCluster", "BrokerOverride night until 02:00 was deleted"),
        ([replace(override(30), queues=frozenset())], "brokeroverride/night", "no longer declared"),
    ],
)
def test_its_end_is_held_for_any_message(remaining, reporter, cause):
    topic = Topic(policies=[keeping(3)])
    topic.settle(overrides=[override(30)])
    plan = topic.settle(overrides=remaining, losses=ONE_OLD)
    assert (topic.age, held(plan).resource, plan.problems) == (30, reporter, [])
    assert cause in held(plan).message


def test_the_token_of_one_incident_does_not_approve_the_next():
    topic = Topic(3)
    topic.settle(overrides=[override(30)])
    token = held(topic.settle(overrides=[], losses=ONE_OLD)).proposal.token
    topic.settle(context=replace(CONTEXT, discard_annotation=token))
    assert topic.age == 3
    topic.settle(overrides=[override(30, expiry="23:00")])
    assert held(topic.settle(overrides=[])).proposal.token != token
    assert topic.age == 30


def test_a_shorter_retention_is_an_edit_that_the_override_approves():
    topic = Topic(30)
    topic.settle(overrides=[override(9)], losses=ONE_OLD)
    assert topic.age == 9
    hold = held(topic.settle(overrides=[override(1)], losses=[Loss("audit", 999, 1000)]))
    assert (topic.age, hold.resource) == (9, "brokeroverride/night")
    topic.settle(overrides=[override(1, discard_annotation=hold.proposal.token)])
    assert topic.age == 1


def test_nothing_falls_back_while_the_overrides_are_not_known():
    topic = Topic(policies=[keeping(3)])
    topic.settle(overrides=[override(30)])
    topic.settle(overrides=None)
    assert topic.age == 30
    topic.settle(overrides=[])
    assert topic.age == 3


def test_a_lost_ledger_removes_nothing():
    topic = Topic(9)
    topic.settle(overrides=[override(30)])
    topic.settle(entry=QueueEntry())
    topic.settle(overrides=[])
    assert topic.age == 30


def test_a_value_that_somebody_put_in_its_place_stays():
    topic = Topic(9, drift=CONTEXT.drift.model_copy(update={"policy": "Report"}))
    topic.settle(overrides=[override(30)])
    plan = topic.settle(own={AGE: 40 * DAY})
    assert [problem.message for _, problem in plan.overlay.problems] == [f"{AGE} of audit is 40d, not 30d"]
    topic.settle(overrides=[])
    assert topic.age == 40


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"min.insync.replicas": 4}, "min.insync.replicas"),
        ({"remote.storage.enable": True}, "it could not be undone"),
    ],
)
def test_an_override_that_does_not_fit_the_queue_is_left_out(values, said):
    topic = Topic()
    ((_, problem),) = topic.settle(overrides=[replace(override(1), values=values)]).overlay.problems
    assert (topic.own, problem.reason, said in problem.message) == ({}, "InvalidConfig", True)


STEPS = st.one_of(
    st.tuples(st.just("overrides"), st.lists(st.integers(20, 23), max_size=2, unique=True)),
    st.tuples(st.sampled_from(["pass", "pass", "lost write", "restart"]), st.none()),
)


@settings(max_examples=300)
@given(st.sampled_from([(None, None), (9, None), (None, 3)]), st.lists(STEPS, max_size=14))
def test_whenever_the_operator_is_killed_the_queue_ends_as_it_began(start, steps):
    by_hand, declared = start
    topic = Topic(by_hand, [keeping(declared)] if declared else [])
    topic.settle()
    for step, ages in steps:
        if step == "overrides":
            topic.overrides = [override(age, f"n{index}") for index, age in enumerate(ages)]
        elif step == "restart":
            topic.entry = topic.stored
        else:
            topic.step(sends=step == "pass")
    topic.settle(overrides=[])
    assert (topic.age, topic.entry.overridden) == (by_hand or declared, None)


def test_a_suspended_policy_repairs_edits_and_deletes_nothing():
    topic = Topic(policies=[keeping(3)])
    topic.settle()
    leaving = {"deletionPolicy": "Delete", "meta": {"deleting": True, "has_finalizer": True}}
    for fields in ({}, {"partitions": 9}, leaving):
        plan = topic.settle(policies=[keeping(5, suspend=True, **fields)], own={AGE: DAY})
        assert (topic.age, reasons(plan), plan.finalizers) == (1, {"audit": "Suspended"}, [])
    topic.settle(policies=[keeping(5)])
    assert topic.age == 5


@pytest.mark.parametrize(("namespace", "age"), [("shop", 1), ("team", 3)])
def test_suspend_stops_the_patterns_too_unless_the_policy_is_a_tenants(namespace, age):
    pattern = keeping(3, name="all", match="*")
    topic = Topic(policies=[policy(namespace=namespace), pattern])
    topic.settle()
    topic.settle(policies=[policy(namespace=namespace, suspend=True), pattern], own={AGE: DAY})
    assert topic.age == age


def test_a_suspended_policy_stops_the_patterns_on_a_queue_that_it_never_had():
    topic = Topic(policies=[keeping(3, name="all", match="*")])
    topic.settle()
    topic.settle(policies=[policy(suspend=True), keeping(9, name="all", match="*")])
    assert topic.age == 3


@pytest.mark.parametrize(
    ("values", "edit"),
    [
        ({"max.compaction.lag.ms": 2 * DAY}, {"config": {"min.compaction.lag.ms": "5d"}}),
        ({"min.insync.replicas": 2}, {"config": {"min.insync.replicas": 1}, "replicas": 2}),
    ],
)
def test_a_tenants_edit_that_does_not_go_with_a_running_override_waits(values, edit):
    topic = Topic(policies=[policy(namespace="team")])
    topic.settle(overrides=[replace(override(30), values={AGE: 30 * DAY, **values})])
    plan = topic.settle(policies=[policy(namespace="team", **edit)])
    assert (topic.own, reasons(plan)) == ({AGE: 30 * DAY, **values}, {"audit": "Conflict"})


def test_an_edit_that_raises_the_retention_does_not_undo_a_longer_one_that_was_set_by_hand():
    topic = Topic(policies=[keeping(3)])
    topic.settle()
    topic.settle(policies=[keeping(3, suspend=True)], own={AGE: 30 * DAY})
    plan = topic.settle(policies=[keeping(7)], losses=ONE_OLD)
    assert (topic.age, reasons(plan)) == (30, {"audit": "WouldDiscard"})


def test_a_policy_that_comes_during_an_override_still_adopts_the_key():
    topic = Topic(9)
    topic.settle(overrides=[override(9)], policies=[keeping(3)], losses=ONE_OLD)
    topic.settle(overrides=[], policies=[keeping(3, suspend=True)])
    assert (reasons(topic.settle(policies=[keeping(3)])), topic.age) == ({"audit": "WouldDiscard"}, 9)


def test_a_key_that_an_override_drops_while_it_loses_its_rank_is_a_side_effect():
    topic, weaker = Topic(), override(5, "weaker")
    topic.settle(overrides=[override(30), weaker])
    without = replace(override(30), values={"segment.ms": DAY})
    assert held(topic.settle(overrides=[weaker, without], losses=ONE_OLD)).resource == "brokeroverride/night"
