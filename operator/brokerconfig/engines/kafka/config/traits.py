"""What we know of Kafka's keys that its jars do not say."""

import re
from typing import Any

from brokerconfig.catalog.keys import Direction, Synonym
from brokerconfig.catalog.units import Unit
from brokerconfig.engines.kafka.config.addresses import LISTENER, LISTENER_FORM, LISTENER_NAME

DERIVED = {
    "broker.id",
    "controller.quorum.bootstrap.servers",
    "controller.quorum.voters",
    "node.id",
    "process.roles",
}

# A group or a transaction is found by its hash modulo the partition count of its internal topic.
FIXED = {
    "log.dir",
    "log.dirs",
    "metadata.log.dir",
    "offsets.topic.num.partitions",
    "share.coordinator.state.topic.num.partitions",
    "transaction.state.log.num.partitions",
}

# Kafka calls these dynamic, but on an existing listener it refuses most changes or ignores them.
NEVER_LIVE = re.compile(
    r"(advertised\.)?listeners|listener\.security\.protocol\.map|principal\.builder\.class"
    r"|config\.providers|(ssl|sasl)\..+"
)

# The exception: a listener does reload its key and trust stores.
LIVE_SECRET = re.compile(
    r"listener\.name\.[a-z0-9_-]+\.ssl\."
    r"(keystore\.(key|certificate\.chain|password)|key\.password|truststore\.(certificates|password))"
)

# Our own spelling for a logger's level. It is no key of Kafka's, and enters no file.
LOGGER_PREFIX = "log4j.logger."
LOG_LEVELS = ("FATAL", "ERROR", "WARN", "INFO", "DEBUG", "TRACE")

# A rate limits only the replicas that a topic lists under this key.
THROTTLED_REPLICAS = {
    f"{side}.replication.throttled.rate": f"{side}.replication.throttled.replicas"
    for side in ("leader", "follower")
}

# Dynamic in every version, though only 4.3 and later list them so.
THROTTLE_RATES = {*THROTTLED_REPLICAS, "replica.alter.log.dirs.io.max.bytes.per.second"}

MIN_IN_SYNC = "min.insync.replicas"
# With eligible leader replicas, a cluster's default since 4.1, a value for one broker is refused.
# Kafka 3 has none of those.
CLUSTER_ONLY = {MIN_IN_SYNC}

# A valid value of these can stop a node from serving, so one node tries it first. Each has the
# direction in which a change is harmless.
NEEDS_CANARY = {
    "log.cleaner.dedupe.buffer.size": Direction.LOWERING,
    "log.cleaner.io.buffer.size": Direction.LOWERING,
    "max.connection.creation.rate": Direction.RAISING,
    "max.connections": Direction.RAISING,
    "max.connections.per.ip": Direction.RAISING,
    "max.connections.per.ip.overrides": None,
    "message.max.bytes": Direction.RAISING,
    "metric.reporters": None,
}

# These bind the controller listener too. As a cluster default they would reach every voter at once, and
# with the quorum lost nothing could remove them from the metadata log. So each node gets its own value.
BINDS_THE_QUORUM = {name for name in NEEDS_CANARY if name.startswith("max.connection")}

# To the active controller: for the metadata log, heartbeats, forwarded requests, ISR changes, directory
# assignments and a controller's registration.
CONNECTIONS_PER_NODE = 6
# What one node, or the operator, may have open to another.
LEAST_CONNECTIONS = 10

# What a node logs when it reports a new value but could not act on it, as when its cleaner finds no memory.
LIVE_ERROR = r"java\.lang\.OutOfMemoryError.*|Per-broker configs of \d+ could not be applied.*"

STEPPED = {
    "background.threads",
    "log.cleaner.threads",
    "num.io.threads",
    "num.network.threads",
    "num.recovery.threads.per.data.dir",
    "num.replica.fetchers",
    "remote.log.manager.copier.thread.pool.size",
    "remote.log.manager.expiration.thread.pool.size",
    "remote.log.manager.follower.thread.pool.size",
    "remote.log.reader.threads",
}

# Doubling would reach any size in moments, and use up the threads of every node.
MOST_THREADS = 1024

PROTECTS_DATA = re.compile(
    r"(log\.)?(local\.)?retention\.(ms|minutes|hours|bytes)"
    r"|(log\.)?cleanup\.policy"
    r"|(log\.cleaner\.)?(delete\.retention|(min|max)\.compaction\.lag)\.ms"
    r"|log\.cleaner\.enable|offsets\.retention\.minutes"
    r"|remote\.(storage\.enable|log\.(copy\.disable|delete\.on\.disable|storage\.system\.enable))"
)

LOADS_CODE = re.compile(
    r".+\.(class|class\.name|class\.path|reporters|assignors|providers?|location|file|url|cmd)"
    r"|sasl\.jaas\.config|log\.dirs?|metadata\.log\.dir"
)

_MINUTE = 60_000
_HOUR = 60 * _MINUTE
SYNONYMS = {
    "log.dirs": (Synonym("log.dir"),),
    "log.retention.ms": (Synonym("log.retention.minutes", _MINUTE), Synonym("log.retention.hours", _HOUR)),
    "log.roll.jitter.ms": (Synonym("log.roll.jitter.hours", _HOUR),),
    "log.roll.ms": (Synonym("log.roll.hours", _HOUR),),
}

# Not synonyms, since both keys of a pair may be set and to different values.
INHERITS = {
    "log.flush.interval.ms": "log.flush.scheduler.interval.ms",
    "remote.log.manager.follower.thread.pool.size": "remote.log.manager.thread.pool.size",
}

SUPER_USERS = "super.users"

# Read by the broker or by classes that ship with it, yet not in its definitions (the first: before 4.2).
UNDECLARED: dict[str, dict[str, Any]] = {
    "config.providers": {"type": "list", "default": []},
    "allow.everyone.if.no.acl.found": {"type": "boolean", "default": False},
    "metrics.jmx.exclude": {"type": "string"},
    "metrics.jmx.include": {"type": "string"},
    SUPER_USERS: {"type": "string"},
}

# Laid over the generated entries. Text with commas becomes a list in all versions, so that neither a
# blank nor a change of version looks like an edit. The ranges shut out what parses and then stops a broker.
CORRECTIONS: dict[str, dict[str, Any]] = {
    "advertised.listeners": {"type": "list", "empty": False, "form": "listener"},
    "broker.heartbeat.interval.ms": {"min": 1},
    "broker.session.timeout.ms": {"min": 1},
    "controller.listener.names": {"type": "list", "empty": False, "form": "listener name"},
    "controller.quorum.election.timeout.ms": {"min": 1},
    "controller.quorum.fetch.timeout.ms": {"min": 1},
    "controller.quorum.request.timeout.ms": {"min": 1},
    "default.replication.factor": {"min": 1, "max": 32767},
    "early.start.listeners": {"type": "list", "form": "listener name"},
    "listener.security.protocol.map": {"type": "list", "empty": False, "form": "protocol mapping"},
    "listeners": {"type": "list", "empty": False, "form": "listener"},
    "log.cleaner.io.buffer.load.factor": {"min": 0.01, "max": 0.99},
    "log.cleaner.io.buffer.size": {"min": 1024},
    "log.cleaner.io.max.bytes.per.second": {"min": 1024},
    "log.cleaner.threads": {"min": 1},
    "log.cleanup.policy": {"ordered": False},
    "log.dir": {"type": "list", "empty": False},
    "log.dirs": {"type": "list", "empty": False},
    "log.flush.interval.ms": {"min": 0},
    "log.index.size.max.bytes": {"min": 1024},
    "log.message.timestamp.before.max.ms": {"min": 1000},
    "log.retention.ms": {"min": 1, "also": [-1]},
    "log.roll.jitter.ms": {"min": 0},
    "log.roll.ms": {"min": 1000},
    "max.connection.creation.rate": {"min": 1},
    "max.connections": {"min": LEAST_CONNECTIONS},
    "max.connections.per.ip": {"min": LEAST_CONNECTIONS},
    "max.connections.per.ip.overrides": {"type": "list", "form": "host and count"},
    "max.decompressed.message.bytes": {"min": 1024},
    "message.max.bytes": {"min": 1024},
    "metadata.log.dir": {"empty": False},
    "metrics.recording.level": {"choices": ["DEBUG", "INFO", "TRACE"]},
    "num.replica.fetchers": {"min": 1},
    "offsets.commit.required.acks": {"min": -1},
    "offsets.topic.compression.codec": {"min": 0, "max": 4},
    "producer.id.expiration.ms": {"min": 1000},
    "share.coordinator.snapshot.update.records.per.snapshot": {"max": 500},
    "share.coordinator.state.topic.compression.codec": {"min": 0, "max": 4},
}

# Below these a topic takes no writes, as below the broker's key that each inherits from.
TOPIC_CORRECTIONS: dict[str, dict[str, Any]] = {
    "cleanup.policy": CORRECTIONS["log.cleanup.policy"],
    "max.decompressed.message.bytes": CORRECTIONS["max.decompressed.message.bytes"],
    "max.message.bytes": CORRECTIONS["message.max.bytes"],
    "message.timestamp.before.max.ms": CORRECTIONS["log.message.timestamp.before.max.ms"],
    "segment.index.bytes": CORRECTIONS["log.index.size.max.bytes"],
}

DEAD_LETTER_TOPIC = "errors.deadletterqueue.topic.name"

# A pattern, and the same in words.
FORMS = {
    "class": (r"[A-Za-z_$][\w$]*(\.[A-Za-z_$][\w$]*)*", "the full name of a Java class"),
    "host and count": (r"[0-9A-Za-z%._:-]+:[0-9]{1,9}", "host:count, such as 10.0.0.7:200"),
    "listener": (LISTENER.pattern, LISTENER_FORM),
    # Kafka puts the names of listeners in upper case, and then compares these with them as they are.
    "listener name": (r"[A-Z0-9_.-]+", "a listener's name in upper case"),
    "offset reset": (
        r"earliest|latest|by_duration:P(?=[0-9T])([0-9]+D)?(T(?=[0-9])([0-9]+H)?([0-9]+M)?([0-9]+(\.[0-9]{1,9})?S)?)?",
        "earliest, latest, or by_duration: and a time in ISO 8601, such as by_duration:PT12H",
    ),
    "protocol mapping": (
        rf"{LISTENER_NAME} *: *(?ai:PLAINTEXT|SSL|SASL_PLAINTEXT|SASL_SSL)",
        "NAME:PROTOCOL, with PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL as the protocol",
    ),
    "release": (
        r"[0-3]\.[0-9]+(\.[0-9]+)*(-IV[0-9])?",
        'a release of Kafka in quotes, such as "3.9" or "3.9-IV0"',
    ),
    "replicas": (r"\*|[0-9]{1,9}:[0-9]{1,9}", "partition:broker, such as 0:1, or *"),
}

# Keys of Kafka 3 that are still in many files.
GONE = re.compile(
    r"zookeeper\..+|inter\.broker\.protocol\.version|(log\.)?message\.format\.version"
    r"|(log\.)?message\.(downconversion\.enable|timestamp\.difference\.max\.ms)"
    r"|broker\.id\.generation\.enable|reserved\.broker\.max\.id|control\.plane\.listener\.name"
    r"|leader\.imbalance\.per\.broker\.percentage|offsets\.commit\.required\.acks"
)

_UNITS = (
    (r".+\.(bytes\.per\.second|throttled\.rate)", Unit.BYTES_PER_SECOND),
    (r".+\.(ms|millis|min\.time\.before\.relogin)", Unit.MILLISECONDS),
    (r".+\.(seconds|secs)", Unit.SECONDS),
    (r".+\.minutes", Unit.MINUTES),
    (r".+\.hours", Unit.HOURS),
    (r".+\.(bytes(\..+)?|buffer\.size|receive\.size)", Unit.BYTES),
)


def unit_of(name: str) -> Unit | None:
    return next((unit for pattern, unit in _UNITS if re.fullmatch(pattern, name)), None)
