import pytest

from brokerconfig.engines.kafka.admin.peers import Connections
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.targets import BrokerLogin, Credentials, Target, Tls

NODE = Node("k-0", "shop", "main", 0, 0, ("broker",), "k-0.k.shop.svc")
TLS, LOGIN = Tls(b"ca"), BrokerLogin("PLAIN", "u", "p")
ALL = "PLAINTEXT://:1,SASL_PLAINTEXT://:2,SSL://:3,SASL_SSL://:4"


@pytest.mark.parametrize(
    ("listeners", "given", "port", "expected"),
    [
        (ALL, Credentials(), None, [(1, Credentials())]),
        (ALL, Credentials(None, LOGIN), None, [(2, Credentials(None, LOGIN))]),
        (ALL, Credentials(TLS), None, [(3, Credentials(TLS))]),
        (ALL, Credentials(TLS, LOGIN), None, [(4, Credentials(TLS, LOGIN))]),
        (ALL, Credentials(TLS, LOGIN), 3, [(3, Credentials(TLS))]),
        pytest.param(
            ALL, Credentials(TLS, LOGIN), 2, [(2, Credentials(TLS, LOGIN))], id="named port, no clear login"
        ),
        pytest.param("SASL_PLAINTEXT://:2", Credentials(TLS, LOGIN), None, [], id="no clear login"),
    ],
)
def test_the_safest_listener_is_spoken_to_with_only_what_it_needs(listeners, given, port, expected):
    peers = Connections(KafkaConnection).ways_to(
        Target(NODE, "127.0.0.1", port, ({"listeners": listeners},), given)
    )

    assert [
        (peer.connection.endpoint.port, peer.connection.endpoint.credentials) for peer in peers
    ] == expected
