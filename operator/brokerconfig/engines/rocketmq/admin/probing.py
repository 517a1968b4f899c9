"""Whether a new client would be served by a broker that is trying a live value."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta

from brokerconfig.engines.connections import CONNECT_TIMEOUT
from brokerconfig.engines.observations import UnreachableError, Unreached, UnsupportedError
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.admin import store
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode
from brokerconfig.engines.rocketmq.admin.name_servers import NameServers
from brokerconfig.engines.rocketmq.admin.peers import Connect, RocketMQPeer
from brokerconfig.engines.rocketmq.admin.topics import read_topic
from brokerconfig.engines.rocketmq.config.serving_rules import SMALLEST_MESSAGE_LIMIT
from brokerconfig.engines.rocketmq.config.traits import FULL_RATIO
from brokerconfig.engines.rocketmq.flavours import Flavour
from brokerconfig.engines.rocketmq.queues.names import TEMPLATE_TOPIC
from brokerconfig.engines.rocketmq.retention import disk_ratio
from brokerconfig.engines.settings import Settings

# The cluster's DNS caches a denial for 30 s.
_NAME_PATIENCE = timedelta(seconds=45)
_STORED_BUT_UNCONFIRMED = {
    10: "its flush to disk times out",
    11: "no slave is there to confirm it",
    12: "too few slaves confirm it in time",
}


async def probe(
    flavour: Flavour,
    connect: Connect,
    broker: RocketMQPeer,
    peers: Mapping[str, RocketMQPeer],
    keys: Sequence[str],
) -> str:
    with closing(connect(broker.connection.endpoint)) as connection:
        broker = replace(broker, connection=connection)
        try:
            await connection.ask(RequestCode.BROKER_CONFIG)
            if addresses.NAME_SERVERS in keys and (trouble := await _route_trouble(connect, broker, peers)):
                return trouble
            if FULL_RATIO in keys and (trouble := await disk_trouble(flavour, broker)):
                return trouble
            # These two act on no send at once, and must not be blamed for one that fails.
            tries_sends = broker.is_master and set(keys) - {addresses.NAME_SERVERS, FULL_RATIO}
            return await _send_trouble(broker) if tries_sends else ""
        except UnreachableError as error:
            return str(error)


async def disk_trouble(flavour: Flavour, broker: RocketMQPeer) -> str:
    """The broker itself notices only at its next sweep."""
    limit = disk_ratio(Settings(flavour.catalog(flavour.versions[-1]), broker.values), FULL_RATIO)
    used = (await store.read_store(broker.connection)).disk_use
    return f"its disk is {used:.0%} full, and above {limit:.0%} it refuses all sends" if used > limit else ""


async def _send_trouble(master: RocketMQPeer) -> str:
    """Each broker keeps a topic under its own name, which no client uses."""
    # An external broker may have that topic turned off, and a send would then create it.
    try:
        if master.target.is_external and await read_topic(master.connection, master.broker_name) is None:
            return ""
    except UnsupportedError:
        return ""
    reply = await master.connection.call(
        RequestCode.SEND,
        bytes(SMALLEST_MESSAGE_LIMIT // 2),
        a="brokerconfig",
        b=master.broker_name,
        c=TEMPLATE_TOPIC,
        d=1,
        e=0,
        f=0,
        g=int(time.time() * 1000),
        h=0,
    )
    # An ACL or a drain that turns us away is not the value's doing.
    if reply.code in (ResultCode.SUCCESS, ResultCode.NO_PERMISSION):
        return ""
    return f"a send fails: {_STORED_BUT_UNCONFIRMED.get(reply.code) or master.connection.explain(reply)}"


async def _route_trouble(connect: Connect, broker: RocketMQPeer, peers: Mapping[str, RocketMQPeer]) -> str:
    """Java takes up a new namesrvAddr only minutes later, so it is judged here."""
    if broker.target.is_external:
        return await NameServers(connect, [broker]).registration_trouble()
    return await _name_server_trouble(broker, peers)


async def _name_server_trouble(broker: RocketMQPeer, peers: Mapping[str, RocketMQPeer]) -> str:
    """No address in the list is dialled."""
    troubles = []
    for host, port in addresses.name_servers(broker.values):
        pod = next((peer for peer in peers.values() if addresses.is_pod(host, peer.node.fqdn)), None)
        found = {pod.target.host} if pod else await resolve(host, broker.node.fqdn)
        ours = [peer for peer in peers.values() if peer.target.host in found]
        ports = {peer.name_server.endpoint.port for peer in ours if peer.name_server}
        if port in ports or (found and not ours):
            return ""
        troubles.append(f"{host} has no name server on port {port}" if ours else f"{host} is no known name")
    return f"it would drop out of the routes: {'; '.join(troubles)}" if troubles else ""


async def check_own_name(broker: RocketMQPeer) -> Unreached | None:
    """Rust starts and registers under a name that leads nowhere. The name is looked up, and not dialled."""
    host = str(broker.values.get(addresses.CLIENT_ADDRESS, ""))
    if addresses.is_pod(host, broker.node.fqdn) or await resolve(host, broker.node.fqdn):
        return None
    message = f"advertises {host}, a name that does not resolve; add it to DNS, or correct brokerIP1"
    return Unreached(message, _NAME_PATIENCE)


async def resolve(host: str, fqdn: str) -> set[str]:
    """The host's addresses as the pod `fqdn` resolves them. The pod's namespace is searched first."""
    namespace = fqdn.split(".", 2)[2:]
    for name in (*(f"{host}.{domain}" for domain in namespace), host):
        with suppress(OSError, UnicodeError):
            async with asyncio.timeout(CONNECT_TIMEOUT):
                return {str(info[4][0]) for info in await asyncio.get_running_loop().getaddrinfo(name, None)}
    return set()
