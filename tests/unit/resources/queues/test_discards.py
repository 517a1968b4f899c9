"""Which changes of a queue's keys are held, who reports each, and which token lets it through."""

import re
from dataclasses import replace

import pytest

from brokerconfig.admission.warnings import of_changes
from brokerconfig.api.names import DISCARD_ANNOTATION
from brokerconfig.discards.holds import discard_status, merged
from brokerconfig.engines.discards import Loss
from brokerconfig.plans.queues import policy_changes
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.ledger import QueueEntry, QueueSetting, Shape
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.running import AS_DECLARED
from brokerconfig.state.resource_ledger import OWNER
from tests.unit.resources.queues.builders import INHERITED, NO_ENTRY, context, plan, policy, queue, reasons

AGE, MONTH, DAY = "retention.ms", 2_592_000_000, 86_400_000
LONG = queue({AGE: MONTH})
OWNED = QueueEntry("shop/audit", {AGE: QueueSetting(OWNER, MONTH, True)}, Shape())
BY_PATTERN = QueueEntry("", {AGE: QueueSetting("shop/long", MONTH, True)})
A_FEW = [Loss("audit", 10, 1000)]
UNREAD = [Loss("audit", 10, 1000, 4, ("billing",))]
LEAVING = {"deleting": True, "has_finalizer": True}


def keeping(age, name="audit", token="", **fields):
    return policy(
        name, config={AGE: age} if age else {}, meta={"annotations": {DISCARD_ANNOTATION: token}}, **fields
    )


def holds(planned):
    found = [(policy.id, problem) for policy, problem in planned.problems] + list(planned.left_behind)
    return {reporter: problem for reporter, problem in found if problem.reason == "WouldDiscard"}


@pytest.mark.parametrize(
    ("losses", "is_held"),
    [
        ([], False),
        (A_FEW, False),
        ([Loss("audit", 900, 1000)], False),
        ([Loss("audit", 901, 1000)], True),
        (UNREAD, True),
        ([Loss("audit", 0, uncounted="it holds 3 GiB")], True),
    ],
)
def test_an_edit_is_held_for_unread_messages_for_nine_tenths_or_for_doubt(losses, is_held):
    planned = plan([keeping(DAY)], LONG, OWNED, losses)
    assert (planned.change.values, bool(holds(planned))) == (({}, True) if is_held else ({AGE: DAY}, False))


def test_a_hold_tells_the_old_value_the_counts_and_the_groups_and_the_rest_is_applied():
    planned = plan([policy(config={AGE: 30_000, "segment.bytes": 2**21})], LONG, OWNED, UNREAD)
    (hold,) = holds(planned).values()
    token = discard_status([hold]).token

    assert planned.change.values == {"segment.bytes": 2**21}
    assert hold.message == (
        "retention.ms 30d -> 30s is held, since it would delete up to 10 of the 1,000 messages of "
        "audit, 4 of them unread by billing; to keep them, declare the old value; to delete them, annotate "
        f"queuepolicy/audit with brokerconfig.dev/discard={token}"
    )


def test_an_edit_that_cannot_delete_anything_asks_nothing():
    def fail(question):
        raise AssertionError(question)

    assert plan([keeping(-1)], LONG, OWNED, fail).change.values == {AGE: -1}
    assert plan([keeping(DAY)], None, NO_ENTRY, fail).change.create


def test_brokers_that_cannot_tell_mean_waiting():
    planned = plan([keeping(DAY)], LONG, OWNED, "audit-0 has no leader that answers")
    assert (bool(planned.change), reasons(planned)) == (False, {"audit": "Applying"})


SIDE_EFFECTS = {
    "a dropped key": (lambda token: [keeping(None, token=token)], OWNED, "shop/audit"),
    "drift repair": (
        lambda token: [keeping(DAY, token=token)],
        QueueEntry("shop/audit", {AGE: QueueSetting(OWNER, DAY, True)}, Shape()),
        "shop/audit",
    ),
    "an adoption": (lambda token: [keeping(DAY, token=token)], NO_ENTRY, "shop/audit"),
    "an adoption from a pattern": (
        lambda token: [keeping(DAY, token=token), keeping(MONTH, "long", match="*")],
        BY_PATTERN,
        "shop/audit",
    ),
    "a renamed policy": (lambda token: [keeping(DAY, "next", token, queue="audit")], OWNED, "shop/next"),
    "a pattern that begins to match": (
        lambda token: [keeping(DAY, "short", token, match="*")],
        NO_ENTRY,
        "shop/short",
    ),
    "a pattern that outranks another": (
        lambda token: [
            keeping(DAY, "short", token, match="*", priority=1),
            keeping(MONTH, "long", match="*"),
        ],
        BY_PATTERN,
        "shop/short",
    ),
    "a dropped key that uncovers a pattern": (
        lambda token: [keeping(None, token=token), keeping(DAY, "short", match="*")],
        OWNED,
        "shop/audit",
    ),
    "a pattern that stops matching": (
        lambda token: [keeping(MONTH, "long", token, match="other.*")],
        BY_PATTERN,
        "shop/long",
    ),
    "a deleted pattern": (lambda token: [], BY_PATTERN, ""),
    "a deleted policy that uncovers a pattern": (lambda token: [keeping(DAY, "short", match="*")], OWNED, ""),
}


@pytest.mark.parametrize(("policies", "entry", "reporter"), SIDE_EFFECTS.values(), ids=SIDE_EFFECTS)
def test_a_side_effect_is_held_for_any_message_pass_after_pass_until_its_token(policies, entry, reporter):
    assert plan(policies(""), LONG, entry, []).change.values.keys() == {AGE}

    tokens = set()
    for _ in range(3):
        planned = plan(policies(""), LONG, entry, A_FEW)
        assert (bool(planned.change), list(holds(planned))) == (False, [reporter])
        tokens.add(holds(planned)[reporter].proposal.token)
        entry = planned.entry
    (token,) = tokens

    approved = plan(policies(token), LONG, entry, A_FEW, cluster_annotation="" if reporter else token)
    assert (approved.change.values.keys(), holds(approved)) == ({AGE}, {})


def token_for(*policies, found=LONG, entry=OWNED):
    (hold,) = holds(plan(policies, found, entry, UNREAD)).values()
    return hold.proposal.token


@pytest.mark.parametrize("given", ["nonsense", "true", "*", "for an older value"])
def test_a_token_that_is_not_for_this_value_approves_nothing_and_the_wanted_one_is_named(given):
    given = token_for(keeping(2 * DAY)) if given == "for an older value" else given
    (hold,) = holds(plan([keeping(DAY, token=given)], LONG, OWNED, UNREAD)).values()
    assert f"discard={token_for(keeping(DAY))} (it has {given}, which is not for this change)" in hold.message


def test_the_token_of_an_edit_does_not_approve_a_later_repair_to_the_same_value():
    applied = QueueEntry("shop/audit", {AGE: QueueSetting(OWNER, DAY, True)}, Shape())
    assert holds(plan([keeping(DAY, token=token_for(keeping(DAY)))], LONG, applied, A_FEW))


def test_a_token_counts_among_others_and_with_blanks_around_it():
    assert plan([keeping(DAY, token=f" 0000, {token_for(keeping(DAY))}\n")], LONG, OWNED, UNREAD).change


@pytest.mark.parametrize(
    ("before", "after", "entry"),
    [
        (keeping(MONTH), keeping(DAY), OWNED),
        (keeping(MONTH), keeping(None), OWNED),
        (None, keeping(DAY), NO_ENTRY),
    ],
)
def test_the_preview_prints_the_token_that_the_reconciler_wants(before, after, entry):
    changes = list(policy_changes(context(), before, after, INHERITED, AS_DECLARED))
    said = " ".join(map(str, of_changes(changes)))
    assert re.findall(r"discard=(\w+)", said) == [token_for(after, entry=entry)]
    assert ("discards data" in said) == (before is not None)


def test_drift_that_is_only_reported_is_not_held():
    entry = QueueEntry("shop/audit", {AGE: QueueSetting(OWNER, DAY, True)}, Shape())
    assert reasons(plan([keeping(DAY)], LONG, entry, UNREAD, drift={"policy": "Report"})) == {
        "audit": "Drifted"
    }


def test_a_retention_stays_too_if_it_would_bite_under_the_cleanup_policy_that_is_held():
    edited = policy(config={AGE: 1, "cleanup.policy": "compact"})
    assert not plan([edited], LONG, OWNED, UNREAD).change


def test_two_changes_that_are_harmless_alone_are_judged_together():
    def losses(question):
        return UNREAD if (question.after["cleanup.policy"], question.after[AGE]) == (("delete",), 1) else []

    compacted = queue({"cleanup.policy": ("compact",), AGE: MONTH})
    entry = QueueEntry(
        "shop/audit",
        {**OWNED.settings, "cleanup.policy": QueueSetting("shop/all", ("compact",), True)},
        Shape(),
    )
    policies = [keeping(1), policy("all", match="*", config={"cleanup.policy": "delete"})]
    planned = plan(policies, compacted, entry, losses)
    assert (len(planned.change.values), len(holds(planned))) == (1, 1)


def test_a_pattern_has_one_hold_for_all_its_queues():
    pattern = [keeping(DAY, "short", match="*")]
    found = [
        holds(plan(pattern, queue({AGE: old}), NO_ENTRY, [Loss(name, 5, 9, 2, (group,))]))["shop/short"]
        for name, old, group in (("a", MONTH, "x"), ("b", -1, "y"))
    ]
    status = discard_status(merged(found))
    assert (status.messages, status.unread, status.groups, status.queues) == (10, 4, ["x", "y"], ["a", "b"])


@pytest.mark.parametrize(
    "heir", [{}, {"config": {"nope": 1}}, {"access": Access.UNKNOWN}, {"access": Access.NONE}]
)
def test_a_queue_that_another_policy_claims_is_handed_over_and_not_deleted(heir):
    leaving = policy(deletionPolicy="Delete", meta=LEAVING)
    planned = plan([leaving, policy("next", queue="audit", **heir)], LONG, OWNED)
    assert (bool(planned.change), planned.finalizers) == (False, [(leaving, False)])


def test_a_token_for_a_dropped_key_approves_no_other_value_below_it():
    policies = [keeping(None, token=token_for(keeping(None))), keeping(30_000, "short", match="*")]
    assert holds(plan(policies, LONG, OWNED, UNREAD))


@pytest.mark.parametrize("fields", [{}, {"match": "*"}])
def test_the_token_of_an_edit_approves_no_adoption_nor_a_repair_with_the_ledger_lost(fields):
    name, entry = ("long", BY_PATTERN) if fields else ("audit", OWNED)
    token = token_for(keeping(DAY, name, **fields), entry=entry)
    assert holds(plan([keeping(DAY, name, token, **fields)], LONG, NO_ENTRY, UNREAD))


def test_the_token_for_one_deleted_pattern_does_not_approve_the_next():
    other = QueueEntry("", {AGE: QueueSetting("hr/salaries", MONTH, True)})
    assert holds(plan([], LONG, other, UNREAD, cluster_annotation=token_for(entry=BY_PATTERN)))


def test_the_cluster_reports_for_a_pattern_whose_name_has_gone_to_a_named_policy():
    assert list(holds(plan([keeping(MONTH, "long", queue="other")], LONG, BY_PATTERN, UNREAD))) == [""]


@pytest.mark.parametrize("defaults", ["inherited", "declared_defaults"])
def test_a_dropped_key_is_judged_by_the_tightest_default_that_runs_or_is_declared(defaults):
    policy_set, entry = PolicySet(), QueueEntry("shop/audit", {AGE: QueueSetting(OWNER, DAY, True)}, Shape())
    policy_set.put("shop/audit", keeping(None))
    given = replace(context(), **{defaults: [INHERITED, INHERITED | {AGE: 30_000}]})
    assert plan_queue(given, policy_set, "audit", entry, queue({AGE: DAY})).question.after[AGE] == 30_000
    assert plan_queue(context(), policy_set, "audit", entry, queue({AGE: DAY})).change.values == {AGE: None}
