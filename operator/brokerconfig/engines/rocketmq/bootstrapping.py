"""The cluster's name, its name servers and controllers, and each node's place among them."""

from collections.abc import Iterable, Iterator, Mapping

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.addresses import CONTROLLERS, NAME_SERVERS
from brokerconfig.engines.rocketmq.config.traits import FORCED_CLEANING, SYSTEM_TOPIC_GUARD
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, NAME_SERVER, POD_KEY, ROLE_KEY, role_of

CLUSTER_NAME = "brokerClusterName"
SAFE_DEFAULTS = "safeDefaults"
"""A fact of each cluster except those from an earlier release, whose files must stay as they are."""

# What those run unless their spec says otherwise.
_EARLIER_DEFAULTS = {SYSTEM_TOPIC_GUARD: False, FORCED_CLEANING: True}

# The pods of the name servers' and controllers' pools, each with the port that it keeps.
_LISTENING = "listening"

# Enough that a restart of one broker leaves its clients and its peers a name server.
_NAME_SERVERS_BESIDE_BROKERS = 3


def create(seed: str, declared: Mapping[Node, Values]) -> Bootstrap:
    names = (str(values[CLUSTER_NAME]) for values in declared.values() if CLUSTER_NAME in values)
    return _settle(next(names, undotted(seed.rpartition("/")[2])), declared, {SAFE_DEFAULTS: True})


def undotted(name: str) -> str:
    """Topics are named after the cluster and the groups, and a topic's name has no dots."""
    return name.replace(".", "-")


def adopt(declared: Mapping[Node, Values], running: Report) -> Bootstrap:
    # On a file of ours, an address that nobody declares is the one that our defaults chose.
    declared_keys = {key for values in declared.values() for key in values}
    undeclared = (key for key in (NAME_SERVERS, CONTROLLERS) if key not in declared_keys)
    chosen = {key: running.started[key] for key in undeclared if running.marker and running.started.get(key)}
    # Name servers in no pool are the ones that the clients use, so they must not give way to ours.
    if all(role_of(node) != NAME_SERVER for node in declared) and running.effective.get(NAME_SERVERS):
        chosen[NAME_SERVERS] = running.effective[NAME_SERVERS]
    if not _runs_earlier_defaults(declared_keys, running):
        chosen[SAFE_DEFAULTS] = True
    return _settle(running.cluster_id, declared, chosen)


def _runs_earlier_defaults(declared_keys: set[str], running: Report) -> bool:
    for key, earlier in _EARLIER_DEFAULTS.items():
        if running.marker and key not in declared_keys:
            # Both brokers have both keys on unless their file says otherwise.
            return running.started.get(key, True) == earlier
    return False


def identity(node: Node, bootstrap: Bootstrap) -> Values:
    values: dict[str, Value] = {ROLE_KEY: role_of(node), POD_KEY: node.fqdn}
    if role_of(node) == BROKER:
        values |= {"brokerName": undotted(node.group), "brokerId": node.id}
    elif role_of(node) == CONTROLLER:
        # DLedger splits a peer at its first hyphen, so its id cannot be its pod's name.
        quorum = str(bootstrap.facts.get(CONTROLLERS, "")).split(";")
        own = next((index for index, address in enumerate(quorum) if address.startswith(f"{node.fqdn}:")), 0)
        peers = ";".join(f"n{index}-{address}" for index, address in enumerate(quorum))
        values |= {
            "controller.controllerDLegerGroup": "controllers",
            "controller.controllerDLegerPeers": peers,
            "controller.controllerDLegerSelfId": f"n{own}",
        }
    return values


def check_membership(node: Node, bootstrap: Bootstrap, values: Values) -> Iterator[Finding]:
    if role_of(node) == NAME_SERVER:
        yield from _check_name_server_port(node, bootstrap, values)
    if role_of(node) == BROKER:
        yield from _check_dialled_ports(bootstrap, values)
    if role_of(node) != CONTROLLER:
        return
    if node.name not in bootstrap.members:
        message = (
            f"{node.name} cannot be a controller: the quorum was settled at first boot as "
            f"{', '.join(bootstrap.members) or 'empty'}; scale the pool {node.pool} back, or remove it"
        )
        yield Finding("spec.pools", message)
    elif _address(node, CONTROLLER, values) not in str(bootstrap.facts[CONTROLLERS]).split(";"):
        message = "the quorum knows its controllers on the port of their first boot; keep that one"
        yield finding(message, "controller.listenPort")


def _check_name_server_port(node: Node, bootstrap: Bootstrap, values: Values) -> Iterator[Finding]:
    """No broker would dial the name server's new port, and no broker restarts until it has routes again."""
    key, own = addresses.port_key(NAME_SERVER), addresses.port_of(NAME_SERVER, values)
    for host, port in addresses.name_servers(bootstrap.facts):
        if host == node.fqdn and port != own:
            message = (
                f"brokers and clients know this name server on port {port}, by {NAME_SERVERS}, so on {own} "
                f"none would reach it; make {key} {port}"
            )
            yield finding(message, key)


def _check_dialled_ports(bootstrap: Bootstrap, values: Values) -> Iterator[Finding]:
    for key in (NAME_SERVERS, CONTROLLERS):
        for host, dialled in addresses.listed(values, key):
            for pod, port in addresses.listed(bootstrap.facts, _LISTENING):
                if addresses.is_pod(host, pod) and dialled != port:
                    message = f"{key} has {host}:{dialled}, but that pod listens on {port}; write that port"
                    yield finding(message, key)


def _settle(name: str, declared: Mapping[Node, Values], chosen: Values) -> Bootstrap:
    def having(role: str) -> list[Node]:
        return [node for node in declared if role_of(node) == role]

    def joined(nodes: Iterable[Node], role: str) -> str:
        return ";".join(_address(node, role, declared[node]) for node in nodes)

    servers = ";".join(_as_dialled(node, declared) for node in having(NAME_SERVER))
    facts = {
        NAME_SERVERS: servers or joined(having(BROKER)[:_NAME_SERVERS_BESIDE_BROKERS], NAME_SERVER),
        CONTROLLERS: joined(having(CONTROLLER), CONTROLLER),
    }
    settled: dict[str, Value] = {**{key: fact for key, fact in facts.items() if fact}, **chosen}
    settled[_LISTENING] = ";".join(
        f"{node.fqdn}:{port}"
        for key, role in ((NAME_SERVERS, NAME_SERVER), (CONTROLLERS, CONTROLLER))
        for host, port in addresses.listed(settled, key)
        for node in having(role)
        if addresses.is_pod(host, node.fqdn)
    )
    members = (node.name for node in having(CONTROLLER) if f"{node.fqdn}:" in str(settled[CONTROLLERS]))
    return Bootstrap(name, tuple(members), settled)


def _as_dialled(server: Node, declared: Mapping[Node, Values]) -> str:
    """Where the two disagree the brokers' word counts, so that the fault is with whoever moved the port."""
    dialled = (address for values in declared.values() for address in addresses.name_servers(values))
    port = next((port for host, port in dialled if addresses.is_pod(host, server.fqdn)), None)
    return f"{server.fqdn}:{port}" if port else _address(server, NAME_SERVER, declared[server])


def _address(node: Node, role: str, values: Values) -> str:
    return f"{node.fqdn}:{addresses.port_of(role, values)}"
