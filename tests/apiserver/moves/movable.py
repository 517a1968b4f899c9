"""Real Kafka in racks, and what a test of moves asks it behind the operator's back."""

import contextlib
import os
from collections import Counter

from kafka import KafkaProducer
from kafka.protocol.admin import (
    AlterPartitionReassignmentsRequest,
    DescribeClusterRequest,
    ListPartitionReassignmentsRequest,
)
from kafka.protocol.metadata import MetadataRequest

from tests.apiserver.external.plain_kafka import PlainKafka
from tests.apiserver.queues.brokers import VERSION

RACKS = {1: "b", 2: "a", 3: "a", 4: "a"}
LEADER_RATE, FOLLOWER_RATE = "leader.replication.throttled.rate", "follower.replication.throttled.rate"
CORDON = "cordoned.log.dirs"
MIN_ISR = "min.insync.replicas"
SLOW, FAST = {"throttle": "1Ki"}, {"throttle": "1Gi"}


@contextlib.contextmanager
def movable_kafka(directory, ids=(1, 2, 3), version=VERSION, zookeeper=False):
    config = {"auto.create.topics.enable": False}
    with contextlib.closing(MovableKafka(directory, version, zookeeper, config)) as kafka:
        kafka.boot(ids)
        yield kafka


class MovableKafka(PlainKafka):
    def _values(self, id, host):
        return super()._values(id, host) | {"broker.rack": RACKS[id]}

    def partitions(self):
        topics = self.call(MetadataRequest, topics=None).topics
        return {(topic.name, each.partition_index): each for topic in topics for each in topic.partitions}

    def placement(self):
        """In order, so with each preferred leader."""
        return {place: list(each.replica_nodes) for place, each in sorted(self.partitions().items())}

    def replica_counts(self):
        return Counter(broker for replicas in self.placement().values() for broker in replicas)

    def moving(self):
        topics = self.call(ListPartitionReassignmentsRequest, timeout_ms=5000, topics=None).topics
        return {(topic.name, each.partition_index) for topic in topics for each in topic.partitions}

    def reassign(self, topic, partition, replicas):
        """None cancels."""
        topics = [(topic, [(partition, replicas)])]
        reply = self.call(AlterPartitionReassignmentsRequest, timeout_ms=8000, topics=topics)
        assert not reply.responses[0].partitions[0].error_code, reply

    def registered(self):
        reply = self.call(DescribeClusterRequest, endpoint_type=1, include_fenced_brokers=True)
        return {broker.broker_id for broker in reply.brokers}

    def all_broker_keys(self):
        return {id: keys for id in self.ports if (keys := self.broker_keys(id))}

    def produce(self, topic, partition=0, megabytes=0):
        """With acks=all and no retry. Always at least one record."""
        settings = {"acks": "all", "retries": 0, "enable_idempotence": False}
        with contextlib.closing(KafkaProducer(bootstrap_servers=self.bootstrap, **settings)) as producer:
            records = [os.urandom(2**18)] * (4 * megabytes) or [b"one"]
            sent = [producer.send(topic, record, partition=partition) for record in records]
            return [each.get(timeout=60).offset for each in sent][-1]


def states(status):
    return {broker["name"]: broker["state"] for broker in status["brokers"]}
