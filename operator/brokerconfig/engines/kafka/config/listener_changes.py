"""Whether two nodes can talk, as they must in the middle of a roll."""

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.kafka import addresses
from brokerconfig.engines.kafka.config.listener_rules import (
    CONTROLLER_NAMES,
    INTER_BROKER_MECHANISM,
    INTER_BROKER_NAME,
    INTER_BROKER_PROTOCOL,
    LISTENERS,
    PROTOCOL_MAP,
)
from brokerconfig.engines.nodes import Values

_CONTROLLER_MECHANISM = "sasl.mechanism.controller.protocol"
_ENABLED = "sasl.enabled.mechanisms"
_DEFAULT_MECHANISM = "GSSAPI"
_SPLIT = "would split the cluster in mid-roll"


def check_mixed(values: Values, peer: Values) -> list[Finding]:
    """`values` is what a node would restart on, and `peer` what another still runs."""
    found = _inter_broker(values, peer) or _controller(values, peer)
    return [found] if found else []


def _inter_broker(values: Values, peer: Values) -> Finding | None:
    """A new port is no split, since brokers learn each other's ports from the metadata."""
    if not (addresses.broker_listeners(values) and addresses.broker_listeners(peer)):
        return None
    new, old = addresses.inter_broker_name(values), addresses.inter_broker_name(peer)
    if _accepts(peer, new, values) and _accepts(values, old, peer):
        return _mechanism(INTER_BROKER_MECHANISM, (new, values), (old, peer))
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


def _controller(values: Values, peer: Values) -> Finding | None:
    if not (addresses.controller_listener(values) or addresses.controller_listener(peer)):
        return None
    new, old = (next(iter(addresses.controller_names(side)), "") for side in (values, peer))
    if _described(new, values) == _described(old, peer):
        return _mechanism(_CONTROLLER_MECHANISM, (new, values), (old, peer))
    return finding(
        f"moving the controllers from {_described(old, peer)} to {_described(new, values)} {_SPLIT}, and "
        f"the quorum knows only the listener of its first boot; keep {old} first in {CONTROLLER_NAMES} and "
        f"{old}:{addresses.protocol_of(old, peer)} in {PROTOCOL_MAP}",
        PROTOCOL_MAP,
        CONTROLLER_NAMES,
    )


def _mechanism(key: str, new: tuple[str, Values], old: tuple[str, Values]) -> Finding | None:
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
