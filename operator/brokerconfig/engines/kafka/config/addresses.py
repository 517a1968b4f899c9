"""A node's listeners, and which of them serves what."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from brokerconfig.catalog.values import REFERENCE, BadValueError, Value, has_reference, parse_list, show
from brokerconfig.engines.advertised import Address
from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.nodes import Node, Values

LISTENER_NAME = r"[A-Za-z0-9_.-]+"
# A host may come from a config provider: a node's address is often known only to the pod.
_HOST = rf"\[[0-9A-Za-z%.:]+\]|(?:[0-9A-Za-z%._-]|{REFERENCE.pattern})*"
LISTENER = re.compile(rf"({LISTENER_NAME})://({_HOST}):([0-9]{{1,5}})")
LISTENER_FORM = "NAME://host:port, such as PLAINTEXT://:9092"

_MAX_PORT = 65535
PLAINTEXT = "PLAINTEXT"
SSL = "SSL"
SASL_PLAINTEXT = "SASL_PLAINTEXT"
SASL_SSL = "SASL_SSL"
CONTROLLER_LISTENER = "CONTROLLER"
BROKER_PORT = 9092
CONTROLLER_PORT = 9093
ADVERTISED = "advertised.listeners"

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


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
    return () if value is None else tuple(map(_listener, parse_list(value)))


def _listener(text: str) -> Listener:
    found = LISTENER.fullmatch(text)
    if found is None:
        raise BadValueError(f"must be {LISTENER_FORM}, not {show(text)}")
    name, host, port = found.groups()
    if not 1 <= int(port) <= _MAX_PORT:
        raise BadValueError(f"must have a port from 1 to {_MAX_PORT}, not {show(text)}")
    return Listener(name.upper(), host.removeprefix("[").removesuffix("]"), int(port))


def items(value: Value | None) -> tuple[str, ...]:
    """A list key's items. Some keys are lists in one version and comma strings in another."""
    parts = value if isinstance(value, tuple) else str(value or "").split(",")
    return tuple(filter(None, map(str.strip, parts)))


def listeners(values: Values) -> list[Listener]:
    return _parsed(values.get("listeners", ""))


def advertised_listeners(values: Values) -> list[Listener]:
    return _parsed(values.get(ADVERTISED))


def of_listener(listener: str, key: str, values: Values) -> Value | None:
    """A listener's own value of a key beats the broker's."""
    return values.get(f"listener.name.{listener.lower()}.{key}", values.get(key))


def advertised(node: Node, values: Values) -> list[Address]:
    bound = listeners(values)
    ports = {listener.port: listener.name for listener in bound if listener.host not in _LOOPBACK}
    return [
        Address(
            ADVERTISED,
            listener.host,
            listener.port,
            fix=f"{listener.name}://$(POD_FQDN):{listener.port}",
            for_peers=listener.name == inter_broker_name(values),
            listener=listener.name,
            bound_by=ports.get(listener.port),
        )
        for listener in advertised_listeners(values)
        if listener.host and not has_reference(listener.host)
        # Kafka ignores what a node advertises for a role that it does not have.
        if any(own.name == listener.name for own in bound)
    ]


def _parsed(value: Value | None) -> list[Listener]:
    try:
        return list(parse_listeners(value))
    except ValueError:
        return []  # the rules name the fault


def controller_names(values: Values) -> tuple[str, ...]:
    return tuple(name.upper() for name in items(values.get("controller.listener.names", CONTROLLER_LISTENER)))


def controller_listener(values: Values) -> Listener | None:
    first = controller_names(values)[:1]
    return next((listener for listener in listeners(values) if listener.name in first), None)


def port_in_name(listener: str) -> int | None:
    """A broker binds no controller listener, so only its name can tell a broker that the port has moved."""
    found = re.fullmatch(rf"{CONTROLLER_LISTENER}_([0-9]{{4,5}})", listener)
    return int(found[1]) if found else None


def quorum_port(values: Values) -> int | None:
    """The port on which this node dials the controllers, unless it is that of the first boot."""
    return port_in_name(next(iter(controller_names(values)), ""))


def inter_broker_name(values: Values) -> str:
    name = values.get("inter.broker.listener.name") or values.get("security.inter.broker.protocol")
    return str(name or PLAINTEXT).upper()


def broker_listeners(values: Values) -> list[Listener]:
    """The inter-broker listener comes first, since every broker has that one."""
    found = [listener for listener in listeners(values) if listener.name not in controller_names(values)]
    return sorted(found, key=lambda listener: listener.name != inter_broker_name(values))


def protocol_of(listener: str, values: Values) -> str:
    pairs = (item.upper().partition(":") for item in items(values.get("listener.security.protocol.map")))
    protocols = dict.fromkeys(controller_names(values), PLAINTEXT)
    protocols |= {name.strip(): protocol.strip() for name, _, protocol in pairs}
    return protocols.get(listener, listener)


def speakable(
    candidates: Iterable[Listener | None], values: Values, tls: bool, login: bool
) -> list[tuple[int, str]]:
    """The ports and protocols that these allow, safest first. With TLS, no login goes in the clear."""
    protocols = {(True, True): (SASL_SSL, SSL), (True, False): (SSL,), (False, True): (SASL_PLAINTEXT,)}
    ranked = (*protocols.get((tls, login), ()), PLAINTEXT)
    found = [(listener.port, protocol_of(listener.name, values)) for listener in candidates if listener]
    return sorted((way for way in found if way[1] in ranked), key=lambda way: ranked.index(way[1]))


def admin_listeners(roles: Collection[str], values: Values) -> Sequence[Listener | None]:
    return broker_listeners(values) if BROKER in roles else [controller_listener(values)]
