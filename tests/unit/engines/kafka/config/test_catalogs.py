import pytest

from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.catalog.reading import read_config, read_value
from brokerconfig.catalog.values import INT64_MAX, same
from brokerconfig.engines.kafka.config import traits
from brokerconfig.engines.kafka.config.catalogs import POOL_VERSIONS, VERSIONS, broker_catalog, topic_catalog
from brokerconfig.engines.kafka.config.rules import ORDERS

every_version = pytest.mark.parametrize("version", VERSIONS)


def key(name: str, version: str = "4.3") -> Key:
    found = broker_catalog(version).find(name)
    assert found is not None, name
    return found


@every_version
@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("num.io.threads", Mode.LIVE),
        ("log.retention.ms", Mode.LIVE),
        ("listener.name.tls.max.connections", Mode.LIVE),
        ("auto.create.topics.enable", Mode.RESTART),
        ("listeners", Mode.RESTART),
        ("advertised.listeners", Mode.RESTART),
        ("config.providers", Mode.RESTART),
        ("config.providers.env.class", Mode.RESTART),
        ("listener.name.tls.ssl.keystore.location", Mode.RESTART),
        ("listener.name.tls.scram-sha-512.sasl.jaas.config", Mode.RESTART),
        ("super.users", Mode.RESTART),
        ("log.dirs", Mode.FIXED),
        ("offsets.topic.num.partitions", Mode.FIXED),
        ("node.id", Mode.DERIVED),
    ],
)
def test_modes(version: str, name: str, mode: Mode) -> None:
    assert key(name, version).mode is mode


@every_version
def test_throttles_are_for_one_broker_and_min_isr_is_for_all_since_kafka_4(version: str) -> None:
    for name in traits.THROTTLE_RATES:
        rate = key(name, version)
        assert (rate.mode, rate.per_broker, rate.default) == (Mode.LIVE, True, INT64_MAX)
    assert key("min.insync.replicas", version).cluster_wide == (version != "3.9")


@every_version
def test_every_live_key_has_a_default_to_fall_back_to(version: str) -> None:
    assert [
        each.name for each in broker_catalog(version) if each.mode is Mode.LIVE and each.default is None
    ] == []


@every_version
def test_every_default_may_be_written_down(version: str) -> None:
    for each in (*broker_catalog(version), *topic_catalog(version)):
        if each.default is not None:
            assert same(read_value(each, each.default), each.default), each.name


def test_a_key_has_one_type_in_all_versions() -> None:
    types = {(each.name, each.type) for version in VERSIONS for each in broker_catalog(version)}
    assert len(types) == len(dict(types))


def test_every_name_in_our_tables_is_a_key_of_some_version() -> None:
    known = {each.name for version in VERSIONS for each in broker_catalog(version)}
    named = {*traits.DERIVED, *traits.FIXED, *traits.STEPPED, *traits.CORRECTIONS, *traits.INHERITS}
    assert named | {name for order in ORDERS for name in (order.low, order.high)} <= known
    current = {each.name for version in POOL_VERSIONS for each in broker_catalog(version)}
    assert not any(traits.GONE.fullmatch(name) for name in current)


def test_other_spellings_fold_into_the_head_key() -> None:
    raw = {"log.retention.hours": 72, "log.roll.hours": "1d", "log.dir": "/data"}
    assert read_config(broker_catalog("4.3"), raw, "config").values == {
        "log.retention.ms": 259_200_000,
        "log.roll.ms": 86_400_000,
        "log.dirs": ("/data",),
    }


def test_a_listeners_key_is_like_the_plain_one() -> None:
    assert key("listener.name.tls.ssl.keystore.password").sensitive
    assert key("listener.name.tls.plain.sasl.server.callback.handler.class").loads_code
    assert key("listener.name.tls.num.network.threads").stepped


def test_a_listeners_threads_follow_the_brokers_but_its_limit_does_not() -> None:
    catalog, values = broker_catalog("4.3"), {"num.network.threads": 6, "max.connections": 100}
    assert catalog.effective("listener.name.tls.num.network.threads", values) == 6
    assert catalog.effective("listener.name.tls.max.connections", values) == 2**31 - 1


def test_retention_protects_data_and_reporters_load_code() -> None:
    assert key("log.retention.ms").protects_data
    assert key("metric.reporters").loads_code
    assert not key("num.io.threads").protects_data
    assert not key("num.io.threads").loads_code
    protecting = {each.name for each in topic_catalog("4.3") if each.protects_data}
    assert {"retention.ms", "retention.bytes", "cleanup.policy"} <= protecting


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("num.io.thread", "did you mean num.io.threads?"),
        ("max.message.bytes", "topic's key; did you mean message.max.bytes?"),
        ("remote.storage.enable", "in a QueuePolicy"),
        ("listener.name.TLS.ssl.client.auth", "did you mean listener.name.tls.ssl.client.auth?"),
        ("listener.name.tls.ssl.keystore.pasword", "did you mean listener.name.tls.ssl.keystore.password?"),
        ("zookeeper.connect", "removed in Kafka 4.0"),
        ("port", "removed in Kafka 3.0, and listeners has taken its place"),
        ("advertised.host.name", "removed in Kafka 3.0, and advertised.listeners has taken its place"),
        ("group.share.max.groups", "removed after Kafka 4.0"),
        ("log.remote.copy.lag.ms", "needs Kafka 4.4"),
        ("acme.widget", "allowUnknownKeys"),
    ],
)
def test_an_unknown_broker_key_gets_advice(name: str, advice: str) -> None:
    [fault] = read_config(broker_catalog("4.3"), {name: 1}, "config").faults
    assert advice in fault.message


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("log.retention.hours", "broker's key; did you mean retention.ms?"),
        ("num.io.threads", "in the BrokerCluster"),
        ("retension.ms", "did you mean retention.ms?"),
    ],
)
def test_an_unknown_topic_key_gets_advice(name: str, advice: str) -> None:
    [fault] = read_config(topic_catalog("4.3"), {name: 1}, "config").faults
    assert advice in fault.message


def test_an_unknown_version_names_the_known_ones() -> None:
    with pytest.raises(ValueError, match=r"3\.9, 4\.0, 4\.1"):
        broker_catalog("3.8")
