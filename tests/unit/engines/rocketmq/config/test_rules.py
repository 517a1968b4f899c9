import pytest

from brokerconfig.engines.rocketmq import flavours
from brokerconfig.engines.rocketmq.config.catalogs import java_catalog, rust_catalog
from tests.unit.engines.rocketmq.config import faulty

RUST, JAVA = rust_catalog("1.0"), java_catalog("5.5")
DELETING = {"deleteFileBatchMax": 10}
PAIR = {"brokerRole": "SYNC_MASTER", "inSyncReplicas": 2, "totalReplicas": 2}


def assert_names_last_key(findings, values):
    name = list(values)[-1]
    assert [finding for finding in findings if name in finding.keys and name in finding.message], findings
    assert all(finding.path == "" for finding in findings)


@pytest.mark.parametrize(
    "values", [*faulty.RUST_ALSO_REFUSES, *(values for values, _ in faulty.STRICTER_THAN_RUST)], ids=str
)
def test_a_fault_for_rust_names_its_key(values):
    assert_names_last_key(flavours.RUST.check(RUST, values), values)


@pytest.mark.parametrize(
    "values", [*faulty.BOTH_REFUSE, {"namesrvAddr": "a:1; b:2"}, {"listenPort": 65535}], ids=str
)
def test_a_fault_for_java_names_its_key(values):
    assert_names_last_key(flavours.JAVA.check(JAVA, values), values)


@pytest.mark.parametrize("values", faulty.ONLY_RUST_REFUSES, ids=str)
def test_what_java_runs_with_is_only_a_warning_there(values):
    assert flavours.JAVA.check(JAVA, values) == []
    assert_names_last_key(flavours.JAVA.warnings(JAVA, values), values)


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"brokerRole": "SLAVE", "brokerId": 1},
        {**faulty.CONTROLLED, "brokerId": 3},
        {**faulty.CONTROLLED, "brokerRole": "SLAVE"},
        {"brokerIP1": "$(POD_FQDN)", "brokerIP2": "::1", "namesrvAddr": "[::1]:9876;ns.$(NAMESPACE):9876;"},
        {"flushDiskType": "SYNC_FLUSH", "flushCommitLogLeastPages": 0},
        {"slaveTimeout": 0, "haMaxTimeSlaveNotCatchup": 0, "enableDLegerCommitLog": False},
        {"initAuthenticationUser": "${brokerconfig:a/b}", "brokerconfig.role": "broker", **faulty.AUTH},
        PAIR,
    ],
    ids=str,
)
def test_a_sound_broker_has_no_fault(values):
    assert flavours.RUST.check(RUST, values) == flavours.JAVA.check(JAVA, values) == []


def test_maintenance_with_all_that_it_needs_has_no_fault():
    assert flavours.RUST.check(RUST, faulty.MAINTENANCE) == []


def test_javas_replication_port_follows_its_listener():
    assert flavours.JAVA.check(JAVA, {"listenPort": 10912}) == []
    assert flavours.RUST.check(RUST, {"listenPort": 10912})


def test_a_name_servers_cache_must_hold_one_response():
    values = {"nameserver.namesrvRouteResponseCacheMaxBytes": 1000}
    assert_names_last_key(flavours.RUST.check(RUST, values), values)


def test_all_faults_come_at_once():
    values = {"brokerRole": "SLAVE", "haListenPort": 10909, "timerPrecisionMs": 1, "inSyncReplicas": 2}
    assert [fault.keys[0] for fault in flavours.RUST.check(RUST, values)] == list(values)


def test_a_fault_says_which_value_is_a_default_and_gives_the_reason_and_the_fix():
    (fault,) = flavours.RUST.check(RUST, {"diskMaxUsedSpaceRatio": 88})
    assert fault.message == (
        "diskMaxUsedSpaceRatio (88) must be less than diskSpaceCleanForciblyRatio (85 by default), "
        "so that expired files go before any others; lower the first or raise the second"
    )


@pytest.mark.parametrize(
    "values",
    [
        {"broker.listenPort.x": "1"},
        {"broker.brokerIdentity": "a"},
        {"observability.otlp.headers": "a"},
        {"store.a": "1", "store.a.b": "2"},
    ],
    ids=str,
)
def test_an_unknown_key_cannot_be_both_a_value_and_a_table(values):
    assert_names_last_key(flavours.RUST.check(RUST, values), values)


@pytest.mark.parametrize(
    "values",
    [
        {"diskSpaceWarningLevelRatio": 95},
        {"diskMaxUsedSpaceRatio": 5},
        {"deleteFileBatchMax": 0},
        {"totalReplicas": 2, "inSyncReplicas": 2},
        {"brokerRole": "SYNC_MASTER"},
        {"mappedFileSizeCommitLog": 2**20},
        {"controllerAddr": "a:9878"},
    ],
    ids=str,
)
def test_both_brokers_get_a_warning_for_what_is_unlikely_to_be_meant(values):
    assert flavours.RUST.check(RUST, values) == flavours.JAVA.check(JAVA, values) == []
    assert_names_last_key(flavours.RUST.warnings(RUST, DELETING | values), values)
    assert_names_last_key(flavours.JAVA.warnings(JAVA, values), values)


@pytest.mark.parametrize(
    "values",
    [
        {"storeType": "RocksDB"},
        {"observability.metrics.exporter": "prometheus"},
        {"store.tieredStoreConfig.storageLevel": "NotInDisk"},
    ],
    ids=str,
)
def test_rust_has_warnings_of_its_own(values):
    assert flavours.RUST.check(RUST, values) == []
    assert_names_last_key(flavours.RUST.warnings(RUST, DELETING | values), values)


def test_java_has_warnings_of_its_own():
    values = {"timerWheelEnable": False}
    assert_names_last_key(flavours.JAVA.warnings(JAVA, values), values)


def test_synchronous_sends_that_would_wait_for_a_late_flush_are_refused_until_either_fix():
    (fault,) = flavours.RUST.outages(RUST, DELETING | PAIR)
    assert "sends will time out" in fault.message
    quick = {"flushCommitLogThoroughInterval": 10, "flushIntervalCommitLog": 10}
    for fix in ({"flushDiskType": "SYNC_FLUSH"}, quick):
        assert flavours.RUST.outages(RUST, DELETING | PAIR | fix) == []
    assert flavours.JAVA.outages(JAVA, PAIR) == []


@pytest.mark.parametrize(
    "values",
    [
        {"maxMessageSize": 10},
        {"brokerPermission": 1},
        {"namesrvAddr": ""},
        {"slaveTimeout": 0},
        {"syncFlushTimeout": 0},
        {"waitTimeMillsInSendQueue": 0},
        {"osPageCacheBusyTimeOutMills": 0},
        {"haMaxTimeSlaveNotCatchup": 0},
        {"registerBrokerTimeoutMills": 24},
        {"sendMessageThreadPoolNums": 0},
        {"sendThreadPoolQueueCapacity": 0},
        {"nameserver.clientRequestThreadPoolNums": -1},
    ],
    ids=str,
)
def test_a_value_on_which_java_can_never_serve_is_refused(values):
    assert_names_last_key(flavours.JAVA.outages(JAVA, values), values)


@pytest.mark.parametrize("values", [{"maxMessageSize": 10}, {"haFlowControlEnable": True}], ids=str)
def test_a_value_on_which_rust_can_never_serve_is_refused(values):
    assert_names_last_key(flavours.RUST.outages(RUST, values), values)


@pytest.mark.parametrize(
    ("outages", "catalog"), [(flavours.JAVA.outages, JAVA), (flavours.RUST.outages, RUST)]
)
def test_no_default_of_a_broker_is_refused(outages, catalog):
    defaults = {key.name: key.default for key in catalog if key.default is not None and not key.head}
    assert outages(catalog, defaults) == []


def test_a_plain_broker_gets_no_warning():
    assert flavours.RUST.warnings(RUST, DELETING) == flavours.JAVA.warnings(JAVA, {}) == []
