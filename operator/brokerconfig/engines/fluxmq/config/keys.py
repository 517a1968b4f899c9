"""The keys other than the listeners': those that a broker reads only at its start, then the live ones."""

from collections.abc import Iterator
from dataclasses import replace

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Direction, Key
from brokerconfig.catalog.units import Unit
from brokerconfig.engines.fluxmq.config.definitions import (
    ALWAYS_LISTENING,
    DIRECTORY,
    MOST_SLOTS,
    MOST_WORKERS,
    REMOTE,
    URL,
    choice,
    count,
    derived,
    fixed,
    flag,
    live,
    number,
    path,
    size,
    text,
    time,
    under,
    warned,
)
from brokerconfig.engines.fluxmq.config.durations import MILLISECOND, SECOND
from brokerconfig.engines.fluxmq.config.listeners import tls_version

MAJORITY = "FluxMQ ignores this key: a Raft group spans all its peers, and commits by majority"

_PROTOCOLS = ("mqtt", "amqp", "amqp091", "http", "coap")
_HOOKS = ("register", "publish", "subscribe", "unsubscribe")
_BY_NUMBER = Allowed(
    pattern=rf"(?=localhost:|[0-9.]+:|\[){REMOTE.pattern}",
    form="an IP address and a port, such as 127.0.0.1:2379",
)
MAX_QOS = "broker.max_qos"
MAX_SESSIONS = "session.max_sessions"
MAX_OFFLINE = "session.max_offline_queue_size"
MAX_INFLIGHT = "session.max_inflight_messages"


def restart_keys() -> Iterator[Key]:
    yield from under("server", _server())
    yield from under("broker", _broker())
    yield from under("storage", _storage())
    yield from under("queue_manager", _queue_manager())
    yield from under("cluster", _cluster())
    yield from under("cluster.raft", _raft())
    yield from under("auth.external", _external_auth())
    yield from under("hooks", _hooks())


def directory(name: str, default: str, meaning: str) -> Key:
    return replace(fixed(text(name, default, meaning, DIRECTORY)), loads_code=True)


def raft_tuning() -> Iterator[Key]:
    yield warned(count("replication_factor", 3, "The intended number of copies.", 1, 10), MAJORITY)
    yield warned(count("min_in_sync_replicas", 2, "The intended copies for a write.", 1, 10), MAJORITY)
    yield flag("sync_mode", True, "Whether a publisher waits until Raft has applied its message.")
    yield time("ack_timeout", "5s", "How long a write waits for Raft.", 1)
    # The library wants no less than its leader's lease.
    yield time("heartbeat_timeout", "1s", "The silence after which a follower stands.", 500 * MILLISECOND)
    yield time("election_timeout", "3s", "How long a candidate waits for votes.", 500 * MILLISECOND)
    yield time("snapshot_interval", "5m", "How often Raft considers a snapshot.", 5 * MILLISECOND)
    yield count("snapshot_threshold", 8192, "The new log entries that make a snapshot due.")


def _server() -> Iterator[Key]:
    yield flag("health_enabled", True, "Whether /health and /ready are served.")
    yield text("health_addr", ":8081", "Where /health and /ready are served.", ALWAYS_LISTENING)
    yield text("admin_api_addr", ":8082", "Where the admin API, which has no login, is.", ALWAYS_LISTENING)
    yield time("shutdown_timeout", "30s", "How long a stopping broker waits for its sessions to end.")
    yield flag("metrics_enabled", False, "Whether telemetry is sent to an OpenTelemetry collector.")
    yield text("metrics_addr", "localhost:4317", "The collector's OTLP address.", REMOTE)
    yield text("otel_service_name", "fluxmq", "The service name in telemetry.", Allowed(empty=False))
    yield text("otel_service_version", "1.0.0", "The service version in telemetry.")
    yield flag("otel_metrics_enabled", True, "Whether telemetry includes metrics.")
    yield flag("otel_traces_enabled", False, "Whether telemetry includes traces.")
    yield number("otel_trace_sample_rate", 0.1, "The share of traces that are kept.", 0, 1)
    yield flag("otel_insecure", False, "Whether the collector is spoken to without TLS.")
    yield path("otel_ca_file", "The authorities that sign the collector's certificate.")
    yield path("otel_cert_file", "The certificate shown to the collector.")
    yield path("otel_key_file", "The private key for the collector.")


def _broker() -> Iterator[Key]:
    yield size("max_message_size", 2**20, "The largest message that is accepted.", 1024)
    yield warned(count("max_retained_messages", 10_000, "The intended limit on retained messages."))
    yield warned(time("retry_interval", "20s", "The intended time between deliveries.", SECOND))
    yield warned(count("max_retries", 0, "The intended limit on deliveries."))
    yield flag("async_fan_out", False, "Whether a publish is confirmed before its subscribers have it.")
    yield count("fan_out_workers", 0, "The workers for that; 0 is one for each core.", 0, MOST_WORKERS)


def _storage() -> Iterator[Key]:
    yield fixed(
        choice("type", "badger", "Where sessions and retained messages are kept.", "badger", "memory")
    )
    yield directory("badger_dir", "/tmp/fluxmq/data", "The data directory; queues are in its folder queue.")
    yield warned(
        flag("badger_sync_writes", False, "Whether sessions and retained messages are synced at each write."),
        "never reaches queues; for those set storage.queue_ack_durability, or a QueuePolicy's durability",
    )
    yield choice(
        "queue_ack_durability",
        "buffered",
        "What an acknowledgement promises on a queue with no durability of its own.",
        "buffered",
        "fsync",
    )
    yield time("queue_sync_interval", "1s", "How often queue logs are synced; 0s is at every append.")
    yield flag("recover_on_startup", False, "Whether a start cuts damaged records off the queue logs.")


def _queue_manager() -> Iterator[Key]:
    yield time("auto_commit_interval", "5s", "How often the positions of stream consumers are saved.")
    yield count("capture_workers", 4, "The workers that copy plain topics into queues.", 1, 256)
    yield count("capture_queue_depth", 1024, "The messages that each may have waiting.", 1, 100_000)
    yield time("capture_drain_timeout", "5s", "How long a stopping broker lets them finish.", 1)


def _cluster() -> Iterator[Key]:
    yield fixed(flag("enabled", True, "Whether the nodes form one cluster."))
    yield derived("node_id", "The node's name.", "is the pod's name; remove it")
    settled = "follows from the pods at the first boot; remove it"
    yield derived("etcd.initial_cluster", "The members of the quorum.", settled)
    yield derived("etcd.bootstrap", "Whether a node with no data founds the quorum.", settled)
    yield derived("etcd.bind_addr", "Where etcd meets its peers.", "is port 2380 of the pod's IP; remove it")
    yield directory("etcd.data_dir", "/tmp/fluxmq/etcd", "Where etcd keeps its data.")
    yield text("etcd.client_addr", "0.0.0.0:2379", "Where etcd, which has no login, is served.", _BY_NUMBER)
    yield size("etcd.hybrid_retained_size_threshold", 0, "The largest retained message in etcd; 0 is 1Ki.")
    yield fixed(text("transport.bind_addr", "0.0.0.0:7948", "Where peers send messages.", ALWAYS_LISTENING))
    yield count("transport.route_batch_max_size", 256, "The most messages in one batch.", 0, 100_000)
    yield time("transport.route_batch_max_delay", "5ms", "How long a batch waits to fill.")
    yield count("transport.route_batch_flush_workers", 4, "The senders for each peer.", 0, MOST_WORKERS)
    yield time("transport.route_publish_timeout", "15s", "How long a publish to a peer may take.")
    yield flag("transport.tls_enabled", False, "Whether messages between nodes go over TLS.")
    yield path("transport.tls_cert_file", "The certificate shown to peers.")
    yield path("transport.tls_key_file", "The private key for peers.")
    yield path("transport.tls_ca_file", "The authorities that sign the peers' certificates.")


def _raft() -> Iterator[Key]:
    yield flag("enabled", False, "Whether queues can be replicated.")
    yield flag("auto_provision_groups", True, "Whether a queue may name a group that is not declared.")
    yield choice(
        "write_policy", "forward", "What a follower does with a write.", "forward", "local", "reject"
    )
    yield choice("distribution_mode", "replicate", "How messages reach consumers.", "replicate", "forward")
    yield text("bind_addr", "127.0.0.1:7100", "Where Raft listens, and is reached by its peers.", REMOTE)
    yield directory("data_dir", "/tmp/fluxmq/raft", "Where Raft keeps its log.")
    yield from raft_tuning()


def _callout(subject: str) -> Iterator[Key]:
    yield replace(text("url", "", f'The service that {subject}; "" is none.', URL), may_be_secret=True)
    yield choice("transport", "grpc", "How that service is called.", "grpc", "http")
    for protocol in _PROTOCOLS:
        meaning = f"Whether it is asked about {protocol} clients. With no protocol set, all are."
        yield flag(f"protocols.{protocol}", None, meaning)


def _external_auth() -> Iterator[Key]:
    yield from _callout("authenticates and authorises clients")
    yield time("timeout", "2s", "How long a call may take.")
    yield count("identity_cache_size", 10_000, "How many identities are remembered.", 1, MOST_SLOTS)
    yield time("identity_cache_ttl", "24h", "How long an identity is remembered.", 1)
    yield path("tls.cert_file", "The certificate shown to the service.")
    yield path("tls.key_file", "The private key for the service.")
    yield path("tls.ca_file", "The authorities that sign the service's certificate.")
    yield text("tls.server_name", "", "The name that its certificate must have.")
    yield tls_version("tls.min_version")


def _hooks() -> Iterator[Key]:
    yield from _callout("may change or refuse what clients do")
    yield time("timeout", "500ms", "How long a call may take.", 1)
    yield choice("fail_mode", "deny", "What happens to a request when the call fails.", "deny", "allow")
    for hook in _HOOKS:
        yield flag(f"events.auth_on_{hook}", None, f"Whether it is asked when clients {hook}.")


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
