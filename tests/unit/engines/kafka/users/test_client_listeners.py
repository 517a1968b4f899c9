import pytest

from brokerconfig.api.addresses import HostPort
from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.engines.kafka.users.listeners import SCRAM, client_listeners, client_settings
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.users import ClientSettings

NODES = [Node(f"k-{id}", "shop", "main", id, id, ("broker",), f"k-{id}.k.shop.svc") for id in range(5)]
LISTENERS = {
    "INNER": ("SSL", 9091),
    "CLEAR": ("SASL_PLAINTEXT", 9092),
    "SAFE": ("SASL_SSL", 9094),
    "OUT": ("SASL_SSL", 9095),
}


def listening(node, names=LISTENERS, dialled=("10.0.0.1", 9091), is_external=False):
    hosts = {name: "lb.example.com" if name == "OUT" else f"{node.fqdn}.cluster.local" for name in names}
    keys = {
        "listeners": ",".join(f"{name}://:{LISTENERS[name][1]}" for name in names),
        "advertised.listeners": ",".join(f"{name}://{hosts[name]}:{LISTENERS[name][1]}" for name in names),
        "listener.security.protocol.map": ",".join(f"{name}:{LISTENERS[name][0]}" for name in names),
        "inter.broker.listener.name": "INNER",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.out.sasl.enabled.mechanisms": "SCRAM-SHA-256",
    }
    return client_listeners(node, keys, HostPort(*dialled), is_external)


def settings(seen, in_use="", **fields):
    return client_settings(
        ClusterSpec.model_validate({"engine": "kafka", "version": "4.3", **fields}), NODES, seen, in_use
    )


def pods(port):
    return ",".join(f"{node.fqdn}.cluster.local:{port}" for node in NODES[:3])


@pytest.mark.parametrize("answering", [NODES, NODES[1:], NODES[4:]])
def test_the_settings_are_the_same_whichever_brokers_answer(answering):
    assert settings({node: listening(node) for node in answering}) == ClientSettings(
        pods(9094), SCRAM[0], True
    )


def test_a_new_listener_counts_once_every_broker_has_it():
    seen = {NODES[0]: listening(NODES[0]), NODES[1]: listening(NODES[1], ["INNER", "CLEAR"])}
    assert settings(seen) == ClientSettings(pods(9092), SCRAM[0], False)
    assert "finish the roll" in settings(seen, clients={"listener": "safe"})


def test_the_spec_names_a_listener_or_its_address():
    seen = {NODES[0]: listening(NODES[0])}
    outside = ClientSettings("lb.example.com:9095", SCRAM[1], True)
    assert settings(seen, clients={"listener": "out"}) == outside
    assert settings(seen, clients={"bootstrap": ["lb.example.com:9095"]}) == outside
    assert "one of INNER, CLEAR" in settings(seen, clients={"listener": "typo"})
    assert "sasl.enabled.mechanisms" in settings({NODES[0]: listening(NODES[0], ["INNER"])})


def test_the_address_of_a_plaintext_listener_does_not_get_the_settings_of_another():
    found = settings({NODES[0]: listening(NODES[0])}, clients={"bootstrap": ["k:9092"]})
    assert found == ClientSettings("k:9092", SCRAM[0], False)


def test_the_mechanism_of_our_logins_stays():
    assert settings({NODES[0]: listening(NODES[0])}, SCRAM[1]).mechanism == SCRAM[1]


@pytest.mark.parametrize(("port", "bootstrap"), [(9094, "seed:1"), (9092, "lb.example.com:9095")])
def test_an_external_cluster_gives_its_bootstrap_only_for_the_listener_that_it_leads_to(port, bootstrap):
    seen = {NODES[0]: listening(NODES[0], dialled=("k-0.k.shop.svc.cluster.local", port), is_external=True)}
    found = settings(seen, external={"bootstrap": ["seed:1"]})
    assert (found.bootstrap, found.has_tls) == (bootstrap, True)
