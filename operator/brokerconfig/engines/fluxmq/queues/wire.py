"""A queue's keys in the two forms in which a node shows them: its API's, and its store's."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from brokerconfig.catalog.values import INT64_MAX, Value
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import UNLIMITED

Json = Mapping[str, Any]

AGED = "(has a maximum age)"
"""The API shows the time to live in place of a maximum age that is not set."""

_LIMITS = {keys.MAX_BYTES: "maxBytes", keys.MAX_MESSAGES: "minMessages"}


def from_api(queue: Json) -> dict[str, Value]:
    config = queue.get("config", {})
    retention, replication = config.get("retention", {}), config.get("replication", {})
    age = _nanoseconds(retention.get("maxAge", "0s"))
    limits = {key: int(retention.get(field, 0)) for key, field in _LIMITS.items()}
    return {
        keys.TOPICS: tuple(sorted(set(queue.get("topics", ())))),
        keys.MAX_AGE: keys.age_of(age // durations.MILLISECOND or UNLIMITED),
        AGED: age % 1000 == 1,
        **{key: UNLIMITED if limit in (0, INT64_MAX) else limit for key, limit in limits.items()},
        "limits.max_message_size": int(config.get("maxMessageSize", 0)),
        keys.REPLICATED: bool(replication.get("enabled")),
        "replication.mode": "async" if replication.get("mode") == "REPLICATION_MODE_ASYNC" else "sync",
        "replication.ack_timeout": durations.spell(_nanoseconds(replication.get("ackTimeout", "0s"))),
        "replication.min_in_sync_replicas": int(replication.get("minInSyncReplicas", 0)),
    }


def with_store(queue: Json, stored: Json) -> dict[str, Value] | None:
    """None if the two are not of the same moment."""
    values = from_api(queue)
    age, shown = stored["Retention"]["RetentionTime"], queue.get("config", {}).get("retention", {})
    if (age or stored["MessageTTL"]) != _nanoseconds(shown.get("maxAge", "0s")):
        return None
    if set(stored["Topics"] or ()) != set(queue.get("topics", ())):
        return None
    for key, path in keys.STORED_AS.items():
        section, _, field = path.rpartition(".")
        value = (stored[section] if section else stored)[field]
        values.setdefault(key, durations.spell(value) if key in keys.STORED_TIMES else value)
    return values | {AGED: age > 0, keys.DURABILITY: stored["AckDurability"].strip().lower()}


def to_api(values: Values, replicas: int, tagged: bool) -> dict[str, Any]:
    """`replicas` is 0 for a queue that is not replicated.

    A `tagged` age is a nanosecond longer. That tells it from a time to live where the store is not seen.
    """
    retention = {
        # The API ignores a zero, so a limit cannot be cleared.
        field: str(INT64_MAX if values[key] == UNLIMITED else values[key])
        for key, field in _LIMITS.items()
        if key in values
    }
    if keys.MAX_AGE in values:
        retention["maxAge"] = _seconds(values[keys.MAX_AGE], extra=int(tagged))
    config: dict[str, Any] = {"retention": retention}
    if "limits.max_message_size" in values:
        config["maxMessageSize"] = values["limits.max_message_size"]
    if any(key.startswith("replication.") for key in values):
        replication: dict[str, Any] = {"enabled": replicas > 0, "replicationFactor": replicas}
        config["replication"] = replication
        if mode := values.get("replication.mode"):
            replication["mode"] = f"REPLICATION_MODE_{str(mode).upper()}"
        if timeout := values.get("replication.ack_timeout"):
            replication["ackTimeout"] = _seconds(timeout)
        replication["minInSyncReplicas"] = values.get("replication.min_in_sync_replicas", 0)
    return config


def _nanoseconds(text: str) -> int:
    return max(0, int(Decimal(text.removesuffix("s")) * durations.SECOND))


def _seconds(time: Value, extra: int = 0) -> str:
    whole, fraction = divmod((durations.nanoseconds(time) or 0) + extra, durations.SECOND)
    return f"{whole}.{fraction:09}s"
