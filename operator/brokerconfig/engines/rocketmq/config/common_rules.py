"""What neither broker can run with."""

from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.values import show
from brokerconfig.engines.rocketmq.config import traits
from brokerconfig.engines.rocketmq.config.spellings import is_endpoint, is_host
from brokerconfig.engines.settings import Settings

FAST_PORT_OFFSET = 2
_TIMER_PRECISIONS = (100, 200, 500, 1000)


def ranges(broker: Settings) -> Iterator[Finding]:
    """Again, for the values that follow from a pool and so were never read from a spec."""
    for name, value in broker.given.items():
        key = broker.catalog.find(name)
        if key and not key.sensitive and (objection := key.allowed.objection(value)):
            yield finding(f"{name} {objection}", name)


def identity(broker: Settings) -> Iterator[Finding]:
    is_slave, number = broker.get("brokerRole") == "SLAVE", broker.number("brokerId")
    if broker.on("enableControllerMode") or is_slave == (number != 0):
        return
    if is_slave:
        reason = "id 0 is its group's master; choose ASYNC_MASTER or SYNC_MASTER, or raise the pool's firstId"
    else:
        reason = (
            "a group's only master has id 0; make this broker a SLAVE, or give its pool a group of its own"
        )
    yield finding(
        f"{broker.cite('brokerRole')} does not go with brokerId {number}: outside controller mode, {reason}",
        "brokerRole",
        "brokerId",
    )


def hosts(broker: Settings) -> Iterator[Finding]:
    for name in ("brokerIP1", "brokerIP2", "bindAddress"):
        if broker.given.get(name) and not is_host(broker.text(name)):
            yield finding(
                f"{broker.cite(name)} must be one IP address or DNS name, with no port; correct it", name
            )


def endpoints(broker: Settings) -> Iterator[Finding]:
    in_controller_mode = broker.on("enableControllerMode")
    for name in ("namesrvAddr", "controllerAddr") if in_controller_mode else ("namesrvAddr",):
        items = filter(None, map(str.strip, broker.text(name).split(";")))
        if wrong := [item for item in items if not is_endpoint(item)]:
            yield finding(
                f"{name} has {show(wrong[0])}, which is not host:port with a port from 1 to 65535; "
                "write each address so, with ';' between two",
                name,
            )
    if in_controller_mode and not broker.text("controllerAddr").strip("; "):
        yield finding(
            "enableControllerMode needs controllerAddr; add a pool with the role controller, "
            "or give the controllers' remoting addresses, not their Raft ones",
            "enableControllerMode",
            "controllerAddr",
        )


def ports(broker: Settings) -> Iterator[Finding]:
    port, replication = broker.number("listenPort"), broker.get("haListenPort")
    if replication in (port, port - FAST_PORT_OFFSET):
        yield finding(
            f"{broker.cite('haListenPort')} is taken: a broker listens on {broker.cite('listenPort')} "
            f"and on its fast port, {port - FAST_PORT_OFFSET}; choose another for one of the two keys",
            "haListenPort",
            "listenPort",
        )
    elif replication is None and port == 2**16 - 1:
        yield finding(
            "haListenPort defaults to one above listenPort, which is no port; set it, or lower listenPort",
            "listenPort",
            "haListenPort",
        )


def timer_precision(broker: Settings) -> Iterator[Finding]:
    """Java would start, with another step than the one written."""
    if broker.number("timerPrecisionMs") not in _TIMER_PRECISIONS:
        yield finding(
            f"{broker.cite('timerPrecisionMs')} is no step that the timer wheel has; "
            f"choose one of {', '.join(map(str, _TIMER_PRECISIONS))}",
            "timerPrecisionMs",
        )


def dledger(broker: Settings) -> Iterator[Finding]:
    if names := [name for name in traits.DLEDGER if broker.given.get(name, False) is not False]:
        yield finding(
            f"DLedger is not supported; remove {', '.join(names)}, and for failover use enableControllerMode",
            *names,
        )


def java_name_servers(broker: Settings) -> Iterator[Finding]:
    text = broker.text("namesrvAddr").rstrip(";")
    if text and any(not item or item != item.strip() for item in text.split(";")):
        yield finding(
            f"{broker.cite('namesrvAddr')} has a space or an empty item, which this broker takes for "
            "part of an address; put only ';' between two",
            "namesrvAddr",
        )


def replica_counts(broker: Settings) -> Iterator[Finding]:
    yield from broker.check_order("minInSyncReplicas", "inSyncReplicas", "whose lower limit it is")
    yield from broker.check_order(
        "inSyncReplicas", "totalReplicas", "since a send cannot wait for more copies"
    )


def disk_ratios(broker: Settings) -> Iterator[Finding]:
    expired, forced, full = traits.SWEEP_RATIO, traits.FORCED_RATIO, traits.FULL_RATIO
    yield from broker.check_order(expired, forced, "so that expired files go before any others", strict=True)
    yield from broker.check_order(
        forced, full, "so that files are deleted before sends are refused", strict=True
    )


def authorization(broker: Settings) -> Iterator[Finding]:
    if broker.on("authorizationEnabled") and not broker.on("authenticationEnabled"):
        yield finding(
            "authorizationEnabled needs authenticationEnabled, or nothing proves who a client is; "
            "turn on both or neither",
            "authorizationEnabled",
            "authenticationEnabled",
        )


ALL = (ranges, identity, hosts, endpoints, ports, timer_precision, dledger)
# The Rust broker refuses to start with these, and Java runs with them.
TOLERATED_BY_JAVA = (replica_counts, disk_ratios, authorization)
