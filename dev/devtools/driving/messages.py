"""Stores dated messages in Kafka, commits a group's offset, and reads back what is left.

As a program, it does one of these from inside the sandbox's network.
"""

import json
import sys
import time
from contextlib import closing

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.structs import OffsetAndMetadata

_DAY_MS = 86_400_000


def produce(bootstrap: str, topic: str, count: int, days_old: float = 0) -> None:
    """To the first partition, 100 bytes each."""
    timestamp = int(1000 * time.time() - days_old * _DAY_MS)
    with closing(KafkaProducer(bootstrap_servers=bootstrap, acks="all")) as producer:
        sends = [
            producer.send(topic, b"x" * 100, key=b"k", partition=0, timestamp_ms=timestamp)
            for _ in range(count)
        ]
        for send in sends:
            send.get(timeout=60)


def commit(bootstrap: str, topic: str, group: str, offset: int) -> None:
    with closing(
        KafkaConsumer(bootstrap_servers=bootstrap, group_id=group, enable_auto_commit=False)
    ) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        consumer.commit({partition: OffsetAndMetadata(offset, "", -1)})


def readable(bootstrap: str, topic: str) -> int:
    with closing(KafkaConsumer(bootstrap_servers=bootstrap, auto_offset_reset="earliest")) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        end, count = consumer.end_offsets([partition])[partition], 0
        while consumer.position(partition) < end:
            count += sum(map(len, consumer.poll(timeout_ms=1000).values()))
        return count


if __name__ == "__main__":
    action, *arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[action](*arguments)))
