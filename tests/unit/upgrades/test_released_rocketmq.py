"""The files under released/ were written by a released operator. Never regenerate them."""

from pathlib import Path

import pytest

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


@pytest.mark.parametrize(
    ("engine", "revision"), [("rocketmq", "6697f61a6547"), ("rocketmq-rust", "77ff36e3b42b")]
)
def test_a_new_cluster_gets_the_released_files_and_revision(engine, revision):
    released = {path.name: path.read_text() for path in (RELEASED / engine).iterdir()}

    model = Model(engine, CONFIG)

    assert len(released) == 3
    assert released.items() <= model.files.items()
    assert model.planned.revision == revision
