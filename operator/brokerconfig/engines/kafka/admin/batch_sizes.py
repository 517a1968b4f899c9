"""Finds a batch that producers have just written, and that a lower `message.max.bytes` would have refused."""

import time
from collections.abc import Iterator, Sequence

from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.kafka.admin.surveying import read_own_texts
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply

RECENT_MINUTES = 10
_MOST_PARTITIONS_ASKED = 1000
_MOST_TOPICS_READ = 20
_SAMPLE_BYTES = 256 * 1024
# With this id a follower answers too, so one broker speaks for every partition that it holds.
_ANY_REPLICA = -2
# A batch begins with its offset and its length, which leaves out those twelve bytes.
_LENGTH_AT, _LENGTH_END = 8, 12


async def too_large(connection: KafkaConnection, broker_id: int, limit: int) -> tuple[str, int] | None:
    """A topic and a batch's size, from a sample of this broker's partitions. Records are never decoded."""
    metadata = await connection.call(MetadataRequest, topics=None, allow_auto_topic_creation=False)
    topics = {topic.name: topic for topic in metadata.topics}
    starts = await _recent_offsets(connection, metadata.topics, broker_id)
    own_limits = await read_own_texts(connection, dict.fromkeys(starts, ("max.message.bytes",)))
    for name in [name for name, own in own_limits.items() if own == {}][:_MOST_TOPICS_READ]:
        largest = max(_sizes(await _fetch(connection, topics[name], *starts[name])), default=0)
        if largest > limit:
            return name, largest
    return None


async def _recent_offsets(
    connection: KafkaConnection, topics: Sequence[Reply], broker_id: int
) -> dict[str, tuple[int, int]]:
    """For each topic with recent messages: a partition, and the offset at which those begin."""
    since = int((time.time() - 60 * RECENT_MINUTES) * 1000)
    held = sorted(
        (partition.partition_index, topic.name)
        for topic in topics
        for partition in topic.partitions
        if broker_id in partition.replica_nodes
    )
    asked: dict[str, list[tuple[int, int, int]]] = {}
    for index, name in held[:_MOST_PARTITIONS_ASKED]:
        asked.setdefault(name, []).append((index, -1, since))
    if not asked:
        return {}
    reply = await connection.call(
        ListOffsetsRequest,
        replica_id=_ANY_REPLICA,
        isolation_level=0,
        topics=list(asked.items()),
        timeout_ms=5000,
    )
    return {
        topic.name: (partition.partition_index, partition.offset)
        for topic in reply.topics
        for partition in topic.partitions
        if not partition.error_code and partition.offset >= 0
    }


async def _fetch(connection: KafkaConnection, topic: Reply, index: int, offset: int) -> bytes:
    """Empty if the operator may not read the topic."""
    asked = FetchRequest.FetchTopic
    partition = asked.FetchPartition(partition=index, fetch_offset=offset, partition_max_bytes=_SAMPLE_BYTES)
    reply = await connection.call(
        FetchRequest,
        max_wait_ms=0,
        min_bytes=0,
        max_bytes=_SAMPLE_BYTES,
        topics=[asked(topic=topic.name, topic_id=topic.topic_id, partitions=[partition])],
        forgotten_topics_data=[],
    )
    found = (partition.records for response in reply.responses for partition in response.partitions)
    return bytes(next(found, None) or b"")


def _sizes(records: bytes) -> Iterator[int]:
    """The last batch may be cut short, but its length is still true."""
    start = 0
    while start + _LENGTH_END <= len(records):
        size = _LENGTH_END + int.from_bytes(records[start + _LENGTH_AT : start + _LENGTH_END])
        yield size
        start += size
