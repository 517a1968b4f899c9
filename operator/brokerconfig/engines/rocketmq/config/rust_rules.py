"""What only the Rust broker refuses to start with. It gives no reason itself."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.rocketmq.config import common_rules, traits
from brokerconfig.engines.rocketmq.config.catalogs import rust_tables
from brokerconfig.engines.settings import Settings

_ROOT_TABLES = ("broker", "store", "logging", "observability")
_DAY_IN_MILLISECONDS = 24 * 3600 * 1000
_TIMER_STORE_ORDERS = (
    ("payloadRecordBytes", "materializeBatchBytes"),
    ("payloadRecordBytes", "payloadBatchBytes"),
    ("payloadSegmentBytes", "payloadPartitionLiveBytes"),
    ("maxTopicPendingBytes", "maxPendingBytes"),
    ("maxTenantPendingBytes", "maxPendingBytes"),
)


def unknown_keys(broker: Settings) -> Iterator[Finding]:
    """A key that allowUnknownKeys lets through must at least have a place in the file."""
    unknown = {name for name in broker.given if broker.catalog.find(name) is None}
    for name in sorted(unknown):
        parts = name.split(".")
        tables = (".".join(parts[:length]) for length in range(1, len(parts)))
        if not name.startswith(traits.ROLE_PREFIXES) and (len(parts) == 1 or parts[0] not in _ROOT_TABLES):
            yield finding(
                f"{name} is in none of the tables {', '.join(_ROOT_TABLES)}, and this broker refuses "
                f"anything else; write its whole path, such as store.{name}",
                name,
            )
        elif name in _tables(broker.catalog) or any(t in unknown or broker.catalog.find(t) for t in tables):
            yield finding(f"{name} would make one name both a value and a table; remove it", name)


@cache
def _tables(catalog: Catalog) -> frozenset[str]:
    names = (key.name.split(".") for key in catalog)
    known = {".".join(parts[:length]) for parts in names for length in range(1, len(parts))}
    return frozenset(known | {table[:-1] for table in rust_tables(catalog.version)})


def replication(broker: Settings) -> Iterator[Finding]:
    waiting = {
        "brokerRole": broker.get("brokerRole") == "SYNC_MASTER",
        "allAckInSyncStateSet": broker.on("allAckInSyncStateSet"),
        "minInSyncReplicas": broker.number("minInSyncReplicas") > 1,
    }
    yield from _positive(broker, "slaveTimeout", *(name for name, waits in waiting.items() if waits))
    judging = filter(broker.on, ("enableControllerMode", "enableAutoInSyncReplicas"))
    yield from _positive(broker, "haMaxTimeSlaveNotCatchup", *judging)
    heartbeat = "controllerHeartBeatTimeoutMills"
    if broker.on("enableControllerMode") and not 0 <= broker.number(heartbeat) <= _DAY_IN_MILLISECONDS:
        yield finding(
            f"{broker.cite(heartbeat)} must be from 0 to 24h in controller mode; bring it within that",
            heartbeat,
            "enableControllerMode",
        )


def storage(broker: Settings) -> Iterator[Finding]:
    yield from _positive(broker, "transientStorePoolSize", *filter(broker.on, ["transientStorePoolEnable"]))
    if broker.get("flushDiskType") == "ASYNC_FLUSH":
        for name in ("CommitLogLeastPages", "ConsumeQueueLeastPages", "ConsumeQueueThoroughInterval"):
            yield from _positive(broker, f"flush{name}", "flushDiskType")
    if "storePathCommitLog" in broker.given and not re.search(r"[^,\s]", broker.text("storePathCommitLog")):
        yield finding(
            "storePathCommitLog names no directory; give one, or remove the key", "storePathCommitLog"
        )


def timers(broker: Settings) -> Iterator[Finding]:
    yield from broker.check_order("maxMessageSize", "timerPipelineQueueBytes", "which must hold one message")
    yield from broker.check_order(
        "timerRetryInitialBackoffMs", "timerRetryMaxBackoffMs", "up to which it grows"
    )
    for part, whole in _TIMER_STORE_ORDERS:
        yield from broker.check_order(
            f"timerStoreConfig.{part}", f"timerStoreConfig.{whole}", "which must hold it"
        )


def security(broker: Settings) -> Iterator[Finding]:
    switches = list(filter(broker.on, ("authenticationEnabled", "authorizationEnabled")))
    if switches and broker.get("authConfigPath") == "":
        yield finding(
            f"{switches[0]} needs authConfigPath, where users and rules are kept; give it, or remove the key",
            "authConfigPath",
            *switches,
        )
    if broker.on("tls.enable") and not broker.on("tls.test.mode.enable"):
        yield from _needs(broker, "tls.enable", "tls.server.certPath", "tls.server.keyPath")


def maintenance(broker: Settings) -> Iterator[Finding]:
    if not broker.on("maintenanceEnabled"):
        return
    checkpoints, digest = "maintenanceCheckpointRoot", "maintenancePolicySha256"
    policy = ("aclFile", "maintenancePolicyPath", "maintenancePolicyVersion", checkpoints)
    yield from _needs(broker, "maintenanceEnabled", "authenticationEnabled", "authorizationEnabled", *policy)
    if not re.fullmatch(r"[0-9a-f]{64}", broker.text(digest)):
        yield finding(
            f"maintenanceEnabled needs {digest}; give the policy file's SHA-256 in 64 lower-case hex digits",
            digest,
            "maintenanceEnabled",
        )
    one, other = (PurePosixPath(broker.text(name)) for name in (checkpoints, "broker.storePathRootDir"))
    if one.parts and other.parts and (one.is_relative_to(other) or other.is_relative_to(one)):
        yield finding(
            f"{broker.cite(checkpoints)} overlaps {broker.cite('broker.storePathRootDir')}; "
            "choose a directory beside it",
            checkpoints,
            "broker.storePathRootDir",
        )


def telemetry(broker: Settings) -> Iterator[Finding]:
    signals = (f"observability.{signal}.exporter" for signal in ("metrics", "traces", "logs"))
    exporters = [name for name in signals if broker.get(name) == "otlp_grpc"]
    endpoint, protocol = "observability.otlp.endpoint", "observability.otlp.protocol"
    if exporters and broker.get(endpoint) == "":
        yield finding(f"{broker.cite(exporters[0])} needs {endpoint}; name a collector", endpoint, *exporters)
    if exporters and broker.get(protocol) not in (None, "grpc"):
        yield finding(f"{broker.cite(protocol)} is not implemented; set it to grpc", protocol, *exporters)


def name_server(server: Settings) -> Iterator[Finding]:
    cache_key = f"{traits.NAME_SERVER_PREFIX}namesrvRouteResponseCacheMax"
    yield from server.check_order(
        f"{cache_key}SingleResponseBytes", f"{cache_key}Bytes", "which must hold it"
    )


def _positive(broker: Settings, name: str, *because: str) -> Iterator[Finding]:
    if because and broker.number(name) == 0:
        yield finding(f"{name} must not be 0 with {broker.cite(because[0])}; raise it", name, *because)


def _needs(broker: Settings, switch: str, *names: str) -> Iterator[Finding]:
    if missing := [name for name in names if not broker.get(name)]:
        yield finding(
            f"{switch} needs {', '.join(missing)}; set what is missing, or turn it off", switch, *missing
        )


ALL = (
    unknown_keys,
    common_rules.replica_counts,
    replication,
    storage,
    common_rules.disk_ratios,
    timers,
    common_rules.authorization,
    security,
    maintenance,
    telemetry,
    name_server,
)
