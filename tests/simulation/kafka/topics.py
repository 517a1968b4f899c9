"""The topics that QueuePolicies declare, and the stand-in for Kafka's `QueueAdmin`.

They hold keys and partitions only. Where their replicas are has no bearing on a restart.
"""

from dataclasses import dataclass, field, replace

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError, Queue, QueueAdmin
from tests.simulation.kafka import keys
from tests.simulation.kafka.cluster import changed

RETENTION = "retention.ms"
UNDECLARED = "segment.ms"
"""Set by hand, and by no policy."""


@dataclass
class Topic:
    partitions: int
    replicas: int
    own: dict = field(default_factory=dict)


class TopicAdmin(QueueAdmin):
    def __init__(self, link, kafka, referee):
        self._link, self._kafka, self._referee = link, kafka, referee

    async def reach(self, targets, cluster_id):
        await self._link.read(self._broker, UnreachableError)

    async def names(self):
        return list(await self._link.read(self._describe, UnreachableError))

    async def read(self, names, catalog):
        found = await self._link.read(self._describe, UnreachableError)
        return {name: queue for name, queue in found.items() if name in names}

    async def losses(self, transitions):
        def count():
            self._broker()
            return {name: replace(loss, queue=name) for name in transitions for loss in self._kafka.losses}

        return await self._link.read(count, UnreachableError)

    async def apply(self, changes, nodes):
        def apply(sent_by):
            self._broker()
            errors = {change.queue: self._apply(sent_by, change) for change in changes}
            return {name: OperationError(error, lasting=False) for name, error in errors.items() if error}

        return await self._link.write("alter topics", apply, UnreachableError)

    async def close(self):
        pass

    def _broker(self):
        kafka = self._kafka
        for name, process in sorted(kafka.processes.items()):
            if (
                kafka.leader is not None
                and process.is_broker
                and kafka.is_well(name)
                and name not in kafka.deaf
            ):
                return process
        raise UnreachableError("no broker answers")

    def _describe(self):
        running = self._broker().running
        inherited = {
            RETENTION: int(running[keys.RETENTION]),
            "retention.bytes": -1,
            "cleanup.policy": ("delete",),
            keys.MIN_ISR: self._kafka.min_isr(),
        }
        topics = self._kafka.declared_topics
        self._link.present.topic_keys = {name: topic.own for name, topic in topics.items()}
        return {
            name: Queue(topic.partitions, (topic.replicas,) * topic.partitions, topic.own, inherited)
            for name, topic in topics.items()
        }

    def _apply(self, sent_by, change):
        topics = self._kafka.declared_topics
        if change.delete and change.queue not in topics:
            return None
        if change.create == (change.queue in topics):
            return "the topic exists already" if change.create else "there is no such topic"
        self._referee.on_topic_change(sent_by, change)
        if change.delete:
            del topics[change.queue]
            return None
        topic = topics.setdefault(change.queue, Topic(1, change.replicas or 3))
        topic.partitions = max(topic.partitions, change.partitions or 0)
        topic.own = changed(topic.own, change.values)
        return None
