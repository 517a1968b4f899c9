"""The count of repairs, apart from any broker."""

import gzip
from datetime import UTC, datetime, timedelta

import pytest

from brokerconfig.api.cluster import Drift
from brokerconfig.engines.discards import Loss
from brokerconfig.resources.controller.drift import UNSETTLED, Action, Difference, RepairCounter
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.quotas.plan import QuotaEntry
from brokerconfig.state.resource_ledger import Codec
from tests.unit.resources.queues.builders import plan, policy, queue, reasons

KEY, OURS, THEIRS = "key", 1, 2
REPAIR, LEAVE = Action.REPAIR, Action.LEAVE


class Fight:
    """Each step is a pass of its own, which knows only what the last one stored."""

    def __init__(self):
        self.stored, self.now = {}, datetime(2030, 1, 7, tzinfo=UTC)

    def sees(self, running, declared=OURS, retries=(), drift=None):
        counter, action = RepairCounter(self.stored, self.now), None
        if running == declared:
            counter.matches(KEY, declared)
        else:
            action = counter.judge(drift or Drift(), Difference(KEY, declared, running, retries), True)
        self.stored = counter.contests([KEY])
        return action

    def rounds(self, values, apart=timedelta(minutes=1), **given):
        actions = []
        for value in values:
            self.now += apart
            actions.append(self.sees(value, **given))
            if actions[-1] is REPAIR:
                self.sees(OURS)
        return actions


def test_three_repairs_are_made_and_a_left_value_stays_left_whatever_it_becomes():
    fight = Fight()
    assert fight.rounds([THEIRS] * 4, apart=timedelta(minutes=59)) == [REPAIR] * 3 + [LEAVE]
    stored = fight.stored
    assert fight.rounds([THEIRS, 3, None], apart=timedelta(days=30)) == [LEAVE] * 3
    assert fight.stored is stored
    fight.sees(OURS)
    assert fight.stored == {}


@pytest.mark.parametrize(("values", "minutes"), [([THEIRS] * 9, 61), ([2, 2, 3, 3, 2, 2, 2, 3, 3], 1)])
def test_unrelated_drift_does_not_add_up(values, minutes):
    assert set(Fight().rounds(values, apart=timedelta(minutes=minutes))) == {REPAIR}


def test_a_repair_counts_once_however_often_it_is_sent_and_whatever_steps_it_takes():
    fight = Fight()
    for _ in range(3):
        assert {fight.sees(value) for value in (64, 64, 64, 64, 32, 16)} == {REPAIR}
        fight.sees(OURS)
    assert fight.sees(64) is LEAVE


def test_a_repair_counts_even_if_the_other_value_had_not_reached_every_broker():
    assert Fight().rounds([UNSETTLED, THEIRS, UNSETTLED, THEIRS]) == [REPAIR] * 3 + [LEAVE]
    assert Fight().rounds([THEIRS] * 3 + [UNSETTLED, THEIRS, UNSETTLED]) == [REPAIR] * 4 + [LEAVE] * 2


def test_reported_drift_is_not_counted():
    fight = Fight()
    for _ in range(4):
        assert fight.sees(THEIRS, drift=Drift(policy="Report")) is Action.REPORT
        fight.sees(OURS)
    assert fight.stored == {}


def test_only_an_edit_or_a_new_annotation_ends_the_truce():
    fight = Fight()
    assert fight.rounds([THEIRS] * 4, retries=["a", ""])[-1] is LEAVE
    assert fight.rounds([THEIRS], retries=["", ""]) == fight.rounds([THEIRS], retries=["a", ""]) == [LEAVE]
    assert fight.rounds([THEIRS] * 4, retries=["a", "b"]) == [REPAIR] * 3 + [LEAVE]
    assert fight.sees(THEIRS, declared=7, retries=["a", "b"]) is REPAIR


def test_an_old_count_causes_no_write():
    fight = Fight()
    fight.rounds([THEIRS])
    stored, fight.now = fight.stored, fight.now + timedelta(days=1)
    fight.sees(OURS)
    assert fight.stored is stored


@pytest.mark.parametrize(
    "entry", [QueueEntry("shop/a"), QueueEntry(cleared={"age": 5}), QuotaEntry({KEY: 1})]
)
def test_counts_are_stored_in_the_released_shape_and_only_while_there_are_any(entry):
    fight, codec = Fight(), Codec("things", type(entry))
    fight.rounds([THEIRS], retries=["a"])
    counted = entry._replace(contests=fight.stored)
    assert codec.decode(codec.encode("id", {"a": counted})) == ("id", {"a": counted})
    assert b'"":' not in gzip.decompress(codec.encode("id", {"a": entry}))
    assert len(counted.to_json()) <= 5


def test_a_held_repair_does_not_count_when_the_other_side_takes_its_value_back():
    policies, ours, theirs = (
        [policy(config={"retention.ms": 5000})],
        {"retention.ms": 5000},
        {"retention.ms": -1},
    )
    entry = plan(policies, queue(ours)).entry
    for _ in range(4):
        held = plan(policies, queue(theirs), entry, losses=[Loss("audit", 9, 9, 9, ("billing",))])
        assert reasons(held) == {"audit": "WouldDiscard"}
        entry = plan(policies, queue(ours), held.entry).entry
    assert entry.contests is None


def test_a_count_of_replicas_is_contested_too():
    policies = [policy(replicas=3)]
    entry = plan(policies, queue()).entry
    for _ in range(3):
        moving = plan(policies, queue(replicas=(2,)), entry)
        assert moving.repairs == {"replicas": "2"}
        entry = plan(policies, queue(), plan(policies, queue(replicas=(2,)), moving.entry).entry).entry
    left = plan(policies, queue(replicas=(2,)), entry)
    assert (reasons(left), bool(left.change), left.moving) == ({"audit": "Contested"}, False, False)
    assert left.problems[0][1].message.startswith("replicas of audit is 2, not 3, and is left so")
