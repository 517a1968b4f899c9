"""What differs on an external cluster and needs no broker: Kafka 3.9's rules, and a service's limits."""

from types import SimpleNamespace

import pytest

from brokerconfig.brokers.live.limits import out_of_reach
from brokerconfig.engines.kafka.admin.describing import ConfigSource
from brokerconfig.engines.kafka.admin.queues.reading import _KEEPS_LEAST, _inherited_in
from brokerconfig.engines.kafka.config.catalogs import broker_catalog, topic_catalog
from brokerconfig.engines.kafka.live import plan_live
from brokerconfig.engines.kafka.retention import of_topic
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange, LiveGoal
from brokerconfig.engines.observations import Feature, Report

CODEC, MIN_ISR, LOGGER = "compression.type", "min.insync.replicas", "log4j.logger.kafka"
DENIED = dict.fromkeys((Feature.BROKER_KEYS, Feature.LOG_LEVELS), "denied")


def plan(wanted, reports, **more):
    return plan_live(LiveGoal(broker_catalog("3.9"), wanted, {}, reports, is_external=True, **more))


@pytest.mark.parametrize("told", [{CODEC: "zstd", LOGGER: "DEBUG"}, {}])
def test_what_we_set_before_it_was_forbidden_is_neither_removed_nor_forgotten(told):
    owned, displaced = {(ALL_BROKERS, CODEC), ("0", CODEC)}, {("0", LOGGER): "INFO"}
    stored = {key: value for key, value in told.items() if key == CODEC}
    report = Report("id", None, told, {}, dynamic=stored, dynamic_defaults=stored, limits=DENIED)
    left_alone = out_of_reach(owned, {"0": report})

    planned = plan(
        {"0": {}}, {"0": report}, owned=frozenset(owned), displaced=displaced, left_alone=left_alone
    )

    assert (planned.config_changes, planned.pending) == ([], set())
    assert (planned.owned, planned.displaced) == (owned, displaced)


@pytest.mark.parametrize(
    ("wanted", "not_serving", "is_written"), [(3, {"1"}, False), (3, set(), True), (1, {"1"}, True)]
)
def test_one_brokers_min_isr_rises_only_while_all_serve(wanted, not_serving, is_written):
    reports = dict.fromkeys("01", Report("id", None, {MIN_ISR: 2}, {MIN_ISR: 2}))

    planned = plan({"0": {MIN_ISR: wanted}, "1": {}}, reports, not_serving=frozenset(not_serving))

    assert planned.config_changes == [ConfigChange("0", MIN_ISR, wanted)] * is_written


@pytest.mark.parametrize(
    ("layers", "inherited"),
    [
        ([("log.retention.ms", "2592000000", 2), ("log.retention.ms", "1000", 4)], 30 * 86_400_000),
        ([("log.retention.ms", "-1", 3), ("log.retention.hours", "168", 5)], -1),
        pytest.param([], 0, id="hidden"),
    ],
)
def test_removing_a_topics_retention_is_judged_by_what_lies_under_it_or_else_by_the_worst(layers, inherited):
    own = {"retention.ms": 10 * 86_400_000}
    synonyms = [
        SimpleNamespace(name=name, value=value, source=source)
        for name, value, source in [("retention.ms", "864000000", ConfigSource.TOPIC), *layers]
    ]
    entry = SimpleNamespace(
        name="retention.ms", value="864000000", config_source=ConfigSource.TOPIC, synonyms=synonyms
    )

    found = {"cleanup.policy": ("delete",), **_inherited_in([entry], topic_catalog("3.9"), _KEEPS_LEAST)}

    assert found["retention.ms"] == inherited
    assert bool(of_topic({**found, **own}, found)) == (inherited == 0)


@pytest.mark.parametrize("default", [{}, {CODEC: "lz4"}])
def test_an_override_for_every_present_broker_leaves_the_clusters_default_alone(default):
    reports = dict.fromkeys("01", Report("id", None, default, {}, dynamic_defaults=default))

    planned = plan({name: {CODEC: "zstd"} for name in "01"}, reports)

    assert planned.config_changes == [ConfigChange(name, CODEC, "zstd") for name in "01"]
    assert planned.owned == {("0", CODEC), ("1", CODEC)}
