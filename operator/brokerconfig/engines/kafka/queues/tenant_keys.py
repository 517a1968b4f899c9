"""Which topic keys a tenant may set. All topics share the brokers' disks, memory and threads."""

from collections.abc import Iterator
from typing import NamedTuple

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.values import Value, show
from brokerconfig.engines.nodes import Values

_MIB = 2**20
_MINUTE = 60_000
_MANY_FILES = "small segments use up the broker's open files and memory maps"
_COMPRESSION = "compression runs on the threads that serve every topic"
_THROTTLE = "the topic would use up the replication throttle that every reassignment shares"


class Bounds(NamedTuple):
    lowest: float | None
    highest: float | None
    reason: str


BOUNDED = {
    "segment.ms": Bounds(10 * _MINUTE, None, _MANY_FILES),
    # A compacted topic closes its segment at this age too.
    "max.compaction.lag.ms": Bounds(10 * _MINUTE, None, _MANY_FILES),
    # The jitter is subtracted from either age. The bound also keeps tenants from forging the note in
    # reassignment.py.
    "segment.jitter.ms": Bounds(None, _MINUTE, _MANY_FILES),
    "segment.bytes": Bounds(16 * _MIB, None, _MANY_FILES),
    "segment.index.bytes": Bounds(
        _MIB, 16 * _MIB, "an index is mapped whole, and a full one ends its segment"
    ),
    "index.interval.bytes": Bounds(
        1024, _MIB, "a dense index ends its segment, and a sparse one slows fetches"
    ),
    "file.delete.delay.ms": Bounds(None, 60 * _MINUTE, "deleted segments stay on the disk for that long"),
    "min.cleanable.dirty.ratio": Bounds(0.01, None, "all topics share the log cleaner"),
    "max.message.bytes": Bounds(None, 16 * _MIB, "a batch is held whole in the broker's heap"),
    "compression.gzip.level": Bounds(None, 9, _COMPRESSION),
    "compression.lz4.level": Bounds(None, 9, _COMPRESSION),
    "compression.zstd.level": Bounds(None, 9, _COMPRESSION),
}

FORBIDDEN = {
    "leader.replication.throttled.replicas": _THROTTLE,
    "follower.replication.throttled.replicas": _THROTTLE,
    "message.downconversion.enable": "converting for old clients takes the broker's heap",
    "message.format.version": "converting to an old format takes the broker's heap",
    "preallocate": "each empty partition would take a whole segment of the disk",
    "max.decompressed.message.bytes": "it protects the broker's heap",
}

FREE = {
    "cleanup.policy",
    "compression.type",
    "delete.retention.ms",
    "errors.deadletterqueue.group.enable",
    "flush.messages",
    "flush.ms",
    "local.retention.bytes",
    "local.retention.ms",
    "message.timestamp.after.max.ms",
    "message.timestamp.before.max.ms",
    "message.timestamp.difference.max.ms",
    "message.timestamp.type",
    "min.compaction.lag.ms",
    "min.insync.replicas",
    "remote.copy.lag.bytes",
    "remote.copy.lag.ms",
    "remote.log.copy.disable",
    "remote.log.delete.on.disable",
    "remote.storage.enable",
    "retention.bytes",
    "retention.ms",
    "unclean.leader.election.enable",
}


def check_tenant(values: Values) -> Iterator[Finding]:
    """A key that is in none of the three tables is refused, so a new catalog opens nothing by itself."""
    for key, value in values.items():
        if key in BOUNDED:
            yield from _check_bounds(key, value, BOUNDED[key])
        # An empty list and false turn a forbidden feature off.
        elif key not in FREE and value != () and value is not False:
            reason = FORBIDDEN.get(key, "it may affect other topics")
            yield finding(f"only the cluster's namespace may set it, since {reason}; remove it", key)


def _check_bounds(key: str, value: Value, bounds: Bounds) -> Iterator[Finding]:
    assert isinstance(value, int | float), key
    if bounds.lowest is not None and value < bounds.lowest:
        fix = f"{bounds.lowest} or more"
    elif bounds.highest is not None and value > bounds.highest:
        fix = f"{bounds.highest} or less"
    else:
        return
    message = f"only the cluster's namespace may set {show(value)}, since {bounds.reason}; write {fix}"
    yield finding(message, key)
