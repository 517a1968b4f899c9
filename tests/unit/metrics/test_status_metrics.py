from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import conditions
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.metrics.status_metrics import StatusMetrics
from tests.unit.metrics.figures import figures

ORDERS = ("shop", "orders")


def body(spec, *reasons, generation=1, **status):
    problems = [Problem(reason, "") for reason in reasons]
    made = conditions(Manifest("", "", spec, generation=1), problems, datetime.now(UTC), applied="")
    status |= {
        "observedGeneration": 1,
        "conditions": [condition.model_dump(by_alias=True) for condition in made],
    }
    return {"metadata": {"generation": generation}, "spec": spec, "status": status}


def cluster(*reasons, **fields):
    return body({"engine": "kafka"}, *reasons, **fields)


def policy(*reasons, of="orders"):
    return body({"clusterRef": {"name": of, "namespace": "shop"}}, *reasons)


def everything(status_metrics):
    samples = (sample for family in status_metrics.collect() for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


@pytest.mark.parametrize(
    ("seen", "state", "reason"),
    [
        (cluster(), "Ready", "Applied"),
        (cluster(Reason.AWAITING_APPROVAL), "Ready", "AwaitingApproval"),
        (cluster(Reason.RESTARTING), "Reconciling", "Restarting"),
        (cluster(Reason.RESTARTING, Reason.ROLLED_BACK), "Stalled", "RolledBack"),
        (cluster(Reason.SUSPENDED), "Waiting", "Suspended"),
        (cluster(Reason.ROLLED_BACK, generation=2), "Reconciling", "Unobserved"),
    ],
)
def test_an_object_is_counted_once_under_its_state(seen, state, reason):
    status_metrics = StatusMetrics()
    status_metrics.observe("BrokerCluster", *ORDERS, seen)

    assert figures(status_metrics, "objects") == {(*ORDERS, "BrokerCluster", state, reason): 1}
    assert figures(status_metrics, "stalled_objects")[*ORDERS, "BrokerCluster"] == (state == "Stalled")


def test_drift_and_pending_restarts_show_beside_another_reason():
    status_metrics = StatusMetrics()
    brokers = [{"state": state} for state in ("Drifted", "Restarting", "RestartPending", "RestartPending")]
    status_metrics.observe(
        "BrokerCluster", *ORDERS, cluster(Reason.RESTARTING, Reason.DRIFTED, brokers=brokers)
    )

    assert figures(status_metrics, "drifted_objects")[*ORDERS, "BrokerCluster"] == 1
    assert figures(status_metrics, "pending_restarts") == {ORDERS: 3}
    assert figures(status_metrics, "brokers")[*ORDERS, "RestartPending"] == 2


def test_neither_policies_nor_made_up_names_add_series():
    def series_with(count):
        status_metrics = StatusMetrics()
        status_metrics.observe("BrokerCluster", *ORDERS, cluster())
        for number in range(count):
            forged = policy()
            forged["status"]["conditions"][0]["reason"] = f"Reason{number}"
            status_metrics.observe("QueuePolicy", f"team-{number}", "forged", forged)
            status_metrics.observe("QueuePolicy", f"team-{number}", "lost", policy(of=f"typo-{number}"))
        assert figures(status_metrics, "objects")[*ORDERS, "QueuePolicy", "Ready", "Other"] == count
        assert figures(status_metrics, "objects")["", "", "QueuePolicy", "Ready", "Applied"] == count
        return set(everything(status_metrics))

    assert series_with(1) == series_with(100)


def test_a_cluster_takes_its_series_with_it_although_its_policies_stay():
    status_metrics = StatusMetrics()
    status_metrics.observe("BrokerCluster", *ORDERS, cluster())
    status_metrics.observe("QueuePolicy", "shop", "audit", policy(Reason.CONFLICT))
    status_metrics.observe("BrokerCluster", *ORDERS, None)

    assert {key[1:3] for key in everything(status_metrics)} == {("", "")}


_REASONS = st.lists(st.sampled_from([Reason.CONFLICT, Reason.APPLYING, Reason.DRIFTED]), max_size=2)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from("ab"), st.none() | _REASONS)))
def test_a_replica_that_saw_every_event_agrees_with_one_that_has_just_listed(events):
    followed, listed, last = StatusMetrics(), StatusMetrics(), {}
    for is_cluster, name, reasons in events:
        key = ("BrokerCluster" if is_cluster else "QueuePolicy", "shop", name)
        last[key] = None if reasons is None else cluster(*reasons) if is_cluster else policy(*reasons, of="a")
        followed.observe(*key, last[key])
    for key, seen in last.items():
        listed.observe(*key, seen)

    assert everything(followed) == everything(listed)


def test_shards_report_each_series_once_between_them():
    whole, shard, main = (
        StatusMetrics(),
        StatusMetrics(lambda one: one == ORDERS),
        StatusMetrics(lambda one: one != ORDERS),
    )
    for status_metrics in (whole, shard, main):
        status_metrics.observe("BrokerCluster", *ORDERS, cluster())
        status_metrics.observe("BrokerCluster", "shop", "other", cluster())
        status_metrics.observe("QueuePolicy", "shop", "audit", policy())
        status_metrics.observe("QueuePolicy", "shop", "lost", policy(Reason.CLUSTER_NOT_FOUND, of="missing"))

    assert {labels[1:3] for labels in everything(shard)} == {ORDERS}
    assert everything(shard).keys().isdisjoint(everything(main))
    assert everything(shard) | everything(main) == everything(whole)


def test_the_bytes_to_move_are_those_not_yet_copied():
    status_metrics = StatusMetrics()
    status_metrics.observe("BrokerCluster", *ORDERS, cluster(moves={"bytes": 900, "bytesDone": 200}))
    assert figures(status_metrics, "bytes_to_move") == {ORDERS: 700}

    status_metrics.observe("BrokerCluster", *ORDERS, cluster())
    assert figures(status_metrics, "bytes_to_move") == {ORDERS: 0}
