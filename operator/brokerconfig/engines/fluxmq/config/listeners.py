"""The listeners' slots and their keys."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Key
from brokerconfig.engines.fluxmq.config.definitions import (
    LISTENING,
    URL,
    choice,
    count,
    flag,
    items,
    path,
    text,
    time,
    under,
    warned,
)

TAKEN = "server.amqp091.service"
"""A deprecated slot. It stays off, and its file names carry what a process tells us."""


class Security(enum.Enum):
    PLAIN = enum.auto()
    TLS = enum.auto()
    MUTUAL = enum.auto()
    LOCAL = enum.auto()
    """Mutual TLS, for local principals."""


@dataclass(frozen=True, slots=True)
class Slot:
    protocol: str
    name: str
    security: Security
    address: str = ""
    """Where the broker listens unless it is told otherwise."""

    def __str__(self) -> str:
        return f"server.{self.protocol}.{self.name}"

    def key(self, name: str) -> str:
        return f"{self}.{name}"

    @property
    def is_udp(self) -> bool:
        return self.protocol == "coap"

    @property
    def is_http(self) -> bool:
        return self.protocol in ("http", "mqtt.websocket")


SLOTS = (
    Slot("mqtt.tcp", "v3", Security.PLAIN, ":1883"),
    Slot("mqtt.tcp", "v5", Security.PLAIN, ":1884"),
    Slot("mqtt.websocket", "v3", Security.PLAIN, ":8083"),
    Slot("mqtt.websocket", "v5", Security.PLAIN, ":8084"),
    Slot("amqp", "plain", Security.PLAIN, ":5672"),
    Slot("amqp091", "plain", Security.PLAIN, ":5682"),
    Slot("http", "plain", Security.PLAIN),
    Slot("coap", "plain", Security.PLAIN),
    *(
        Slot(protocol, name, security)
        for protocol in ("mqtt.tcp", "mqtt.websocket", "amqp", "amqp091", "http")
        for name, security in (("tls", Security.TLS), ("mtls", Security.MUTUAL))
    ),
    Slot("coap", "dtls", Security.TLS),
    Slot("coap", "mdtls", Security.MUTUAL),
    Slot("amqp091", "local", Security.LOCAL),
    Slot("amqp091", "internal", Security.LOCAL),
)
LOCAL_SLOTS = tuple(slot for slot in SLOTS if slot.security is Security.LOCAL)

TLS_VERSIONS = ("", *(f"{prefix}1.{minor}" for prefix in ("", "tls") for minor in range(4)))
_CLIENT_AUTH = ("", "none", "request", "require_any", "verify_if_given", "require")
_ECDHE = ("TLS_ECDHE_ECDSA_WITH", "TLS_ECDHE_RSA_WITH")
_BOTH = ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "AES_256_CBC_SHA")
_TLS_SUITES = (
    *(f"{kind}_{cipher}" for kind in (*_ECDHE, "TLS_RSA_WITH") for cipher in (*_BOTH, "AES_128_CBC_SHA")),
    *(f"{kind}_CHACHA20_POLY1305_SHA256" for kind in _ECDHE),
)
_DTLS_SUITES = tuple(f"{kind}_{cipher}" for kind in _ECDHE for cipher in _BOTH)


def tls_version(name: str) -> Key:
    return choice(name, "", "The oldest TLS version that is accepted.", *TLS_VERSIONS)


def listener_keys() -> Iterator[Key]:
    for slot in SLOTS:
        yield from under(str(slot), _own(slot))
        if slot.security is not Security.PLAIN:
            yield from under(str(slot), _tls(slot))


def _own(slot: Slot) -> Iterator[Key]:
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
    yield choice("protocol", versions[0], "The MQTT version that it speaks.", *versions)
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
    yield choice("client_auth", "", "Whether a client must show a certificate.", *_CLIENT_AUTH)
    yield tls_version("min_version")
    yield items("cipher_suites", "The ciphers that are offered below TLS 1.3.", suites)
    yield flag("prefer_server_cipher_suites", None, "Whether the listener's order of ciphers decides.")
    yield count("ocsp.depth", 0, "How many certificates of a chain are checked by OCSP; 0 is all.")
    yield text("ocsp.responder_url", "", "The OCSP service for certificates that name none.", URL)
    yield count("crl.depth", 0, "How many certificates of a chain are checked for revocation; 0 is all.")
    yield path("crl.offline_crl_file", "A revocation list on disk.")
    yield path("crl.offline_crl_issuer_cert_file", "The certificate that signed the list on disk.")
    yield text("crl.distribution_points", "", "Where a revocation list is fetched.", URL)
    yield path("crl.distribution_points_issuer_cert_file", "The certificate that signed the fetched list.")
