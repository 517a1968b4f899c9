"""A broker's keys: those that it reads only at its start, the live ones, and the fields of `families`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Direction, Key, Mode
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import BadValueError
from brokerconfig.engines.fluxmq.config.definitions import (
    ALWAYS_LISTENING,
    DIRECTORY,
    LISTENING,
    MOST_SLOTS,
    MOST_WORKERS,
    REMOTE,
    URL,
    choice,
    count,
    derived,
    fixed,
    flag,
    items,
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
from brokerconfig.engines.fluxmq.config.listeners import SLOTS, Security, Slot

MAJORITY = "FluxMQ ignores this key: a Raft group spans all its peers, and commits by majority"

_PROTOCOLS = ("mqtt", "amqp", "amqp091", "http", "coap")
_HOOKS = ("register", "publish", "subscribe", "unsubscribe")
_BY_NUMBER = Allowed(
    pattern=rf"(?=localhost:|[0-9.]+:|\[){REMOTE.pattern}",
    form="an IP address and a port, such as 127.0.0.1:2379",
)
_TLS_VERSIONS = ("", *(f"{prefix}1.{minor}" for prefix in ("", "tls") for minor in range(4)))
_CLIENT_AUTH = ("", "none", "request", "require_any", "verify_if_given", "require")
_ECDHE = ("TLS_ECDHE_ECDSA_WITH", "TLS_ECDHE_RSA_WITH")
_BOTH = ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "AES_256_CBC_SHA")
_TLS_SUITES = (
    *(f"{kind}_{cipher}" for kind in (*_ECDHE, "TLS_RSA_WITH") for cipher in (*_BOTH, "AES_128_CBC_SHA")),
    *(f"{kind}_CHACHA20_POLY1305_SHA256" for kind in _ECDHE),
)
_DTLS_SUITES = tuple(f"{kind}_{cipher}" for kind in _ECDHE for cipher in _BOTH)
_EVENTS = (
    *(f"client.{what}" for what in ("connected", "disconnected", "session_takeover")),
    *(f"message.{what}" for what in ("published", "delivered", "retained")),
    *(f"subscription.{what}" for what in ("created", "removed")),
)

MAX_QOS = "broker.max_qos"
MAX_SESSIONS = "session.max_sessions"
MAX_OFFLINE = "session.max_offline_queue_size"
MAX_INFLIGHT = "session.max_inflight_messages"


def restart_keys() -> Iterator[Key]:
    for slot in SLOTS:
        yield from under(str(slot), _listener(slot))
        if slot.security is not Security.PLAIN:
            yield from under(str(slot), _tls(slot))
    yield from under("server", _server())
    yield from under("broker", _broker())
    yield from under("storage", _storage())
    yield from under("queue_manager", _queue_manager())
    yield from under("cluster", _cluster())
    yield from under("cluster.raft", _raft())
    yield from under("auth.external", _external_auth())
    yield from under("hooks", _hooks())


def _directory(name: str, default: str, meaning: str) -> Key:
    return replace(fixed(text(name, default, meaning, DIRECTORY)), loads_code=True)


def _raft_tuning() -> Iterator[Key]:
    yield warned(count("replication_factor", 3, "The intended number of copies.", 1, 10), MAJORITY)
    yield warned(count("min_in_sync_replicas", 2, "The intended copies for a write.", 1, 10), MAJORITY)
    yield flag("sync_mode", True, "Whether a publisher waits until Raft has applied its message.")
    yield time("ack_timeout", "5s", "How long a write waits for Raft.", 1)
    # The library wants no less than its leader's lease.
    yield time("heartbeat_timeout", "1s", "The silence after which a follower stands.", 500 * MILLISECOND)
    yield time("election_timeout", "3s", "How long a candidate waits for votes.", 500 * MILLISECOND)
    yield time("snapshot_interval", "5m", "How often Raft considers a snapshot.", 5 * MILLISECOND)
    yield count("snapshot_threshold", 8192, "The new log entries that make a snapshot due.")


def _listener(slot: Slot) -> Iterator[Key]:
    address = text("addr", slot.address, 'Where this listener accepts clients; "" turns it off.', LISTENING)
    yield warned(address, "is deprecated; use server.amqp091.local") if slot.name == "internal" else address
    if slot.protocol in ("http", "coap"):
        return
    most = 0 if slot.security is Security.LOCAL else 10_000
    yield count("max_connections", most, "How many clients it serves at once; 0 is no limit.")
    if slot.protocol.startswith("amqp"):
        yield time("handshake_timeout", "10s", "How long a client may take to open its connection.")
        return
    versions = (slot.name,) if slot.security is Security.PLAIN else ("auto", "v3", "v5")
    yield choice("protocol", "The MQTT version that it speaks.", *versions)
    yield time("read_timeout", "1m", "How long it waits for a client to send.")
    yield time("write_timeout", "1m", "How long it waits for a client to receive.")
    if slot.protocol == "mqtt.websocket":
        url_path = Allowed(pattern=r"/|(?:/[-_~A-Za-z0-9][-._~A-Za-z0-9]*)+/?", form="a path such as /mqtt")
        yield text("path", "/mqtt", "The URL path of the WebSocket.", url_path)
        yield items("allowed_origins", "The web origins that may connect.")


def _tls(slot: Slot) -> Iterator[Key]:
    suites = Allowed(choices=_DTLS_SUITES if slot.is_udp else _TLS_SUITES)
    yield path("cert_file", "The listener's certificate chain, as PEM.")
    yield path("key_file", "The listener's private key, as PEM.")
    yield path("ca_file", "The authorities that sign client certificates.")
    yield path("server_ca_file", "The authorities that sign server certificates.")
    yield choice("client_auth", "Whether a client must show a certificate.", *_CLIENT_AUTH)
    yield _tls_version("min_version")
    yield items("cipher_suites", "The ciphers that are offered below TLS 1.3.", suites)
    yield flag("prefer_server_cipher_suites", None, "Whether the listener's order of ciphers decides.")
    yield count("ocsp.depth", 0, "How many certificates of a chain are checked by OCSP; 0 is all.")
    yield text("ocsp.responder_url", "", "The OCSP service for certificates that name none.", URL)
    yield count("crl.depth", 0, "How many certificates of a chain are checked for revocation; 0 is all.")
    yield path("crl.offline_crl_file", "A revocation list on disk.")
    yield path("crl.offline_crl_issuer_cert_file", "The certificate that signed the list on disk.")
    yield text("crl.distribution_points", "", "Where a revocation list is fetched.", URL)
    yield path("crl.distribution_points_issuer_cert_file", "The certificate that signed the fetched list.")


def _tls_version(name: str) -> Key:
    return choice(name, "The oldest TLS version that is accepted.", *_TLS_VERSIONS)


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
    yield fixed(choice("type", "Where sessions and retained messages are kept.", "badger", "memory"))
    yield _directory("badger_dir", "/tmp/fluxmq/data", "The data directory; queues are in its folder queue.")
    yield warned(
        flag("badger_sync_writes", False, "Whether sessions and retained messages are synced at each write."),
        "never reaches queues; for those set storage.queue_ack_durability, or a QueuePolicy's durability",
    )
    yield choice(
        "queue_ack_durability",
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
    yield _directory("etcd.data_dir", "/tmp/fluxmq/etcd", "Where etcd keeps its data.")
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
    yield choice("write_policy", "What a follower does with a write.", "forward", "local", "reject")
    yield choice("distribution_mode", "How messages reach consumers.", "replicate", "forward")
    yield text("bind_addr", "127.0.0.1:7100", "Where Raft listens, and is reached by its peers.", REMOTE)
    yield _directory("data_dir", "/tmp/fluxmq/raft", "Where Raft keeps its log.")
    yield from _raft_tuning()


def _callout(subject: str) -> Iterator[Key]:
    yield replace(text("url", "", f'The service that {subject}; "" is none.', URL), may_be_secret=True)
    yield choice("transport", "How that service is called.", "grpc", "http")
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
    yield _tls_version("tls.min_version")


def _hooks() -> Iterator[Key]:
    yield from _callout("may change or refuse what clients do")
    yield time("timeout", "500ms", "How long a call may take.", 1)
    yield choice("fail_mode", "What happens to a request when the call fails.", "deny", "allow")
    for hook in _HOOKS:
        yield flag(f"events.auth_on_{hook}", None, f"Whether it is asked when clients {hook}.")


def live_keys() -> Iterator[Key]:
    level = choice("log.level", "The least severe lines logged.", "debug", "info", "warn", "error")
    keys = (
        _limit(count(MAX_QOS, 2, "The highest QoS that new sessions are granted.", 0, 2)),
        replace(level, default="info"),
        choice("log.format", "How log lines are written.", "text", "json"),
        *under("session", _session()),
        *under("ratelimit", _rate_limits()),
        *under("webhook", _webhook()),
    )
    return live(
        replace(key, safe_at_start=True, protects_data=key.name in (MAX_OFFLINE, MAX_INFLIGHT))
        for key in keys
    )


def _webhook_retry() -> Iterator[Key]:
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
    expiry = count("default_expiry_interval", 300, "The seconds that a session outlives its client.")
    yield replace(expiry, unit=Unit.SECONDS, allowed=Allowed(0, 2**32 - 1))
    yield count("max_offline_queue_size", 1000, "The messages kept for an absent client.", 10)
    yield choice("offline_queue_policy", "What gives way when those are full.", "evict", "reject")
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
    yield choice("drop_policy", "Which event is dropped when those are full.", "oldest", "newest")
    yield count("workers", 5, "How many events are sent at once.", 1, MOST_WORKERS)
    yield flag("include_payload", False, "Whether an event carries its message's payload.")
    yield time("shutdown_timeout", "30s", "How long a stopping broker goes on sending.", SECOND)
    yield time("defaults.timeout", "5s", "How long one call may take.", SECOND)
    yield from under("defaults", _webhook_retry())
    yield count("defaults.circuit_breaker.failure_threshold", 5, "The failures that rest an endpoint.", 1)
    yield time("defaults.circuit_breaker.reset_timeout", "1m", "How long it rests.")


def endpoint() -> Iterator[Key]:
    yield choice("type", "How the endpoint is called.", "http")
    yield replace(text("url", None, "Where events are sent.", replace(URL, empty=False)), may_be_secret=True)
    yield items("events", "The events that it gets; with none listed, all.", Allowed(choices=_EVENTS))
    yield items("topic_filters", "The topics whose events it gets; with none listed, all.")
    yield time("timeout", None, "How long one call may take, if not as in webhook.defaults.")
    yield from (
        replace(key, default=None, inherits=f"webhook.defaults.{key.name}") for key in _webhook_retry()
    )


def principal() -> Iterator[Key]:
    uri = Allowed(
        pattern=r"[A-Za-z][-+.A-Za-z0-9]*:(?://[-._A-Za-z0-9]+(?::[0-9]+)?(?:/[-./:@_~A-Za-z0-9]*)?|\w[-./:@\w]*)",
        form="an absolute URI, such as spiffe://example.org/billing",
    )
    prefix = Allowed(pattern=r"[^#*+]+", form="a prefix with no wildcard")
    level = r"(?:[^.#*+/\s]+|[*+])"
    pattern = Allowed(
        pattern=rf"(?:{level}\.)*(?:{level}|#)", form="a queue's name, or a pattern such as pay.*"
    )
    yield text("certificate_uri_san", None, "The URI that its certificate must have.", uri)
    yield choice("role", "Whether it only publishes, or may consume too.", "publisher", "service")
    yield path("current_secret_file", "The file with its password, of at least 32 bytes.")
    yield path("previous_secret_file", "The file with the password that is being retired.")
    yield replace(
        items("permissions.publish", "The routing keys that it may use.", prefix), prepare=_prefixes
    )
    yield items("permissions.subscribe", "The queues that it may consume.", pattern)


def _prefixes(raw: object) -> object:
    """From the broker's own shape, a list of maps."""
    return [_prefix(item) for item in raw] if isinstance(raw, list | tuple) else raw


def _prefix(grant: object) -> object:
    if not isinstance(grant, Mapping):
        return grant
    given = {name: value for name, value in grant.items() if value != ""}
    if given.keys() != {"routing_key_prefix"}:
        raise BadValueError(
            "each grant must have a routing_key_prefix and nothing else: FluxMQ allows no exchange, and an "
            "exact routing_key ties a node's start to a queue that no QueuePolicy could then change"
        )
    return given["routing_key_prefix"]


def raft_group() -> Iterator[Key]:
    yield flag("enabled", True, "Whether the group runs.")
    yield text("bind_addr", None, "Where the group listens, and is reached by its peers.", REMOTE)
    yield replace(_directory("data_dir", "", "Where the group keeps its log."), mode=Mode.RESTART)
    yield from (replace(key, default=None, inherits=f"cluster.raft.{key.name}") for key in _raft_tuning())
