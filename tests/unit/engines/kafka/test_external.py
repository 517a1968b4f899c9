"""What differs on an external cluster and needs no broker: Kafka 3.9's rules, and a service's limits."""

from types import SimpleNamespace

import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Siblings
from brokerconfig.api.base import Manifest
from brokerconfig.brokers.live.limits import out_of_reach
from brokerconfig.engines.kafka.admin.describing import ConfigSource
from brokerconfig.engines.kafka.admin.queues.reading import _KEEPS_LEAST, _inherited_in
from brokerconfig.engines.kafka.config.catalogs import broker_catalog, topic_catalog
from brokerconfig.engines.kafka.live import plan_live
from brokerconfig.engines.kafka.retention import of_topic
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange, LiveGoal
from brokerconfig.engines.observations import Feature, Report
from brokerconfig.platforms.external.topology import ExternalBrokers
from tests.unit.specs import NOW, siblings_of

CODEC, MIN_ISR, LOGGER = "compression.type", "min.insync.replicas", "log4j.logger.kafka"
DENIED = dict.fromkeys((Feature.BROKER_KEYS, Feature.LOG_LEVELS), "denied")


def faults(config, version="3.9", **place):
    place = place or {"external": {"bootstrap": ["kafka.example.com:9092"]}}
    manifest = Manifest("shop", "orders", {"engine": "kafka", "version": version, "config": config, **place})
    siblings = Siblings(NOW, ExternalBrokers(), None, ()) if "external" in place else siblings_of()
    return list(map(str, judge_cluster(manifest, None, siblings).faults))


def test_kafka_3_9_is_only_attached_to():
    assert faults({}) == []
    (fault,) = faults({}, pools=[{"name": "main", "statefulSet": "orders"}])
    assert "only with spec.external" in fault


def test_a_file_of_a_zookeeper_broker_is_valid_on_3_9_alone():
    config = {
        "zookeeper.connect": "zk:2181/kafka",
        "inter.broker.protocol.version": "3.9",
        "listeners": "INSIDE://:9092,SSL://:9093",
        "advertised.listeners": "INSIDE://a.example.com:9092,SSL://a.example.com:9093",
        "listener.security.protocol.map": "INSIDE:PLAINTEXT,SSL:SSL",
        "inter.broker.listener.name": "INSIDE",
    }
    assert faults(config) == []
    assert ["removed in Kafka 4.0" in fault for fault in faults(config, "4.0")] == [True, True]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"zookeeper.conect": "zk"}, "did you mean zookeeper.connect?"),
        ({"share.coordinator.threads": 2}, "needs Kafka 4.0"),
        ({"log.retention.ms": "1h", "log.local.retention.ms": "2h"}, "keeps more than"),
    ],
)
def test_a_fault_is_found_with_the_keys_of_3_9(config, words):
    (fault,) = faults(config)
    assert words in fault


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
