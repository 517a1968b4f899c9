import pytest

from brokerconfig.engines.discards import Loss, Transition
from brokerconfig.engines.kafka import retention
from brokerconfig.engines.kafka.admin.discards.counting import Limits, Log, count
from brokerconfig.engines.kafka.config.catalogs import broker_catalog, topic_catalog

CATALOG = broker_catalog("4.3")
USUAL = retention.passed_to_topics(CATALOG, {"remote.log.storage.system.enable": True})
COMPACT, TIERED = {"cleanup.policy": ("compact",)}, {"remote.storage.enable": True}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {"retention.ms": 1}, ["retention.ms"]),
        ({}, {"retention.ms": -1}, []),
        ({}, {"retention.bytes": 1}, ["retention.bytes"]),
        (COMPACT, COMPACT | {"retention.ms": 1}, []),
        (COMPACT, {}, ["cleanup.policy"]),
        ({}, COMPACT, ["cleanup.policy"]),
        ({"cleanup.policy": ("compact", "delete")}, COMPACT, []),
        ({"cleanup.policy": ()}, {}, ["cleanup.policy"]),
        (COMPACT, COMPACT | {"delete.retention.ms": 1}, ["delete.retention.ms"]),
        (COMPACT | {"min.compaction.lag.ms": 9}, COMPACT, ["min.compaction.lag.ms"]),
        ({}, {"delete.retention.ms": 1}, []),
        (TIERED, {}, ["remote.storage.enable"]),
        (TIERED, TIERED | {"local.retention.ms": 1}, []),
    ],
)
def test_the_changes_of_a_topic_that_delete(before, after, expected):
    assert [
        key for found in retention.of_topic(USUAL | before, USUAL | after) for key in found.keys
    ] == expected
    assert all(topic_catalog("4.3").find(key).protects_data for key in expected)


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("log.retention.ms", -1, 1),
        ("log.retention.bytes", 2, 1),
        ("log.cleanup.policy", ("delete",), ("compact", "delete")),
        ("log.cleaner.delete.retention.ms", 2, 1),
        ("log.cleaner.min.compaction.lag.ms", 2, 1),
        ("log.cleaner.enable", False, True),
        ("offsets.retention.minutes", 10080, 1),
        ("remote.log.storage.system.enable", True, False),
    ],
)
def test_a_brokers_key_deletes_in_one_direction(key, old, new):
    assert retention.of_broker(CATALOG, {key: old}, {key: new}) == [key]
    assert retention.of_broker(CATALOG, {key: new}, {key: old}) == []
    assert CATALOG.find(key).protects_data


def counted(log, before, after, **positions):
    limits = Limits.of(Transition(USUAL | before, USUAL | after))
    return count(
        "t", [log], limits, {group: {} if at is None else {0: at} for group, at in positions.items()}
    )


def test_switching_the_remote_tier_off_loses_what_is_only_there():
    loss = counted(Log(0, 100, 1100, local_start=900), TIERED, {}, behind=500, ahead=900, new=None)
    assert loss == Loss("t", 800, 1000, 800, ("behind", "new"))


def test_a_size_limit_counts_the_remote_tier_at_the_size_of_the_local_records():
    log = Log(0, 0, 1000, local_start=900, size=1000)
    assert counted(log, TIERED, TIERED | {"retention.bytes": 4000}).messages == 600


def test_under_a_size_limit_a_group_must_be_well_clear_of_the_estimate():
    loss = counted(Log(0, 0, 1000, size=10_000), {}, {"retention.bytes": 4000}, near=700, clear=800)
    assert (loss.messages, loss.groups) == (600, ("near",))


def test_compacting_sooner_cannot_empty_a_topic():
    loss = counted(Log(0, 0, 1000, first_uncompacted=1000), COMPACT, COMPACT | {"delete.retention.ms": 1})
    assert (loss.messages, loss.stored) == (1000, 0)
