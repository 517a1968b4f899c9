"""The members of the etcd quorum, which FluxMQ can neither add to nor take from."""

import hashlib
from collections.abc import Mapping

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.fluxmq.config.rules import CLUSTERED
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import Report

NODE_ID = "cluster.node_id"
MEMBERS = "cluster.etcd.initial_cluster"
PEER_PORT = 2380
POD_IP = "$(POD_IP)"
"""Filled in by start.sh: etcd listens on no host name, and tells its peers the address that it listens on."""


def create(seed: str, declared: Mapping[Node, Values]) -> Bootstrap:
    members = [node for node, values in declared.items() if values.get(CLUSTERED, True)]
    return Bootstrap(
        cluster_id=hashlib.sha256(seed.encode()).hexdigest()[:16],
        members=tuple(node.name for node in members),
        facts={MEMBERS: tuple(f"{node.name}=http://{node.fqdn}:{PEER_PORT}" for node in members)},
    )


def adopt(declared: Mapping[Node, Values], running: Report) -> Bootstrap:
    """Only a process on our file has a cluster id, so only such a process is passed here."""
    facts = {MEMBERS: running.started.get(MEMBERS, ())}
    return Bootstrap(running.cluster_id, tuple(hosts(facts)), facts)


def hosts(values: Values) -> dict[str, str]:
    """The members' hosts, by name."""
    members = values.get(MEMBERS)
    pairs = (member.partition("=http://") for member in (members if isinstance(members, tuple) else ()))
    return {name: address.rpartition(":")[0] for name, _, address in pairs}


def identity(node: Node, bootstrap: Bootstrap) -> Values:
    return {
        NODE_ID: node.name,
        MEMBERS: bootstrap.facts[MEMBERS],
        "cluster.etcd.bind_addr": f"{POD_IP}:{PEER_PORT}",
        "cluster.etcd.bootstrap": True,
    }


def check_membership(node: Node, bootstrap: Bootstrap, values: Values) -> list[Finding]:
    if not values.get(CLUSTERED, True) or node.name in bootstrap.members:
        return []
    message = (
        f"{node.name} cannot join: FluxMQ's members were settled at first boot as "
        f"{', '.join(bootstrap.members) or 'none'}; scale the pool {node.pool} back"
    )
    return [finding(message, CLUSTERED)]
