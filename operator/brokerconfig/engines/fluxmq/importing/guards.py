"""What goes with a lost key, where FluxMQ's default would let more clients in or more events out."""

import re

from brokerconfig.engines.fluxmq.config import families
from brokerconfig.engines.fluxmq.config.listeners import SLOTS, Security, Slot
from brokerconfig.engines.importing import FoundBroker

_FILTERS = ("events", "topic_filters")
_OF_A_SLOT = re.compile(r"addr|client_auth|ca_file|allowed_origins|min_version|cipher_suites|(ocsp|crl)\..+")
_CALLOUT = re.compile(r"(auth\.external|hooks)(\.url)?|auth")
_ASKED = re.compile(
    r"(auth\.external|hooks)\.protocols\.(mqtt|amqp|amqp091|http|coap)|hooks\.events\.auth_on_.+"
)
_TRANSPORT_TLS = "cluster.transport.tls_enabled"
_LAST_LISTENER = SLOTS[0].key("addr")


def keep_closed(broker: FoundBroker) -> None:
    for name, entry in broker.lost().items():
        parts = families.split(name)
        if parts and parts[0] == families.ENDPOINTS and parts[2] in _FILTERS:
            for other in broker.wanted().values():
                if other.name.startswith(f"{parts[0]}.{parts[1]}."):
                    other.reject(f"the whole endpoint is left out: without its {parts[2]} it would get all")
        elif _ASKED.fullmatch(name) and not entry.reason.startswith("is not a key"):
            broker.insist(name, True, "is true, since what is not listed is not checked")
        elif _CALLOUT.fullmatch(name):
            for slot in (slot for slot in SLOTS if slot.security is not Security.LOCAL):
                _turn_off(broker, slot, name)
        elif name == _TRANSPORT_TLS:
            reason = f"is on loopback, so that nobody gets in without {name}; set that, and remove this"
            broker.insist("cluster.transport.bind_addr", "127.0.0.1:7948", reason)
        for slot in SLOTS:
            if name.startswith(f"{slot}.") and _OF_A_SLOT.fullmatch(name.removeprefix(f"{slot}.")):
                _turn_off(broker, slot, name)
    if not any(_address(broker, slot) for slot in SLOTS):
        broker.insist(_LAST_LISTENER, "127.0.0.1:1883", "is on loopback, since FluxMQ needs one listener")


def _address(broker: FoundBroker, slot: Slot) -> object:
    """Where it would listen in the result."""
    name = slot.key("addr")
    if entry := broker.wanted().get(name):
        return entry.raw
    is_unsaid = all(entry.name != name for entry in broker.entries)
    return slot.address if slot.protocol == "mqtt.tcp" else is_unsaid and broker.unwritten.get(name)


def _turn_off(broker: FoundBroker, slot: Slot, cause: str) -> None:
    entry = broker.wanted().get(slot.key("addr"))
    if _address(broker, slot) and not (entry and entry.is_guard):
        broker.insist(slot.key("addr"), "", f"is off, since without {cause} it would let more clients in")
