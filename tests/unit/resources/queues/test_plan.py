from dataclasses import replace

from brokerconfig.engines.queues import QueueChange
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.ledger import QueueEntry, QueueSetting, TemporaryOverride
from brokerconfig.state.resource_ledger import OWNER
from tests.unit.resources.queues.builders import NO_ENTRY, plan, policy, queue, reasons

THROTTLED = {
    "leader.replication.throttled.replicas": ("*",),
    "follower.replication.throttled.replicas": ("*",),
}
MIN_ISR = "min.insync.replicas"
LEAVING = {"deleting": True, "has_finalizer": True}


def test_a_key_is_claimed_in_the_ledger_before_it_is_first_set():
    first = plan([policy(config={"segment.ms": 5})], queue())
    assert first.change.values == {"segment.ms": 5}
    assert first.entry.must_precede_acting(NO_ENTRY)


def test_an_edit_of_a_key_that_is_ours_needs_no_ledger_write_first():
    stored = plan([policy(config={"segment.ms": 5})], queue({"segment.ms": 5})).entry
    edited = plan([policy(config={"segment.ms": 6})], queue({"segment.ms": 5}), stored)
    assert edited.change.values == {"segment.ms": 6}
    assert not edited.entry.must_precede_acting(stored)


def test_a_crash_between_the_ledger_and_the_write_is_not_taken_for_drift():
    policies, report = [policy(config={"segment.ms": 5})], {"policy": "Report"}
    stored = plan(policies, queue(), drift=report).entry
    assert plan(policies, queue(), stored, drift=report).change.values == {"segment.ms": 5}


def test_a_key_that_we_never_managed_to_set_is_not_removed():
    theirs = queue({"segment.ms": 9})
    stored = plan([policy(config={"segment.ms": 5})], theirs).entry
    assert not plan([policy()], theirs, stored).change
    assert plan([policy()], queue({"segment.ms": 5}), stored).change.values == {"segment.ms": None}


def test_a_new_owner_does_not_remove_what_the_earlier_one_set():
    stored = QueueEntry("shop/earlier", {"retention.ms": QueueSetting(OWNER, -1, True)})
    taken = plan([policy()], queue({"retention.ms": -1}), stored)
    assert (taken.entry.owner, bool(taken.change), taken.unmanaged) == ("shop/audit", False, ["retention.ms"])


def test_the_recorded_owner_beats_an_older_claim_even_while_it_is_invalid():
    older = policy("older", queue="audit", meta={"created": "2020"})
    invalid = policy(config={"nope": 1}, meta={"created": "2021"})
    planned = plan([older, invalid], queue(), QueueEntry("shop/audit"))
    assert reasons(planned) == {"older": "Conflict", "audit": "InvalidConfig"}


def test_with_no_ledger_the_status_and_then_the_age_decide():
    older = policy("older", queue="audit", meta={"created": "2020"})
    assert plan([policy(meta={"created": "2021"}), older], queue()).owner is older
    owner = policy(meta={"created": "2021", "status": {"owner": "shop/audit"}})
    assert plan([older, owner], queue()).owner is owner


def test_an_owner_without_access_yields_to_a_policy_that_has_it():
    team = policy(namespace="team", access=Access.NONE)
    assert plan([team], queue(), QueueEntry("team/audit")).owner is team
    assert plan([team, policy()], queue(), QueueEntry("team/audit")).owner.id == "shop/audit"


def test_a_pattern_does_not_take_over_from_an_owner_that_is_left_out_even_with_the_ledger_lost():
    meta = {"status": {"owner": "team/audit"}}
    team = policy(namespace="team", access=Access.NONE, config={"retention.ms": -1}, meta=meta)
    short = policy("short", match="*", config={"retention.ms": 1})
    assert not plan([team, short], queue({"retention.ms": -1})).change


def test_a_pattern_that_does_not_fit_a_queue_is_left_out_there():
    strict = policy("strict", match="*", config={MIN_ISR: 2, "flush.ms": 1})
    planned = plan([policy(config={"segment.ms": 5}), strict], queue(replicas=(1,)))
    assert (planned.change.values, reasons(planned)) == ({"segment.ms": 5}, {"strict": "InvalidConfig"})


def test_more_replicas_than_brokers_stall():
    for found in (None, queue()):
        planned = plan([policy(replicas=4)], found)
        assert (bool(planned.change), reasons(planned)) == (False, {"audit": "InvalidConfig"})


def test_only_an_owner_with_the_finalizer_and_the_right_deletes():
    def deletes(owner="shop/audit", **fields):
        policies = [policy(**{"deletionPolicy": "Delete", "meta": LEAVING, **fields})]
        policies += [policy("b", queue="audit")] if owner == "shop/b" else []
        return plan(policies, queue(), QueueEntry(owner)).change.delete

    assert deletes()
    assert not deletes(owner="shop/b")
    assert not deletes(deletionPolicy="Retain")
    assert not deletes(meta={"deleting": True})
    assert not any(deletes(access=access) for access in (Access.NO_DELETE, Access.NONE, Access.UNKNOWN))


def test_a_policy_that_does_not_fit_the_queue_it_found_gets_no_finalizer():
    assert plan([policy(partitions=1, deletionPolicy="Delete")], queue(replicas=(3, 3))).finalizers == []


def test_a_move_borrows_its_keys_first_and_gives_back_what_was_there():
    policies = [policy(replicas=3)]
    temporary = {MIN_ISR: 1, "segment.jitter.ms": 70201}
    borrowing = plan(policies, queue({MIN_ISR: 2}, (1,)))
    assert borrowing.change == QueueChange("audit", values=temporary)
    starting = plan(policies, queue(temporary, (1,)), borrowing.entry)
    assert starting.change == QueueChange("audit", replicas=3)
    copying = plan(policies, queue(temporary, (1,), moving=True), starting.entry)
    assert not copying.change
    returning = plan(policies, queue(temporary), copying.entry)
    assert returning.change.values == {**dict.fromkeys(temporary), MIN_ISR: 2}
    assert plan(policies, queue({MIN_ISR: 2}), returning.entry).entry.temporary is None


def test_a_lowered_min_isr_comes_back_though_the_ledger_is_lost():
    policies = [policy(replicas=3)]
    for own, before in (({MIN_ISR: 3}, 3), ({}, None)):
        found = replace(queue(own, (1,)), inherited={MIN_ISR: 2})
        temporary = plan(policies, found).change.values
        copying = plan(policies, replace(found, own=temporary, moving=True))
        assert (temporary[MIN_ISR], bool(copying.change)) == (1, False)
        for entry in (copying.entry, QueueEntry()):
            given_back = plan(policies, queue(temporary), entry).change.values
            assert given_back == {MIN_ISR: before, "segment.jitter.ms": None}


def test_a_low_min_isr_that_somebody_else_set_is_left_alone():
    theirs = {**THROTTLED, MIN_ISR: 1, "segment.jitter.ms": 75000}
    assert not plan([policy(replicas=3)], queue(theirs)).change


def test_a_higher_min_isr_waits_for_the_replicas_that_it_needs():
    policies = [policy(replicas=3, config={MIN_ISR: 2})]
    borrowing = plan(policies, queue(replicas=(1,)))
    assert borrowing.change.values[MIN_ISR] == 1
    assert plan(policies, queue(borrowing.change.values), borrowing.entry).change.values[MIN_ISR] == 2


def test_a_move_is_cleared_up_after_its_policy_has_gone():
    borrowing = plan([policy(replicas=3)], queue({MIN_ISR: 2}, (1,)))
    lowered = borrowing.change.values
    copying = plan([], queue(lowered, (1,), moving=True), borrowing.entry)
    assert not copying.change
    assert plan([], queue(lowered), copying.entry).change.values == {**dict.fromkeys(lowered), MIN_ISR: 2}


def test_the_throttled_replicas_that_the_first_release_set_are_removed_after_its_move():
    stored = QueueEntry(temporary={key: TemporaryOverride(value, None) for key, value in THROTTLED.items()})
    copying = plan([policy(replicas=3)], queue(THROTTLED, (2,), moving=True), stored)
    assert not copying.change
    assert plan([policy(replicas=3)], queue(THROTTLED), copying.entry).change.values == dict.fromkeys(
        THROTTLED
    )


def test_a_move_is_asked_for_once_and_asked_back_by_a_revert():
    asked = replace(queue(replicas=(2,)), requested_replicas=3)
    waiting = plan([policy(replicas=3)], asked)
    assert (bool(waiting.change), waiting.replica_count) == (False, 3)
    assert plan([policy(replicas=2)], replace(asked, moving=True), waiting.entry).replica_count == 2
    assert plan([policy(replicas=2)], asked, waiting.entry).replica_count is None


def test_somebody_elses_move_is_left_alone():
    planned = plan([policy(replicas=3)], queue(THROTTLED, moving=True))
    assert (bool(planned.change), planned.moving) == (False, False)


def test_a_queue_grows_before_its_replicas_move_and_not_during():
    policies = [policy(partitions=2, replicas=3)]
    change = plan(policies, queue(THROTTLED, (2,))).change
    assert (change.partitions, change.replicas) == (2, None)
    assert not plan(policies, queue(THROTTLED, (2,), moving=True)).change


def test_replicas_changed_by_hand_are_drift():
    policies = [policy(replicas=3)]
    stored = plan(policies, queue()).entry
    reported = plan(policies, queue(replicas=(2,)), stored, drift={"policy": "Report"})
    assert (reported.moving, reasons(reported), reported.entry) == (False, {"audit": "Drifted"}, stored)
    assert plan(policies, queue(replicas=(2,)), stored).moving
    assert not plan(policies, queue(replicas=(2,)), stored, drift={"ignore": ["replicas"]}).moving
