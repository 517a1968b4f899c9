"""Live values that would shut a node off from its own cluster, given how large that is and where it runs."""

from collections.abc import Mapping

from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka import CONTROLLER
from brokerconfig.engines.kafka.config.addresses import controller_names, items
from brokerconfig.engines.kafka.config.traits import CONNECTIONS_PER_NODE, LEAST_CONNECTIONS
from brokerconfig.engines.nodes import Node, Values


def check_live(node: Node, key: str, values: Values, addresses: Mapping[Node, str]) -> str:
    value = values.get(key)
    if key == "max.connections.per.ip.overrides":
        return _shut_out_node(value, addresses)
    prefixes = ("", *(f"listener.name.{name.lower()}." for name in controller_names(values)))
    binds_the_quorum = CONTROLLER in node.roles and key in (f"{prefix}max.connections" for prefix in prefixes)
    # A trial cannot show this: a voter gets these connections only once it is elected.
    needed = CONNECTIONS_PER_NODE * len(addresses) + LEAST_CONNECTIONS
    if binds_the_quorum and isinstance(value, int) and value < needed:
        return (
            f"it limits the controller listener too, where {len(addresses)} nodes and the operator need up "
            f"to {needed} connections; raise it, or limit only the clients' listener with "
            "listener.name.<name>.max.connections"
        )
    return ""


def _shut_out_node(overrides: Value | None, addresses: Mapping[Node, str]) -> str:
    for item in items(overrides):
        host, _, count = item.rpartition(":")
        for node, address in addresses.items():
            is_its_name = f"{node.fqdn}.".startswith(f"{host}.") or host.startswith(f"{node.fqdn}.")
            if (host == address or is_its_name) and count.isdigit() and int(count) < LEAST_CONNECTIONS:
                return f"{host} is {node.name}, which needs {LEAST_CONNECTIONS} connections; raise that count"
    return ""
