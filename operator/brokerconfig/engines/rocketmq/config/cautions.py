"""What a broker starts with, but is unlikely to be meant."""

from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.rocketmq.config import common_rules, traits
from brokerconfig.engines.settings import Settings

# Values that need a cargo feature which the official image lacks. It has tls and the three otlp ones.
_FEATURES = {
    ("storeType", "RocksDB"): "rocksdb_store",
    ("timerStoreMode", "extended_timeline"): "extended_timeline",
    ("observability.metrics.exporter", "prometheus"): "prometheus",
}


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
JAVA = (
    *_BOTH,
    common_rules.replica_counts,
    common_rules.disk_ratios,
    common_rules.authorization,
    java_timer_wheel,
)
