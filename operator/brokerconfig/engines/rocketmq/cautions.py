"""What is valid in a broker's file, but does not fit the rest of its cluster."""

from collections.abc import Iterator, Sequence

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.addresses import NAME_SERVERS
from brokerconfig.engines.rocketmq.config.serving_rules import TLS_MODE
from brokerconfig.engines.rocketmq.roles import BROKER, MASTER_ID, NAME_SERVER, role_of
from brokerconfig.wording import counted


def about_the_port(role: str, values: Values) -> Iterator[Finding]:
    if (port := addresses.port_of(role, values)) != (usual := addresses.PORTS[role]):
        message = (
            f"the operator changes no probe and no Service, and a pod that is probed on the usual {usual} "
            f"never becomes ready; give them the port {port} too, or remove the key"
        )
        yield finding(message, addresses.port_key(role))


def about_name_servers(values: Values, nodes: Sequence[Node]) -> Iterator[Finding]:
    hosts = [host for host, _ in addresses.name_servers(values)]
    servers = [node for node in nodes if role_of(node) == NAME_SERVER]
    unnamed = [server for server in servers if not any(addresses.is_pod(host, server.fqdn) for host in hosts)]
    if unnamed and len(servers) > 1:
        message = (
            f"namesrvAddr lacks {unnamed[0].fqdn}, so that name server will have no routes; "
            "declare namesrvAddr with every name server"
        )
        yield finding(message, NAME_SERVERS)
    elif not servers and any(addresses.own_name_server(values, node.fqdn) for node in nodes):
        message = "no pool has the role nameserver, so one runs beside the brokers; their image must have it"
        yield Finding("spec.pools", message)
    elif not servers:
        message = (
            "the name servers are in no pool, so the operator neither sees routes nor deletes them; "
            "add a pool with the role nameserver"
        )
        yield finding(message, NAME_SERVERS)


def about_the_group(node: Node, values: Values, nodes: Sequence[Node]) -> Iterator[Finding]:
    ids = [other.id for other in nodes if other.group == node.group and role_of(other) == BROKER]
    if MASTER_ID not in ids and not values.get("enableControllerMode"):
        yield Finding("spec.pools", f"group {node.group} has no master; give one of its pools the firstId 0")
    copies = values.get("inSyncReplicas")
    if isinstance(copies, int) and copies > len(ids):
        message = (
            f"inSyncReplicas is {copies}, but group {node.group} has {counted(len(ids), 'broker')}; lower it"
        )
        yield finding(message, "inSyncReplicas")


def about_access(values: Values, admin: AdminAccess) -> Iterator[Finding]:
    if values.get("authenticationEnabled") and admin.auth is None:
        message = "the brokers will refuse the operator, so it can change nothing; set spec.admin.auth"
        yield finding(message, "authenticationEnabled")
    if values.get(TLS_MODE) == "enforcing" and admin.tls is None:
        message = "the broker will hang up on the operator, and be rolled back; first set spec.admin.tls"
        yield finding(message, TLS_MODE)
    if admin.auth and admin.auth.mechanism != "PLAIN":
        yield Finding(
            "spec.admin.auth.mechanism", "RocketMQ has one way to sign a request, so this is ignored"
        )
