"""A queue key that takes a restart, and would discard, reaches no file while it is held."""

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.discards import Loss
from brokerconfig.engines.fluxmq.queues.combining import combine
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QUEUES, QueueEntry
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.resource_ledger import Codec
from tests.unit.brokers.passes import STATEFUL_SETS
from tests.unit.engines.fluxmq.specs import policy
from tests.unit.engines.fluxmq.test_queue_restarts import Brokers, reasons
from tests.unit.resources.queues.builders import NO_ENTRY

STREAM = policy(durability="fsync", config={"type": "stream"})
OTHERS = {"ack_durability": "fsync", "durable": True}
UNREAD = [Loss("audit", 5, 10, 5, ("billing",))]
OUTAGE = Problem(Reason.BROKER_UNREACHABLE, "no broker answers")


def planned(brokers, manifest, entry, answer=None, found=None):
    cluster, policy_set = read_cluster(brokers.manifest), PolicySet()
    context = QueueContext.of(cluster, STATEFUL_SETS.nodes(cluster))
    policy_set.put(manifest.id, read_policy(manifest, context, Access.FULL))
    found = found or combine("audit", brokers.reports)
    plan = plan_queue(context, policy_set, "audit", entry, found)
    return (
        plan_queue(context, policy_set, "audit", entry, found, [(plan.question, answer)])
        if plan.question
        else plan
    )


def stored(plan):
    codec = Codec(QUEUES, QueueEntry)
    return codec.decode(codec.encode("id", {"audit": plan.entry}))[1]["audit"]


def test_a_held_key_is_asked_of_no_restart_though_the_brokers_fall_silent():
    brokers = Brokers()
    held = planned(brokers, STREAM, stored(planned(brokers, policy(), NO_ENTRY)), UNREAD)
    assert (Reason.WOULD_DISCARD in reasons(held), held.at_start) == (True, OTHERS)
    assert planned(brokers, STREAM, stored(held), "orders-1 does not answer").at_start == OTHERS
    for entry in (stored(held), NO_ENTRY):
        assert planned(brokers, STREAM, entry, found=OUTAGE).at_start == OTHERS


def test_a_harmless_key_stays_in_its_roll_while_a_broker_is_away():
    brokers, wanted = Brokers(), OTHERS | {"type": "stream"}
    plan = planned(brokers, STREAM, stored(planned(brokers, policy(), NO_ENTRY)), [])
    for trouble in ({"answer": "orders-1 does not answer"}, {"found": OUTAGE}, {"answer": []}):
        plan = planned(brokers, STREAM, stored(plan), **trouble)
        assert plan.at_start == wanted

    now_unread = planned(brokers, STREAM, stored(plan), UNREAD)
    assert planned(brokers, STREAM, stored(now_unread), found=OUTAGE).at_start == OTHERS


def test_a_first_boot_gets_the_key_and_keeps_it_until_the_brokers_answer():
    brokers = Brokers()
    first = brokers.plan_queue(STREAM, found=OUTAGE, has_booted=False)
    assert first.at_start["type"] == "stream"
    assert planned(brokers, STREAM, stored(first), found=OUTAGE).at_start == first.at_start
