"""`plan` names what a commit removes, or says that it cannot tell."""

import re
from dataclasses import replace

import pytest

from brokerconfig.resources.queues.ledger import QueueEntry, QueueSetting
from tests.unit.cli.calling import call, cluster, override, policy, secret, stateful_set, stream
from tests.unit.resources.queues import builders, test_discards

DOOMED, KEPT = policy("doomed", deletionPolicy="Delete"), policy("kept")
DELETED = "discards data: queue doomed is deleted with its messages"
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}


def keeping(name, age, metadata=None, **spec):
    return policy(name, metadata, retention={"maxAge": age}, **spec)


@pytest.fixture
def plan(tmp_path):
    def plan(before, after, *flags):
        (tmp_path / "before.yaml").write_text(stream(*before))
        done = call("plan", "-", "--against", tmp_path / "before.yaml", *flags, input=stream(*after))
        said = done.stdout
        assert "Plan:" in said
        assert done.exit_code == bool(re.search(r"discards data:|stops:|Restarts,|error:|would stall:", said))
        return said

    return plan


@pytest.mark.parametrize(
    ("before", "after", "flags"),
    [
        ([DOOMED, KEPT], [KEPT], []),
        ([DOOMED, KEPT], [KEPT], ["--prune"]),
        ([DOOMED], [], []),
        ([DOOMED], [DOOMED], ["--delete"]),
        ([DOOMED, KEPT], [cluster(), KEPT], []),
        ([cluster(), DOOMED, KEPT], [KEPT], ["--prune"]),
    ],
)
def test_a_deleted_queue_is_named_whichever_side_has_the_cluster(plan, before, after, flags):
    said = plan(before, after, *flags)
    assert DELETED in said
    assert "no changes" not in said


def test_where_the_input_may_be_an_addition_it_says_that_it_cannot_tell(plan):
    said = plan([cluster(), DOOMED, KEPT], [KEPT])
    assert (
        "unknown: the input lacks QueuePolicy doomed, BrokerCluster orders; say with --prune or --no-prune"
        in said
    )
    assert "no changes" not in said
    assert "no changes" in plan([cluster(), DOOMED, KEPT], [KEPT], "--no-prune")


def test_an_edit_without_its_cluster_is_not_called_no_change(plan):
    said = plan(
        [policy("audit", retention={"maxAge": "30d"})], [policy("audit", retention={"maxAge": "30s"})]
    )
    assert "the effect of QueuePolicy audit cannot be told without the BrokerCluster" in said
    assert "no changes" not in said


@pytest.mark.parametrize("left", [[], [NAMESPACE], [secret("unrelated", key="x")]])
def test_a_cluster_that_goes_with_its_stateful_set_stops_its_brokers(plan, left):
    said = plan([cluster(), stateful_set(), DOOMED, *left], left)
    assert "stops: StatefulSet orders is deleted with its brokers" in said
    assert "queue doomed is deleted with its messages, if its policy goes before the BrokerCluster" in said
    assert "1 BrokerCluster deleted, brokers stopped" in said
    assert "keep running" not in said


@pytest.mark.parametrize("left", [KEPT, policy("other")])
def test_pruning_deletes_a_cluster_though_a_policy_still_names_it(plan, left):
    said = plan([cluster(), stateful_set(), KEPT], [left], "--prune")
    assert "stops: StatefulSet orders is deleted with its brokers" in said
    assert "1 BrokerCluster deleted, brokers stopped" in said


def test_a_stateful_set_that_goes_alone_is_named(plan):
    before = [cluster(), stateful_set()]
    assert "the input lacks StatefulSet orders" in plan(before, [cluster()])
    assert "stops: StatefulSet orders" in plan(before, [cluster()], "--prune")


def test_a_renamed_policy_hands_its_queue_over(plan):
    said = plan([cluster(), DOOMED], [cluster(), policy("heir", queue="doomed", deletionPolicy="Delete")])
    assert "queue doomed stays, since QueuePolicy default/heir claims it" in said
    assert "discards data" not in said


def test_a_queue_that_does_not_exist_yet_discards_nothing(plan):
    assert "discard data" not in plan(
        [cluster()], [cluster(), policy("new", retention={"maxAge": "1h"})]
    ).replace("discards", "discard")


def test_a_deleted_pattern_has_the_token_that_the_reconciler_wants(plan):
    rest = [cluster(), override("short", {"log.retention.hours": 24})]
    said = plan([*rest, keeping("long", "30d", match="*")], rest)
    entry = QueueEntry("", {"retention.ms": QueueSetting("default/long", test_discards.MONTH, seen=True)})
    found = replace(test_discards.LONG, inherited=builders.INHERITED | {"retention.ms": test_discards.DAY})
    planned = builders.plan([], found, entry, test_discards.A_FEW)
    assert re.findall(r"discard=(\w+)", said) == [planned.left_behind[0][1].proposal.token]


def test_a_deleted_override_with_a_longer_retention_may_discard(plan):
    said = plan([cluster(), override("keep", {"log.retention.hours": 720})], [cluster()])
    assert "if any message would go, it is held until brokercluster/orders has" in said


def test_switching_a_topics_remote_tier_off_discards_data(plan):
    tiering = {
        "remote.log.storage.system.enable": True,
        "remote.log.storage.manager.class.name": "org.example.Remote",
        "remote.log.metadata.manager.listener.name": "PLAINTEXT",
    }
    on = policy("history", config={"remote.storage.enable": True})
    off = policy("history", config={"remote.storage.enable": False, "remote.log.delete.on.disable": True})
    said = plan([cluster(tiering), on], [cluster(tiering), off])
    assert "discards data: remote.storage.enable true -> false drops the records that are only in the" in said


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([keeping("long", "30d", match="*"), KEPT], [KEPT]),
        ([override("keep", {"log.retention.hours": 720}), KEPT], [KEPT]),
        ([DOOMED], [policy("other", clusterRef={"name": "other"})]),
    ],
)
def test_whatever_else_the_input_lacks_beside_its_cluster_is_named_too(plan, before, after):
    assert f"{before[0]['kind']} {before[0]['metadata']['name']}" in plan([cluster(), *before], after)


LONG = keeping("long", "365d", match="*", priority=5)


@pytest.mark.parametrize(
    ("before", "after", "reporter"),
    [
        (
            [LONG, keeping("pay", "1h", match="pay.*")],
            [LONG, keeping("pay", "1h", match="pay.*", priority=9)],
            "pay",
        ),
        ([LONG], [keeping("long", "365d", match="pay.*", priority=5)], "long"),
        ([LONG], [LONG, keeping("pay", "30d", match="pay.*", priority=9)], "pay"),
        ([keeping("old", "365d", queue="q")], [keeping("new", "30d", queue="q")], "new"),
    ],
    ids=["a higher priority", "a narrower pattern", "a new pattern", "a renamed policy"],
)
def test_what_one_policy_does_to_anothers_queues_is_a_discard(plan, before, after, reporter):
    said = plan([cluster(), *before], [cluster(), *after])
    assert re.search(rf"discards data: retention.ms 365d -> .* until queuepolicy/{reporter} has", said)


def test_a_commit_that_carries_its_token_is_not_said_to_be_held(plan):
    before = [cluster(), keeping("audit", "30d")]
    (token,) = re.findall(r"discard=(\w+)", plan(before, [cluster(), keeping("audit", "30s")]))
    said = plan(
        before, [cluster(), keeping("audit", "30s", {"annotations": {"brokerconfig.dev/discard": token}})]
    )
    assert "queuepolicy/audit approves that with its annotation, so nothing holds it" in said


@pytest.mark.parametrize("broken", [policy("doomed", partitions="x"), policy("doomed", {"labels": 7})])
def test_a_policy_that_fails_the_schema_is_neither_lacking_nor_deleted(plan, broken):
    said = plan([cluster(), DOOMED, KEPT], [cluster(), broken, KEPT])
    assert re.findall("error|lacks|deleted", said) == ["error"]


def test_a_slipped_unit_is_shown_as_it_was_written_and_keeps_its_token(plan):
    said = plan([cluster(), keeping("inv", "30d")], [cluster(), keeping("inv", "30s")])
    assert (said.count("retention.ms 30d -> 30s"), "discard=a3e6fefe" in said) == (2, True)


@pytest.mark.parametrize(
    ("spec", "key", "old", "new"),
    [
        ({}, "log.retention.bytes", "1Ti", "50M"),
        ({}, "log.retention.ms", "1d12h", "1s500ms"),
        ({"engine": "rocketmq", "version": "5.5"}, "fileReservedTime", "30d", "1h"),
    ],
)
def test_a_brokers_retention_is_shown_as_it_was_written(plan, spec, key, old, new):
    said = plan([cluster({key: old}, **spec)], [cluster({key: new}, **spec)])
    assert f"live: {key} {old} -> {new} (" in said
    assert f"discards data: possibly, by {key} {old} -> {new};" in said
