"""Fits a file's listeners to pods, and to a quorum that the file may not have had."""

import re
from collections.abc import Sequence

from brokerconfig.catalog.values import has_reference
from brokerconfig.engines.entries import LOOPBACK, is_one_machines, share_ports
from brokerconfig.engines.importing import FoundBroker, ImportedKey, Place
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config.addresses import ADVERTISED, PLAINTEXT, SASL_PLAINTEXT, SASL_SSL, SSL
from brokerconfig.engines.kafka.config.listener_rules import (
    CONTROLLER_MECHANISM,
    INTER_BROKER_MECHANISM,
    INTER_BROKER_NAME,
    INTER_BROKER_PROTOCOL,
    LISTENERS,
    PROTOCOL_MAP,
)

# Any text may stand for the host, since it is replaced: people keep {{ host }} and ${HOST} there.
_ITEM = re.compile(r"([-.\w]+)://(.*):([0-9]+)")
_PROTOCOLS = (PLAINTEXT, SSL, SASL_PLAINTEXT, SASL_SSL)
_CONTROL_PLANE = "control.plane.listener.name"

_Item = tuple[str, str, str]


def fit_to_pods(brokers: Sequence[FoundBroker]) -> None:
    for broker in brokers:
        _drop_control_plane(broker)
        _choose_inter_broker(broker)
        _secure_controllers(broker)
        _bind(broker)
    share_ports(brokers, LISTENERS)
    for broker in brokers:
        _advertise(broker)


def texts_of(broker: FoundBroker) -> dict[str, str]:
    return {name: text_of(entry) for name, entry in broker.wanted().items()}


def text_of(entry: ImportedKey | None) -> str:
    raw = entry.raw if entry else ""
    return ",".join(map(str, raw)) if isinstance(raw, tuple | list) else str(raw)


def _items(text: object) -> list[_Item]:
    """None at all unless each is well formed; the catalog then names the fault."""
    items = addresses.items(str(text or ""))
    found = [(match[1], match[2], match[3]) for item in items if (match := _ITEM.fullmatch(item))]
    return found if len(found) == len(items) else []


def _spell(items: Sequence[_Item]) -> str:
    return ",".join(f"{name}://{host}:{port}" for name, host, port in items)


def _add(broker: FoundBroker, name: str, value: object, reason: str) -> None:
    if name not in broker.wanted():
        broker.entries.append(ImportedKey(name, value, Place(broker.source)).translate(reason))


def _drop_control_plane(broker: FoundBroker) -> None:
    """Under ZooKeeper a broker could have a listener for the controller. Now only controllers do."""
    values = texts_of(broker)
    names = {*addresses.controller_names(values), values.get(_CONTROL_PLANE, "").strip().upper()}
    for key in (LISTENERS, ADVERTISED) if CONTROLLER not in broker.roles else ():
        items = _items(values.get(key))
        rest = [item for item in items if item[0].upper() not in names]
        if rest and rest != items:
            entry = broker.wanted()[key]
            entry.raw = _spell(rest)
            entry.translate("is without the controller's listener, which only a controller may have")


def _choose_inter_broker(broker: FoundBroker) -> None:
    entries = broker.wanted()
    if INTER_BROKER_NAME in entries and INTER_BROKER_PROTOCOL in entries:
        entries[INTER_BROKER_PROTOCOL].reject(f"{INTER_BROKER_NAME} is set too, and Kafka takes only one")
    values = texts_of(broker)
    names = [name.upper() for name, _, _ in _items(values.get(LISTENERS))]
    names = [name for name in names if name not in addresses.controller_names(values)]
    if BROKER in broker.roles and names and addresses.inter_broker_name(values).strip() not in names:
        for key in (INTER_BROKER_NAME, INTER_BROKER_PROTOCOL):
            if key in entries and entries[key].is_wanted:
                entries[key].reject(f"names none of the brokers' {LISTENERS}")
        _add(broker, INTER_BROKER_NAME, names[0], f"is {names[0]}, the first of the brokers' {LISTENERS}")


def _secure_controllers(broker: FoundBroker) -> None:
    """A controller takes admin calls, so a listener that is added for it is as strict as the brokers' own."""
    values = texts_of(broker)
    inter = addresses.inter_broker_name(values).strip()
    mapped = addresses.items(values.get(PROTOCOL_MAP))
    names = {inter, *(name.upper() for name, _, _ in _items(values.get(LISTENERS)))}
    controller = (addresses.controller_names(values) or (addresses.CONTROLLER_LISTENER,))[0]
    if PROTOCOL_MAP not in values:
        if names.isdisjoint(_PROTOCOLS[1:]) or controller in _PROTOCOLS:
            return
        mapped = tuple(f"{name}:{name}" for name in _PROTOCOLS if name in names)
    protocol = addresses.protocol_of(inter, values)
    is_mapped = any(pair.partition(":")[0].strip().upper() == controller for pair in mapped)
    if protocol not in _PROTOCOLS or is_mapped:
        return
    reason = f"has {controller}:{protocol} for the controllers' listener, which is as strict as {inter}"
    _add(broker, PROTOCOL_MAP, None, reason)
    broker.wanted()[PROTOCOL_MAP].translate(reason).raw = ",".join([*mapped, f"{controller}:{protocol}"])

    theirs, ours = (f"listener.name.{name.lower()}." for name in (inter, controller))
    if protocol.startswith("SASL_"):
        mechanism, reason = values.get(INTER_BROKER_MECHANISM, "GSSAPI").strip(), "is as between the brokers"
        if mechanism.startswith("SCRAM-"):
            mechanism = "PLAIN"
            reason = (
                f"is PLAIN, since SCRAM's users are kept by the quorum; it uses {ours}plain.sasl.jaas.config"
            )
        _add(broker, CONTROLLER_MECHANISM, mechanism, reason)
        mechanism = text_of(broker.wanted()[CONTROLLER_MECHANISM])
        _add(broker, f"{ours}sasl.enabled.mechanisms", mechanism, f"follows {CONTROLLER_MECHANISM}")
    for name, value in values.items():
        rest = name.removeprefix(theirs)
        if rest != name and re.match(r"(?!scram-)([-\w]+\.)?(ssl|sasl)\.|principal\.", rest):
            _add(broker, ours + rest, value, f"is a copy of {name}")


def _for_peers(values: dict[str, str]) -> tuple[str, ...]:
    return (addresses.inter_broker_name(values).strip(), *addresses.controller_names(values))


def _bind(broker: FoundBroker) -> None:
    values = texts_of(broker)
    items = _items(values.get(LISTENERS))
    protocols = {name: addresses.protocol_of(name.upper(), values) for name, _, _ in items}
    for_peers = _for_peers(values)
    is_secured = any(protocol != PLAINTEXT for protocol in protocols.values())
    bound, private = [], []
    for name, host, port in items:
        # On loopback, a plain listener beside a secured one is a way in for the machine's own tools.
        may_open = name.upper() in for_peers and not (is_secured and protocols[name] == PLAINTEXT)
        is_private = bool(LOOPBACK.fullmatch(host)) and not may_open
        goes = (is_one_machines(host) or LOOPBACK.fullmatch(host)) and not has_reference(host)
        bound.append((name, "" if goes and not is_private else host, port))
        private += [name] if is_private else []
    entry = broker.wanted().get(LISTENERS)
    if entry and bound != items:
        entry.for_any_pod = _spell(bound)
    if entry and private:
        entry.keep(f"keeps {', '.join(private)} on loopback, for its pod alone; remove that host to open it")


def _advertise(broker: FoundBroker) -> None:
    """A pod is reached on the port that it binds, whatever port a machine forwarded to that one."""
    entries = broker.wanted()
    if entry := entries.get(ADVERTISED):
        listeners = entries.get(LISTENERS)
        bound = _items(listeners and (listeners.for_any_pod or listeners.raw))
        ports = {name.upper(): port for name, _, port in bound}
        hosts = {name.upper(): host for name, host, _ in bound if LOOPBACK.fullmatch(host)}
        for name in _for_peers(texts_of(broker)):
            hosts.pop(name, None)
        items = _items(text_of(entry))
        moved = [
            (name, host, port)
            if has_reference(host)
            else (name, hosts.get(name.upper(), "$(POD_FQDN)"), ports.get(name.upper(), port))
            for name, host, port in items
        ]
        entry.for_any_pod = _spell(moved) if moved != items else None
