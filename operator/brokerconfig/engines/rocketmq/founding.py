"""The cluster's name, its name servers and controllers, and each node's place among them."""

from collections.abc import Iterable, Iterator, Mapping

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Founding, Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.addresses import CONTROLLERS, NAME_SERVERS
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, NAME_SERVER, POD_KEY, ROLE_KEY, role_of

CLUSTER_NAME = "brokerClusterName"

# Enough that a restart of one broker leaves its clients and its peers a name server.
_NAME_SERVERS_BESIDE_BROKERS = 3


def found(seed: str, declared: Mapping[Node, Values]) -> Founding:
    names = (str(values[CLUSTER_NAME]) for values in declared.values() if CLUSTER_NAME in values)
    # Topics are named after the cluster, and a topic's name has no dots.
    return _settle(next(names, seed.rpartition("/")[2].replace(".", "-")), declared, {})


def adopt(declared: Mapping[Node, Values], running: Report) -> Founding:
    # On a file of ours, an address that nobody declares is the one that our defaults chose.
    undeclared = (
        key for key in (NAME_SERVERS, CONTROLLERS) if all(key not in one for one in declared.values())
    )
    chosen = {key: running.started[key] for key in undeclared if running.marker and running.started.get(key)}
    # Name servers in no pool are the ones that the clients use, so they must not give way to ours.
    if all(role_of(node) != NAME_SERVER for node in declared) and running.effective.get(NAME_SERVERS):
        chosen[NAME_SERVERS] = running.effective[NAME_SERVERS]
    return _settle(running.cluster_id, declared, chosen)


def identity(node: Node, founding: Founding) -> Values:
    values: dict[str, Value] = {ROLE_KEY: role_of(node), POD_KEY: node.fqdn}
    if role_of(node) == BROKER:
        values |= {"brokerName": node.group.replace(".", "-"), "brokerId": node.id}
    elif role_of(node) == CONTROLLER:
        # DLedger splits a peer at its first hyphen, so its id cannot be its pod's name.
        quorum = str(founding.facts.get(CONTROLLERS, "")).split(";")
        own = next((index for index, one in enumerate(quorum) if one.startswith(f"{node.fqdn}:")), 0)
        values |= {
            "controller.controllerDLegerGroup": "controllers",
            "controller.controllerDLegerPeers": ";".join(
                f"n{index}-{one}" for index, one in enumerate(quorum)
            ),
            "controller.controllerDLegerSelfId": f"n{own}",
        }
    return values


def check_membership(node: Node, founding: Founding, values: Values) -> Iterator[Finding]:
    if role_of(node) == NAME_SERVER:
        yield from _check_name_server_port(node, founding, values)
    if role_of(node) != CONTROLLER:
        return
    if node.name not in founding.members:
        message = (
            f"{node.name} cannot be a controller: the quorum was settled at first boot as "
            f"{', '.join(founding.members) or 'empty'}; scale the pool {node.pool} back, or remove it"
        )
        yield Finding("spec.pools", message)
    elif _address(node, CONTROLLER, values) not in str(founding.facts[CONTROLLERS]).split(";"):
        message = "the quorum knows its controllers on the port of their first boot; keep that one"
        yield Finding("", message, ("controller.listenPort",))


def _check_name_server_port(node: Node, founding: Founding, values: Values) -> Iterator[Finding]:
    """It would restart onto a port that no broker dials, and no broker restarts until it has routes again."""
    for host, port in addresses.name_servers(founding.facts):
        if host == node.fqdn and port != addresses.port_of(NAME_SERVER, values):
            message = f"brokers and clients know this name server on port {port}; keep that one"
            yield Finding("", message, ("nameserver.listenPort",))


def _settle(name: str, declared: Mapping[Node, Values], chosen: Values) -> Founding:
    def having(role: str) -> list[Node]:
        return [node for node in declared if role_of(node) == role]

    def joined(nodes: Iterable[Node], role: str) -> str:
        return ";".join(_address(node, role, declared[node]) for node in nodes)

    servers = having(NAME_SERVER) or having(BROKER)[:_NAME_SERVERS_BESIDE_BROKERS]
    facts = {NAME_SERVERS: joined(servers, NAME_SERVER), CONTROLLERS: joined(having(CONTROLLER), CONTROLLER)}
    settled: dict[str, Value] = {**{key: one for key, one in facts.items() if one}, **chosen}
    members = (node.name for node in having(CONTROLLER) if f"{node.fqdn}:" in str(settled[CONTROLLERS]))
    return Founding(name, tuple(members), settled)


def _address(node: Node, role: str, values: Values) -> str:
    return f"{node.fqdn}:{addresses.port_of(role, values)}"
