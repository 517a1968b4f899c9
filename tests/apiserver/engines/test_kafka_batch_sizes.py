"""The sample of recent batches, from a real leader and a real follower."""

import asyncio
import contextlib
import time

from kafka import KafkaProducer

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.probing import too_large
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from devtools.waiting import wait_for
from tests.apiserver.queues.brokers import HOST, Outsider, running_brokers


async def create_topics(ports):
    with contextlib.closing(Outsider(ports)) as outsider:
        await outsider.create("with-own-limit", {"max.message.bytes": "900000"}, on=[(0, 1)])
        for topic in ("recent", "old", "empty"):
            await outsider.create(topic, on=[(0, 1)])


def sampled(ports, broker, limit):
    async def sample():
        with contextlib.closing(KafkaConnection(Endpoint(HOST, ports[broker]))) as connection:
            return await too_large(connection, broker, limit)

    return asyncio.run(sample())


def test_only_a_recent_batch_in_a_topic_that_inherits_the_limit_counts(tmp_path):
    with running_brokers(tmp_path, racks=("a", "a")) as ports:
        asyncio.run(create_topics(ports))
        producer = KafkaProducer(bootstrap_servers=f"{HOST}:{ports[0]}", acks="all", enable_idempotence=False)
        with contextlib.closing(producer):
            producer.send("with-own-limit", bytes(800_000)).get(30)
            producer.send("old", bytes(800_000), timestamp_ms=int(time.time() - 3600) * 1000).get(30)
            # The second is larger than the sample, and so comes back cut short.
            for size in (100, 400_000):
                producer.send("recent", bytes(size)).get(30)

        for broker in (0, 1):
            topic, size = wait_for("the batch", lambda broker=broker: sampled(ports, broker, 100_000), 20)
            assert topic == "recent"
            assert 400_000 < size < 400_100
            assert sampled(ports, broker, size) is None
