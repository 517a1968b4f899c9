import pytest

from brokerconfig.engines.rocketmq.engine import ENGINES
from brokerconfig.engines.rocketmq.queues import keys as topics

JAVA, RUST = ENGINES
BASE = {"deleteFileBatchMax": 10}
TIERED = "org.apache.rocketmq.tieredstore.TieredMessageStore"
LITE = {"message.type": "LITE"}


def discards(engine, before, after):
    catalog = engine.catalog(engine.versions[-1])
    keys = engine.retention.discards(catalog, BASE | before, BASE | after)
    assert all(catalog.find(key).protects_data for key in keys)
    return keys


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)
@pytest.mark.parametrize(
    ("key", "keeping", "deleting"),
    [
        ("fileReservedTime", 72, 48),
        ("deleteWhen", "04", "04;16"),
        ("diskMaxUsedSpaceRatio", 75, 50),
        ("diskSpaceCleanForciblyRatio", 85, 80),
        ("diskSpaceWarningLevelRatio", 90, 80),
        ("cleanFileForciblyEnable", False, True),
        ("cleanResourceInterval", 86_400_000, 10_000),
    ],
)
def test_a_key_discards_in_one_direction_only(engine, key, keeping, deleting):
    assert discards(engine, {key: keeping}, {key: deleting}) == [key]
    assert discards(engine, {key: deleting}, {key: keeping}) == []


@pytest.mark.parametrize(
    ("engine", "before", "after", "keys"),
    [
        (JAVA, {"fileReservedTime": 168}, {}, ["fileReservedTime"]),
        (JAVA, {"fileReservedTime": 24}, {}, []),
        (JAVA, {}, {"fileReservedTime": 96, "deleteWhen": "05"}, ["deleteWhen"]),
        (JAVA, {"diskSpaceCleanForciblyRatio": 99}, {"diskSpaceCleanForciblyRatio": 88}, []),
        (JAVA, {"cleanResourceInterval": 10_000}, {"cleanResourceInterval": 1000}, []),
        (JAVA, {}, {"replicasPerDiskPartition": 2}, ["replicasPerDiskPartition"]),
        (RUST, {}, {"replicasPerDiskPartition": 2}, []),
        (JAVA, {"deleteFileBatchMax": 0}, {}, []),
        (RUST, {"deleteFileBatchMax": 0}, {}, ["deleteFileBatchMax"]),
        (JAVA, {"messageStorePlugIn": TIERED}, {}, ["messageStorePlugIn"]),
        (JAVA, {}, {"messageStorePlugIn": TIERED}, []),
        (JAVA, {}, {"maxMessageSize": 2048}, []),
        (
            JAVA,
            {"cleanFileForciblyEnable": False},
            {"diskSpaceCleanForciblyRatio": 80},
            ["cleanFileForciblyEnable", "diskSpaceCleanForciblyRatio"],
        ),
    ],
)
def test_only_the_keys_that_keep_less_are_named(engine, before, after, keys):
    assert discards(engine, before, after) == keys


@pytest.mark.parametrize(
    ("before", "after", "keys"),
    [
        ({"reserve.time": 48}, {"reserve.time": 24}, ["reserve.time"]),
        ({"reserve.time": 48}, {}, ["reserve.time"]),
        ({}, {"reserve.time": 48}, ["reserve.time"]),
        ({"reserve.time": 48}, {"reserve.time": 96}, []),
        ({}, {"reserve.time": -1}, []),
        (LITE, LITE | {"lite.topic.expiration": 60}, ["lite.topic.expiration"]),
        (
            LITE | {"lite.topic.expiration": 60},
            LITE | {"lite.topic.expiration": 30},
            ["lite.topic.expiration"],
        ),
        (LITE | {"lite.topic.expiration": 60}, LITE, []),
        ({"lite.topic.expiration": 60}, LITE | {"lite.topic.expiration": 60}, ["message.type"]),
        ({}, {"lite.topic.expiration": 60, "perm": 4}, []),
    ],
)
def test_which_keys_of_a_topic_discard(before, after, keys):
    assert [key for finding in topics.discards(before, after) for key in finding.keys] == keys
