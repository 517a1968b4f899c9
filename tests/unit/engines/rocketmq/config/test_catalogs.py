import pytest

from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.reading import read_config, read_value
from brokerconfig.catalog.values import same
from brokerconfig.engines.rocketmq.config import traits
from brokerconfig.engines.rocketmq.config.catalogs import java_catalog, rust_catalog
from brokerconfig.engines.rocketmq.config.meanings import MEANINGS

RUST, JAVA = rust_catalog("1.0"), java_catalog("5.5")
both = pytest.mark.parametrize("catalog", [RUST, JAVA], ids=["rust", "java"])
SECRET = {"secretKeyRef": {"name": "a", "key": "b"}}


def read(catalog, raw):
    reading = read_config(catalog, raw, "config")
    assert reading.faults == []
    return reading.values


def refusal(catalog, raw):
    (fault,) = read_config(catalog, raw, "config").faults
    return fault.message


def heads(catalog, mode):
    return {key.name for key in catalog if key.mode is mode and not key.head}


@both
@pytest.mark.parametrize(
    ("raw", "values"),
    [
        ({"store.flushDiskType": "SyncFlush"}, {"flushDiskType": "SYNC_FLUSH"}),
        ({"broker": {"brokerIdentity": {"brokerClusterName": "a"}}}, {"brokerClusterName": "a"}),
        ({"broker.topicQueueConfig.defaultTopicQueueNums": "08"}, {"defaultTopicQueueNums": 8}),
        ({"broker.brokerIp1": "a", "brokerIP2": "b"}, {"brokerIP1": "a", "brokerIP2": "b"}),
        ({"broker.brokerRole": "slave", "store.brokerRole": "SLAVE"}, {"brokerRole": "SLAVE"}),
        ({"store.warmMappedFileEnable": "yes"}, {"warmMapedFileEnable": True}),
        ({"timerWheelEnable": False}, {"timerWheelEnable": False}),
        (
            {"maxMessageSize": "4Mi", "fileReservedTime": "3d"},
            {"maxMessageSize": 4194304, "fileReservedTime": 72},
        ),
        (
            {"store.slaveTimeout": "3s", "timerMaxDelaySec": "1h"},
            {"slaveTimeout": 3000, "timerMaxDelaySec": 3600},
        ),
        ({"namesrvAddr": ["a:1", "b:2"]}, {"namesrvAddr": "a:1;b:2"}),
        ({"nameserver": {"listenPort": 1}}, {"nameserver.listenPort": 1}),
        ({"controller.enableElectUncleanMaster": True}, {"controller.enableElectUncleanMaster": True}),
    ],
    ids=str,
)
def test_every_spelling_comes_under_the_flat_java_name(catalog, raw, values):
    assert read(catalog, raw) == values


@both
@pytest.mark.parametrize(
    ("raw", "text"), [(4, "04"), (4.0, "04"), ("4", "04"), (0, "00"), ([4, 16], "04;16"), ("4; 16", "04;16")]
)
def test_an_hour_has_two_digits_however_yaml_read_it(catalog, raw, text):
    assert read(catalog, {"store.deleteWhen": raw}) == {"deleteWhen": text}


@both
@pytest.mark.parametrize("raw", [24, -1, 4.5, "xx", "", True, [], {"a": 1}, "²"], ids=repr)
def test_what_is_no_hour_is_refused(catalog, raw):
    assert refusal(catalog, {"deleteWhen": raw})


def test_rust_takes_its_own_flat_spellings():
    raw = {"brokerIp1": "a", "logFilter": "debug", "coldDataFlowControlEenable": True}
    assert read(RUST, raw) == {"brokerIP1": "a", "logging.filter": "debug", "coldDataFlowControlEnable": True}


def test_each_broker_takes_the_others_word_for_a_store():
    assert read(RUST, {"storeType": "default"}) == {"storeType": "LocalFile"}
    assert read(JAVA, {"storeType": "RocksDB"}) == {"storeType": "defaultRocksDB"}


def test_rust_has_two_roots_and_says_so():
    assert "broker.storePathRootDir or store.storePathRootDir" in refusal(RUST, {"storePathRootDir": "/a"})
    roots = {"broker.storePathRootDir": "/a", "store.storePathRootDir": "/b"}
    assert read(RUST, roots) == roots
    assert "the two disagree" in refusal(JAVA, roots)
    assert read(JAVA, {"store.storePathRootDir": "/b"}) == {"storePathRootDir": "/b"}


@both
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("brokerName", "pool's group"),
        ("broker.brokerIdentity.brokerId", "pool's firstId"),
        ("broker.brokerServerConfig.listenPort", "follows from listenPort"),
        ("store.enableControllerMode", "follows from enableControllerMode"),
        ("store.duplicationEnable", "follows from duplicationEnable"),
        ("controller.controllerDLegerPeers", "pool whose role is controller"),
        ("brokerconfig.role", "operator's own"),
        ("store.listenPort", "write listenPort"),
        ("orderMessageEnable", "write nameserver.orderMessageEnable"),
        ("enableDLedger", "DLedger is not supported"),
        ("fileReserveTime", "did you mean fileReservedTime?"),
    ],
)
def test_a_name_that_cannot_be_set_says_what_to_write(catalog, name, advice):
    assert advice in refusal(catalog, {name: 1})


def test_a_key_of_the_other_broker_says_so():
    assert "only Apache's Java broker" in refusal(RUST, {"sendMessageThreadPoolNums": 4})
    assert "only the Rust broker" in refusal(JAVA, {"haListenAddress": "0.0.0.0"})
    assert "did you mean brokerIP1?" in refusal(JAVA, {"brokerIp1": "a"})


def test_exactly_six_keys_are_live_in_rust():
    assert heads(RUST, Mode.LIVE) == {
        "autoCreateTopicEnable",
        "autoCreateSubscriptionGroup",
        "brokerPermission",
        "defaultTopicQueueNums",
        "messageIndexEnable",
        "traceTopicEnable",
    }


def test_java_never_gets_a_key_live_that_it_reads_only_at_start():
    assert not heads(JAVA, Mode.LIVE) & {
        "flushDiskType",
        "traceTopicEnable",
        "messageDelayLevel",
        "listenPort",
    }


@both
def test_the_layout_of_the_store_is_fixed(catalog):
    layout = {
        "storeType",
        "storePathCommitLog",
        "mappedFileSizeCommitLog",
        "maxIndexNum",
        "enableControllerMode",
    }
    assert layout <= heads(catalog, Mode.FIXED)
    assert catalog.find("store.storePathRootDir").mode is Mode.FIXED


@both
def test_every_live_or_fixed_key_is_explained_and_a_live_one_is_safe_at_start(catalog):
    for key in catalog:
        assert key.meaning or key.mode not in (Mode.LIVE, Mode.FIXED), key.name
        assert key.safe_at_start == (key.mode is Mode.LIVE)


@both
def test_every_default_can_be_written_down(catalog):
    for key in catalog:
        if key.default is not None and not key.sensitive:
            assert same(read_value(key, key.default), key.default), key.name


@both
def test_a_synonym_belongs_to_one_head(catalog):
    claimed = sorted((synonym.name, key.name) for key in catalog for synonym in key.synonyms)
    assert claimed == sorted((key.name, key.head) for key in catalog if key.head)


@pytest.mark.parametrize(
    ("catalogs", "names"),
    [
        ([RUST], {*traits.RUST_LIVE, *traits.RUST_IGNORED, *traits.RUST_CORRECTIONS}),
        ([JAVA], {*traits.JAVA_LIVE, *traits.JAVA_OVERWRITTEN, *traits.JAVA_CORRECTIONS}),
        ([RUST, JAVA], {*traits.FIXED, *traits.DERIVED, *traits.PROTECTS_DATA, *traits.DLEDGER}),
        ([RUST, JAVA], {*traits.CORRECTIONS, *MEANINGS}),
    ],
)
def test_our_notes_name_only_real_head_keys(catalogs, names):
    assert names - {key.name for catalog in catalogs for key in catalog if not key.head} == set()


@both
@pytest.mark.parametrize("name", ["initAuthenticationUser", "broker.innerClientAuthenticationCredentials"])
def test_a_secret_must_come_from_a_secret(catalog, name):
    assert "secretKeyRef" in refusal(catalog, {name: "root:hunter2"})
    assert list(read_config(catalog, {name: SECRET}, "").secrets) == [name.removeprefix("broker.")]


def test_rust_has_tables_of_free_names_and_headers_are_secret():
    raw = {"observability": {"resourceAttributes": {"service.name": "a"}}}
    assert read(RUST, raw) == {"observability.resourceAttributes.service.name": "a"}
    assert "secretKeyRef" in refusal(RUST, {"observability.otlp.headers.authorization": "Bearer a"})
    assert "secretKeyRef" in refusal(RUST, {"broker.brokerServerConfig.tls.server.keyPassword": "a"})


def test_keys_that_name_code_or_files_are_marked():
    assert all(map(RUST.loads_code, ["aclFile", "broker.authConfigPath", "tls.server.keyPath"]))
    assert all(map(JAVA.loads_code, ["messageStorePlugIn", "authenticationProvider", "myPluginClass"]))
    assert not JAVA.loads_code("fileReservedTime")


@pytest.mark.parametrize(
    ("catalog", "raw"),
    [
        (RUST, {"broker.asyncSendEnable": True}),
        (RUST, {"sendRequestExecutorDetachedEnable": True}),
        (RUST, {"broker.timerWheelConfig.timerWheelEnable": True}),
        (JAVA, {"maxTopicLength": 64}),
        (JAVA, {"authConfigPath": "/a"}),
    ],
)
def test_a_key_that_the_broker_ignores_gets_a_warning(catalog, raw):
    (warning,) = read_config(catalog, raw, "config").warnings
    assert warning.message.startswith("is accepted")


@both
def test_no_key_that_we_treat_as_acting_is_ignored(catalog):
    assert [key.name for key in catalog if key.caution and key.mode is Mode.LIVE] == []


@pytest.mark.parametrize("text", ["info", "INFO,rocketmq_store::ha=debug,", "a[span{b=1}]=5", "[span]", "a="])
def test_a_log_filter_passes(text):
    assert read(RUST, {"logging.filter": text}) == {"logging.filter": text}


@pytest.mark.parametrize("text", ["", "a=loud", "=info", "a[span", "info, a=debug", "a=info=debug"])
def test_a_log_filter_that_would_stop_the_start_is_refused(text):
    assert "must" in refusal(RUST, {"logFilter": text})


def test_an_address_to_bind_is_an_ip_address_in_its_shortest_form():
    assert read(RUST, {"haListenAddress": "0:0::1"}) == {"haListenAddress": "::1"}
    assert "must be an IP address" in refusal(RUST, {"bindAddress": "localhost"})


@pytest.mark.parametrize("load", [rust_catalog, java_catalog])
def test_an_unknown_version_names_the_known_ones(load):
    with pytest.raises(ValueError, match="use one of"):
        load("0.9")


# From the Rust broker's configuration reference. A default of None is the host's, or unset.
DOCUMENTED = {
    "broker.brokerIdentity": {"brokerClusterName": "DefaultCluster", "brokerName": None, "brokerId": 0},
    "broker.topicQueueConfig": {"defaultTopicQueueNums": 8},
    "broker": {
        "namesrvAddr": "127.0.0.1:9876",
        "brokerIp1": None,
        "listenPort": 10911,
        "storePathRootDir": None,
        "autoCreateTopicEnable": True,
        "autoCreateSubscriptionGroup": True,
        "brokerPermission": 6,
        "enablePropertyFilter": False,
        "flushConsumerOffsetInterval": 5000,
        "registerNameServerPeriod": 30000,
        "registerBrokerTimeoutMills": 24000,
        "brokerFastFailurePendingMaxCount": 4096,
        "brokerFastFailurePendingMaxBytes": 67108864,
        "enableControllerMode": False,
        "controllerAddr": "",
    },
    "store": {
        "storeType": "LocalFile",
        "storePathRootDir": None,
        "storePathCommitLog": None,
        "mappedFileSizeCommitLog": 1073741824,
        "mappedFileSizeConsumeQueue": 6000000,
        "maxMessageSize": 4194304,
        "flushDiskType": "ASYNC_FLUSH",
        "flushIntervalCommitLog": 500,
        "flushCommitLogLeastPages": 4,
        "syncFlushTimeout": 5000,
        "fileReservedTime": 72,
        "deleteWhen": "04",
        "diskMaxUsedSpaceRatio": 75,
        "diskSpaceCleanForciblyRatio": 85,
        "diskSpaceWarningLevelRatio": 90,
        "cleanFileForciblyEnable": True,
        "messageIndexEnable": True,
        "brokerRole": "ASYNC_MASTER",
        "haListenAddress": "0.0.0.0",
        "haListenPort": 10912,
        "totalReplicas": 1,
        "inSyncReplicas": 1,
        "minInSyncReplicas": 1,
        "slaveTimeout": 3000,
        "haMaxTimeSlaveNotCatchup": 15000,
    },
}


@pytest.mark.parametrize("table", DOCUMENTED)
def test_a_documented_key_has_its_documented_default_and_a_meaning(table):
    for name, default in DOCUMENTED[table].items():
        key = RUST.find(f"{table}.{name}")
        assert same(key.default, default), name
        assert key.meaning and not key.caution, name
