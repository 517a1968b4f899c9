"""The addresses that a broker registers with the name servers."""

from brokerconfig.engines.advertised import Address
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.rocketmq.addresses import port_of
from brokerconfig.engines.rocketmq.roles import BROKER, role_of

_OWN_NAME = "$(POD_FQDN)"


def advertised(node: Node, values: Values) -> list[Address]:
    """Clients dial the first, and slaves the second."""
    if role_of(node) != BROKER:
        return []
    port = port_of(BROKER, values)
    ports = {"brokerIP1": port, "brokerIP2": int(str(values.get("haListenPort", port + 1)))}
    return [Address(key, str(values[key]), ports[key], _OWN_NAME) for key in ports if values.get(key)]
