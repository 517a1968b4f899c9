"""A tenant binds only its own queues, and restarts nobody."""

from dataclasses import replace

import pytest

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.fluxmq.queues.combining import combine
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext, passed_on
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from tests.unit import specs
from tests.unit.brokers.passes import STATEFUL_SETS
from tests.unit.engines.fluxmq.specs import FSYNC, cluster, policy
from tests.unit.engines.fluxmq.test_queue_restarts import Brokers, reasons
from tests.unit.resources.queues.builders import NO_ENTRY

ACCESS = [
    {"namespaceSelector": {"matchLabels": {"team": "pay"}}, "queues": ["audit", "pay.*"]},
    {"namespaceSelector": {"matchLabels": {"team": "hr"}}, "queues": ["hr.*"]},
]


def plan(found=None, defaults=None, entry=NO_ENTRY, **spec):
    written = cluster(defaults, queueAccess=ACCESS)
    read = read_cluster(written)
    context = replace(
        QueueContext.of(read, STATEFUL_SETS.nodes(read)), inherited=passed_on(read, specs.desired(written))
    )
    policy_set = PolicySet()
    policy_set.put(
        "pay/audit", read_policy(policy(namespace="pay", **spec), context, Access.NO_DELETE, {"team": "pay"})
    )
    return plan_queue(context, policy_set, "audit", entry, found)


def existing(config=None, **stored):
    return combine("audit", Brokers(config, stored).reports)


@pytest.mark.parametrize(
    "spec",
    [
        *(
            {"topics": [topic]}
            for topic in ("$queue/hr.salaries/#", "$queue/+/x", "$queue/#", "#", "pay.in/#")
        ),
        {"topics": ["$queue/pay.in/#", "+/pay.in/#"]},
        {"topics": ["$dlq/hr.salaries/#"]},
        {"config": {"topics": ["$queue/hr.salaries"]}},
        {"config": {"dlq.topic": "hr.salaries"}},
        {"config": {"dlq": {"topic": "$dlq/hr.salaries"}}},
    ],
    ids=str,
)
def test_every_field_that_names_a_queue_is_held_to_the_grant(spec):
    for refused in (plan(**spec), plan(existing(), **spec)):
        assert (reasons(refused), bool(refused.change), refused.at_start) == (
            [Reason.NOT_PERMITTED],
            False,
            {},
        )
        assert "reaches beyond the queues" in refused.problems[0][1].message


def test_a_new_queue_is_bound_within_the_grant_with_no_restart():
    planned = plan(topics=["$queue/pay.in/eu/+", "$queue/audit/#"], retention={"maxAge": "1d"})
    assert (planned.change.create, planned.problems, planned.at_start) == (True, [], {})


@pytest.mark.parametrize(
    "spec",
    [{"durability": "fsync"}, {"config": {"type": "stream"}}, {"config": {"dlq.topic": "pay.dead"}}],
    ids=str,
)
def test_a_key_that_takes_a_restart_is_not_permitted(spec):
    for refused in (plan(**spec), plan(existing(), **spec)):
        assert (reasons(refused), bool(refused.change), refused.at_start) == (
            [Reason.NOT_PERMITTED],
            False,
            {},
        )
        assert "takes a restart" in refused.problems[0][1].message
    assert plan(Problem(Reason.BROKER_UNREACHABLE, ""), **spec).at_start == {}


def test_rebinding_or_adopting_an_ephemeral_queue_restarts_nobody():
    for refused in (plan(existing(), topics=["$queue/pay.in/#"]), plan(existing(durable=False))):
        assert (reasons(refused), refused.at_start) == ([Reason.NOT_PERMITTED], {})


def test_a_value_that_the_queue_has_stays_applied_and_cannot_be_dropped():
    stream = existing(type="stream")
    declared = plan(stream, config={"type": "stream"})
    assert (declared.problems, declared.at_start) == ([], {})
    dropped = plan(stream, entry=declared.entry)
    assert (reasons(dropped), dropped.at_start) == ([Reason.NOT_PERMITTED], {})


def test_an_inherited_durability_may_be_declared_and_outlasts_the_default():
    assert plan(defaults=FSYNC, durability="fsync").change.create
    planned = plan(existing(FSYNC), FSYNC, durability="fsync")
    assert (planned.problems, planned.at_start) == ([], {"ack_durability": "fsync"})

    brokers = Brokers(FSYNC)
    brokers.asked = {"audit": planned.at_start}
    assert brokers.roll() == []
