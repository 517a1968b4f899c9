"""RocketMQ's side of `QueueAdmin`: a topic is on every master, and in every name server's routes."""

import asyncio
import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from brokerconfig.api.names import FORGET_ANNOTATION
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError, Queue, QueueAdmin, QueueChange
from brokerconfig.engines.rocketmq.admin import losses, topics
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode
from brokerconfig.engines.rocketmq.admin.name_servers import NameServers
from brokerconfig.engines.rocketmq.admin.peers import Connect, RocketMQPeer, RocketMQPeers, why_masterless
from brokerconfig.engines.rocketmq.admin.queues import copies
from brokerconfig.engines.rocketmq.admin.surveying import name_servers_of
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME
from brokerconfig.engines.rocketmq.flavours import Flavour
from brokerconfig.engines.rocketmq.queues.names import is_internal, own_topics
from brokerconfig.engines.rocketmq.roles import CONTROLLER, role_of
from brokerconfig.engines.targets import Target
from brokerconfig.wording import some_of

# From this many topics on, one request for all of a master's topics is the cheaper way.
_MANY_TOPICS = 500


class RocketMQTopicAdmin(QueueAdmin):
    def __init__(self, flavour: Flavour, connect: Connect = RocketMQConnection) -> None:
        self._catalog = flavour.catalog(flavour.versions[-1])
        self._connections = RocketMQPeers(flavour, connect)
        self._connect = connect
        self._nodes: Sequence[Node] = ()
        self._masters: list[RocketMQPeer] = []
        self._name_servers: dict[str, RocketMQConnection] = {}
        self._external: NameServers | None = None

    def expect(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        asked = [target for target in targets if role_of(target.node) != CONTROLLER]
        answers = await self._connections.greet(asked, self._catalog, cluster_id)
        peers = [answer for answer in answers.values() if isinstance(answer, RocketMQPeer)]
        self._masters = [peer for peer in peers if peer.is_master]
        self._name_servers = {peer.node.name: peer.name_server for peer in peers if peer.name_server}
        if not self._masters:
            silences = (f"{name}: {why}" for name, why in answers.items() if isinstance(why, str))
            raise UnreachableError(some_of(silences, 3) or "no master answers")
        if self._external:
            self._external.close()
        is_external = self._masters[0].target.is_external
        self._external = NameServers(self._connect, self._masters) if is_external else None

    async def names(self) -> Sequence[str]:
        names = {name for table in (await self._tables()).values() for name in table} - self._own_topics()
        return sorted(name for name in names if not is_internal(name))

    async def read(self, names: Collection[str], catalog: Catalog) -> Mapping[str, Queue | OperationError]:
        own, unseen = self._own_topics(), self._unseen()
        found: dict[str, Queue | OperationError] = {}
        tables = None
        with contextlib.suppress(UnsupportedError):
            tables = await self._tables() if self._external and len(names) >= _MANY_TOPICS else None
        for name in names:
            if name in own:
                message = "they keep a topic of that name for themselves; name another in spec.queue"
                found[name] = OperationError(message, lasting=True)
                continue
            try:
                held = (
                    {key: table.get(name) for key, table in tables.items()}
                    if tables
                    else await self._copies(name)
                )
            except UnsupportedError as error:
                found[name] = OperationError(str(error), lasting=True)
                continue
            if queue := copies.as_queue(held, catalog):
                patchy = queue.patchy or await self._unrouted(name, held)
                found[name] = replace(queue, patchy=patchy, unseen=unseen)
        return found

    async def apply(
        self, changes: Sequence[QueueChange], nodes: Sequence[Node]
    ) -> Mapping[str, OperationError]:
        errors = {}
        for change in changes:
            if error := await (self._delete(change.queue) if change.delete else self._write(change)):
                errors[change.queue] = error
        return errors

    async def losses(self, transitions: Transitions) -> Mapping[str, Loss | OperationError]:
        if masterless := why_masterless(self._nodes, self._masters):
            return dict.fromkeys(transitions, OperationError(masterless, lasting=False))
        return {loss.queue: loss for loss in await losses.of_topics(self._masters, transitions)}

    async def close(self) -> None:
        self._connections.close()
        if self._external:
            self._external.close()

    async def _write(self, change: QueueChange) -> OperationError | None:
        held = await self._copies(change.queue)
        if objection := copies.objection(held, change):
            return OperationError(objection, lasting=True)
        partitions = topics.default_queues(self._masters[0])
        for peer in self._masters:
            before = held[peer.node.name]
            if before is None and not (change.create or change.spread or change.partitions):
                continue  # a pattern only sets settings
            after = copies.changed(before, held, change, partitions)
            # Rewriting a topic makes the broker register its route again.
            if after != before or change.spread:
                reply = await topics.put_topic(peer.connection, change.queue, before, after)
                if reply.code != ResultCode.SUCCESS:
                    message = f"{peer.node.name}: {peer.connection.explain(reply)}"
                    return OperationError(message, lasting=reply.code != ResultCode.BUSY)
        return None

    async def _delete(self, name: str) -> OperationError | None:
        # A group that is away would bring the topic back.
        if unseen := self._unseen():
            return OperationError(unseen, lasting=False)
        if name in self._own_topics():
            return None
        for peer in self._masters:
            reply = await peer.connection.call(RequestCode.DELETE_TOPIC, topic=name)
            # Without its timer wheel, Java deletes the topic and then answers with an error.
            if reply.code != ResultCode.SUCCESS and await topics.read_topic(peer.connection, name):
                return OperationError(peer.connection.explain(reply), lasting=reply.code != ResultCode.BUSY)
        if self._external and (why := await self._external.delete_route(name)):
            return OperationError(why, lasting=False)
        for connection in self._name_servers.values():
            for cluster in {peer.values.get(CLUSTER_NAME) for peer in self._masters}:
                await connection.ask(RequestCode.DELETE_ROUTE, topic=name, clusterName=cluster)
            route = await topics.read_route(connection, name)
            if any(peer.broker_name in route for peer in self._masters):
                return OperationError("a name server still routes it", lasting=False)
        return None

    async def _tables(self) -> dict[str, dict[str, topics.Topic]]:
        tables = await asyncio.gather(*(topics.read_topics(peer.connection) for peer in self._masters))
        return {peer.node.name: table for peer, table in zip(self._masters, tables, strict=True)}

    async def _copies(self, name: str) -> copies.Copies:
        held = await asyncio.gather(*(topics.read_topic(peer.connection, name) for peer in self._masters))
        return {peer.node.name: topic for peer, topic in zip(self._masters, held, strict=True)}

    async def _unrouted(self, name: str, held: copies.Copies) -> str:
        if self._external:
            return await self._external.unrouted(name, held)
        behind = []
        for server, connection in self._name_servers.items():
            route = await topics.read_route(connection, name)
            clients = (peer for peer in self._masters if server in name_servers_of(peer, self._nodes))
            if not all(topics.is_routed(route, peer, held[peer.node.name]) for peer in clients):
                behind.append(server)
        return f"is not yet routed by {some_of(behind)}" if behind else ""

    def _unseen(self) -> str:
        masterless = why_masterless(self._nodes, self._masters)
        if masterless and self._external:
            fix = f"name it in the BrokerCluster's annotation {FORGET_ANNOTATION}"
            return f"{masterless}; if the group is gone for good, {fix}"
        if masterless or self._external:
            return masterless
        servers = {name for peer in self._masters for name in name_servers_of(peer, self._nodes)}
        silent = servers - self._name_servers.keys()
        return f"the name server {some_of(sorted(silent))} does not answer" if silent else ""

    def _own_topics(self) -> set[str]:
        return {name for peer in self._masters for name in own_topics(peer.values)}
