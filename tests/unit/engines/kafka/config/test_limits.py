import pytest

from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.reading import read_config
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.kafka.config import traits
from brokerconfig.engines.kafka.config.catalogs import VERSIONS, broker_catalog
from brokerconfig.engines.kafka.live.limits import check_live
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.registry import find_engine

CATALOG = broker_catalog("4.4")


def node(ordinal, roles=("broker", "controller")):
    return Node(f"orders-{ordinal}", "ns", "main", ordinal, ordinal, roles, f"orders-{ordinal}.orders.ns.svc")


def cluster_of(size):
    return {node(ordinal): f"10.0.0.{ordinal + 1}" for ordinal in range(size)}


@pytest.mark.parametrize(
    ("key", "refused", "accepted", "words"),
    [
        ("max.connections", 1, 10, "at least 10"),
        ("listener.name.controller.max.connections", 1, 10, "at least 10"),
        ("listener.name.plaintext.max.connections", 0, 10, "at least 10"),
        ("max.connections.per.ip", 1, 10, "at least 10"),
        ("max.connections.per.ip", 0, 10, "at least 10"),
        ("max.connection.creation.rate", 0, 1, "at least 1"),
        ("listener.name.plaintext.max.connection.creation.rate", 0, 1, "at least 1"),
        ("message.max.bytes", 10, "1Ki", "at least 1024"),
        ("max.decompressed.message.bytes", 10, "1Ki", "at least 1024"),
        ("log.index.size.max.bytes", 4, "1Ki", "at least 1024"),
        ("log.roll.ms", 1, "1s", "at least 1000"),
        ("log.message.timestamp.before.max.ms", 0, "1s", "at least 1000"),
        ("log.cleaner.io.buffer.size", 0, "1Ki", "at least 1024"),
        ("log.cleaner.io.buffer.load.factor", 0, 0.5, "from 0.01 to 0.99"),
        ("log.cleaner.io.buffer.load.factor", 1, 0.99, "from 0.01 to 0.99"),
        ("log.cleaner.io.max.bytes.per.second", 0, "1Ki", "at least 1024"),
        ("producer.id.expiration.ms", 1, "1s", "at least 1000"),
        ("num.io.threads", 80000, 1024, "from 1 to 1024"),
        ("listener.name.plaintext.num.network.threads", 80000, 1024, "from 1 to 1024"),
    ],
)
def test_a_value_that_can_never_work_is_refused(key, refused, accepted, words):
    (fault,) = read_config(CATALOG, {key: refused}, "spec.config", ()).faults
    assert key in fault.path
    assert words in fault.message
    assert not read_config(CATALOG, {key: accepted}, "spec.config", ()).faults


@pytest.mark.parametrize("version", VERSIONS)
def test_the_keys_that_need_a_canary_are_live_and_connection_limits_are_never_a_cluster_default(version):
    catalog = broker_catalog(version)
    assert {catalog.find(name).mode for name in traits.NEEDS_CANARY} == {Mode.LIVE}
    limits = [key for key in catalog if key.name.startswith("max.connection")]
    limits.append(catalog.find("listener.name.controller.max.connections"))
    assert len(limits) == 5
    assert {(key.per_broker, key.needs_canary, key.each_broker_tries) for key in limits} == {
        (True, True, True)
    }


@pytest.mark.parametrize("key", ["max.connections", "listener.name.quorum.max.connections"])
def test_a_voter_needs_room_for_every_node(key):
    values = {key: 100, "controller.listener.names": ("QUORUM",)}
    assert check_live(node(0), key, values, cluster_of(15)) == ""
    assert "16 nodes and the operator need up to 106" in check_live(node(0), key, values, cluster_of(16))
    assert check_live(node(0, roles=("broker",)), key, values, cluster_of(16)) == ""


@pytest.mark.parametrize(
    ("item", "is_refused"),
    [
        ("10.0.0.2:0", True),
        ("orders-1.orders:1", True),
        ("orders-1.orders.ns.svc.cluster.local:1", True),
        ("10.0.0.2:50", False),
        ("10.0.0.20:0", False),
    ],
)
def test_no_node_is_shut_out_by_its_address(item, is_refused):
    key = "max.connections.per.ip.overrides"
    assert ("is orders-1" in check_live(node(0), key, {key: (item,)}, cluster_of(3))) == is_refused


@pytest.mark.parametrize("key", ["producer_byte_rate", "consumer_byte_rate"])
@pytest.mark.parametrize(("user", "is_refused"), [(None, True), ("billing", False)])
def test_a_rate_that_stops_a_client_can_be_set_for_one_but_not_for_all(key, user, is_refused):
    catalog = find_engine("kafka").quota_catalog(QuotaEntity((("user", user),)))
    faults = read_config(catalog, {key: 10}, "spec.config", ()).faults
    assert ["at least 1024" in fault.message for fault in faults] == [True] * is_refused
