import itertools
from dataclasses import replace

import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.engines.registry import find_engine
from brokerconfig.platforms.statefulset.topology import StatefulSet
from brokerconfig.state.ledger import BrokerEntry, Ledger
from tests.unit.specs import MAIN, SPLIT, cluster, desired, override, siblings_of

ADVERTISED, PROTOCOLS = "advertised.listeners", "listener.security.protocol.map"
SHARED = {ADVERTISED: "PLAINTEXT://kafka.shop.svc:9092"}
WITH_CLIENTS = {
    "listeners": "PLAINTEXT://:9092,CONTROLLER://:9093,APPS://:9094",
    PROTOCOLS: "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,APPS:PLAINTEXT",
}
TLS = {"security.inter.broker.protocol": "SSL", PROTOCOLS: "SSL:SSL,CONTROLLER:PLAINTEXT"}
BOTH = {
    "listeners": "PLAINTEXT://:9092,CONTROLLER://:9093,SSL://:9094",
    PROTOCOLS: "PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT",
}


def sasl(mechanism, *enabled):
    return {
        "security.inter.broker.protocol": "SASL_PLAINTEXT",
        PROTOCOLS: "SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "sasl.mechanism.inter.broker.protocol": mechanism,
        "sasl.enabled.mechanisms": list(enabled),
    }


def for_clients(address):
    return {**WITH_CLIENTS, ADVERTISED: f"PLAINTEXT://$(POD_FQDN):9092,APPS://{address}"}


def other_engine(name, config):
    return cluster(config, engine=name, version=find_engine(name).versions[-1])


def serving_on(manifest, *overrides):
    result = desired(manifest, *overrides)
    ledger = Ledger(bootstrap=result.bootstrap, booted=True)
    for wanted in result.brokers.values():
        ledger, marker = ledger.with_record(wanted.at_start)
        ledger = ledger.with_entries([BrokerEntry(node=wanted.node, file=marker, good=marker)])
    return ledger


def faults(manifest, ledger=None):
    return [str(fault) for fault in desired(manifest, ledger=ledger).faults]


@pytest.mark.parametrize(
    ("manifest", "address"),
    [
        (cluster(SHARED), "kafka.shop.svc:9092"),
        (cluster({ADVERTISED: "PLAINTEXT://localhost:9092"}), "localhost:9092"),
        (cluster(for_clients("lb.example.com:9094")), "lb.example.com:9094"),
        (other_engine("rocketmq", {"brokerIP1": "mq.shop.svc"}), "mq.shop.svc:10911"),
        (other_engine("rocketmq-rust", {"brokerIP2": "mq.shop.svc"}), "mq.shop.svc:10912"),
    ],
)
def test_one_address_for_several_brokers_is_refused(manifest, address):
    (fault,) = faults(manifest)

    assert f"orders-0, orders-1, orders-2 would all advertise {address}" in fault
    assert "$(POD_FQDN)" in fault


def test_two_fluxmq_nodes_cannot_have_one_address():
    fault, _ = faults(
        other_engine("fluxmq", {"cluster.transport.peers.orders-1": "orders-0.orders.shop.svc:7948"})
    )

    assert "orders-0, orders-1 would all advertise orders-0.orders.shop.svc:7948" in fault


@pytest.mark.parametrize(
    "address", ["lb.example.com:3000$(ORDINAL)", "localhost:9094", "${env:NODE_IP}:9094"]
)
def test_a_port_each_a_sidecars_address_and_one_that_the_pod_fills_in_are_not_shared(address):
    assert not [fault for fault in faults(cluster(for_clients(address))) if "advertise " in fault]


def test_brokers_keep_a_shared_address_that_they_already_serve_on():
    released = cluster(for_clients("lb.example.com:9094"))

    assert faults(released, serving_on(released)) == []
    assert faults(cluster(for_clients("lb2.example.com:9094")), serving_on(released))


def test_an_override_that_takes_another_brokers_address_is_left_out_alone():
    taking = override(
        "x", {ADVERTISED: "PLAINTEXT://orders-0.orders.shop.svc:9092"}, {"brokers": ["orders-1"]}
    )
    result = desired(cluster(), taking, ledger=serving_on(cluster()))

    assert (result.faults, result.overrides["x"].in_force) == ([], None)
    assert "would all advertise" in str(result.overrides["x"].faults[0])


@pytest.mark.parametrize(
    ("siblings", "is_denied"),
    [
        ({"ledger": serving_on(cluster())}, True),
        (
            {
                "stateful_sets": {
                    "orders": StatefulSet("orders", "orders", "orders", range(3), template_hash="a")
                }
            },
            True,
        ),
        (
            {
                "stateful_sets": {
                    "orders": StatefulSet("orders", "orders", "orders", range(3), template_hash="b")
                }
            },
            False,
        ),
        ({}, False),
    ],
)
def test_admission_denies_a_shared_address_where_several_pods_are_certain(siblings, is_denied):
    manifest = cluster(SHARED, pools=[{**MAIN, "templateHash": "a"}])
    judgement = judge_cluster(manifest, None, siblings_of(**siblings))

    assert bool(judgement.faults) is is_denied
    assert "would all advertise" in str([*judgement.faults, *judgement.warnings][0])


@pytest.mark.parametrize(
    ("before", "after", "way"),
    [
        ({}, TLS, "add a listener with a name and a port of its own"),
        ({}, {PROTOCOLS: "PLAINTEXT:SSL,CONTROLLER:PLAINTEXT"}, "add a listener"),
        (BOTH, TLS, "keep using PLAINTEXT"),
        (
            {},
            {PROTOCOLS: "PLAINTEXT:PLAINTEXT,CONTROLLER:SSL"},
            "keep CONTROLLER first in controller.listener.names",
        ),
        ({}, {"controller.listener.names": "QUORUM"}, "keep CONTROLLER first"),
        (sasl("PLAIN", "PLAIN"), sasl("SCRAM-SHA-512", "PLAIN", "SCRAM-SHA-512"), "have both mechanisms"),
    ],
)
def test_a_change_that_would_split_the_cluster_is_denied_with_the_way_to_do_it(before, after, way):
    (fault,) = judge_cluster(cluster(after), None, siblings_of(ledger=serving_on(cluster(before)))).faults

    assert "would split the cluster in mid-roll" in str(fault)
    assert way in str(fault)


def test_brokers_cannot_leave_the_protocol_of_controllers_in_a_pool_of_their_own():
    pools = [{**SPLIT[0], "config": {PROTOCOLS: "PLAINTEXT:PLAINTEXT,CONTROLLER:SSL"}}, SPLIT[1]]
    (fault,) = faults(cluster(pools=pools), serving_on(cluster(pools=SPLIT)))

    assert "moving the controllers from CONTROLLER (PLAINTEXT) to CONTROLLER (SSL)" in fault


@pytest.mark.parametrize(
    "steps",
    [
        [{}, BOTH, {**BOTH, "security.inter.broker.protocol": "SSL"}, TLS],
        [
            sasl("PLAIN", "PLAIN"),
            sasl("PLAIN", "PLAIN", "SCRAM-SHA-512"),
            sasl("SCRAM-SHA-512", "PLAIN", "SCRAM-SHA-512"),
            sasl("SCRAM-SHA-512", "SCRAM-SHA-512"),
        ],
    ],
    ids=["protocol", "mechanism"],
)
def test_each_step_of_that_way_is_accepted_and_so_is_its_revert(steps):
    for before, after in itertools.pairwise(map(cluster, steps)):
        assert faults(after, serving_on(before)) == faults(before, serving_on(after)) == []


def test_a_controller_listener_that_is_named_after_a_port_must_be_on_it():
    config = {
        "controller.listener.names": "CONTROLLER,CONTROLLER_9097",
        "listeners": "PLAINTEXT://:9092,CONTROLLER://:9093,CONTROLLER_9097://:9098",
        PROTOCOLS: "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,CONTROLLER_9097:PLAINTEXT",
    }
    (fault,) = faults(cluster(config))

    assert "the nodes dial CONTROLLER_9097 on port 9097" in fault


@pytest.mark.parametrize("kraft_version", [0, 1])
def test_either_kind_of_quorum_moves_to_a_listener_that_every_voter_has(kraft_version):
    features = {"kraft.version": kraft_version}
    config = {
        "controller.listener.names": "CONTROLLER,CONTROLLER_9097",
        "listeners": "PLAINTEXT://:9092,CONTROLLER://:9093,CONTROLLER_9097://:9097",
        PROTOCOLS: "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,CONTROLLER_9097:PLAINTEXT",
    }
    moved = {**config, "controller.listener.names": "CONTROLLER_9097,CONTROLLER"}
    before, added, first = (cluster(keys, features=features) for keys in ({}, config, moved))

    assert faults(added, serving_on(before)) == faults(first, serving_on(added)) == []
    assert "would split the cluster" in faults(first, serving_on(before))[0]


def test_a_cluster_that_is_split_already_can_be_reverted():
    ledger = serving_on(cluster())
    ledger, good = ledger.with_record(desired(cluster(TLS)).brokers["orders-1"].at_start)
    ledger = ledger.with_entries([replace(ledger.brokers["orders-1"], good=good)])

    assert faults(cluster(), ledger) == []


def test_fluxmqs_transport_cannot_change_on_a_running_cluster():
    files = {f"cluster.transport.tls_{name}_file": f"/tls/{name}" for name in ("cert", "key", "ca")}
    secured = other_engine("fluxmq", {"cluster.transport.tls_enabled": True, **files})
    (fault,) = faults(secured, serving_on(other_engine("fluxmq", {})))

    assert "would split the cluster in mid-roll" in fault
    assert faults(secured) == []
