"""Creates, grows, alters and deletes topics, many at a time. Each call returns the topics that failed."""

from collections.abc import Awaitable, Callable, Iterator, Sequence

from kafka.protocol.admin import (
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DeleteTopicsRequest,
    IncrementalAlterConfigsRequest,
)

from brokerconfig.engines.kafka.admin.altering import DELETE, SET
from brokerconfig.engines.kafka.admin.describing import TOPIC_RESOURCE
from brokerconfig.engines.kafka.admin.surveying import UNKNOWN_TOPIC
from brokerconfig.engines.kafka.admin.wire import Connection, Reply
from brokerconfig.engines.kafka.config.properties import to_text
from brokerconfig.engines.kafka.queues.names import folded
from brokerconfig.engines.kafka.queues.reading import error
from brokerconfig.engines.queues import Change, OperationError

TIMEOUT_MS = 8000
_BROKERS_CHOICE = -1
_SERVER_ERROR = -1
_POLICY_VIOLATION = 44

OperationErrors = dict[str, OperationError]
_Send = Callable[[Sequence[Change]], Awaitable[dict[str, Reply]]]


async def create(connection: Connection, changes: Sequence[Change]) -> OperationErrors:
    async def send(some: Sequence[Change]) -> dict[str, Reply]:
        topics: list[tuple[object, ...]] = [
            (
                one.queue,
                one.partitions or _BROKERS_CHOICE,
                one.replicas or _BROKERS_CHOICE,
                [],
                [(key, to_text(value)) for key, value in one.values.items() if value is not None],
            )
            for one in some
        ]
        reply = await connection.call(
            CreateTopicsRequest, topics=topics, timeout_ms=TIMEOUT_MS, validate_only=False
        )
        return {one.name: one for one in reply.topics}

    errors: OperationErrors = {}
    for some in _apart_from_lookalikes(changes):
        errors |= await _send_all(send, some)
    return errors


async def grow(connection: Connection, changes: Sequence[Change]) -> OperationErrors:
    async def send(some: Sequence[Change]) -> dict[str, Reply]:
        topics = [(one.queue, one.partitions, None) for one in some]
        reply = await connection.call(
            CreatePartitionsRequest, topics=topics, timeout_ms=TIMEOUT_MS, validate_only=False
        )
        return {one.name: one for one in reply.results}

    return await _send_all(send, changes)


async def alter(connection: Connection, changes: Sequence[Change]) -> OperationErrors:
    async def send(some: Sequence[Change]) -> dict[str, Reply]:
        resources = [(TOPIC_RESOURCE, one.queue, list(_operations(one))) for one in some]
        reply = await connection.call(
            IncrementalAlterConfigsRequest, resources=resources, validate_only=False
        )
        return {one.resource_name: one for one in reply.responses}

    return await _send_all(send, changes)


async def delete(connection: Connection, changes: Sequence[Change]) -> OperationErrors:
    async def send(some: Sequence[Change]) -> dict[str, Reply]:
        topics = [(one.queue, None) for one in some]
        reply = await connection.call(DeleteTopicsRequest, topics=topics, timeout_ms=TIMEOUT_MS)
        return {one.name: one for one in reply.responses if one.error_code != UNKNOWN_TOPIC}

    return await _send_all(send, changes)


async def _send_all(send: _Send, changes: Sequence[Change]) -> OperationErrors:
    if not changes:
        return {}
    failed = {name: result for name, result in (await send(changes)).items() if result.error_code}
    # A request that makes over 10,000 records fails as a whole, perhaps on account of one topic.
    whole = sum(one.error_code in (_POLICY_VIOLATION, _SERVER_ERROR) for one in failed.values())
    if whole == len(changes) > 1:
        half = len(changes) // 2
        return await _send_all(send, changes[:half]) | await _send_all(send, changes[half:])
    return {name: error(one.error_code, one.error_message) for name, one in failed.items()}


def _operations(change: Change) -> Iterator[tuple[str, int, str | None]]:
    for key, value in change.values.items():
        yield (key, DELETE, None) if value is None else (key, SET, to_text(value))


def _apart_from_lookalikes(changes: Sequence[Change]) -> Iterator[list[Change]]:
    """Kafka checks a name for collisions with the topics that exist, but not with those of its request."""
    while changes:
        first = {folded(one.queue): one for one in reversed(changes)}
        yield list(reversed(first.values()))
        changes = [one for one in changes if first[folded(one.queue)] is not one]
