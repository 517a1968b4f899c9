"""Ports, and which address means which pod."""

from collections.abc import Iterator

from brokerconfig.engines.advertised import Address
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, NAME_SERVER, prefix_of, role_of

CLIENT_ADDRESS = "brokerIP1"
NAME_SERVERS = "namesrvAddr"
CONTROLLERS = "controllerAddr"
PORTS = {BROKER: 10911, NAME_SERVER: 9876, CONTROLLER: 9878}

LOOPBACK = ("127.0.0.1", "localhost")
_OWN_NAME = "$(POD_FQDN)"


def port_key(role: str) -> str:
    return f"{prefix_of(role)}listenPort"


def port_of(role: str, values: Values) -> int:
    return int(str(values.get(port_key(role), PORTS[role])))


def name_servers(values: Values) -> Iterator[tuple[str, int]]:
    return listed(values, NAME_SERVERS)


def listed(values: Values, key: str) -> Iterator[tuple[str, int]]:
    for item in str(values.get(key, "")).split(";"):
        host, _, port = item.strip().rpartition(":")
        if host and port.isdecimal():
            yield host, int(port)


def unbracketed(address: object) -> str:
    """Rust registers an IPv6 address in brackets, and Java without."""
    return str(address).replace("[", "").replace("]", "")


def is_pod(host: str, fqdn: str) -> bool:
    """A pod's name may be written with more or fewer of its domains."""
    return "." in host and (f"{host}.".startswith(f"{fqdn}.") or fqdn.startswith(f"{host}."))


def own_name_server(values: Values, fqdn: str) -> int | None:
    """The port of the name server that a broker with these values expects in its own pod."""
    return next((port for host, port in name_servers(values) if host in LOOPBACK or is_pod(host, fqdn)), None)


def advertised(node: Node, values: Values) -> list[Address]:
    """What a broker registers with the name servers. Clients dial the first, and slaves the second."""
    if role_of(node) != BROKER:
        return []
    port = port_of(BROKER, values)
    ports = {"brokerIP1": port, "brokerIP2": int(str(values.get("haListenPort", port + 1)))}
    return [Address(key, str(values[key]), ports[key], _OWN_NAME) for key in ports if values.get(key)]
