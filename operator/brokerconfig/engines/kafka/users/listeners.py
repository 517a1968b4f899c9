"""Which listener, mechanism and addresses go into the users' Secrets."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.api.addresses import HostPort, parse_addresses
from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.users import ClientSettings
from brokerconfig.wording import brokers_named, some_of

SCRAM = ("SCRAM-SHA-512", "SCRAM-SHA-256")
"""The stronger comes first."""

_MOST_ADDRESSES = 3
_ENABLE = f"add {SCRAM[0]} to sasl.enabled.mechanisms of a SASL listener, or use the type External"


@dataclass(frozen=True, slots=True)
class ClientListener:
    """One listener of one broker."""

    name: str
    """Empty if the broker hides its keys."""
    port: int
    """The one that it binds."""
    address: HostPort
    """The one that it advertises."""
    has_tls: bool
    mechanisms: Collection[str]
    is_ours: bool = False
    """The operator connects to it."""
    is_for_brokers: bool = False


def client_listeners(node: Node, keys: Values, dialled: HostPort, is_external: bool) -> list[ClientListener]:
    told = {listener.name: listener for listener in addresses.advertised_listeners(keys)}
    found = []
    for bound in addresses.broker_listeners(keys):
        advertised, protocol = told.get(bound.name, bound), addresses.protocol_of(bound.name, keys)
        address = HostPort(advertised.host.lower() or node.fqdn, advertised.port)
        offered = addresses.items(addresses.of_listener(bound.name, "sasl.enabled.mechanisms", keys))
        found.append(
            ClientListener(
                bound.name,
                bound.port,
                address,
                has_tls=protocol.endswith("SSL"),
                mechanisms=offered if protocol.startswith("SASL") else (),
                is_ours=address == dialled if is_external else bound.port == dialled.port,
                is_for_brokers=bound.name == addresses.inter_broker_name(keys),
            )
        )
    return found


def client_settings(
    spec: ClusterSpec, nodes: Sequence[Node], seen: Mapping[Node, Sequence[ClientListener]], in_use: str = ""
) -> ClientSettings | str:
    """`nodes` are the brokers that should exist. `in_use` is the mechanism of the logins that we have made.

    A listener counts once every broker has it, so that a roll changes the Secrets once, at its end.
    """
    wanted = spec.clients.listener.upper()
    node, own = min(seen.items(), key=lambda item: item[0].id)
    named = [listener for listener in own if not wanted or listener.name in (wanted, "")]
    if not named:
        fix = f"set spec.clients.listener to one of {some_of(listener.name for listener in own)}"
        return f"{brokers_named([node.name])} has no listener {wanted}; {fix}"
    if wanted and not named[0].name and not spec.clients.bootstrap:
        return f"the brokers hide where the listener {wanted} is; set spec.clients.bootstrap"
    usable = {listener: common for listener in named if (common := _common_mechanisms(listener, seen))}
    if not usable:
        if any(set(SCRAM) & set(listener.mechanisms) for each in seen.values() for listener in each):
            where = f"the listener {wanted} does not take" if wanted else "no listener takes"
            return f"{where} SCRAM on every broker; finish the roll, or correct spec.clients.listener"
        return f"no listener takes a password by SCRAM; {_ENABLE}"
    given = list(_parsed(spec.clients.bootstrap))

    def rank(listener: ClientListener) -> tuple[object, ...]:
        is_near = listener.is_ours if spec.external else _of_sibling(listener.address.host, node, node)
        is_given = listener.address.port in {address.port for address in given}
        # An address in the spec names its listener as well as spec.clients.listener does.
        return not is_given, not listener.has_tls, not is_near, listener.is_for_brokers, listener.name

    chosen = min(usable, key=rank)
    if given:
        bootstrap = given
    elif spec.external and chosen.is_ours:
        bootstrap = list(_parsed(spec.external.bootstrap))
    else:
        bootstrap = list(_advertised(chosen, node, nodes, seen))[:_MOST_ADDRESSES]
    mechanism = in_use if in_use in usable[chosen] else usable[chosen][0]
    return ClientSettings(",".join(map(str, dict.fromkeys(bootstrap))), mechanism, chosen.has_tls)


def _common_mechanisms(listener: ClientListener, seen: Mapping[Node, Sequence[ClientListener]]) -> list[str]:
    def takes(others: Sequence[ClientListener], mechanism: str) -> bool:
        alike = (
            other for other in others if (other.name, other.has_tls) == (listener.name, listener.has_tls)
        )
        return any(mechanism in other.mechanisms for other in alike)

    return [mechanism for mechanism in SCRAM if all(takes(others, mechanism) for others in seen.values())]


def _advertised(
    model: ClientListener, owner: Node, nodes: Sequence[Node], seen: Mapping[Node, Sequence[ClientListener]]
) -> Iterator[HostPort]:
    for node in sorted({*nodes, *seen}, key=lambda node: node.id):
        if node in seen:
            yield from (listener.address for listener in seen[node] if listener.name == model.name)
        elif node.pool and (host := _of_sibling(model.address.host, owner, node)):
            yield HostPort(host, model.address.port)


def _of_sibling(host: str, owner: Node, sibling: Node) -> str:
    """What `sibling` would advertise, if `host` is the name of its owner's pod. Otherwise empty."""
    labels, own = host.split("."), owner.fqdn.split(".")
    shared = min(len(labels), len(own))
    if labels[:shared] != own[:shared]:
        return ""
    return ".".join([*sibling.fqdn.split(".")[:shared], *labels[shared:]])


def _parsed(written: Sequence[str]) -> Iterator[HostPort]:
    for text in written:
        yield from parse_addresses(text, addresses.BROKER_PORT)
