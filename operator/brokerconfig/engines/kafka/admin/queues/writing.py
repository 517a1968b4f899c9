"""Creates, grows, alters and deletes topics, many at a time. Each call returns the topics that failed."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import starmap

from kafka.protocol.admin import (
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DeleteTopicsRequest,
    IncrementalAlterConfigsRequest,
)

from brokerconfig.engines.kafka.admin.altering import operation
from brokerconfig.engines.kafka.admin.describing import TOPIC_RESOURCE
from brokerconfig.engines.kafka.admin.surveying import UNKNOWN_TOPIC
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply, operation_error
from brokerconfig.engines.kafka.queues.names import folded
from brokerconfig.engines.properties import to_text
from brokerconfig.engines.queues import OperationError, QueueChange

TIMEOUT_MS = 8000
_BROKERS_CHOICE = -1
_SERVER_ERROR = -1
_POLICY_VIOLATION = 44

OperationErrors = dict[str, OperationError]
_Send = Callable[[Sequence[QueueChange]], Awaitable[dict[str, Reply]]]


async def create(connection: KafkaConnection, changes: Sequence[QueueChange]) -> OperationErrors:
    async def send(some: Sequence[QueueChange]) -> dict[str, Reply]:
        topics: list[tuple[object, ...]] = [
            (
                change.queue,
                change.partitions or _BROKERS_CHOICE,
                change.replicas or _BROKERS_CHOICE,
                [],
                [(key, to_text(value)) for key, value in change.values.items() if value is not None],
            )
            for change in some
        ]
        reply = await connection.call(
            CreateTopicsRequest, topics=topics, timeout_ms=TIMEOUT_MS, validate_only=False
        )
        return {result.name: result for result in reply.topics}

    errors: OperationErrors = {}
    for some in _apart_from_lookalikes(changes):
        errors |= await _send_all(send, some)
    return errors


async def grow(connection: KafkaConnection, changes: Sequence[QueueChange]) -> OperationErrors:
    async def send(some: Sequence[QueueChange]) -> dict[str, Reply]:
        topics = [(change.queue, change.partitions, None) for change in some]
        reply = await connection.call(
            CreatePartitionsRequest, topics=topics, timeout_ms=TIMEOUT_MS, validate_only=False
        )
        return {result.name: result for result in reply.results}

    return await _send_all(send, changes)


async def alter(connection: KafkaConnection, changes: Sequence[QueueChange]) -> OperationErrors:
    async def send(some: Sequence[QueueChange]) -> dict[str, Reply]:
        resources = [
            (TOPIC_RESOURCE, change.queue, [*starmap(operation, change.values.items())]) for change in some
        ]
        reply = await connection.call(
            IncrementalAlterConfigsRequest, resources=resources, validate_only=False
        )
        return {response.resource_name: response for response in reply.responses}

    return await _send_all(send, changes)


async def delete(connection: KafkaConnection, changes: Sequence[QueueChange]) -> OperationErrors:
    async def send(some: Sequence[QueueChange]) -> dict[str, Reply]:
        topics = [(change.queue, None) for change in some]
        reply = await connection.call(DeleteTopicsRequest, topics=topics, timeout_ms=TIMEOUT_MS)
        return {
            response.name: response for response in reply.responses if response.error_code != UNKNOWN_TOPIC
        }

    return await _send_all(send, changes)


async def _send_all(send: _Send, changes: Sequence[QueueChange]) -> OperationErrors:
    if not changes:
        return {}
    failed = {name: result for name, result in (await send(changes)).items() if result.error_code}
    # A request that makes over 10,000 records fails as a whole, perhaps on account of one topic.
    whole = sum(response.error_code in (_POLICY_VIOLATION, _SERVER_ERROR) for response in failed.values())
    if whole == len(changes) > 1:
        half = len(changes) // 2
        return await _send_all(send, changes[:half]) | await _send_all(send, changes[half:])
    return {
        name: operation_error(response.error_code, response.error_message)
        for name, response in failed.items()
    }


def _apart_from_lookalikes(changes: Sequence[QueueChange]) -> Iterator[list[QueueChange]]:
    """Kafka checks a name for collisions with the topics that exist, but not with those of its request."""
    while changes:
        first = {folded(change.queue): change for change in reversed(changes)}
        yield list(reversed(first.values()))
        changes = [change for change in changes if first[folded(change.queue)] is not change]
