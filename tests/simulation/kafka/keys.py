"""The keys that the modelled Kafka acts on. It holds all values as text, and uses no catalog."""

MIN_ISR = "min.insync.replicas"
RETENTION = "log.retention.ms"

THREAD_POOLS = {"num.io.threads": "8", "num.replica.fetchers": "1"}
LIVE = {
    **THREAD_POOLS,
    MIN_ISR: "1",
    "compression.type": "producer",
    "log.cleaner.dedupe.buffer.size": "134217728",
    RETENTION: "604800000",
    "max.connections": "2147483647",
    "max.connections.per.ip.overrides": "",
    "message.max.bytes": "1048588",
}
RESTART = {
    "auto.create.topics.enable": "true",
    "broker.heartbeat.interval.ms": "2000",
    "broker.rack": None,
    "controller.quorum.request.timeout.ms": "2000",
    "log.cleaner.enable": "true",
    "num.partitions": "1",
    "queued.max.requests": "500",
    "replica.selector.class": None,
    "replica.socket.timeout.ms": "30000",
    "ssl.client.auth": "none",
}
DEFAULTS = LIVE | RESTART
EMPTY_BY_DEFAULT = [key for key, default in LIVE.items() if default == ""]

EDITED_IN = "queued.max.requests"
"""The key that an edit of the ConfigMap adds."""

CRASHES = {"replica.selector.class": "no.Such"}
HANGS = {"controller.quorum.request.timeout.ms": 1}
STAYS_FENCED = {"broker.heartbeat.interval.ms": 8999}
STOPS_A_START = {"log.cleaner.dedupe.buffer.size": 8_000_000_000}
REFUSED = {"max.connections": 1313}
TURNS_CLIENTS_AWAY = {"max.connections": 60}
BAD = CRASHES | HANGS | STAYS_FENCED | STOPS_A_START | REFUSED | TURNS_CLIENTS_AWAY

SHUTS_OUT_FOLLOWERS = {"ssl.client.auth": "required"}
"""It starts and catches up, but no follower can fetch from it."""
CANNOT_FETCH = {"replica.socket.timeout.ms": 501}
"""It registers and is unfenced, but copies nothing from its leaders."""
FAILS_LATE = {"queued.max.requests": 2_000_000_000}
"""It serves for a few seconds, and then runs out of memory."""

CRASHING_IMAGE = "kafka:broken"
LEAKING_IMAGE = "kafka:leaky"
HANGING_IMAGE = "kafka:stuck"


def text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def has(values, setting):
    return all(values.get(key) == text(value) for key, value in setting.items())


def restart_part(values):
    return {key: values.get(key, default) for key, default in RESTART.items()}
