"""Creates, grows, alters and deletes topics, many at a time. Returns the topics that failed."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence

from kafka.protocol.admin import (
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DeleteTopicsRequest,
    IncrementalAlterConfigsRequest,
)

from brokerconfig.catalog.values import to_text
from brokerconfig.engines.kafka.admin.altering import operations
from brokerconfig.engines.kafka.admin.describing import TOPIC_RESOURCE
from brokerconfig.engines.kafka.admin.refusals import require_calls
from brokerconfig.engines.kafka.admin.surveying import UNKNOWN_TOPIC
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply, operation_error
from brokerconfig.engines.kafka.queues.names import folded
from brokerconfig.engines.observations import UnsupportedError
from brokerconfig.engines.queues import OperationError, QueueChange

TIMEOUT_MS = 8000
_BROKERS_CHOICE = -1
_SERVER_ERROR = -1
_POLICY_VIOLATION = 44

OperationErrors = dict[str, OperationError]
_Send = Callable[[KafkaConnection, Sequence[QueueChange]], Awaitable[dict[str, Reply]]]
"""One request, with its result for each topic."""


async def write(connection: KafkaConnection, changes: Sequence[QueueChange]) -> OperationErrors:
    existing = [change for change in changes if not change.create and not change.delete]
    errors = await _send_all(_delete, connection, [change for change in changes if change.delete])
    for some in _apart_from_lookalikes([change for change in changes if change.create]):
        errors |= await _send_all(_create, connection, some)
    errors |= await _send_all(_alter, connection, [change for change in existing if change.values])
    # Growth cannot be undone, so it waits for the rest of its change to be accepted.
    growing = [change for change in existing if change.partitions and change.queue not in errors]
    return errors | await _send_all(_grow, connection, growing)


async def _create(connection: KafkaConnection, changes: Sequence[QueueChange]) -> dict[str, Reply]:
    topics: list[tuple[object, ...]] = [
        (
            change.queue,
            change.partitions or _BROKERS_CHOICE,
            change.replicas or _BROKERS_CHOICE,
            [],
            [(key, to_text(value)) for key, value in change.values.items() if value is not None],
        )
        for change in changes
    ]
    reply = await connection.call(
        CreateTopicsRequest, topics=topics, timeout_ms=TIMEOUT_MS, validate_only=False
    )
    return {result.name: result for result in reply.topics}


async def _grow(connection: KafkaConnection, changes: Sequence[QueueChange]) -> dict[str, Reply]:
    topics = [(change.queue, change.partitions, None) for change in changes]
    reply = await connection.call(
        CreatePartitionsRequest, topics=topics, timeout_ms=TIMEOUT_MS, validate_only=False
    )
    return {result.name: result for result in reply.results}


async def _alter(connection: KafkaConnection, changes: Sequence[QueueChange]) -> dict[str, Reply]:
    resources = [(TOPIC_RESOURCE, change.queue, operations(change.values)) for change in changes]
    reply = await connection.call(IncrementalAlterConfigsRequest, resources=resources, validate_only=False)
    return {response.resource_name: response for response in reply.responses}


async def _delete(connection: KafkaConnection, changes: Sequence[QueueChange]) -> dict[str, Reply]:
    names = [change.queue for change in changes]
    # Before Kafka 2.8 the call has only the names.
    reply = await connection.call(
        DeleteTopicsRequest, topics=[(name, None) for name in names], topic_names=names, timeout_ms=TIMEOUT_MS
    )
    return {response.name: response for response in reply.responses if response.error_code != UNKNOWN_TOPIC}


_REQUESTS: Mapping[_Send, object] = {
    _create: CreateTopicsRequest,
    _grow: CreatePartitionsRequest,
    _alter: IncrementalAlterConfigsRequest,
    _delete: DeleteTopicsRequest,
}


async def _send_all(
    send: _Send, connection: KafkaConnection, changes: Sequence[QueueChange]
) -> OperationErrors:
    if not changes:
        return {}
    try:
        await require_calls(connection, _REQUESTS[send])
    except UnsupportedError as error:
        return {change.queue: OperationError(str(error), lasting=True) for change in changes}
    failed = {name: result for name, result in (await send(connection, changes)).items() if result.error_code}
    # A request that makes over 10,000 records fails as a whole, perhaps on account of one topic.
    whole = sum(response.error_code in (_POLICY_VIOLATION, _SERVER_ERROR) for response in failed.values())
    if whole == len(changes) > 1:
        half = len(changes) // 2
        errors = await _send_all(send, connection, changes[:half])
        return errors | await _send_all(send, connection, changes[half:])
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
