"""The files under released/ were written by a released operator. Never regenerate them."""

from pathlib import Path

import pytest

from brokerconfig.engines.nodes import Bootstrap
from brokerconfig.state.ledger import Ledger
from tests.unit.engines.rocketmq.model import Model

RELEASED = Path(__file__).with_name("released")
CONFIG = {
    "brokerRole": "SYNC_MASTER",
    "totalReplicas": 2,
    "inSyncReplicas": 2,
    "authenticationEnabled": True,
    "authorizationEnabled": True,
    "autoCreateTopicEnable": False,
    "deleteWhen": 4,
}


releases = pytest.mark.parametrize(
    ("engine", "revision"), [("rocketmq", "6697f61a6547"), ("rocketmq-rust", "77ff36e3b42b")]
)


def bootstrapped_by_the_release(engine):
    servers = "n-0.n.shop.svc:9876"
    bootstrap = Bootstrap("orders", (), {"namesrvAddr": servers, "listening": servers})
    return Model(engine, CONFIG, Ledger(bootstrap=bootstrap, booted=True))


def assert_as_released(model, revision):
    released = {path.name: path.read_text() for path in (RELEASED / model.engine).iterdir()}

    assert len(released) == 3
    assert released.items() <= model.files.items()
    assert (model.planned.revision, model.evicted) == (revision, [])


@releases
def test_a_cluster_that_the_release_bootstrapped_keeps_its_files_and_revision(engine, revision):
    assert_as_released(bootstrapped_by_the_release(engine), revision)


@releases
def test_it_keeps_them_also_if_its_ledger_is_lost(engine, revision):
    model = bootstrapped_by_the_release(engine)

    model.ledger = Ledger()
    model.settle()

    assert_as_released(model, revision)
