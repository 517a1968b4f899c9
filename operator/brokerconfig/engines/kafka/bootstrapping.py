"""The cluster id, the quorum, and each node's place in it."""

import base64
import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.volumes import Volume
from brokerconfig.wording import some_of

VOTERS = "controller.quorum.voters"
BOOTSTRAP_SERVERS = "controller.quorum.bootstrap.servers"
BROKER_COUNT = "brokers"
OBSERVERS = "observers"
"""The pods of a combined pool that are controllers with no vote."""
# Every node has the same list of voters, so a list is taken apart once, and not once for each node.
_MOST_QUORUMS = 16
HOW_TO_ASK = "set spec.features to {kraft.version: 1} first, which takes Kafka 4.1 or later"


def create(seed: str, declared: Mapping[Node, Values]) -> Bootstrap:
    voters = {node: controller_port(values) for node, values in declared.items() if CONTROLLER in node.roles}
    return Bootstrap(
        cluster_id=uuid_from(seed),
        members=tuple(node.name for node in voters),
        facts={
            VOTERS: tuple(f"{node.id}@{node.fqdn}:{port}" for node, port in voters.items()),
            BROKER_COUNT: sum(BROKER in node.roles for node in declared),
        },
    )


def is_dynamic(bootstrap: Bootstrap) -> bool:
    return BOOTSTRAP_SERVERS in bootstrap.facts and VOTERS not in bootstrap.facts


def as_dynamic(bootstrap: Bootstrap) -> Bootstrap:
    facts = dict(bootstrap.facts)
    servers = tuple(voter.partition("@")[2] for voter in addresses.items(facts.pop(VOTERS, None)))
    return replace(bootstrap, facts={BOOTSTRAP_SERVERS: servers, **facts})


def adopt(declared: Mapping[Node, Values], running: Report) -> Bootstrap:
    facts: dict[str, Value] = {
        key: quorum
        for key in (VOTERS, BOOTSTRAP_SERVERS)
        if (quorum := addresses.items(running.started.get(key)))
    }
    # A file of ours shows how many brokers our defaults were chosen for; the cluster may have grown since.
    chosen_for = running.started.get("offsets.topic.replication.factor") if running.marker else None
    undeclared = not any("offsets.topic.replication.factor" in values for values in declared.values())
    brokers = sum(BROKER in node.roles for node in declared)
    facts[BROKER_COUNT] = chosen_for if chosen_for and undeclared else brokers
    ids = _voter_ports(facts.get(VOTERS))
    voters = [node for node in declared if CONTROLLER in node.roles and (not ids or str(node.id) in ids)]
    if running.marker and not ids:
        # A guess until the quorum tells its voters. Our files name them all.
        voters = _named(voters, _server_ports(facts.get(BOOTSTRAP_SERVERS)).keys())
    return Bootstrap(running.cluster_id, tuple(node.name for node in voters), facts)


def restore(declared: Mapping[Node, Values], volume: Volume) -> Bootstrap | str:
    """Takes only the voters' ids from the volume: a restored copy must not dial the original cluster."""
    controllers = {node.id for node in declared if CONTROLLER in node.roles}
    named = _named([node for node in declared if node.id in controllers], volume.hosts)
    voters = volume.voters or {node.id for node in named}
    if missing := sorted(voters - controllers):
        return (
            f"the volumes belong to a cluster whose voters have the ids {some_of(sorted(voters), 9)}, but no "
            f"controller has the id {some_of(missing)}; give the pools the replicas, roles and firstId that "
            "they had"
        )
    # Leave out the pods that a combined pool gained later. Our defaults were chosen without them too.
    initial_nodes = {node: values for node, values in declared.items() if node.id not in controllers - voters}
    bootstrap = replace(create("", initial_nodes), cluster_id=volume.cluster_id)
    return as_dynamic(bootstrap) if volume.voters == frozenset() else bootstrap


def roles_of(node: Node, bootstrap: Bootstrap) -> tuple[str, ...]:
    """A pod that a combined pool gained later is only a broker, so that scaling it adds no voter."""
    controllers = (*bootstrap.members, *addresses.items(bootstrap.facts.get(OBSERVERS)))
    if node.name in controllers or BROKER not in node.roles:
        return node.roles
    return (BROKER,)


def without_unused_controller_listener(node: Node, bootstrap: Bootstrap, values: Values) -> Values:
    """A combined pool declares one `listeners`, which Kafka would refuse on a pod that is only a broker."""
    if roles_of(node, bootstrap) == node.roles:
        return values
    declared, controllers = values["listeners"], addresses.controller_names(values)
    listeners = addresses.items(declared)
    kept = tuple(listener for listener in listeners if listener.partition(":")[0].upper() not in controllers)
    return {**values, "listeners": kept if isinstance(declared, tuple) else ",".join(kept)}


def identity(node: Node, bootstrap: Bootstrap) -> Values:
    quorum = {key: value for key, value in bootstrap.facts.items() if key in (VOTERS, BOOTSTRAP_SERVERS)}
    return {"node.id": node.id, "process.roles": tuple(sorted(roles_of(node, bootstrap))), **quorum}


def with_quorum_port(identity: Values, bootstrap: Bootstrap, values: Values) -> Values:
    """The voters, on the port of the controller listener that these values put first."""
    key = VOTERS if VOTERS in identity else BOOTSTRAP_SERVERS
    written, facts = identity.get(key), bootstrap.facts
    voters = _on_port(written, addresses.quorum_port(values), facts.get(VOTERS), facts.get(BOOTSTRAP_SERVERS))
    return identity if voters is None else {**identity, key: voters}


@lru_cache(_MOST_QUORUMS)
def _on_port(
    written: Value | None, port: int | None, first_voters: Value | None, first_servers: Value | None
) -> tuple[str, ...] | None:
    """None if they are on that port already. With no port, each keeps that of the first boot."""
    at_first_boot, before = (
        {**_voter_ports(first_voters), **_server_ports(first_servers)},
        addresses.items(written),
    )
    voters = tuple(
        f"{address}:{port or at_first_boot.get(address.partition('@')[0], own)}"
        for address, _, own in (voter.rpartition(":") for voter in before)
    )
    return None if voters == before else voters


def check_membership(node: Node, bootstrap: Bootstrap, values: Values) -> list[Finding]:
    if misnamed := list(_check_ports_in_names(values)):
        return misnamed
    if CONTROLLER not in roles_of(node, bootstrap):
        if is_dynamic(bootstrap) and node.name in bootstrap.members:
            return [Finding("spec.pools", f"{node.name} is a voter; keep the role controller in its pool")]
        return []
    if node.name not in bootstrap.members and not is_dynamic(bootstrap):
        message = (
            f"{node.name} cannot be a controller: the quorum was settled at first boot as "
            f"{', '.join(bootstrap.members)}; scale the pool {node.pool} back, and to let the quorum change, "
            f"{HOW_TO_ASK}"
        )
        return [Finding("spec.pools", message)]
    voters, servers = bootstrap.facts.get(VOTERS), bootstrap.facts.get(BOOTSTRAP_SERVERS)
    known_as = _voter_ports(voters).get(str(node.id)) or _server_ports(servers).get(node.fqdn)
    if known_as and known_as != str(controller_port(values)) and not addresses.quorum_port(values):
        message = (
            f"the quorum knows its controllers on port {known_as}; declare listeners with the "
            "controller's on it"
        )
        return [finding(message, "listeners", "controller.listener.names")]
    return []


def _check_ports_in_names(values: Values) -> Iterator[Finding]:
    for listener in addresses.listeners(values):
        if (port := addresses.port_in_name(listener.name)) and port != listener.port:
            yield finding(f"the nodes dial {listener.name} on port {port}; put it on that port", "listeners")


def controller_port(values: Values) -> int:
    listener = addresses.controller_listener(values)
    return listener.port if listener else addresses.CONTROLLER_PORT


@lru_cache(_MOST_QUORUMS)
def _voter_ports(voters: Value | None) -> Mapping[str, str]:
    """By id."""
    return {voter.partition("@")[0]: voter.rpartition(":")[2] for voter in addresses.items(voters)}


@lru_cache(_MOST_QUORUMS)
def _server_ports(servers: Value | None) -> Mapping[str, str]:
    """By host."""
    return {host: port for host, _, port in (server.rpartition(":") for server in addresses.items(servers))}


def _named(controllers: list[Node], hosts: Collection[str]) -> list[Node]:
    """Those that have one of these hosts. All of them, if the hosts are not our names for pods."""
    return [node for node in controllers if node.fqdn in hosts] or controllers


def uuid_from(seed: str) -> str:
    digest = bytearray(hashlib.sha256(seed.encode()).digest()[:16])
    digest[0] &= 0x7F  # an id that began with "-" would be read as a command-line option
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")
