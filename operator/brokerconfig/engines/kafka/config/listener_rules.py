"""How listeners, their protocols and the roles must fit together: on one node, and between two in a roll."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.values import BadValueError
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config.addresses import ADVERTISED, Listener, parse_listeners
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.settings import Settings

LISTENERS = "listeners"
PROTOCOL_MAP = "listener.security.protocol.map"
CONTROLLER_NAMES = "controller.listener.names"
INTER_BROKER_NAME = "inter.broker.listener.name"
INTER_BROKER_PROTOCOL = "security.inter.broker.protocol"
INTER_BROKER_MECHANISM = "sasl.mechanism.inter.broker.protocol"
EARLY_START = "early.start.listeners"
ROLES = "process.roles"

LISTENER_KEYS = frozenset({LISTENERS, ADVERTISED, PROTOCOL_MAP, CONTROLLER_NAMES, EARLY_START, ROLES})

# The rules compare lists item by item.
_MAX_LISTENERS = 100
_SECURED = ("SSL", "SASL_SSL", "SASL_PLAINTEXT")
CONTROLLER_MECHANISM = "sasl.mechanism.controller.protocol"
_ENABLED = "sasl.enabled.mechanisms"
_DEFAULT_MECHANISM = "GSSAPI"
_SPLIT = "would split the cluster in mid-roll"


@dataclass(frozen=True, slots=True)
class _Network:
    bound: tuple[Listener, ...]
    advertised: tuple[Listener, ...]
    advertised_key: str
    """Without `advertised.listeners`, a node advertises what it binds."""
    controller_names: tuple[str, ...]
    protocols: dict[str, str]

    def binds(self, name: str) -> bool:
        return any(listener.name == name for listener in self.bound)


def check_listeners(node: Settings) -> Iterator[Finding]:
    if crowded := sorted(key for key in LISTENER_KEYS if len(node.items(key)) > _MAX_LISTENERS):
        yield from (
            finding(f"{key} has more than {_MAX_LISTENERS} items; shorten it", key) for key in crowded
        )
        return
    parsed = {}
    for key in (LISTENERS, ADVERTISED):
        try:
            parsed[key] = parse_listeners(node.get(key))
        except BadValueError as error:
            yield finding(f"{key} {error}", key)
    if LISTENERS not in parsed or ADVERTISED not in parsed:
        return
    advertised_key = ADVERTISED if parsed[ADVERTISED] else LISTENERS
    network = _Network(
        parsed[LISTENERS],
        parsed[advertised_key],
        advertised_key,
        node.items(CONTROLLER_NAMES),
        _protocols(node, parsed[LISTENERS]),
    )
    for key, listeners in parsed.items():
        yield from _distinct_names(key, [listener.name for listener in listeners])
    yield from _distinct_names(PROTOCOL_MAP, [_mapping(item)[0] for item in node.items(PROTOCOL_MAP)])
    yield from _distinct_ports(network.bound)
    yield from _protocols_known(network)
    yield from _controller_listeners(node, network)
    yield from _advertised(node, network)
    yield from _inter_broker(node, network)
    for name in node.items(EARLY_START):
        if not network.binds(name):
            yield _not_bound(EARLY_START, name)


def _mapping(item: str) -> tuple[str, str]:
    name, _, protocol = item.upper().rpartition(":")
    return name.strip(), protocol.strip()


def _protocols(node: Settings, bound: tuple[Listener, ...]) -> dict[str, str]:
    protocols = dict(map(_mapping, node.items(PROTOCOL_MAP)))
    controller_names = node.items(CONTROLLER_NAMES)
    names = [*controller_names, *(listener.name for listener in bound)]
    # Kafka assumes a plain controller listener only where nothing hints at security.
    if PROTOCOL_MAP not in node.given and not any(name in _SECURED for name in names):
        protocols |= dict.fromkeys(controller_names, "PLAINTEXT")
    return protocols


def _distinct_names(key: str, names: list[str]) -> Iterator[Finding]:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            yield finding(f"{key} has {name} twice; keep one, or give each a name of its own", key)
            return
        seen.add(name)


def _distinct_ports(bound: tuple[Listener, ...]) -> Iterator[Finding]:
    by_port = defaultdict(list)
    for listener in bound:
        by_port[listener.port].append(listener)
    for port, sharing in by_port.items():
        if len(sharing) > 1 and sorted(_ip_version(listener.host) for listener in sharing) != [4, 6]:
            yield finding(
                f"{LISTENERS} has both {sharing[0].name} and {sharing[1].name} on port {port}; "
                "give each a port of its own",
                LISTENERS,
            )


def _ip_version(host: str) -> int:
    try:
        return ipaddress.ip_address(host).version
    except ValueError:
        return 0


def _protocols_known(network: _Network) -> Iterator[Finding]:
    named_in = dict.fromkeys(network.controller_names, CONTROLLER_NAMES)
    named_in |= {listener.name: network.advertised_key for listener in network.advertised}
    named_in |= {listener.name: LISTENERS for listener in network.bound}
    for name, key in named_in.items():
        if name not in network.protocols:
            yield _no_protocol(key, name)


def _controller_listeners(node: Settings, network: _Network) -> Iterator[Finding]:
    roles = node.items(ROLES)
    if not network.controller_names:
        yield finding(
            f"{CONTROLLER_NAMES} is not set; name the controllers' listener in it", CONTROLLER_NAMES
        )
    for name in network.controller_names:
        if "controller" in roles and not network.binds(name):
            yield _not_bound(CONTROLLER_NAMES, name)
        if "controller" not in roles and network.binds(name):
            yield finding(
                f"{LISTENERS} has the controller listener {name} on a node that is no controller; "
                f"set {LISTENERS} for each pool, and leave it out here",
                LISTENERS,
                CONTROLLER_NAMES,
            )
    others = [listener.name for listener in network.bound if listener.name not in network.controller_names]
    if others and "broker" not in roles:
        yield finding(
            f"{LISTENERS} has {others[0]} on a node that is only a controller, which takes only those of "
            f"{node.cite(CONTROLLER_NAMES)}; set {LISTENERS} for each pool, and leave it out here",
            LISTENERS,
            CONTROLLER_NAMES,
        )


def _advertised(node: Settings, network: _Network) -> Iterator[Finding]:
    explicit = network.advertised_key == ADVERTISED
    for listener in network.advertised:
        for_controller = listener.name in network.controller_names
        if listener.host == "0.0.0.0" and (explicit or not for_controller):
            yield finding(
                f"{listener.name} would be advertised as 0.0.0.0, which no client can reach; "
                f"put {listener.name}://$(POD_FQDN):{listener.port} in {ADVERTISED}",
                *dict.fromkeys((network.advertised_key, ADVERTISED)),
            )
        if "broker" in node.items(ROLES) and not for_controller and not network.binds(listener.name):
            yield _not_bound(ADVERTISED, listener.name)


def _inter_broker(node: Settings, network: _Network) -> Iterator[Finding]:
    if INTER_BROKER_NAME in node.given and INTER_BROKER_PROTOCOL in node.given:
        yield finding(
            f"{INTER_BROKER_NAME} and {INTER_BROKER_PROTOCOL} are both set; keep only the first",
            INTER_BROKER_NAME,
            INTER_BROKER_PROTOCOL,
        )
        return
    by_name = INTER_BROKER_NAME in node.given
    key = INTER_BROKER_NAME if by_name else INTER_BROKER_PROTOCOL
    name = str(node.get(key)).upper()
    if by_name and name in network.controller_names:
        yield finding(
            f"{node.cite(key)} is a controller listener; name another for the brokers", key, CONTROLLER_NAMES
        )
        return
    offered = [
        listener.name for listener in network.advertised if listener.name not in network.controller_names
    ]
    if "broker" in node.items(ROLES) and name not in offered:
        fix = f"set {INTER_BROKER_NAME} to one of {', '.join(offered)}" if offered else f"add {name} to it"
        yield finding(
            f"brokers reach each other by {node.cite(key)}, which is not in {network.advertised_key}; {fix}",
            *dict.fromkeys((key, network.advertised_key, INTER_BROKER_NAME)),
        )
    elif by_name and name not in network.protocols:
        if name not in offered:  # or it has been reported
            yield _no_protocol(key, name)
    elif (network.protocols[name] if by_name else name).startswith("SASL_"):
        yield from _mechanism_enabled(node, key, name)


def _mechanism_enabled(node: Settings, named_by: str, listener: str) -> Iterator[Finding]:
    enabled = f"listener.name.{listener.lower()}.sasl.enabled.mechanisms"
    if enabled not in node.given:
        enabled = "sasl.enabled.mechanisms"
    if node.get(INTER_BROKER_MECHANISM) not in node.items(enabled):
        yield finding(
            f"brokers log in to each other on {listener} with {node.cite(INTER_BROKER_MECHANISM)}, "
            f"which is not in {node.cite(enabled)}; add it, or choose one of those",
            INTER_BROKER_MECHANISM,
            enabled,
            named_by,
            PROTOCOL_MAP,
        )


def _not_bound(key: str, name: str) -> Finding:
    return finding(
        f"{key} has {name}, which is not in {LISTENERS}; add it there, or remove it", key, LISTENERS
    )


def _no_protocol(key: str, name: str) -> Finding:
    return finding(
        f"{key} has {name}, which has no protocol; add {name}:PLAINTEXT or {name}:SSL to {PROTOCOL_MAP}",
        key,
        PROTOCOL_MAP,
    )


def check_mixed(values: Values, peer: Values) -> list[Finding]:
    """`values` is what a node would restart on, and `peer` what another still runs."""
    found = _mixed_brokers(values, peer) or _mixed_controllers(values, peer)
    return [found] if found else []


def check_lock_out(values: Values, running: Values) -> list[Finding]:
    """The anonymous listener that a broker runs on may go only once the brokers have left it."""
    old = addresses.inter_broker_name(running)
    is_anonymous = not addresses.protocol_of(old, running).startswith("SASL_")
    if not is_anonymous or not _binds(running, old) or _accepts(values, old, running):
        return []
    message = (
        f"closing {_described(old, running)} now would shut out the nodes and clients that use it with no "
        "login; with the chart, set auth.stage to open, then to nodes, and then remove it, each time waiting "
        f"for Applied, and set auth.migrateFrom to {addresses.protocol_of(old, running)}"
    )
    return [finding(message, LISTENERS, PROTOCOL_MAP)]


def _mixed_brokers(values: Values, peer: Values) -> Finding | None:
    """A new port is no split, since brokers learn each other's ports from the metadata."""
    if not (addresses.broker_listeners(values) and addresses.broker_listeners(peer)):
        return None
    new, old = addresses.inter_broker_name(values), addresses.inter_broker_name(peer)
    if _accepts(peer, new, values) and _accepts(values, old, peer):
        return _mixed_mechanisms(INTER_BROKER_MECHANISM, (new, values), (old, peer))
    was, will_be = _described(old, peer), _described(new, values)
    change = f"changing {was}" if was == will_be else f"moving from {was} to {will_be}"
    return finding(
        f"{change} between the brokers {_SPLIT}; take three rolls: add a listener with a name and a "
        f"port of its own to {LISTENERS}, while the brokers keep using {old}; then make it the "
        f"inter-broker listener; then remove {old}",
        INTER_BROKER_NAME,
        INTER_BROKER_PROTOCOL,
        PROTOCOL_MAP,
        LISTENERS,
    )


def _mixed_controllers(values: Values, peer: Values) -> Finding | None:
    if not (addresses.controller_listener(values) or addresses.controller_listener(peer)):
        return None
    new, old = (next(iter(addresses.controller_names(side)), "") for side in (values, peer))
    is_moving = bool(addresses.quorum_port(values) or addresses.quorum_port(peer)) and all(
        _accepts(callee, listener, caller) or not addresses.controller_listener(callee)
        for callee, listener, caller in ((peer, new, values), (values, old, peer))
    )
    if is_moving or _described(new, values) == _described(old, peer):
        return _mixed_mechanisms(CONTROLLER_MECHANISM, (new, values), (old, peer))
    return finding(
        f"moving the controllers from {_described(old, peer)} to {_described(new, values)} {_SPLIT}; "
        f"keep {old} first in {CONTROLLER_NAMES} and {old}:{addresses.protocol_of(old, peer)} in "
        f"{PROTOCOL_MAP}, or take three rolls: add a listener that is named after its port, such as "
        f"CONTROLLER_9097; then put it first; then remove {old}",
        PROTOCOL_MAP,
        CONTROLLER_NAMES,
    )


def _mixed_mechanisms(key: str, new: tuple[str, Values], old: tuple[str, Values]) -> Finding | None:
    """Each side logs in with its own mechanism, on the listener that it names."""
    for (listener, caller), (_, callee) in ((new, old), (old, new)):
        mechanism = str(caller.get(key, _DEFAULT_MECHANISM))
        own_key = f"listener.name.{listener.lower()}.{_ENABLED}"
        enabled_key = own_key if own_key in callee else _ENABLED
        logs_in = addresses.protocol_of(listener, caller).startswith("SASL_") and _binds(callee, listener)
        if logs_in and mechanism not in addresses.items(callee.get(enabled_key, _DEFAULT_MECHANISM)):
            return finding(
                f"this change of the SASL mechanism on {listener} {_SPLIT}, since some nodes would refuse "
                f"{mechanism}; take three rolls: have both mechanisms in {enabled_key}; then change {key}; "
                "then remove the old mechanism",
                key,
                enabled_key,
            )
    return None


def _accepts(callee: Values, listener: str, caller: Values) -> bool:
    return _binds(callee, listener) and _described(listener, callee) == _described(listener, caller)


def _binds(values: Values, name: str) -> bool:
    return any(listener.name == name for listener in addresses.listeners(values))


def _described(listener: str, values: Values) -> str:
    protocol = addresses.protocol_of(listener, values)
    return listener if protocol == listener else f"{listener} ({protocol})"
