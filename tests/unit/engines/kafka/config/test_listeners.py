import pytest

from brokerconfig.catalog.values import BadValueError
from brokerconfig.engines.kafka.config.addresses import Listener, parse_listeners


def test_a_list_and_a_comma_string_give_the_same_listeners() -> None:
    expected = (Listener("INSIDE", "", 9092), Listener("V6", "::1", 9093))
    assert parse_listeners("inside://:9092, V6://[::1]:9093") == expected
    assert parse_listeners(tuple(map(str, expected))) == expected


def test_a_host_may_come_from_a_config_provider() -> None:
    assert parse_listeners("OUT://${env:NODE_IP}:30092") == (Listener("OUT", "${env:NODE_IP}", 30092),)


@pytest.mark.parametrize(
    "text", ["host:9092", "A://host", "A://a b:1", "A://:0", "A://:65536", "A://$(POD):1"]
)
def test_a_malformed_listener_is_refused(text: str) -> None:
    with pytest.raises(BadValueError):
        parse_listeners(text)
