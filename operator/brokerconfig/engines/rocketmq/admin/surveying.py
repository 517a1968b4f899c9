"""Asks every process where it stands, for `safety` to judge."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.addresses import is_pod, name_servers, unbracketed
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.probing import disk_trouble
from brokerconfig.engines.rocketmq.admin.topics import Topic, read_topics
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.config.traits import PERMISSION, WRITE
from brokerconfig.engines.rocketmq.flavours import RUST, Flavour
from brokerconfig.engines.rocketmq.queues.names import is_internal, own_topics
from brokerconfig.engines.rocketmq.roles import CONTROLLER, NAME_SERVER, role_of
from brokerconfig.engines.rocketmq.safety import (
    Acknowledging,
    RocketMQClusterState,
    SurveyedBroker,
    SyncState,
)

# Under load a slave is always a little behind, so it gets a moment to reach where its master was.
_CATCH_UP_LOOKS = 10
_BETWEEN_LOOKS = 0.1


@dataclass(frozen=True, slots=True)
class _Progress:
    offset: int
    slave_hosts: Sequence[str]
    """On a master: where its replication connections come from."""
    activated: bool
    """On a Rust slave: whether it has a connection."""


class Survey:
    """One look at the cluster. A process that fails a question counts as silent."""

    def __init__(
        self, flavour: Flavour, peers: Mapping[str, RocketMQPeer], nodes: Sequence[Node], uncached: bool
    ) -> None:
        self._flavour = flavour
        self._peers = peers
        self._nodes = nodes
        self._uncached = uncached
        self._brokers: dict[str, SurveyedBroker] = {}
        self._registered: dict[str, frozenset[str]] = {}
        self._slave_hosts: dict[str, Sequence[str]] = {}
        self._silences: dict[str, str] = {}

    async def take(self) -> RocketMQClusterState:
        peers = list(self._peers.values())
        await self._each([peer for peer in peers if peer.is_master], self._read_master)
        await self._each([peer for peer in peers if peer.is_broker and not peer.is_master], self._read_slave)
        await self._each([peer for peer in peers if peer.name_server], self._read_name_server)
        controllers = [peer for peer in peers if role_of(peer.node) == CONTROLLER]
        views = list(zip(controllers, await asyncio.gather(*map(_read_election, controllers)), strict=True))
        leader = next((peer for peer, view in views if view.get("isLeader") == "true"), None)
        led = [peer for peer in peers if peer.values.get("enableControllerMode")]
        return RocketMQClusterState(
            self._brokers,
            self._registered,
            frozenset(peer.node.name for peer, view in views if view.get("controllerLeaderId")),
            leader.node.name if leader else None,
            await _read_sync_states(leader, led) if leader and led else {},
            self._silences,
        )

    async def _each(
        self, peers: Sequence[RocketMQPeer], read: Callable[[RocketMQPeer], Awaitable[None]]
    ) -> None:
        async def guarded(peer: RocketMQPeer) -> None:
            try:
                await read(peer)
            except UnreachableError as error:
                self._silences[peer.node.name] = str(error)

        await asyncio.gather(*map(guarded, peers))

    async def _read_master(self, peer: RocketMQPeer) -> None:
        progress = await _read_progress(peer.connection)
        topics = await read_topics(peer.connection) if self._uncached else {}
        is_full = self._uncached and bool(await disk_trouble(self._flavour, peer))
        self._slave_hosts[peer.node.group] = progress.slave_hosts
        self._brokers[peer.node.name] = replace(
            self._state(peer, progress), topics=takes_sends(peer, topics), is_full=is_full
        )

    async def _read_slave(self, peer: RocketMQPeer) -> None:
        brokers = (other for other in self._peers.values() if other.is_broker)
        group = [other for other in brokers if other.node.group == peer.node.group]
        masters = (self._brokers.get(other.node.name) for other in group if other.is_master)
        goal = max((master.offset for master in masters if master), default=0)
        # A connection carries no id, and a proxy may hide where it comes from.
        hosts = self._slave_hosts.get(peer.node.group, ())
        listed = peer.target.host in hosts or len(hosts) >= sum(not other.is_master for other in group)
        progress = await _read_progress(peer.connection)
        for _ in range(_CATCH_UP_LOOKS if listed else 0):
            if progress.offset >= goal:
                break
            await asyncio.sleep(_BETWEEN_LOOKS)
            progress = await _read_progress(peer.connection)
        # A Rust master goes on listing a slave that has stopped.
        connected = listed and (progress.activated or self._flavour is not RUST)
        self._brokers[peer.node.name] = replace(self._state(peer, progress), connected=connected)

    async def _read_name_server(self, peer: RocketMQPeer) -> None:
        assert peer.name_server is not None
        reply = await peer.name_server.ask(RequestCode.CLUSTER_INFO)
        with understanding("its brokers"):
            groups = (reply.document().get("brokerAddrTable") or {}).values()
            self._registered[peer.node.name] = frozenset(
                unbracketed(address) for group in groups for address in group["brokerAddrs"].values()
            )

    def _state(self, peer: RocketMQPeer, progress: _Progress) -> SurveyedBroker:
        return SurveyedBroker(
            address=peer.address,
            is_master=peer.is_master,
            writable=bool(peer.number(PERMISSION, 0) & WRITE),
            acknowledging=acknowledging(peer),
            offset=progress.offset,
            name_servers=name_servers_of(peer, self._nodes),
        )


def name_servers_of(broker: RocketMQPeer, nodes: Sequence[Node]) -> frozenset[str]:
    """The pods that its namesrvAddr means."""
    hosts = [host for host, _ in name_servers(broker.values)]
    named = {node.name for node in nodes if any(is_pod(host, node.fqdn) for host in hosts)}
    if broker.name_server:
        named.add(broker.node.name)
    # Any other name, such as a Service's, is taken to lead to the cluster's name server if it has just one.
    servers = [node.name for node in nodes if role_of(node) == NAME_SERVER]
    return frozenset(named or (servers if len(servers) == 1 else ()))


def takes_sends(master: RocketMQPeer, topics: Mapping[str, Topic]) -> dict[str, bool]:
    """For each of the applications' topics: whether it does while the master has write permission."""
    own = own_topics(master.values)
    return {
        name: bool(topic.permission & WRITE and topic.write_queues)
        for name, topic in topics.items()
        if not is_internal(name) and name not in own
    }


def acknowledging(peer: RocketMQPeer) -> Acknowledging:
    copies, least = peer.number("inSyncReplicas", 1), peer.number("minInSyncReplicas", 1)
    if peer.values.get("enableControllerMode"):
        from_all = bool(peer.values.get("allAckInSyncStateSet"))
        return Acknowledging(least if from_all else max(copies, least), from_all)
    if peer.values.get("brokerRole") != "SYNC_MASTER":
        return Acknowledging()
    # The broker lowers the count by itself only where slaves may act as masters.
    adapts = peer.values.get("enableAutoInSyncReplicas") and peer.values.get("enableSlaveActingMaster")
    return Acknowledging(least if adapts else copies)


async def _read_progress(connection: RocketMQConnection) -> _Progress:
    reply = await connection.call(RequestCode.REPLICATION)
    with understanding("its replication"):
        if reply.code != ResultCode.SUCCESS:
            # The broker replicates by other means, or not at all.
            table = (await connection.ask(RequestCode.RUNTIME_INFO)).document()["table"]
            return _Progress(int(table["commitLogMaxOffset"]), (), activated=False)
        document = reply.document()
        client = document.get("haClientRuntimeInfo") or {}
        slaves = (str(slave["addr"]) for slave in document.get("haConnectionInfo") or ())
        return _Progress(
            int(document["masterCommitLogMaxOffset"] if document["master"] else client["maxOffset"]),
            [address.rpartition(":")[0].rpartition("/")[2].strip("[]") for address in slaves],
            bool(client.get("isActivated")),
        )


async def _read_election(controller: RocketMQPeer) -> Mapping[str, str]:
    """Who leads, as this controller sees it. A silent one knows of no leader."""
    try:
        return (await controller.connection.ask(RequestCode.CONTROLLER_LEADER)).fields
    except UnreachableError:
        return {}


async def _read_sync_states(leader: RocketMQPeer, brokers: Sequence[RocketMQPeer]) -> dict[str, SyncState]:
    groups = {peer.broker_name: peer.node.group for peer in brokers}
    reply = await leader.connection.ask(RequestCode.SYNC_STATE, json.dumps(list(groups)).encode())
    states = {}
    with understanding("its groups"):
        table = reply.document().get("replicasInfoTable") or {}
        for name, group in groups.items():
            in_sync, lagging = (
                table.get(name, {}).get(part) or () for part in ("inSyncReplicas", "notInSyncReplicas")
            )
            states[group] = SyncState(
                {unbracketed(replica["brokerAddress"]): int(replica["brokerId"]) for replica in in_sync},
                frozenset(unbracketed(replica["brokerAddress"]) for replica in lagging),
            )
    return states
