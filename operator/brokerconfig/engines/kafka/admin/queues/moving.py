"""Changes the number of replicas, by reassignment under a throttle."""

from collections.abc import Awaitable, Callable, Sequence

from kafka.protocol.admin import AlterPartitionReassignmentsRequest

from brokerconfig.engines.kafka.admin.altering import send
from brokerconfig.engines.kafka.admin.describing import BROKER_RESOURCE, ConfigSource, describe_entries
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.queues.arrival import await_broker_keys
from brokerconfig.engines.kafka.admin.queues.writing import TIMEOUT_MS, OperationErrors
from brokerconfig.engines.kafka.admin.refusals import require_allowed
from brokerconfig.engines.kafka.admin.surveying import by_topic, partitions_of, read_metadata
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, operation_error
from brokerconfig.engines.kafka.config.traits import THROTTLED_REPLICAS
from brokerconfig.engines.kafka.queues.reassignment import Placer
from brokerconfig.engines.kafka.state import Partition
from brokerconfig.engines.observations import UnsupportedError
from brokerconfig.engines.queues import OperationError, QueueChange

# The odd byte marks the rate as ours, so that it is found and lifted whatever else has been forgotten.
OUR_RATE = str(50 * 2**20 + 1)
_RATES = sorted(THROTTLED_REPLICAS)
_SET_BY_SOMEONE = (ConfigSource.OWN, ConfigSource.SHARED, ConfigSource.FILE)
_PARTITIONS_PER_CALL = 5000


async def throttle(peer: KafkaPeer, moving: bool, is_any_moving: Callable[[], Awaitable[object]]) -> None:
    """A rate that someone else has set, at whatever level, stays in force."""
    entries = await describe_entries(peer, _RATES)
    rates: dict[str, str | None]
    if moving:
        taken = {entry.name for entry in entries if entry.config_source in _SET_BY_SOMEONE}
        rates = {key: OUR_RATE for key in _RATES if key not in taken}
    else:
        own = (entry for entry in entries if entry.config_source == ConfigSource.OWN)
        rates = {entry.name: None for entry in own if entry.value == OUR_RATE}
    # Another BrokerCluster may be attached to the same brokers, and its rate looks like ours.
    if not rates or (peer.is_external and not moving and await is_any_moving()):
        return
    if reason := await send(peer.connection, BROKER_RESOURCE, str(peer.node.id), rates):
        raise UnsupportedError(f"{peer.node.name} refuses a change of its throttle: {reason}")
    await await_broker_keys(peer, rates)


async def reassign(
    connection: KafkaConnection, changes: Sequence[QueueChange], brokers: Sequence[int]
) -> OperationErrors:
    """Starts the moves onto `brokers`. Kafka carries them through by itself."""
    counts = {change.queue: change.replicas or 0 for change in changes}
    metadata = await read_metadata(connection, counts)
    racks = {broker.node_id: broker.rack for broker in metadata.brokers if broker.node_id in brokers}
    placer = Placer(racks)
    errors: OperationErrors = {}
    moves = []
    for topic in metadata.topics:
        count = counts[topic.name]
        # A placement is for good, so it must not be skewed by a broker that is only restarting.
        if len(racks) < max(count, len(brokers)):
            message = f"only {len(racks)} of {max(count, len(brokers))} brokers are up"
            errors[topic.name] = OperationError(message, lasting=False)
        else:
            moves += [
                (partition, placer.place(partition, count))
                for partition in partitions_of([topic])
                if len(partition.replicas) != count
            ]
    for start in range(0, len(moves), _PARTITIONS_PER_CALL):
        errors |= await _submit(connection, moves[start : start + _PARTITIONS_PER_CALL])
    return errors


async def _submit(
    connection: KafkaConnection, moves: Sequence[tuple[Partition, list[int]]]
) -> OperationErrors:
    topics = by_topic((partition.topic, (partition.index, replicas)) for partition, replicas in moves)
    reply = await connection.call(AlterPartitionReassignmentsRequest, timeout_ms=TIMEOUT_MS, topics=topics)
    if reply.error_code:
        if connection.endpoint.allowed:
            require_allowed(reply, "Alter")
        return {topic: operation_error(reply.error_code, reply.error_message) for topic, _ in topics}
    return {
        topic.name: operation_error(partition.error_code, partition.error_message)
        for topic in reply.responses
        for partition in topic.partitions
        if partition.error_code
    }
