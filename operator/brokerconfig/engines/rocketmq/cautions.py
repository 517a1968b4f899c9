"""What is valid in a broker's file, but is unlikely to be meant, or does not fit its cluster."""

from collections.abc import Iterator, Sequence

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.addresses import NAME_SERVERS
from brokerconfig.engines.rocketmq.config import common_rules, traits
from brokerconfig.engines.rocketmq.config.serving_rules import TLS_MODE
from brokerconfig.engines.rocketmq.roles import BROKER, MASTER_ID, NAME_SERVER, role_of
from brokerconfig.engines.settings import Settings
from brokerconfig.wording import counted

# Values that need a cargo feature which the official image lacks. It has tls and the three otlp ones.
_FEATURES = {
    ("storeType", "RocksDB"): "rocksdb_store",
    ("timerStoreMode", "extended_timeline"): "extended_timeline",
    ("observability.metrics.exporter", "prometheus"): "prometheus",
}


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


def clamped_ratios(broker: Settings) -> Iterator[Finding]:
    for name, (low, high) in traits.DISK_RATIO_RANGES.items():
        if (runs := min(max(broker.number(name), low), high)) != broker.number(name):
            yield finding(f"{broker.cite(name)} acts as {runs}; choose a value from {low} to {high}", name)


def retention(broker: Settings) -> Iterator[Finding]:
    if broker.number("deleteFileBatchMax") == 0:
        yield finding(
            f"with {broker.cite('deleteFileBatchMax')} expired commit logs are never deleted; set it to 10",
            "deleteFileBatchMax",
        )


def message_size(broker: Settings) -> Iterator[Finding]:
    if broker.number("maxMessageSize") > broker.number("mappedFileSizeCommitLog"):
        yield finding(
            f"{broker.cite('maxMessageSize')} exceeds {broker.cite('mappedFileSizeCommitLog')}, and a "
            "message must fit in one file; lower the first",
            "maxMessageSize",
            "mappedFileSizeCommitLog",
        )


def acknowledgements(broker: Settings) -> Iterator[Finding]:
    if broker.on("enableControllerMode"):
        return
    role, copies = broker.get("brokerRole"), broker.number("inSyncReplicas")
    if role == "ASYNC_MASTER" and copies > 1:
        yield finding(
            f"{broker.cite('inSyncReplicas')} protects nothing on an ASYNC_MASTER, which waits for no slave; "
            "set brokerRole to SYNC_MASTER, or remove it",
            "inSyncReplicas",
            "brokerRole",
        )
    elif role == "SYNC_MASTER" and copies == 1 and not broker.on("allAckInSyncStateSet"):
        yield finding(
            f"{broker.cite('brokerRole')} waits for no slave, since the master counts among "
            f"{broker.cite('inSyncReplicas')}; raise that and totalReplicas to 2",
            "brokerRole",
            "inSyncReplicas",
        )


def unused_controller(broker: Settings) -> Iterator[Finding]:
    if broker.text("controllerAddr") and not broker.on("enableControllerMode"):
        yield finding(
            "controllerAddr does nothing without enableControllerMode; set both or neither",
            "controllerAddr",
            "enableControllerMode",
        )


def rust_index(broker: Settings) -> Iterator[Finding]:
    if not broker.on("messageIndexEnable"):
        yield finding(
            "once it has stored a message without messageIndexEnable, this broker refuses to turn that on "
            "again while it runs",
            "messageIndexEnable",
        )


def rust_features(broker: Settings) -> Iterator[Finding]:
    for (name, value), feature in _FEATURES.items():
        if broker.get(name) == value:
            yield finding(
                f"{broker.cite(name)} needs a broker built with the cargo feature {feature}, "
                "which the official image lacks; check yours",
                name,
            )


def rust_unknown_keys(broker: Settings) -> Iterator[Finding]:
    for name in broker.given:
        if broker.catalog.find(name) is None and not name.startswith(traits.ROLE_PREFIXES):
            yield finding(
                f"{name} is unknown to {broker.catalog.title}, which then refuses to start; "
                "keep it only for a build that has it",
                name,
            )


def java_timer_wheel(broker: Settings) -> Iterator[Finding]:
    if not broker.on("timerWheelEnable"):
        yield finding(
            "without timerWheelEnable this broker answers the deletion of a topic with an error, "
            "though it deletes it; leave it on if you delete topics",
            "timerWheelEnable",
        )


_BOTH = (clamped_ratios, retention, message_size, acknowledgements, unused_controller)
RUST = (*_BOTH, rust_index, rust_features, rust_unknown_keys)
JAVA = (*_BOTH, *common_rules.TOLERATED_BY_JAVA, java_timer_wheel)
