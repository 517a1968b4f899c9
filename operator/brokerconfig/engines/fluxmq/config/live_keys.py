"""The keys that a reload applies."""

from collections.abc import Iterator
from dataclasses import replace

from brokerconfig.catalog.keys import Direction, Key
from brokerconfig.catalog.units import Unit
from brokerconfig.engines.fluxmq.config.definitions import (
    MOST_SLOTS,
    MOST_WORKERS,
    choice,
    count,
    flag,
    live,
    number,
    time,
    under,
)
from brokerconfig.engines.fluxmq.config.durations import MILLISECOND, SECOND

MAX_QOS = "broker.max_qos"
MAX_SESSIONS = "session.max_sessions"
MAX_OFFLINE = "session.max_offline_queue_size"
MAX_INFLIGHT = "session.max_inflight_messages"


def live_keys() -> Iterator[Key]:
    keys = (
        _limit(count(MAX_QOS, 2, "The highest QoS that new sessions are granted.", 0, 2)),
        choice("log.level", "info", "The least severe lines logged.", "debug", "info", "warn", "error"),
        choice("log.format", "text", "How log lines are written.", "text", "json"),
        *under("session", _session()),
        *under("ratelimit", _rate_limits()),
        *under("webhook", _webhook()),
    )
    return live(
        replace(key, safe_at_start=True, protects_data=key.name in (MAX_OFFLINE, MAX_INFLIGHT))
        for key in keys
    )


def webhook_retry() -> Iterator[Key]:
    yield count("retry.max_attempts", 3, "How often an event is sent before it is given up.", 1)
    yield time("retry.initial_interval", "1s", "The wait before the second attempt.")
    yield time("retry.max_interval", "30s", "The longest wait between attempts.")
    yield number("retry.multiplier", 2.0, "How much each wait grows.", 1)


def _tried_first(key: Key) -> Key:
    return replace(key, needs_canary=True)


def _limit(key: Key) -> Key:
    return replace(key, needs_canary=True, harmless=Direction.RAISING)


def _session() -> Iterator[Key]:
    # The trial needs sessions for a publisher and a subscriber.
    yield replace(
        _limit(count("max_sessions", 10_000, "How many sessions a node holds.", 2)), each_broker_tries=True
    )
    yield replace(
        count(
            "default_expiry_interval", 300, "The seconds that a session outlives its client.", 0, 2**32 - 1
        ),
        unit=Unit.SECONDS,
    )
    yield count("max_offline_queue_size", 1000, "The messages kept for an absent client.", 10)
    yield choice("offline_queue_policy", "evict", "What gives way when those are full.", "evict", "reject")
    yield count("max_inflight_messages", 256, "The unacknowledged messages for one client.", 0, 65_535)
    yield count("max_send_queue_size", 0, "The packets that wait for a client; 0 is none.", 0, MOST_SLOTS)
    yield flag("disconnect_on_full", False, "Whether a client is dropped when those are full.")
    yield _tried_first(
        count("inflight_overflow", 0, "Beyond the in-flight limit: 0 slows the sender, 1 queues.", 0, 1)
    )
    yield _tried_first(count("pending_queue_size", 1000, "The messages that are queued so.", 0, MOST_SLOTS))


def _rate_limits() -> Iterator[Key]:
    yield _tried_first(flag("enabled", False, "Whether any rate is limited."))
    yield time("connection.cleanup_interval", "5m", "How often idle addresses are forgotten.", MILLISECOND)
    for name, what, rate, burst in (
        ("connection", "connections from one address", 100 / 60, 20),
        ("message", "publishes of one client", 1000.0, 100),
        ("subscribe", "subscriptions of one client", 100.0, 10),
    ):
        yield _tried_first(flag(f"{name}.enabled", True, f"Whether the {what} are limited."))
        yield _limit(number(f"{name}.rate", rate, f"The {what} in a second."))
        yield _limit(count(f"{name}.burst", burst, f"The {what} at once.", 1))


def _webhook() -> Iterator[Key]:
    yield flag("enabled", False, "Whether events are sent to the endpoints.")
    yield count("queue_size", 10_000, "The events that may wait.", 100, MOST_SLOTS)
    yield choice("drop_policy", "oldest", "Which event is dropped when those are full.", "oldest", "newest")
    yield count("workers", 5, "How many events are sent at once.", 1, MOST_WORKERS)
    yield flag("include_payload", False, "Whether an event carries its message's payload.")
    yield time("shutdown_timeout", "30s", "How long a stopping broker goes on sending.", SECOND)
    yield time("defaults.timeout", "5s", "How long one call may take.", SECOND)
    yield from under("defaults", webhook_retry())
    yield count("defaults.circuit_breaker.failure_threshold", 5, "The failures that rest an endpoint.", 1)
    yield time("defaults.circuit_breaker.reset_timeout", "1m", "How long it rests.")
