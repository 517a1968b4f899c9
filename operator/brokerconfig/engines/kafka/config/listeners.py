"""The items of `listeners` and `advertised.listeners`."""

import re
from dataclasses import dataclass

from brokerconfig.catalog import values
from brokerconfig.catalog.values import REFERENCE, BadValueError, Value, show

LISTENER_NAME = r"[A-Za-z0-9_.-]+"
# A host may come from a config provider: a node's address is often known only to the pod.
_HOST = rf"\[[0-9A-Za-z%.:]+\]|(?:[0-9A-Za-z%._-]|{REFERENCE.pattern})*"
LISTENER = re.compile(rf"({LISTENER_NAME})://({_HOST}):([0-9]{{1,5}})")
LISTENER_FORM = "NAME://host:port, such as PLAINTEXT://:9092"

_MAX_PORT = 65535


@dataclass(frozen=True, slots=True)
class Listener:
    name: str
    """In upper case, as Kafka has it."""
    host: str
    """Empty for the default interface. An IPv6 address has no brackets."""
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host and "${" not in self.host else self.host
        return f"{self.name}://{host}:{self.port}"


def parse_listeners(value: Value | None) -> tuple[Listener, ...]:
    """From a list or from text with commas, with placeholders filled in. Raises BadValueError."""
    return () if value is None else tuple(map(_listener, values.parse_list(value)))


def _listener(text: str) -> Listener:
    found = LISTENER.fullmatch(text)
    if found is None:
        raise BadValueError(f"must be {LISTENER_FORM}, not {show(text)}")
    name, host, port = found.groups()
    if not 1 <= int(port) <= _MAX_PORT:
        raise BadValueError(f"must have a port from 1 to {_MAX_PORT}, not {show(text)}")
    return Listener(name.upper(), host.removeprefix("[").removesuffix("]"), int(port))
