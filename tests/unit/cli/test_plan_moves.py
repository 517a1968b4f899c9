from datetime import UTC, datetime

import pytest

from brokerconfig.api.base import Manifest
from brokerconfig.cli import plan_report
from brokerconfig.cli.printing import plain
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.layouts import Layout, Placement, Space
from brokerconfig.manifests.objects import Object
from brokerconfig.plans.moves import move_requests
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.preview.comparing import Baseline, compare
from brokerconfig.preview.object_sets import as_settled
from tests.unit.cli.calling import call, call_json, cluster, policy, stateful_set, stream

MIB = 2**20
REBALANCE = {"annotations": {"brokerconfig.dev/rebalance": "1"}}
AUTOMATIC = {"policy": "Automatic"}
FOUR = dict.fromkeys(range(4), Space(room=2**40))


def words(directory, before, after, sizes=(4, 4)):
    for name, body, size in zip(("before", "after"), (before, after), sizes, strict=True):
        (directory / f"{name}.yaml").write_text(stream(body, stateful_set(size)))
    return "plan", directory / "after.yaml", "--against", directory / "before.yaml"


def report_on(partitions, *after, before=(), brokers=FOUR):
    old, new = (
        [Object.of(body, "default", "file") for body in bodies]
        for bodies in ((cluster(), stateful_set(4), *before), after)
    )
    report = compare(Baseline(as_settled(old), declared_workloads), new, (), datetime.now(UTC))
    (plan,) = report.awaiting_layout()
    report.add_layout(plan, Layout(brokers, partitions))
    return report


@pytest.mark.parametrize(
    ("before", "after", "sizes", "request_", "exit_code"),
    [
        (cluster(), cluster(drain=["orders-3"]), (4, 4), ("Drain", ["orders-3"]), 1),
        (cluster(drain=["orders-3"]), cluster(), (4, 4), ("CancelDrain", ["orders-3"]), 1),
        (cluster(), cluster(metadata=REBALANCE), (4, 4), ("Rebalance", []), 1),
        (cluster(), cluster(balance=AUTOMATIC), (4, 5), ("RebalanceOnceJoined", ["orders-4"]), 1),
        (cluster(metadata=REBALANCE), cluster(metadata=REBALANCE), (4, 4), None, 0),
        (cluster(drain=["orders-3"]), cluster(), (4, 3), None, 0),
    ],
)
def test_files_tell_what_is_asked_for(tmp_path, before, after, sizes, request_, exit_code):
    code, report = call_json(*words(tmp_path, before, after, sizes))
    (planned,) = report["clusters"]
    asked = [(each["action"], each["brokers"]) for each in planned["moveRequests"]]
    assert (asked, planned["moves"], code) == ([request_] if request_ else [], None, exit_code)


def test_files_cannot_tell_the_moves_but_do_tell_the_wait(tmp_path):
    manual = {"approval": "Manual"}
    text = call(*words(tmp_path, cluster(rollout=manual), cluster(metadata=REBALANCE, rollout=manual))).stdout
    assert "moves: rebalances the brokers" in text
    assert "waits: the moves wait for approval" in text
    assert "the moves are not listed: only the brokers know where the replicas are" in text


def test_a_drain_shows_its_moves_their_bytes_and_each_broker_before_and_after():
    partitions = [Placement("pay", 0, (3, 0, 1), 500 * MIB, leader=3), Placement("pay", 1, (0, 1, 2), MIB)]
    report = report_on(partitions, cluster(drain=["orders-3"]))

    text = "\n".join(map(plain, plan_report.as_text(report)))
    assert (
        """
  moves: drains orders-3
  moves: 1 partition to move, 500.0MiB to copy, in about 0:00:10

    PARTITION   FROM    TO      COPIES
    pay-0       3,0,1   2,0,1   500.0MiB

    BROKER     ID   REPLICAS   LEADERS   SIZE
    orders-0   0    2          1         501.0MiB
    orders-1   1    2          0         501.0MiB
    orders-2   2    1 -> 2     0 -> 1    1.0MiB -> 501.0MiB
    orders-3   3    1 -> 0     1 -> 0    500.0MiB -> 0B
"""
        in text
    )
    assert "| pay-0 | 3,0,1 | 2,0,1 | 500.0MiB |" in map(plain, plan_report.as_markdown(report))


def test_a_drain_that_does_not_fit_fails_the_plan_and_names_the_queue():
    (problem,) = report_on([Placement("wide", 0, (0, 1, 2, 3))], cluster(drain=["orders-3"])).problems
    assert problem.fails and "too few brokers would be left for the replicas of wide" in str(problem)


def test_a_rebalance_of_an_even_cluster_disrupts_nothing():
    (plan,) = report_on([Placement("pay", id, (id,)) for id in range(4)], cluster(metadata=REBALANCE)).plans
    assert (plan.moves.partitions, plan.disrupts) == ((), False)


def test_a_change_of_replicas_shows_its_moves_too():
    report = report_on(
        [Placement("pay", 0, (0,), MIB)], policy("pay", replicas=3), before=[policy("pay", replicas=1)]
    )
    (plan,) = report.plans
    assert (plan.moves.partitions[0].after, plan.moves.bytes, plan.disrupts) == ((0, 1, 2), 2 * MIB, False)


@pytest.mark.parametrize(("replicas", "fails"), [((0, 3), True), ((0, 1), False)])
def test_a_scale_down_fails_the_plan_if_it_would_strand_replicas(replicas, fails):
    edit = cluster(), stateful_set(3)
    report = report_on([Placement("pay", 0, replicas)], *edit)
    said = "removing orders-3 would strand replicas of pay-0"
    assert (any(said in str(problem) for problem in report.problems), report.plans[0].moves) == (fails, None)


def test_a_stranding_scale_down_is_told_once_and_with_its_fix():
    report = report_on([Placement("pay", 0, (0, 3))], cluster(), stateful_set(3))
    text = "\n".join(map(plain, plan_report.as_text(report)))
    assert (text.count("first name it in spec.drain"), "not drained" in text) == (1, False)


@pytest.mark.parametrize(("used", "moved"), [((0, 1, 2, 3), 0), ((0, 1, 2, 2), 1)])
def test_turning_automatic_on_rebalances_only_if_a_broker_is_empty(used, moved):
    partitions = [Placement("pay", index, (id,), MIB) for index, id in enumerate(used)]
    (plan,) = report_on(partitions, cluster(balance=AUTOMATIC)).plans
    assert (len(plan.moves.partitions), plan.disrupts) == (moved, bool(moved))


@pytest.mark.parametrize(
    ("state", "is_listed"), [("DrainPending", True), ("Draining", True), ("Drained", False)]
)
def test_a_drain_that_was_asked_for_is_listed_until_it_is_over(state, is_listed):
    body = cluster(drain=["orders-3"]) | {"status": {"brokers": [{"name": "orders-3", "state": state}]}}
    orders = read_cluster(Manifest.of(body))
    assert bool(list(move_requests(orders, orders, [], []))) == is_listed
