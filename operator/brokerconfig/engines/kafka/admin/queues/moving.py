"""Changes the number of replicas, by reassignment under a throttle."""

from collections.abc import Sequence

from kafka.protocol.admin import AlterPartitionReassignmentsRequest

from brokerconfig.engines.kafka.admin.altering import DELETE, SET, send
from brokerconfig.engines.kafka.admin.describing import BROKER_RESOURCE, ConfigSource, describe_entries
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.queues.arrival import await_broker_keys
from brokerconfig.engines.kafka.admin.queues.writing import TIMEOUT_MS, OperationErrors
from brokerconfig.engines.kafka.admin.surveying import partitions_of, read_metadata
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply, operation_error
from brokerconfig.engines.kafka.config.traits import THROTTLE_RATES
from brokerconfig.engines.kafka.queues.reassignment import Placer
from brokerconfig.engines.kafka.state import Partition
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError, QueueChange

# The odd byte marks the rate as ours, so that it is found and lifted whatever else has been forgotten.
OUR_RATE = str(50 * 2**20 + 1)
_RATES = sorted(key for key in THROTTLE_RATES if key.endswith(".replication.throttled.rate"))
_PARTITIONS_PER_CALL = 5000


async def throttle(peer: KafkaPeer, moving: bool) -> None:
    """A rate that someone else has set, at whatever level, stays in force."""
    entries = {entry.name: entry for entry in await describe_entries(peer, _RATES) if entry.value is not None}
    operations: list[tuple[str, int, str | None]]
    if moving:
        operations = [(key, SET, OUR_RATE) for key in _RATES if not _is_set(entries.get(key))]
    else:
        operations = [(key, DELETE, None) for key, entry in entries.items() if _is_ours(entry)]
    if not operations:
        return
    if reason := await send(peer.connection, BROKER_RESOURCE, str(peer.node.id), operations):
        raise UnreachableError(f"{peer.node.name} refuses a change of its throttle: {reason}")
    await await_broker_keys(peer, {key: value for key, _, value in operations})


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
    topics: dict[str, list[tuple[int, list[int]]]] = {}
    for partition, replicas in moves:
        topics.setdefault(partition.topic, []).append((partition.index, replicas))
    reply = await connection.call(
        AlterPartitionReassignmentsRequest, timeout_ms=TIMEOUT_MS, topics=list(topics.items())
    )
    if reply.error_code:
        return dict.fromkeys(topics, operation_error(reply.error_code, reply.error_message))
    return {
        topic.name: operation_error(partition.error_code, partition.error_message)
        for topic in reply.responses
        for partition in topic.partitions
        if partition.error_code
    }


def _is_set(entry: Reply | None) -> bool:
    sources = (ConfigSource.OWN, ConfigSource.SHARED, ConfigSource.FILE)
    return entry is not None and entry.config_source in sources


def _is_ours(entry: Reply) -> bool:
    return bool(entry.config_source == ConfigSource.OWN and entry.value == OUR_RATE)
