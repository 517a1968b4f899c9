"""The listeners' slots."""

import enum
from dataclasses import dataclass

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
