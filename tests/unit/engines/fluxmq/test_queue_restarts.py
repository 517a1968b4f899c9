"""From a policy's keys to a roll, through both planners."""

from dataclasses import replace
from datetime import timedelta

import pytest
import yaml

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.overrides import judge_override
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.fluxmq.queues.combining import combine
from brokerconfig.engines.fluxmq.queues.wire import AGED
from brokerconfig.engines.observations import LogReading
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.ledger import Ledger
from tests.unit.brokers.passes import NAMES, STATEFUL_SETS, Passes, said
from tests.unit.engines.fluxmq import specs
from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE, FSYNC, RAFT, cluster, policy
from tests.unit.resources.queues.builders import NO_ENTRY
from tests.unit.specs import override, siblings_of

SYNCED = {"audit": {"durable": True, "ack_durability": "fsync"}}
MANUAL = {"approval": "Manual"}


class Brokers(Passes):
    """Each holds the queue `audit`, and amends it at a start as start.sh does."""

    def __init__(self, config=None, stored=None, **spec):
        super().__init__(cluster(config, **spec))
        queue = keys.defaults("audit") | {AGED: True, keys.REPLICATED: False} | (stored or {})
        self.stored = {name: dict(queue) for name in NAMES}
        self.asked = {}
        self.boot()

    def filed(self, name):
        queues = yaml.safe_load(self.files[f"{name}.yaml"])["queues"]
        return next((queue.get("ack_durability") for queue in queues if queue["name"] == "audit"), None)

    def start(self, name):
        self.stored[name] |= self.ledger.brokers[name].queues.get("audit", {})
        report = ENGINE.read_file(CATALOG, self.files[f"{name}.yaml"])
        self.reports[name] = replace(report, queues={"audit": self.stored[name]})

    def run(self, **seen):
        return super().run(queues=self.asked, **seen)

    def restart(self, name):
        self.pods[name] = {"uid": f"{self.pods.get(name, {}).get('uid', name)}+"}
        self.start(name)

    def roll(self):
        restarted = []
        while evicted := self.run().actions.to_evict:
            restarted.append(evicted[0].name)
            self.restart(evicted[0].name)
        return restarted

    def approve(self):
        self.manifest = replace(self.manifest, annotations={"brokerconfig.dev/approve": self.run().revision})

    def plan_queue(self, *policies, access=Access.FULL, entry=NO_ENTRY, found=None, losses=(), **context):
        read = read_cluster(self.manifest)
        context, policy_set = (
            replace(QueueContext.of(read, STATEFUL_SETS.nodes(read)), **context),
            PolicySet(),
        )
        for one in policies:
            policy_set.put(one.id, read_policy(one, context, access))
        found, answers = found or combine("audit", self.reports), []
        while (plan := plan_queue(context, policy_set, "audit", entry, found, answers)).question:
            answers.append((plan.question, losses))
        return plan


def reasons(plan):
    return [problem.reason for _, problem in plan.problems]


def test_a_durability_enters_a_file_only_at_its_restart_and_one_approval_covers_the_roll():
    brokers = Brokers(rollout=MANUAL)
    brokers.asked = SYNCED
    planned = brokers.run()
    assert planned.pending_restarts == {(name, "queues[audit].ack_durability") for name in NAMES}
    assert [problem.reason for problem in planned.problems] == [Reason.AWAITING_APPROVAL]
    assert [brokers.filed(name) for name in NAMES] == [None] * 3

    brokers.approve()
    brokers.run()
    assert [brokers.filed(name) for name in NAMES] == ["fsync", None, None]
    assert brokers.roll() == NAMES
    assert not brokers.run().problems


def test_a_queue_that_needs_no_restart_voids_no_approval():
    brokers = Brokers()
    revision = brokers.run().revision
    brokers.asked = {"audit": {"ack_durability": "buffered"}, "new": {"topics": ("$queue/a/#",)}}
    assert (brokers.run().revision, brokers.roll()) == (revision, [])


def test_a_durability_that_is_written_down_outlasts_a_new_default():
    brokers = Brokers()
    brokers.asked, brokers.manifest = {"audit": {"ack_durability": "buffered"}}, cluster(FSYNC)
    assert brokers.roll() == NAMES
    assert {stored["ack_durability"] for stored in brokers.stored.values()} == {"buffered"}


@pytest.mark.parametrize(
    ("asked", "loses_ledger"), [({}, False), (None, False), (None, True), (SYNCED, True)]
)
def test_a_deleted_policy_a_new_operator_or_a_lost_ledger_restarts_nobody(asked, loses_ledger):
    brokers = Brokers()
    brokers.asked = SYNCED
    brokers.roll()
    brokers.asked, brokers.ledger = asked, Ledger() if loses_ledger else brokers.ledger
    assert (brokers.roll(), brokers.run().problems) == ([], [])


def test_a_new_operator_restarts_nobody_for_a_policy_that_it_has_not_read():
    brokers = Brokers(rollout=MANUAL)
    brokers.asked = SYNCED
    brokers.approve()
    brokers.asked = None
    assert not brokers.roll()


def test_a_first_boot_waits_for_the_policies_and_starts_with_their_queues():
    brokers = Brokers()
    brokers.ledger, brokers.reports, brokers.files, brokers.asked = Ledger(), {}, {}, None
    assert brokers.run().actions is None
    brokers.asked = SYNCED
    assert not brokers.boot().roll()
    assert brokers.filed("orders-2") == "fsync"


def test_what_a_client_undoes_is_not_restarted_for_again_until_a_retry():
    brokers = Brokers(stored={"durable": False})
    brokers.asked = {"audit": {"durable": True}}
    assert brokers.roll() == NAMES
    brokers.stored["orders-1"]["durable"] = False
    assert not brokers.roll()
    assert "stop the client that redefines the queue" in said(brokers.run())[0]
    brokers.manifest = replace(brokers.manifest, annotations={"brokerconfig.dev/retry": "1"})
    assert brokers.roll() == ["orders-1"]


def test_a_broker_that_fails_on_a_queue_gets_a_file_without_it():
    brokers = Brokers()
    brokers.asked = SYNCED
    brokers.run()
    del brokers.reports["orders-0"]
    brokers.pods["orders-0"] = {"uid": "next", "crashing": True, "ready": False}
    planned = brokers.run(logs={"orders-0": LogReading("no")})
    assert brokers.filed("orders-0") is None
    assert Reason.ROLLED_BACK in [problem.reason for problem in planned.problems]


def test_queues_never_outgrow_the_config_map():
    brokers = Brokers()
    brokers.asked = {f"q{n}": {"topics": ("é" * 600,)} for n in range(2000)} | SYNCED
    assert brokers.roll() == NAMES
    assert sum(len(text.encode()) for text in brokers.files.values()) < 2**20


def test_a_default_of_fsync_stalls_while_a_replicated_queue_would_inherit_it():
    brokers = Brokers(RAFT, {keys.REPLICATED: True}, rollout={"whenUnsafe": "Proceed"})
    siblings = siblings_of(brokers.manifest, ledger=brokers.ledger)
    for judgement in (
        judge_cluster(cluster(RAFT | FSYNC), brokers.manifest, siblings),
        judge_override(override("sync", FSYNC), siblings),
    ):
        faults, warnings = specs.said(judgement)
        assert not faults
        assert "audit would inherit it" in warnings

    brokers.overrides = [override("sync", FSYNC)]
    assert brokers.run().desired.overrides["sync"].faults
    brokers.overrides, brokers.manifest = [], cluster(RAFT | FSYNC)
    assert not brokers.roll()
    assert said(brokers.run())[0].startswith("InvalidConfig: spec.config.storage.queue_ack_durability: audit")
    assert not any("fsync" in text for name, text in brokers.files.items())


def test_a_policy_waits_with_the_clusters_reason_and_sends_the_api_only_what_it_can_do():
    held = Problem(Reason.AWAITING_WINDOW, "later", frozenset({("orders-0", "queues[audit].ack_durability")}))
    plan = Brokers().plan_queue(policy(durability="fsync", retention={"maxAge": "1h"}), holds=[held])
    assert (plan.at_start, plan.awaiting) == (SYNCED["audit"], ["ack_durability"])
    assert plan.change.values == {"retention.max_age": "1h"}
    assert reasons(plan) == [Reason.AWAITING_WINDOW]


def test_a_policy_is_not_applied_until_the_last_broker_has_it():
    brokers = Brokers(stored={"ack_durability": "fsync"})
    assert not reasons(brokers.plan_queue(policy(durability="fsync")))
    assert reasons(brokers.plan_queue(policy(), silent=["orders-2"])) == [Reason.BROKER_UNREACHABLE]
    brokers.stored["orders-2"]["ack_durability"] = ""
    assert brokers.plan_queue(policy(durability="fsync")).awaiting == ["ack_durability"]


def test_a_durability_that_is_dropped_goes_back_and_one_never_declared_stays():
    brokers = Brokers(stored={"ack_durability": "fsync"})
    assert brokers.plan_queue(policy()).at_start == {"durable": True}
    entry = brokers.plan_queue(policy(durability="fsync")).entry
    assert brokers.plan_queue(policy(), entry=entry).at_start == {"ack_durability": "", "durable": True}
    assert not brokers.plan_queue(entry=entry).at_start


@pytest.mark.parametrize("found", [None, Problem(Reason.BROKER_UNREACHABLE, "no broker answers")])
def test_only_a_permitted_owner_reaches_a_file(found):
    brokers, rival = Brokers(), policy("rival", queue="audit", durability="fsync")
    assert not brokers.plan_queue(rival, access=Access.NONE, found=found).at_start
    assert brokers.plan_queue(policy(), rival, found=found).at_start == {"durable": True}


def test_a_replicated_queue_refuses_what_raft_would_undo():
    plan = Brokers(RAFT, {keys.REPLICATED: True}).plan_queue(policy(topics=["$queue/a/#"]))
    assert (reasons(plan), plan.at_start) == ([Reason.REJECTED], {})


def test_a_replicated_policy_that_would_inherit_fsync_creates_nothing():
    brokers = Brokers(RAFT | FSYNC)
    for name, report in brokers.reports.items():
        brokers.reports[name] = replace(report, queues={})
    plan = brokers.plan_queue(policy(replicas=3), inherited=[ENGINE.queues.inherited("0.52", RAFT | FSYNC)])
    assert (reasons(plan), bool(plan.change), plan.at_start) == ([Reason.INVALID_CONFIG], False, {})


class Crowded(Brokers):
    """They hold many queues that are declared fsync, and are so only by the default."""

    def __init__(self, count):
        queue = keys.defaults("q") | {AGED: True, keys.REPLICATED: False}
        self.held = {name: {f"queue-{n:04}": dict(queue) for n in range(count)} for name in NAMES}
        super().__init__(FSYNC)
        self.asked = dict.fromkeys(self.held["orders-0"], SYNCED["audit"])

    def start(self, name):
        super().start(name)
        for queue, values in self.ledger.brokers[name].queues.items():
            self.held[name][queue] |= values
        self.reports[name] = replace(self.reports[name], queues=self.held[name])

    def durabilities(self):
        return {queue["ack_durability"] for queues in self.held.values() for queue in queues.values()}


def test_three_nodes_have_room_for_the_durability_of_350_queues():
    brokers = Crowded(350)
    assert not brokers.run().problems
    brokers.manifest = cluster()
    assert (brokers.roll(), brokers.durabilities()) == (NAMES, {"fsync"})
    assert sum(len(text) for text in brokers.files.values()) < 400 * 1024


def test_a_roll_that_would_weaken_a_queue_with_no_room_in_the_file_waits_until_that_is_stored():
    brokers = Crowded(400)
    assert "have no room for the keys of queue-03" in said(brokers.run())[0]
    brokers.manifest = cluster()
    assert not brokers.roll()
    assert "a restart would change queue-03" in said(brokers.run())[0]

    brokers.manifest = cluster(FSYNC | {"broker.max_retries": 1})
    assert (brokers.roll(), brokers.run().problems) == (NAMES, [])
    brokers.manifest = cluster()
    assert (brokers.roll(), brokers.durabilities()) == (NAMES, {"fsync"})


def test_a_roll_waits_for_unread_policies_and_then_brings_their_keys_too():
    brokers = Brokers()
    brokers.manifest, brokers.asked = cluster({"broker.max_retries": 1}), None
    assert not brokers.roll()
    brokers.asked = SYNCED
    assert brokers.roll() == NAMES


def test_policies_that_are_never_read_hold_a_roll_only_for_a_minute():
    brokers = Brokers()
    brokers.manifest, brokers.asked = cluster({"broker.max_retries": 1}), None
    assert brokers.now + timedelta(minutes=1) in brokers.run().wake_times
    brokers.now += timedelta(minutes=1)
    assert brokers.roll() == NAMES


def test_a_policy_tells_who_restarts_now_before_it_tells_who_follows():
    brokers = Brokers()
    brokers.asked = SYNCED

    plan = brokers.plan_queue(policy(durability="fsync"), holds=brokers.run().problems)

    assert [problem.message for _, problem in plan.problems] == [
        "its BrokerCluster reports: orders-0 is restarting for queues[audit].ack_durability; "
        "then orders-1, orders-2"
    ]
