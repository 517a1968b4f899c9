"""Kafka's side of `QueueAdmin`."""

from collections.abc import Collection, Mapping, Sequence

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.admin.broker_session import BrokerSession
from brokerconfig.engines.kafka.admin.discards import measuring
from brokerconfig.engines.kafka.admin.queues import arrival, moving, reading, writing
from brokerconfig.engines.kafka.admin.surveying import read_metadata, read_moves
from brokerconfig.engines.kafka.queues.names import is_internal
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Feature, UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError, Queue, QueueAdmin, QueueChange
from brokerconfig.wording import some_of


class KafkaTopicAdmin(BrokerSession, QueueAdmin):
    async def names(self) -> Sequence[str]:
        topics = (await self._ask(lambda peer: read_metadata(peer.connection, None))).topics
        return [topic.name for topic in topics if not topic.is_internal and not is_internal(topic.name)]

    async def read(self, names: Collection[str], catalog: Catalog) -> Mapping[str, Queue | OperationError]:
        return await self._ask(lambda peer: reading.read_topics(self._limits, peer, names, catalog))

    async def apply(
        self, changes: Sequence[QueueChange], nodes: Sequence[Node]
    ) -> Mapping[str, OperationError]:
        # No other broker is tried: a write that got no answer may have happened, so a reading comes first.
        errors = await writing.write(self._peers[0].connection, changes)
        existing = [change for change in changes if not change.create and not change.delete]
        if moves := [change for change in existing if change.replicas and change.queue not in errors]:
            errors |= await self._move(moves, nodes)
        await arrival.await_arrival(self._peers, [change for change in changes if change.queue not in errors])
        return errors

    async def losses(self, transitions: Transitions) -> Mapping[str, Loss | OperationError]:
        if not self._peers:
            raise UnreachableError("no broker answers")
        return await measuring.of_topics(self._peers, transitions)

    async def throttle(self, moving_now: bool, /) -> None:
        needed = Feature.REPLICA_CHANGES if moving_now else Feature.BROKER_KEYS
        if not any(peer.is_external for peer in self._peers):
            await self._throttle(moving_now)
        elif needed not in await self._limits.limits(self._peers[0]):
            try:
                await self._throttle(moving_now)
            except UnsupportedError as error:
                self._note_immovable(str(error))

    async def _throttle(self, moving_now: bool) -> None:
        for peer in self._peers:
            await moving.throttle(peer, moving_now, lambda: read_moves(self._peers[0].connection))

    def _note_immovable(self, why: str) -> None:
        """The next reading then ends the move, and its topic gets back the keys that it had."""
        for peer in self._peers:
            self._limits.note_refused_write(peer, Feature.REPLICA_CHANGES, why)

    async def _move(self, changes: Sequence[QueueChange], nodes: Sequence[Node]) -> writing.OperationErrors:
        answering = [peer.node for peer in self._peers]
        brokers = [node for node in nodes if BROKER in node.roles] or answering
        try:
            if silent := {node.name for node in brokers} - {node.name for node in answering}:
                raise UnreachableError(f"waiting for {some_of(sorted(silent))} to answer")
            await self._throttle(True)
            return await moving.reassign(self._peers[0].connection, changes, [node.id for node in brokers])
        except UnreachableError as error:
            if isinstance(error, UnsupportedError):
                self._note_immovable(str(error))
            return {change.queue: OperationError(str(error), lasting=False) for change in changes}
