"""Asks a broker about topics, many at a time."""

from collections.abc import Collection

from kafka.protocol.admin import ListPartitionReassignmentsRequest

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.kafka.admin.describing import describe_entries
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import PATIENCE, UNKNOWN_TOPIC, read_metadata, read_own_texts
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, error_name, operation_error
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.kafka.files import typed, value_of
from brokerconfig.engines.kafka.queues.rules import INHERITED_FROM
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError, Queue

_BROKER_KEYS = [*INHERITED_FROM.values(), "log.retention.minutes", "log.retention.hours"]


async def read_topics(
    peer: KafkaPeer, names: Collection[str], catalog: Catalog
) -> dict[str, Queue | OperationError]:
    adding = await _read_moves(peer.connection)
    inherited = await _read_inherited(peer, catalog.version)
    topics = (await read_metadata(peer.connection, names)).topics
    readable = (topic.name for topic in topics if not topic.error_code)
    texts = await read_own_texts(peer.connection, dict.fromkeys(readable))
    found: dict[str, Queue | OperationError] = {}
    for topic in topics:
        own = texts.get(topic.name)
        if topic.error_code not in (0, UNKNOWN_TOPIC):
            found[topic.name] = operation_error(topic.error_code)
        elif isinstance(own, OperationError):
            found[topic.name] = own
        elif own is not None and topic.partitions:
            moves = adding.get(topic.name, {})
            found[topic.name] = Queue(
                partitions=len(topic.partitions),
                replicas=tuple(
                    len(set(partition.replica_nodes).difference(moves.get(partition.partition_index, ())))
                    for partition in topic.partitions
                ),
                own={key: value_of(catalog, key, text) for key, text in own.items()},
                inherited=inherited,
                moving=bool(moves),
            )
    return found


async def _read_moves(connection: KafkaConnection) -> dict[str, dict[int, list[int]]]:
    """The replicas that are being added. The controller answers, so a broker that is cut off fails here."""
    reply = await connection.call(
        ListPartitionReassignmentsRequest, patience=PATIENCE, timeout_ms=int(PATIENCE * 1000), topics=None
    )
    if reply.error_code:
        raise UnreachableError(reply.error_message or error_name(reply.error_code))
    return {
        topic.name: {partition.partition_index: partition.adding_replicas for partition in topic.partitions}
        for topic in reply.topics
    }


async def _read_inherited(peer: KafkaPeer, version: str) -> Values:
    entries = await describe_entries(peer, _BROKER_KEYS)
    texts = {entry.name: entry.value for entry in entries if entry.value is not None}
    values = typed(broker_catalog(version), texts)
    return {key: values[source] for key, source in INHERITED_FROM.items() if source in values}
