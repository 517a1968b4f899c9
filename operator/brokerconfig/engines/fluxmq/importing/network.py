"""Takes the old machines' addresses and ports out of the files."""

from brokerconfig.engines.entries import is_one_machines, move_to_pods, share_ports
from brokerconfig.engines.fluxmq.config import families
from brokerconfig.engines.fluxmq.config.listeners import SLOTS
from brokerconfig.engines.fluxmq.config.rules import ADMIN, ETCD, LOOPBACK_HOSTS
from brokerconfig.engines.importing import Found, FoundBroker, ImportedKey, Place

_SERVED = (*(slot.key("addr") for slot in SLOTS), ADMIN, "server.health_addr")
_DIALLED_BY_PEERS = ("cluster.transport.bind_addr", "cluster.raft.bind_addr")
_NO_LOGIN = "the operator must reach it, and it has no login, so keep other pods away with a NetworkPolicy"


def fit_to_pods(found: Found) -> None:
    for broker in found.brokers:
        _bind(broker)
        _leave_out_groups(broker)
        _skip_taken_ports(broker)
    for name in (*_SERVED, ETCD, *_DIALLED_BY_PEERS):
        share_ports(found.brokers, name)
    for name in _DIALLED_BY_PEERS:
        entries = [entry for broker in found.brokers if (entry := broker.wanted().get(name))]
        for entry in entries if len(entries) < len(found.brokers) else ():
            entry.derive("is not in every file, and the pods need one port, so they take the usual one")
    move_to_pods(found)


def split_plain_listeners(broker: FoundBroker) -> None:
    """The older layout had one plain listener for both versions of MQTT, which became that for v3."""
    entries = broker.wanted()
    for slot in (slot for slot in SLOTS if slot.name == "v5" and slot.key("addr") not in entries):
        old = entries.get(f"server.{slot.protocol}.v3.addr")
        if old and old.key.endswith(".plain.addr") and isinstance(old.raw, str):
            is_open = old.raw and slot.address not in _ports(broker)
            address = old.raw.rpartition(":")[0] + slot.address if is_open else ""
            state = f"is on the port {slot.address[1:]}" if is_open else "is off"
            reason = f"{state}; MQTT 5 has a listener of its own now, and its clients cannot use {old.key}"
            broker.entries.append(
                ImportedKey(slot.key("addr"), address, Place(broker.source)).translate(reason)
            )


def _ports(broker: FoundBroker) -> set[str]:
    served = (entry for name, entry in broker.wanted().items() if name in _SERVED and ".coap." not in name)
    return {f":{str(entry.raw).rpartition(':')[2]}" for entry in served}


def _skip_taken_ports(broker: FoundBroker) -> None:
    taken = _ports(broker)
    broker.unwritten = {name: port for name, port in broker.unwritten.items() if port not in taken}


def _bind(broker: FoundBroker) -> None:
    for name, entry in broker.wanted().items():
        host, _, port = str(entry.raw).rpartition(":")
        if name == ADMIN and host.lower() in LOOPBACK_HOSTS:
            entry.keep(_NO_LOGIN).for_any_pod = f":{port}"
        elif name == ADMIN and entry.raw == "":
            entry.derive(f"cannot be off; {_NO_LOGIN}")
        elif name in _SERVED and is_one_machines(host):
            entry.for_any_pod = f":{port}"
        elif name == ETCD and is_one_machines(host):
            # This listener has no login, and only its own pod needs it.
            entry.for_any_pod = f"127.0.0.1:{port}"


def _leave_out_groups(broker: FoundBroker) -> None:
    entries = broker.wanted()
    for group in families.members(families.GROUPS, entries):
        prefix = f"{group}."
        own = {name.removeprefix(prefix): entry for name, entry in entries.items() if name.startswith(prefix)}
        addresses = [own[field] for field in own if field == "bind_addr" or field.startswith("peers.")]
        if group.endswith(".default"):
            for entry in addresses:
                entry.derive("the default group is on cluster.raft.bind_addr, and its peers are the pods")
        elif addresses:
            for entry in own.values():
                entry.reject("the group's addresses are the old machines'; declare it again with the pods'")
