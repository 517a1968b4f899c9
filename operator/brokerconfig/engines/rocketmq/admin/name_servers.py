"""An external cluster's name servers. They are no members: they may serve other clusters too."""

import asyncio
import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.discovery import Seeds
from brokerconfig.engines.observations import UnreachableError, answer_or_reason
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.admin import identities, topics
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode
from brokerconfig.engines.rocketmq.admin.identities import Registered
from brokerconfig.engines.rocketmq.admin.peers import Connect, RocketMQPeer
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.attaching import Identity, Memo, memo_of
from brokerconfig.engines.rocketmq.roles import NAME_SERVER
from brokerconfig.engines.seeds import first_answer
from brokerconfig.wording import some_of

_MOST_LISTED = 16
_LOOPBACK = re.compile(r"localhost|127(\.[0-9]+){3}|::1")


def endpoint(seeds: Seeds, address: HostPort) -> Endpoint:
    return Endpoint(*address, address.host, seeds.credentials, seeds.allowed)


def dialled_by(broker: HostPort, config: Mapping[str, object], key: str) -> list[HostPort]:
    """The addresses in one of a broker's keys. Loopback there is the broker's machine, and never ours."""
    found = []
    for text in str(config.get(key, "")).split(";")[:_MOST_LISTED]:
        with contextlib.suppress(ValueError):
            address = identities.host_port(text)
            found.append(address._replace(host=broker.host) if _LOOPBACK.fullmatch(address.host) else address)
    return found


async def read_brokers(connection: RocketMQConnection) -> list[Registered]:
    reply = await connection.call(RequestCode.CLUSTER_INFO)
    if reply.code == ResultCode.SUCCESS:
        return identities.registered(reply)
    address = HostPort(connection.endpoint.host, connection.endpoint.port)
    fix = f"give a name server's address, whose usual port is {addresses.PORTS[NAME_SERVER]}"
    if reply.code == ResultCode.UNSUPPORTED:
        raise UnreachableError(f"{address} is a broker or a controller, and not a name server; {fix}")
    raise UnreachableError(
        f"{address} lists no brokers: {connection.explain(reply)}. If it is a broker, {fix}"
    )


class NameServers:
    """Those that the spec and these brokers name."""

    def __init__(self, connect: Connect, brokers: Sequence[RocketMQPeer]) -> None:
        self._connect, self._brokers = connect, brokers
        target = brokers[0].target
        assert target.allowed
        self._seeds = Seeds(_memo(brokers[0]).bootstrap, target.credentials, target.allowed)
        self._reader: tuple[RocketMQConnection, list[RocketMQPeer]] | None = None

    async def unrouted(self, name: str, copies: Mapping[str, topics.Topic | None]) -> str:
        """Asks one bootstrap address, so that a name server which is down delays no topic."""
        self._reader = self._reader or await first_answer(self._seeds, self._open)
        connection, served = self._reader
        route = await topics.read_route(connection, name)
        is_routed = all(topics.is_routed(route, peer, copies[peer.node.name]) for peer in served)
        return "" if is_routed else f"is not yet routed by {connection.endpoint.host}"

    async def delete_route(self, name: str) -> str:
        """Why it is not deleted. A name server that is down is passed over: it starts with no routes."""
        listed = (address for broker in self._brokers for address in self._listed_by(broker))
        everywhere = dict.fromkeys([*self._seeds.addresses, *listed])
        answers = await asyncio.gather(*(answer_or_reason(self._delete(one, name)) for one in everywhere))
        if False in answers:
            return "a name server still routes it"
        return "" if True in answers else some_of(map(str, answers), 3)

    async def registration_trouble(self) -> str:
        """Why the first broker would be in no routes, on the namesrvAddr that it shows."""

        async def check(address: HostPort) -> None:
            connection, served = await self._open(address)
            connection.close()
            if not served:
                raise UnreachableError(
                    f"{address} does not list it yet; keep one of its present name servers"
                )

        try:
            await first_answer(replace(self._seeds, addresses=self._listed_by(self._brokers[0])), check)
        except UnreachableError as error:
            return f"it could drop out of the routes: {error}"
        return ""

    def close(self) -> None:
        if self._reader:
            self._reader[0].close()

    async def _open(self, address: HostPort) -> tuple[RocketMQConnection, list[RocketMQPeer]]:
        """Also returns the brokers that it lists."""
        connection = self._connect(endpoint(self._seeds, address))
        with contextlib.closing(connection):  # it connects again when it is used
            listed = {(one.cluster, one.group, one.address) for one in await read_brokers(connection)}
        return connection, [peer for peer in self._brokers if _as_listed(_memo(peer).identity) in listed]

    async def _delete(self, address: HostPort, name: str) -> bool:
        """Whether the route is gone. The groups of other clusters stay in it."""
        _, served = await self._open(address)
        if not served:
            raise UnreachableError(f"{address} lists none of the brokers")
        identity = _memo(served[0]).identity.model_copy(update={"is_name_server": True})
        checked = replace(endpoint(self._seeds, address), cluster_id=identity.model_dump_json())
        with contextlib.closing(self._connect(checked)) as connection:
            await connection.call(RequestCode.DELETE_ROUTE, topic=name, clusterName=identity.cluster)
            route = await topics.read_route(connection, name)
        return not any(peer.broker_name in route for peer in self._brokers)

    def _listed_by(self, broker: RocketMQPeer) -> list[HostPort]:
        return dialled_by(_memo(broker).identity.address, broker.values, addresses.NAME_SERVERS)


def _memo(peer: RocketMQPeer) -> Memo:
    memo = memo_of(peer.node)
    assert memo, "an external broker comes from a discovery"
    return memo


def _as_listed(identity: Identity) -> tuple[str, str, HostPort]:
    return identity.cluster, identity.group, identity.address
