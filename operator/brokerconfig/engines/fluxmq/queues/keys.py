"""A queue's keys, by their names under `queues` in FluxMQ's file, and which changes let messages go."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache

from brokerconfig.catalog import values
from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog, Key
from brokerconfig.catalog.values import INT64_MAX, Value
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.config.catalogs import VERSIONS
from brokerconfig.engines.fluxmq.config.definitions import (
    choice,
    count,
    derived,
    flag,
    items,
    live,
    number,
    size,
    text,
    time,
    warned,
)
from brokerconfig.engines.fluxmq.config.keys import MAJORITY
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import UNLIMITED

TOPICS = "topics"
TYPE = "type"
DURABILITY = "ack_durability"
DURABLE = "durable"
MAX_AGE = "retention.max_age"
MAX_BYTES = "retention.max_length_bytes"
MAX_MESSAGES = "retention.max_length_messages"
REPLICATED = "replication.enabled"
DLQ_ENABLED = "dlq.enabled"
DLQ_TOPIC = "dlq.topic"
DLQ_PREFIX = "$dlq/"

USUAL_AGE = "168h"
"""As long as the broker's own time to live."""
FOREVER = "876000h"
"""A hundred years. With no maximum age at all, FluxMQ empties an unread queue."""

OWN_QUEUE = "brokerconfig"
NAME = re.compile(r"[A-Za-z0-9_][-._A-Za-z0-9]{0,199}")

STORED_AS = {
    TOPICS: "Topics",
    DURABILITY: "AckDurability",
    DURABLE: "Durable",
    TYPE: "Type",
    "reserved": "Reserved",
    "primary_group": "PrimaryGroup",
    DLQ_ENABLED: "DLQConfig.Enabled",
    DLQ_TOPIC: "DLQConfig.Topic",
    "limits.max_depth": "MaxDepth",
    "retry.max_retries": "RetryPolicy.MaxRetries",
    "retry.initial_backoff": "RetryPolicy.InitialBackoff",
    "retry.max_backoff": "RetryPolicy.MaxBackoff",
    "retry.multiplier": "RetryPolicy.BackoffMultiplier",
}
"""The keys that take a restart, and their fields in the broker's store."""
STORED_TIMES = ("retry.initial_backoff", "retry.max_backoff")
_PROTECT_DATA = (MAX_AGE, MAX_BYTES, MAX_MESSAGES, TYPE, DLQ_ENABLED)


@cache
def queue_catalog(version: str = VERSIONS[-1]) -> Catalog:
    keys = [*live(_through_the_api()), *_at_start(), *_refused()]
    keys = [replace(key, protects_data=key.name in _PROTECT_DATA) for key in keys]
    return Catalog(version, keys, title="a FluxMQ queue", resolves_references=False)


@cache
def _listed_defaults(only_stored: bool) -> dict[str, Value]:
    keys = (key for key in queue_catalog() if key.name in STORED_AS or not only_stored)
    return {key.name: key.default for key in keys if key.default is not None}


def defaults(queue: str, only_stored: bool = False) -> dict[str, Value]:
    return _listed_defaults(only_stored) | {TOPICS: (f"$queue/{queue}/#",), DURABILITY: "", DURABLE: True}


def _through_the_api() -> Iterator[Key]:
    age = time(MAX_AGE, USUAL_AGE, "How long a message is kept.")
    yield replace(age, prepare=_age)
    for limit in (
        size(MAX_BYTES, UNLIMITED, "How much each node keeps.", 1, INT64_MAX - 1),
        count(MAX_MESSAGES, UNLIMITED, "How many messages each node keeps.", 1, INT64_MAX - 1),
    ):
        yield replace(limit, allowed=replace(limit.allowed, also=(UNLIMITED,)), prepare=_zero_is_unlimited)
    yield warned(
        size("limits.max_message_size", 10 * 2**20, "The intended limit on a message.", 1, 2**32 - 1),
        "FluxMQ does not hold publishers to this; set broker.max_message_size in the BrokerCluster",
    )
    yield choice("replication.mode", "Whether a publisher waits for the copies.", "sync", "async")
    yield time("replication.ack_timeout", "5s", "How long it waits for them.", durations.MILLISECOND)
    yield warned(
        count("replication.min_in_sync_replicas", 2, "The intended copies for a write.", 1, 10), MAJORITY
    )


def _at_start() -> Iterator[Key]:
    line = Allowed(pattern=r"[ -~]{0,255}", form="at most 255 printable ASCII characters")
    queue = Allowed(
        pattern=rf"(?:(?:\$dlq/)?{NAME.pattern})?", form="a queue's name, which becomes a directory"
    )
    yield replace(items(TOPICS, "The filters that feed the queue."), default=None, prepare=_sorted)
    yield replace(choice(DURABILITY, "What an acknowledgement promises.", "buffered", "fsync"), default=None)
    yield choice("type", "Whether consumers share messages or each replay them.", "classic", "stream")
    yield flag("reserved", False, "Whether AMQP 1.0 clients are kept from deleting it.")
    yield text("primary_group", "", "The group whose progress stream consumers are told.", line)
    yield flag(DLQ_ENABLED, True, "Whether undeliverable messages are kept in another queue.")
    yield text(DLQ_TOPIC, "", "That queue; by default, $dlq/ and this one's name.", queue)
    yield warned(count("limits.max_depth", 100_000, "The intended limit on waiting messages.", 1))
    yield warned(count("retry.max_retries", 10, "The intended limit on deliveries.", 1))
    yield warned(time("retry.initial_backoff", "5s", "The intended wait before a second delivery.", 1))
    yield warned(time("retry.max_backoff", "5m", "The intended longest wait.", 1))
    yield warned(number("retry.multiplier", 2.0, "How much each wait is meant to grow.", 1))


def _refused() -> Iterator[Key]:
    yield derived("name", "The queue's name.", "is spec.queue; remove it")
    yield derived(DURABLE, "Whether it outlives its consumers.", "is true of every declared queue; remove it")
    yield derived("limits.message_ttl", "When a message expires.", "follows spec.retention.maxAge; set that")
    for name in (REPLICATED, "replication.replication_factor"):
        yield derived(name, "Whether every node has a copy.", "follows spec.replicas; set that")
    for name in ("group", "heartbeat_timeout", "election_timeout", "snapshot_interval", "snapshot_threshold"):
        instead = "every queue is in the default Raft group; tune cluster.raft in the BrokerCluster"
        yield derived(f"replication.{name}", "A setting of its Raft group.", instead)


def _age(raw: object) -> str:
    if str(raw).strip().lower() == "unlimited" or (age := durations.reader()(raw)) == "0s":
        return FOREVER
    return age_of(max(1, (durations.nanoseconds(age) or 0) // durations.MILLISECOND))


@lru_cache(1024)
def age_of(milliseconds: int) -> str:
    longest = durations.nanoseconds(FOREVER) or 0
    wanted = milliseconds * durations.MILLISECOND
    return FOREVER if milliseconds == UNLIMITED else durations.spell(min(wanted, longest))


def _zero_is_unlimited(raw: object) -> object:
    return UNLIMITED if str(raw).strip().lower() in ("0", "unlimited") else raw


def _sorted(raw: object) -> object:
    return raw if raw is None else sorted(values.parse_list(raw))


def discards(before: Values, after: Values) -> list[Finding]:
    show_change = queue_catalog().show_change
    return [
        finding(f"{show_change(key, value_of(key, before), value_of(key, after))} {effect}", key)
        for key, effect in _effects(before, after)
    ]


def value_of(key: str, values: Values) -> Value | None:
    return queue_catalog().effective(key, values)


def limit_of(key: str, values: Values) -> float:
    """In nanoseconds, bytes or messages. Infinite also for the text that says how the nodes differ."""
    value = value_of(key, values)
    amount = value if isinstance(value, int) else durations.nanoseconds(value)
    return amount if amount is not None and amount >= 0 else math.inf


def _effects(before: Values, after: Values) -> Iterator[tuple[str, str]]:
    for key in (MAX_AGE, MAX_BYTES, MAX_MESSAGES):
        if limit_of(key, after) < limit_of(key, before):
            yield key, "drops what is beyond the limit"
    if value_of(TYPE, before) != value_of(TYPE, after):
        yield TYPE, "shuts out the present consumer groups, whose unread messages then expire"
    if value_of(DLQ_ENABLED, before) and not value_of(DLQ_ENABLED, after):
        yield DLQ_ENABLED, "drops the messages that cannot be delivered"
