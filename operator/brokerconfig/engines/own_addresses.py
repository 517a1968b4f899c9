"""For an importer: brokers cannot keep, in a pod, the addresses and ports of their machines."""

import re
from collections.abc import Sequence

from brokerconfig.engines.entries import LOOPBACK
from brokerconfig.engines.importing import Found, FoundBroker

EVERYWHERE = ("", "0.0.0.0", "[::]", "::")

_PORT = re.compile(r":[0-9]+(?=,|$)")


def is_one_machines(host: str) -> bool:
    return host not in EVERYWHERE and not LOOPBACK.fullmatch(host)


def move_to_pods(found: Found) -> None:
    for entry in (entry for broker in found.brokers for entry in broker.entries):
        if entry.is_wanted and entry.for_any_pod not in (None, entry.raw):
            entry.raw, entry.was_moved = entry.for_any_pod, True
            entry.translate(f"had one machine's address or port, and is now {entry.for_any_pod}")


def share_ports(brokers: Sequence[FoundBroker], name: str) -> None:
    """Brokers on one machine differ in their ports, and pods behind one Service must not."""
    firsts: dict[tuple[tuple[str, ...], str], str] = {}
    for broker in sorted(brokers, key=lambda broker: broker.id or 0):
        if (entry := broker.wanted().get(name)) and isinstance(text := entry.for_any_pod or entry.raw, str):
            first = firsts.setdefault((broker.roles, _PORT.sub("", text)), text)
            if first != text:
                entry.for_any_pod = first
