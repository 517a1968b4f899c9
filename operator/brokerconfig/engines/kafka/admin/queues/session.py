"""Kafka's side of `QueueAdmin`."""

from collections.abc import Collection, Mapping, Sequence

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.kafka.admin.broker_session import BrokerSession
from brokerconfig.engines.kafka.admin.discards import measuring
from brokerconfig.engines.kafka.admin.queues import arrival, pacing, reading
from brokerconfig.engines.kafka.admin.surveying import read_metadata
from brokerconfig.engines.kafka.queues.names import is_internal
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError, Queue, QueueAdmin, QueueChange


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
        errors = await pacing.write(self._peers[0].connection, changes)
        await arrival.await_arrival(self._peers, [change for change in changes if change.queue not in errors])
        return errors

    async def losses(self, transitions: Transitions) -> Mapping[str, Loss | OperationError]:
        if not self._peers:
            raise UnreachableError("no broker answers")
        return await measuring.of_topics(self._peers, transitions)
