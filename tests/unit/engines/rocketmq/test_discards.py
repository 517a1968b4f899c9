"""The planner on the retentions that RocketMQ takes only at a start."""

from dataclasses import replace

import pytest

from brokerconfig.api.status import Reason
from brokerconfig.engines.discards import Loss
from brokerconfig.engines.observations import LogReading
from brokerconfig.engines.rocketmq.admin.describing import read_report
from brokerconfig.engines.rocketmq.flavours import JAVA
from brokerconfig.engines.volumes import Volume
from brokerconfig.state.ledger import Ledger
from tests.unit.engines.rocketmq.admin.broker import Broker
from tests.unit.engines.rocketmq.model import Model

AGE, TIER_AGE = "fileReservedTime", "tieredStoreFileReservedTime"
TIERED = {"messageStorePlugIn": "org.apache.rocketmq.tieredstore.TieredMessageStore"}
BROKERS = ("a-0", "a-1", "b-0", "b-1")


def restored(engine):
    """Volumes with data, and nothing else of the earlier cluster."""
    model = Model(engine, {AGE: 1})
    model.ledger, model.files, model.reports, model.pods = Ledger(), {}, {}, {}
    model.losses = [Loss("pay", 1, 1000)]
    model.step()
    for name in BROKERS:
        model.start(name)
        del model.reports[name]
        model.pods[name] = replace(model.pods[name], ready=False)
        model.logs[name] = LogReading(awaits="the check of its volume", volume=Volume())
    model.step()
    for node in model.nodes:
        model.start(node.name)
    model.settle()
    return model


@pytest.mark.parametrize(("engine", "restarts"), [("rocketmq", 0), ("rocketmq-rust", 4)])
def test_a_restored_cluster_keeps_everything_until_its_retention_is_judged(engine, restarts):
    model = restored(engine)

    assert [model.runs(name, AGE) for name in BROKERS] == [876_000] * 4
    assert (model.reasons(), model.evicted) == ({Reason.WOULD_DISCARD}, [])

    model.losses = []
    model.settle()
    assert ([model.runs(name, AGE) for name in BROKERS], len(model.evicted)) == ([1] * 4, restarts)


@pytest.mark.parametrize("loses_ledger", [False, True])
@pytest.mark.parametrize("edit", [{TIER_AGE: 1}, {}], ids=["shortened", "dropped"])
def test_a_key_of_the_tiered_store_is_held_though_no_broker_reports_it(edit, loses_ledger):
    model = Model("rocketmq", TIERED | {TIER_AGE: 720}, allowUnknownKeys=["tiered*"])
    model.losses = [Loss("the topics of a-0", 0, uncounted="they may be in tiered storage alone")]
    model.ledger = Ledger() if loses_ledger else model.ledger
    model.settle()
    assert model.reasons() == set()

    model.config = TIERED | edit
    model.settle()
    assert (model.reasons(), model.evicted) == ({Reason.WOULD_DISCARD}, [])
    assert f"{TIER_AGE}=720" in model.files[model.cluster.engine.file_name("a-0")]

    model.losses = []
    model.settle()
    assert (model.reasons(), len(model.evicted)) == (set(), 4)


async def test_a_broker_on_its_own_file_reports_its_tiered_stores_time():
    peer = replace(Broker("a-1", brokerRole="SLAVE", **TIERED).peer, tiered_store={TIER_AGE: "720"})

    report = await read_report(JAVA, peer, JAVA.catalog("5.5"))

    assert report.started[TIER_AGE] == "720"
