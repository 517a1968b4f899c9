"""The counters, against what the real reconciler does to the modelled cluster."""

import pytest

from brokerconfig.metrics.activity import ACTIVITY, Activity
from tests.simulation.kafka import keys
from tests.simulation.manifests import CLUSTER, NAMESPACE
from tests.simulation.scenarios import scenario
from tests.unit.metrics.figures import figures

ORDERS = (NAMESPACE, CLUSTER)


@pytest.fixture
def counted():
    yield lambda name: figures(ACTIVITY, f"{name}_total")[ORDERS]
    ACTIVITY.close(ORDERS)


@scenario
async def test_live_updates_repairs_and_restarts_are_each_counted_once(world, counted):
    ACTIVITY.open(ORDERS)
    world.configure({"compression.type": "zstd"})
    await world.until("Applied")
    world.tamper({"compression.type": "lz4"})
    await world.wait(31)
    world.configure({"num.partitions": 3})
    await world.until("Applied")

    assert [counted(name) for name in ("live_updates", "drift_repairs", "rollbacks")] == [1, 1, 0]
    assert counted("restarts") == len(world.evictions) == 3


@scenario
async def test_a_rollback_is_counted(world, counted):
    ACTIVITY.open(ORDERS)
    world.configure(keys.CRASHES)
    await world.until(lambda: world.reason() == "RolledBack" and len(world.referee.well) == 3)

    assert (counted("rollbacks"), counted("restarts")) == (1, len(world.evictions))


def test_work_that_ends_after_its_cluster_brings_no_series_back():
    activity = Activity()
    activity.open(ORDERS)
    assert figures(activity, "restarts_total") == {ORDERS: 0}

    activity.close(ORDERS)
    activity.count_event(ORDERS, "Restarting")
    activity.reconciled("brokers", ORDERS, 0.1, failed=True)

    assert figures(activity, "restarts_total") == {}
    passes = figures(activity, "reconciles_total")
    assert {labels[:2] for labels in passes} == {("", "")}
    assert passes["", "", "brokers", "error"] == 1
