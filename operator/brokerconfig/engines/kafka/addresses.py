"""Which listener serves what."""

from collections.abc import Iterable

from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka.config.listeners import Listener, parse_listeners
from brokerconfig.engines.nodes import Values

PLAINTEXT = "PLAINTEXT"
CONTROLLER_LISTENER = "CONTROLLER"
BROKER_PORT = 9092
CONTROLLER_PORT = 9093


def items(value: Value | None) -> tuple[str, ...]:
    """A list key's items. Some keys are lists in one version and comma strings in another."""
    parts = value if isinstance(value, tuple) else str(value or "").split(",")
    return tuple(part.strip() for part in parts if part.strip())


def listeners(values: Values) -> list[Listener]:
    try:
        return list(parse_listeners(values.get("listeners", "")))
    except ValueError:
        return []  # the rules name the fault


def controller_names(values: Values) -> tuple[str, ...]:
    return tuple(name.upper() for name in items(values.get("controller.listener.names", CONTROLLER_LISTENER)))


def controller_listener(values: Values) -> Listener | None:
    first = controller_names(values)[:1]
    return next((listener for listener in listeners(values) if listener.name in first), None)


def broker_listeners(values: Values) -> list[Listener]:
    """The inter-broker listener comes first, since every broker has that one."""
    inter_broker = values.get("inter.broker.listener.name") or values.get("security.inter.broker.protocol")
    found = [one for one in listeners(values) if one.name not in controller_names(values)]
    return sorted(found, key=lambda listener: listener.name != str(inter_broker or PLAINTEXT).upper())


def plaintext_port(candidates: Iterable[Listener | None], values: Values) -> int | None:
    pairs = (item.upper().partition(":") for item in items(values.get("listener.security.protocol.map")))
    protocols = dict.fromkeys(controller_names(values), PLAINTEXT)
    protocols |= {name.strip(): protocol.strip() for name, _, protocol in pairs}
    for listener in filter(None, candidates):
        if protocols.get(listener.name, listener.name) == PLAINTEXT:
            return listener.port
    return None
