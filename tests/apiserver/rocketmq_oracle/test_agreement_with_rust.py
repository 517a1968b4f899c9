"""The Rust broker accepts what we accept, with the same values, and refuses what we refuse, or we say why."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.catalog.reading import read_config
from brokerconfig.catalog.values import same
from brokerconfig.engines.rocketmq import flavours
from brokerconfig.engines.rocketmq.config import rust_file, traits
from brokerconfig.engines.rocketmq.config.catalogs import rust_catalog
from tests.apiserver.rocketmq_oracle import samples
from tests.unit.engines.rocketmq.config.faulty import RUST_ALSO_REFUSES, STRICTER_THAN_RUST

CATALOG = rust_catalog("1.0")
KEYS = samples.settable(CATALOG)
RULED = {name for values in RUST_ALSO_REFUSES for name in values}

# For a longer search, raise ORACLE_ROUNDS and add --hypothesis-profile=explore.
ROUNDS = int(os.environ.get("ORACLE_ROUNDS", "30"))


def assert_runs(rust, values):
    printed = rust.broker_reads(rust_file.render(CATALOG, values))
    assert printed is not None, values
    runs = rust_file.reported(CATALOG, printed)
    for name, value in runs.items():
        wanted = CATALOG.effective(name, values)
        assert wanted is None or same(value, wanted), name
    untold = {name for name in values.keys() - runs.keys() if values[name] != ""}
    assert untold <= rust_file.unreported(CATALOG) | set(traits.ELECTED)
    return runs


@settings(max_examples=ROUNDS)
@given(
    samples.configs(KEYS, most=150),
    samples.configs([key for key in KEYS if key.name in RULED], most=25),
    st.sampled_from([0, 1]),
)
def test_what_we_accept_the_broker_accepts_with_the_same_values(rust, anywhere, under_rules, number):
    values = read_config(CATALOG, anywhere | under_rules, "config").values
    assert_runs(
        rust,
        samples.sound_part(CATALOG, flavours.RUST.check, values | {"brokerName": "a", "brokerId": number}),
    )


def test_an_empty_config_runs_the_defaults_of_the_catalog(rust):
    runs = assert_runs(rust, {})
    listed = {name for name in samples.defaults(CATALOG) if name not in rust_file.unreported(CATALOG)}
    assert listed <= runs.keys()
    assert not runs.keys() & rust_file.unreported(CATALOG)


def test_every_key_at_its_default_is_accepted(rust):
    assert flavours.RUST.check(CATALOG, samples.defaults(CATALOG)) == []
    assert_runs(rust, samples.defaults(CATALOG))


def test_every_key_with_no_default_has_its_place_in_the_file(rust):
    names = {key.name for key in KEYS if not key.head and key.default is None} - set(traits.DLEDGER)
    values = {}
    for name in sorted(names):
        readings = (read_config(CATALOG, {name: raw}, "") for raw in samples.candidates(CATALOG.find(name)))
        values |= next(reading.values for reading in readings if reading.values.get(name))
    secrets = {key.name: "${brokerconfig:a/b}" for key in CATALOG if key.sensitive and not key.head}
    tables = {"observability.resourceAttributes.service.name": "a", "observability.otlp.headers.x-key": "b"}
    assert_runs(
        rust,
        values | {name: text for name, text in secrets.items() if not name.startswith(traits.ROLE_PREFIXES)},
    )
    assert rust.broker_reads(rust_file.render(CATALOG, tables)) is not None


def test_every_choice_is_one_that_the_broker_has(rust):
    enums = [key for key in KEYS if key.allowed.choices and not key.head and key.name != "brokerRole"]
    for index in range(max(len(key.allowed.choices) for key in enums)):
        assert_runs(rust, {key.name: key.allowed.choices[index % len(key.allowed.choices)] for key in enums})


def test_one_key_of_a_table_leaves_the_others_at_their_defaults(rust):
    one_of_each = {"brokerName": "a", "tls.client.certPath": "a", "tls.server.certPath": "a"}
    assert_runs(rust, one_of_each | {"fileTransferMode": "portable", "timerStoreConfig.laneCount": 3})


@pytest.mark.parametrize("values", RUST_ALSO_REFUSES, ids=str)
def test_what_a_rule_refuses_the_broker_refuses(rust, values):
    assert flavours.RUST.check(CATALOG, values)
    assert rust.broker_reads(rust_file.render(CATALOG, values)) is None


def test_where_we_are_stricter_it_is_on_purpose(rust):
    for values, _reason in STRICTER_THAN_RUST:
        assert flavours.RUST.check(CATALOG, values)
        assert rust.broker_reads(rust_file.render(CATALOG, values)) is not None, values


def test_the_name_server_has_the_defaults_of_the_catalog_and_accepts_them(rust):
    wanted = samples.defaults(CATALOG, traits.NAME_SERVER_PREFIX)
    for values in (wanted, {"nameserver.listenPort": 9876}):
        printed = rust.name_server_reads(rust_file.render(CATALOG, values))
        runs = rust_file.reported(CATALOG, printed, traits.NAME_SERVER_PREFIX)
        assert "nameserver.scanNotActiveBrokerInterval" in runs
        assert {name: value for name, value in runs.items() if name in wanted}.items() <= wanted.items()


@settings(max_examples=ROUNDS // 3)
@given(samples.configs(samples.settable(CATALOG, traits.NAME_SERVER_PREFIX), most=60))
def test_what_we_accept_the_name_server_accepts_with_the_same_values(rust, raw):
    # It would read the first as a second config, and is built without the other.
    for name in ("configStorePath", "enableControllerInNamesrv"):
        raw.pop(traits.NAME_SERVER_PREFIX + name, None)
    values = samples.sound_part(CATALOG, flavours.RUST.check, read_config(CATALOG, raw, "config").values)
    printed = rust.name_server_reads(rust_file.render(CATALOG, values))
    assert printed is not None, values
    runs = rust_file.reported(CATALOG, printed, traits.NAME_SERVER_PREFIX)
    assert {name: value for name, value in runs.items() if name in values}.items() <= values.items()
