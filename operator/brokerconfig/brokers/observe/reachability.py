"""Finds out whether others can reach a broker. Only the broker's own pod is ever dialled."""

import asyncio
import socket
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from brokerconfig.config import connectivity
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.advertised import Address
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.observations import UnreachableError, Unreached
from brokerconfig.engines.targets import Target
from brokerconfig.members.observation import Observation
from brokerconfig.operations.restart import reachability
from brokerconfig.state.ledger import Ledger

_CALL_TIMEOUT = 2.0
_AT_ONCE = timedelta()
# A sidecar that forwards the port may start after the broker.
_PORT_PATIENCE = timedelta(seconds=10)
# The cluster's DNS caches an answer for 30 s.
_NAME_PATIENCE = timedelta(seconds=45)


async def check_reachability(
    admin: Admin, cluster: Cluster, ledger: Ledger, targets: Sequence[Target], seen: Observation
) -> Observation:
    """Returns the observation, with each broker that others cannot reach marked as not serving."""
    if cluster.spec.suspend:
        return seen  # the check of the followers is a write request, though it changes nothing
    if cluster.is_external:
        return seen  # only a restart waits for this
    members = dict(seen.health.members)
    for target in targets:
        name = target.node.name
        entry, member, report = ledger.brokers.get(name), members.get(name), seen.reports.get(name)
        if entry is None or member is None or report is None:
            continue
        changes = reachability.restarted_for(entry, seen.pods[name], report)
        if not reachability.needs_check(entry, member, is_new=bool(changes)):
            continue
        advertised = cluster.engine.peering.advertised(target.node, {**report.effective, **report.started})
        untried = [
            address
            for address in (advertised if changes else ())
            if not connectivity.is_proven(cluster.engine, ledger, target.node, address)
        ]
        try:
            unreached = await _check_addresses(untried, target, targets)
            unreached = unreached or await admin.check_followers(target.node, changes)
        except UnreachableError as error:
            unreached = Unreached(f"cannot say who fetches from it: {error}", cluster.timeout, is_fault=False)
        members[name] = reachability.judged(member, unreached, entry, seen.now)
    return replace(seen, health=replace(seen.health, members=members))


async def _check_addresses(
    addresses: Sequence[Address], own: Target, targets: Sequence[Target]
) -> Unreached | None:
    for address in addresses:
        pod = next((pod for pod in targets if address.names_pod(pod.node) or address.host == pod.host), None)
        if pod is own:
            found = await _check_port(address, own)
        elif pod:
            found = _wrong(address, f"which is the pod {pod.node.name}", _AT_ONCE)
        else:
            found = await _check_name(address, own, targets)
        if found:
            return found
    return None


async def _check_port(address: Address, own: Target) -> Unreached | None:
    if address.bound_by == address.listener:
        return None  # the broker would not have started without that port
    if address.bound_by:
        return _wrong(address, f"which is its listener {address.bound_by}", _AT_ONCE)
    try:
        async with asyncio.timeout(_CALL_TIMEOUT):
            _, writer = await asyncio.open_connection(own.host, address.port)
    except ConnectionRefusedError:
        return _wrong(address, "where nothing listens", _PORT_PATIENCE)
    except OSError:
        return None  # a NetworkPolicy may keep out the operator alone
    writer.transport.abort()
    return None


async def _check_name(address: Address, own: Target, targets: Sequence[Target]) -> Unreached | None:
    """Looks up a name in the cluster's namespace. Only the followers can verify any other name."""
    if not address.name.endswith(f".{own.node.namespace}.svc") or not await _look_up(own.node.fqdn):
        return None
    found = await _look_up(address.host)
    if found == set():
        return _wrong(address, "a name that does not exist", _NAME_PATIENCE)
    if others := [pod.node.name for pod in targets if pod is not own and pod.host in (found or ())]:
        return _wrong(address, f"which leads to the pod {others[0]}", _NAME_PATIENCE)
    return None


async def _look_up(host: str) -> set[str] | None:
    """None if DNS gives no answer."""
    try:
        async with asyncio.timeout(_CALL_TIMEOUT):
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        return set() if isinstance(error, socket.gaierror) and error.errno == socket.EAI_NONAME else None
    return {str(result[4][0]) for result in found}


def _wrong(address: Address, why: str, patience: timedelta) -> Unreached:
    return Unreached(f"advertises {address}, {why}", patience)
