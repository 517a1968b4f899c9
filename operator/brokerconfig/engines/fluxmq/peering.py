"""Where the nodes find each other, and what they must agree on to talk."""

from collections.abc import Mapping

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.advertised import Address
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.rules import CLUSTERED, RAFT
from brokerconfig.engines.nodes import Node, Values

_TRANSPORT = "cluster.transport"
_TRANSPORT_TLS = f"{_TRANSPORT}.tls_enabled"
_RAFT_ADDRESS = "cluster.raft.bind_addr"


def advertised(node: Node, values: Values) -> list[Address]:
    if not values.get(CLUSTERED, True):
        return []
    own_names = {f"cluster.transport.peers.{node.name}": node.fqdn}
    if values.get(RAFT):
        own_names |= {_RAFT_ADDRESS: "$(POD_FQDN)", f"cluster.raft.peers.{node.name}": node.fqdn}
    parts = {key: str(values.get(key, "")).rpartition(":") for key in own_names}
    return [
        Address(key, host.strip("[]"), int(port), f"{own_names[key]}:{port}")
        for key, (host, _, port) in parts.items()
        if host and port.isdecimal() and "$" not in host
    ]


def check_peers(node: Node, values: Values, others: Mapping[Node, Values]) -> list[Finding]:
    """By default a node dials its peers on the port that it binds itself."""
    sections = [_TRANSPORT, *(["cluster.raft"] if values.get(RAFT) else [])]
    findings = []
    for section in sections if values.get(CLUSTERED, True) else ():
        bound, listed = f"{section}.bind_addr", f"{section}.peers.{node.name}"
        port = str(broker_catalog().effective(bound, values)).rpartition(":")[2]
        for other, theirs in others.items():
            host, _, dialled = str(theirs.get(listed, "")).rpartition(":")
            # Another host may be a Service, which can forward any port.
            if other != node and host == node.fqdn and dialled != port:
                message = (
                    f"{node.name} binds the port {port}, and {other.name} would dial it on {dialled}; "
                    f"give every node the same {bound}, or declare {listed} with that port"
                )
                findings.append(finding(message, bound, listed))
                break
    return findings


def check_mixed(values: Values, peer: Values) -> list[Finding]:
    running = bool(peer.get(_TRANSPORT_TLS))
    if not values.get(CLUSTERED, True) or bool(values.get(_TRANSPORT_TLS)) == running:
        return []
    message = (
        f"changing {_TRANSPORT_TLS} would split the cluster in mid-roll, since a node has one transport; "
        f"keep it {str(running).lower()}, or install a new cluster and move the clients to it"
    )
    return [finding(message, _TRANSPORT_TLS)]
