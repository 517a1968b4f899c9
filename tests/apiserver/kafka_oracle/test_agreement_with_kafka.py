"""What we accept and render, Kafka's own classes parse to the same values."""

import os
from collections.abc import Mapping
from random import Random

import pytest

from brokerconfig.catalog.keys import Catalog, Key, Mode
from brokerconfig.catalog.reading import read_config
from brokerconfig.catalog.values import Type, Value, same, to_text
from brokerconfig.engines import properties
from brokerconfig.engines.kafka.config.catalogs import broker_catalog, topic_catalog
from brokerconfig.engines.kafka.config.rules import ORDERS, check_broker, check_topic
from brokerconfig.engines.kafka.files import from_text
from tests.apiserver.kafka_oracle import samples
from tests.apiserver.kafka_oracle.oracle import ENVIRONMENT, Answer, Oracle

# For a longer search, raise ORACLE_ROUNDS and vary ORACLE_SEED.
ROUNDS = int(os.environ.get("ORACLE_ROUNDS", "250"))
# The samples are KRaft nodes, and Kafka 3 takes these only with a ZooKeeper.
NOT_IN_KRAFT = ("control.plane.listener.name", "zookeeper.metadata.migration.enable")


@pytest.fixture
def random() -> Random:
    return Random(os.environ.get("ORACLE_SEED", "0"))


def open_keys(catalog: Catalog) -> list[Key]:
    """Without the keys that name a class: only a broker's own class path can tell if it exists."""
    names_class = (".class", ".class.name", ".assignors")
    return [
        key
        for key in catalog
        if key.mode is not Mode.DERIVED and not key.sensitive and not key.name.endswith(names_class)
        if key.name not in NOT_IN_KRAFT
    ]


def assert_same(catalog: Catalog, values: Mapping[str, Value], answer: Answer) -> None:
    assert answer.refusal is None, values
    assert answer.file == {name: to_text(value) for name, value in values.items()}
    for name, value in values.items():
        if (key := catalog.find(name)) and name in answer.values:
            text = answer.values[name]
            assert text is not None
            assert same(from_text(key, text), value), name
            if key.type is Type.STRING:
                assert text == value


def agrees_if_accepted(oracle: Oracle, node: Mapping[str, Value], raw: Mapping[str, object]) -> bool:
    catalog = broker_catalog(oracle.version)
    reading = read_config(catalog, raw, "config", allow_unknown=["plugin.*"])
    values = {**node, **reading.values}
    if check_broker(catalog, values):
        return False
    assert_same(catalog, values, oracle.ask("broker", properties.render(values)))
    return bool(reading.values)


def test_random_broker_configs_parse_to_the_same_values(oracle: Oracle, random: Random) -> None:
    keys = open_keys(broker_catalog(oracle.version))
    accepted = 0
    for _ in range(ROUNDS):
        raw = {key.name: samples.written(random, key) for key in random.sample(keys, 4)}
        raw["plugin.text"] = samples.awkward_text(random)
        accepted += agrees_if_accepted(oracle, random.choice(samples.NODES), raw)
    assert accepted > ROUNDS / 3


def test_every_number_that_we_accept_at_the_edge_of_its_range_is_accepted(oracle: Oracle) -> None:
    for key in open_keys(broker_catalog(oracle.version)):
        if key.type is Type.INTEGER:
            for number in samples.edges(key):
                agrees_if_accepted(oracle, samples.COMBINED, {key.name: number})


def test_listeners_that_we_accept_fit_together(oracle: Oracle, random: Random) -> None:
    nodes = random.choices(samples.NODES, k=3 * ROUNDS)
    accepted = sum(agrees_if_accepted(oracle, node, samples.network(random, node)) for node in nodes)
    assert accepted > ROUNDS / 2


def test_each_order_that_we_enforce_is_one_that_kafka_enforces(oracle: Oracle) -> None:
    catalog = broker_catalog(oracle.version)
    for order in ORDERS:
        low, high = catalog.find(order.low), catalog.find(order.high)
        if low and high and not order.why:
            assert isinstance(high.default, int)
            broken: dict[str, Value] = {low.name: high.default + (not order.strict)}
            assert oracle.ask("broker", properties.render(samples.COMBINED | broken)).refusal, order


def test_random_topic_configs_parse_to_the_same_values(oracle: Oracle, random: Random) -> None:
    catalog = topic_catalog(oracle.version)
    accepted = 0
    for _ in range(ROUNDS):
        raw = {key.name: samples.written(random, key) for key in random.sample(list(catalog), 12)}
        values = read_config(catalog, raw, "config").values
        # Spelled out, since a rule is silent on what a topic inherits.
        values = {key.name: key.default for key in catalog if key.default is not None} | values
        if not check_topic(catalog, values):
            assert_same(catalog, values, oracle.ask("topic", properties.render(values)))
            accepted += 1
    assert accepted > ROUNDS / 3


def test_our_defaults_are_what_a_broker_runs(oracle: Oracle) -> None:
    catalog = broker_catalog(oracle.version)
    answer = oracle.ask("broker", properties.render(samples.COMBINED))
    # Kafka leaves these unset, and works them out from other keys.
    effective = {
        "log.retention.ms": answer.topic_defaults["retention.ms"],
        "log.roll.ms": answer.topic_defaults["segment.ms"],
        "log.roll.jitter.ms": answer.topic_defaults["segment.jitter.ms"],
        "log.flush.interval.ms": answer.topic_defaults["flush.ms"],
        "log.dirs": answer.values["log.dir"],
    }
    for name, text in (answer.values | effective).items():
        key = catalog.find(name)
        assert key is not None, name
        if name not in (*samples.COMBINED, "broker.id", "listener.security.protocol.map"):
            assert same(None if text is None else from_text(key, text), key.default), name


@pytest.mark.parametrize(
    ("name", "value", "topic_key"),
    [
        ("log.retention.hours", 72, "retention.ms"),
        ("log.retention.hours", -1, "retention.ms"),
        ("log.retention.minutes", 2**31 - 1, "retention.ms"),
        ("log.retention.minutes", -7, "retention.ms"),
        ("log.roll.hours", 5, "segment.ms"),
        ("log.roll.jitter.hours", 2, "segment.jitter.ms"),
    ],
)
def test_a_synonym_folds_to_what_kafka_makes_of_it(
    oracle: Oracle, name: str, value: int, topic_key: str
) -> None:
    [folded] = read_config(broker_catalog(oracle.version), {name: value}, "config").values.values()
    answer = oracle.ask("broker", properties.render(samples.COMBINED | {name: value}))
    assert answer.topic_defaults[topic_key] == to_text(folded)


def test_a_reference_that_we_accept_is_resolved(oracle: Oracle) -> None:
    catalog = broker_catalog(oracle.version)
    raw = {
        "config.providers": "env",
        "config.providers.env.class": "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
        "ssl.key.password": "${env:ORACLE_PASSWORD}",
    }
    values = samples.COMBINED | read_config(catalog, raw, "config").values
    assert check_broker(catalog, values) == []
    answer = oracle.ask("broker", properties.render(values))
    assert answer.values["ssl.key.password"] == ENVIRONMENT["ORACLE_PASSWORD"]


def test_any_text_survives_the_file(oracle: Oracle, random: Random) -> None:
    for _ in range(ROUNDS):
        values = {samples.awkward_text(random): samples.awkward_text(random) for _ in range(3)}
        assert oracle.ask("file", properties.render(values)).file == values


def test_we_read_any_file_as_java_does(oracle: Oracle, random: Random) -> None:
    for _ in range(ROUNDS):
        pieces = (samples.awkward_text(random) for _ in range(4))
        text = "".join(pieces).encode().decode("latin-1")
        # Java makes an empty key of a lone backslash on the last line, which is of no use to anyone.
        nameless = {"": ""}
        assert properties.parse(text) | nameless == oracle.ask("file", text).file | nameless, repr(text)
