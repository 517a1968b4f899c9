import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brokerconfig.engines.rocketmq.config import java_file, rust_file
from brokerconfig.engines.rocketmq.config.catalogs import java_catalog, rust_catalog

RUST, JAVA = rust_catalog("1.0"), java_catalog("5.5")
both = pytest.mark.parametrize(
    ("file", "catalog"), [(rust_file, RUST), (java_file, JAVA)], ids=["rust", "java"]
)

VALUES = {
    "brokerName": "a",
    "brokerIP1": "a.example",
    "brokerRole": "SLAVE",
    "defaultTopicQueueNums": 4,
    "deleteWhen": "04",
    "autoCreateTopicEnable": False,
    "timerRocksDBRollMaxTps": 0.5,
    "initAuthenticationUser": "${brokerconfig:acl/user}",
}


def test_rust_gets_canonical_toml_with_the_role_in_both_sections():
    assert tomllib.loads(rust_file.render(RUST, VALUES | {"logging.filter": "info"})) == {
        "broker": {
            "autoCreateTopicEnable": False,
            "brokerIdentity": {"brokerName": "a"},
            "brokerIp1": "a.example",
            "brokerRole": "SLAVE",
            "initAuthenticationUser": "${brokerconfig:acl/user}",
            "topicQueueConfig": {"defaultTopicQueueNums": 4},
        },
        "store": {"brokerRole": "SLAVE", "deleteWhen": "04", "timerRocksdbRollMaxTps": 0.5},
        "logging": {"filter": "info"},
    }


def test_a_rust_brokers_file_always_has_the_sections_that_the_defaults_assume():
    assert tomllib.loads(rust_file.render(RUST, {})) == {"broker": {}, "store": {}}


def test_the_timer_store_table_is_written_whole():
    table = tomllib.loads(rust_file.render(RUST, {"timerStoreConfig.laneCount": 3}))["store"][
        "timerStoreConfig"
    ]
    assert (table["laneCount"], table["horizonDays"]) == (3, 400)


def test_a_client_certificate_does_not_turn_off_the_check_of_servers():
    file = tomllib.loads(rust_file.render(RUST, {"tls.client.certPath": "/a"}))
    assert file["broker"]["brokerServerConfig"]["tlsConfig"]["client"] == {
        "authServer": True,
        "certPath": "/a",
    }


def test_a_free_name_keeps_its_dots():
    values = {"observability.resourceAttributes.service.name": "a"}
    text = rust_file.render(RUST, values)
    assert tomllib.loads(text)["observability"] == {"resourceAttributes": {"service.name": "a"}}
    assert rust_file.parse(RUST, text) == values


def test_one_name_cannot_be_a_value_and_a_table():
    with pytest.raises(ValueError, match=r"store\.a is both"):
        rust_file.render(RUST, {"store.a": "1", "store.a.b": "2"})


def test_java_gets_flat_properties():
    assert java_file.render(JAVA, {"deleteWhen": "04", "brokerIP1": "a"}) == "brokerIP1=a\ndeleteWhen=04\n"


@both
def test_a_file_reads_back_unknown_keys_included(file, catalog):
    values = VALUES | {"store.plugin.size": "08"}
    assert file.parse(catalog, file.render(catalog, values)) == values


@both
def test_the_order_of_the_keys_does_not_show(file, catalog):
    assert file.render(catalog, VALUES) == file.render(catalog, dict(reversed(VALUES.items())))


@both
def test_our_notes_on_a_broker_enter_no_file(file, catalog):
    assert "brokerconfig" not in file.render(
        catalog, {"brokerconfig.role": "broker", "brokerconfig.pod": "a-0"}
    )


@pytest.mark.parametrize(
    ("file", "catalog", "prefix", "text"),
    [
        (rust_file, RUST, "nameserver.", "listenPort = 1\n"),
        (java_file, JAVA, "nameserver.", "listenPort=1\n"),
        (java_file, RUST, "controller.", "listenPort=1\n"),
    ],
)
def test_another_roles_file_has_no_prefix(file, catalog, prefix, text):
    values = {f"{prefix}listenPort": 1}
    assert file.render(catalog, values) == text
    assert file.parse(catalog, text, prefix) == file.reported(catalog, {"listenPort": "1"}, prefix) == values


@both
@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("\n\r\t\\\"'")))
def test_any_text_takes_one_line_and_reads_back(file, catalog, middle):
    values = {"regionId": f"a{middle}z"}
    text = file.render(catalog, values)
    assert text.count("\n") == file.render(catalog, {"regionId": "a"}).count("\n")
    assert "\r" not in text
    assert file.parse(catalog, text) == values


@pytest.mark.parametrize(
    ("file", "catalog", "text"),
    [(rust_file, RUST, "[broker"), (rust_file, RUST, "a = 2020-01-01"), (java_file, JAVA, r"a=\u12")],
)
def test_a_broken_file_raises(file, catalog, text):
    with pytest.raises(ValueError):
        file.parse(catalog, text)


def test_a_value_that_the_broker_would_misread_stays_text():
    text = "autoCreateTopicEnable=yes\nlistenPort=abc\nfileReservedTime=3d\n"
    assert java_file.parse(JAVA, text) == {
        "autoCreateTopicEnable": "yes",
        "listenPort": "abc",
        "fileReservedTime": "3d",
    }


def test_of_two_spellings_in_a_rust_file_the_one_that_the_broker_reports_wins():
    text = 'logFilter = "warn"\nlogging.filter = "info"\n'
    text += 'store.brokerRole = "SLAVE"\nbroker.brokerRole = "SYNC_MASTER"'
    assert rust_file.parse(RUST, text) == {"logging.filter": "info", "brokerRole": "SLAVE"}


@both
def test_a_reply_is_typed_and_loses_secrets_and_what_cannot_be_compared(file, catalog):
    texts = {
        "brokerPermission": "6",
        "deleteWhen": "4",
        "timerRocksDBRollMaxTps": "8000",
        "listenPort": "abc",
        "initAuthenticationUser": "root:hunter2",
        "tls.server.keyPassword": "hunter2",
        "effectiveBackgroundIndexRebuildEnable": "false",
        "store.flushDiskType": "SYNC_FLUSH",
    }
    wanted = {"brokerPermission": 6, "deleteWhen": "04", "timerRocksDBRollMaxTps": 8000.0}
    assert file.reported(catalog, texts) == wanted


@both
def test_a_role_that_the_controller_gave_is_not_the_files(file, catalog):
    texts = {"brokerRole": "SYNC_MASTER", "brokerId": "0"}
    assert file.reported(catalog, texts) == {"brokerRole": "SYNC_MASTER", "brokerId": 0}
    assert file.reported(catalog, texts | {"enableControllerMode": "true"}) == {"enableControllerMode": True}


def test_rusts_odd_names_come_under_their_heads_and_an_unset_key_is_left_out():
    texts = {
        "brokerIp1": "a",
        "coldDataFlowControlEenable": "true",
        "storePathRootDir": "/a",
        "storePathCommitLog": "",
    }
    wanted = {"brokerIP1": "a", "coldDataFlowControlEnable": True, "store.storePathRootDir": "/a"}
    assert rust_file.reported(RUST, texts) == wanted


def test_javas_field_beats_the_echo_of_its_file():
    texts = {"isScanAvailableNameSrv": "false", "scanAvailableNameSrv": "true"}
    assert java_file.reported(JAVA, texts) == {"scanAvailableNameSrv": False}


def test_what_a_reply_never_has_is_known():
    assert {"broker.storePathRootDir", "logging.filter", "transactionCheckMax"} <= rust_file.unreported(RUST)
    assert {"initAuthenticationUser", "authConfigPath", "brokerconfig.pod"} <= java_file.unreported(JAVA)
    assert "brokerPermission" not in rust_file.unreported(RUST) | java_file.unreported(JAVA)
