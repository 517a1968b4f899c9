"""The topics that QueuePolicies declare, and the stand-in for Kafka's `QueueAdmin`.

Those that a policy makes hold keys and partitions only. A policy may also name one of `Kafka.topics`, whose
replicas are on the brokers.
"""

from dataclasses import dataclass, field, replace

from brokerconfig.catalog.values import to_text
from brokerconfig.engines.kafka.files import value_of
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
        def describe():
            return self._describe() | self._describe_placed(catalog)

        found = await self._link.read(describe, UnreachableError)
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

    def _inherited(self):
        return {
            RETENTION: int(self._broker().running[keys.RETENTION]),
            "retention.bytes": -1,
            "cleanup.policy": ("delete",),
            keys.MIN_ISR: self._kafka.min_isr(),
        }

    def _describe_placed(self, catalog):
        replication, found = self._kafka.replication, {}
        for name, (partition, texts) in self._kafka.topics_heard_by(self._broker()).items():
            is_moving = name in replication.moves
            count = len(replication.settled(name) if is_moving else partition.replicas)
            own = {key: value_of(catalog, key, text) for key, text in texts.items()}
            found[name] = Queue(1, (count,), own, self._inherited(), moving=is_moving)
        return found

    def _describe(self):
        topics, inherited = self._kafka.declared_topics, self._inherited()
        self._link.present.topic_keys = {name: topic.own for name, topic in topics.items()}
        return {
            name: Queue(topic.partitions, (topic.replicas,) * topic.partitions, topic.own, inherited)
            for name, topic in topics.items()
        }

    def _apply(self, sent_by, change):
        topics = self._kafka.declared_topics
        if change.queue in self._kafka.topics:
            if change.create:
                return "the topic exists already"
            assert not (change.delete or change.partitions or change.replicas), change
            texts = {key: None if value is None else to_text(value) for key, value in change.values.items()}
            self._referee.moves.on_keys(sent_by, change.queue, texts)
            return self._kafka.replication.configure(change.queue, texts)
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
