"""The typed changes in `plan -o json`. `call_json` holds every plan to schemas/plan.json."""

import pytest

from tests.unit.cli.calling import call_json, cluster, override, policy, stateful_set, stream


@pytest.fixture
def plan(tmp_path):
    def plan(before, after):
        (tmp_path / "before.yaml").write_text(stream(*before))
        flags = "--against", tmp_path / "before.yaml", "--prune"
        (found,) = call_json("plan", "-", *flags, input=stream(*after))[1]["clusters"]
        return found

    return plan


def summary(found):
    return [
        (change["kind"], change["scope"], *change["targets"], change["key"], change["old"], change["new"])
        for change in found["changes"]
    ]


def test_each_change_has_its_kind_targets_and_values(plan):
    before = [cluster(), stateful_set(2), policy("gone", deletionPolicy="Delete"), policy("left")]
    after = [
        cluster({"num.io.threads": 9}),
        stateful_set(3),
        override("one", {"num.partitions": 3}, {"brokers": ["orders-1"]}),
        override("etl", {"producer_byte_rate": 1024}, {"client": {"user": "etl"}}),
        policy("new"),
    ]
    assert summary(plan(before, after)) == [
        ("live", "broker", "orders-0", "orders-1", "num.io.threads", 8, 9),
        ("live", "client", "user=etl", "producer_byte_rate", None, 1024),
        ("restart", "broker", "orders-1", "num.partitions", 1, 3),
        ("create", "broker", "orders-2", "", None, None),
        ("create", "queue", "new", "", None, None),
        ("delete", "queue", "gone", "", None, None),
        ("release", "queue", "left", "", None, None),
    ]


def test_a_discard_has_the_token_of_its_sentence(plan):
    before, after = ([cluster(), policy("audit", retention={"maxAge": age})] for age in ("3d", "1d"))
    found = plan(before, after)

    assert summary(found) == [
        (kind, "queue", "audit", "retention.ms", 259_200_000, 86_400_000) for kind in ("live", "discard")
    ]
    hold = found["changes"][1]["hold"]
    assert (hold["resource"], hold["approved"], hold["protects"]) == ("queuepolicy/audit", False, "unread")
    assert found["discardsData"][0].endswith(f"discard={hold['tokens'][0]}")


def test_a_value_that_may_be_a_secret_is_left_out(plan):
    found = plan([cluster()], [cluster({"my.token": "hunter2"}, allowUnknownKeys=["my.*"])])

    assert [change["hidden"] for change in found["changes"]] == [True]
    assert "hunter2" not in str(found)


def test_waits_and_stalls_have_their_reasons(plan):
    after = cluster({"num.partitions": 3}, rollout={"approval": "Manual"})
    found = plan([cluster(), policy("lone", replicas=1)], [after, policy("lone", replicas=1)])

    assert [wait["reason"] for wait in found["waits"]] == ["AwaitingApproval"]
    assert [stall["reason"] for stall in found["stalls"]] == ["WouldInterrupt"]
