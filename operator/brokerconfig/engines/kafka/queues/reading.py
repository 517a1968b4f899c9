"""Asks a broker about topics, many at a time."""

from collections.abc import Collection, Mapping, Sequence

from kafka.protocol.admin import DescribeConfigsRequest, ListPartitionReassignmentsRequest
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.kafka.admin.describing import TOPIC_RESOURCE, ConfigSource, describe_entries
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import UNKNOWN_TOPIC
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply, error_name
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.kafka.files import typed, value_of
from brokerconfig.engines.kafka.queues.rules import INHERITED_FROM
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError, Queue

PATIENCE = 5.0
# Any other error is about the cluster's state, and may pass.
_REFUSALS = frozenset({17, 29, 31, 39, 40, 42, 44, 73})
_BROKER_KEYS = [*INHERITED_FROM.values(), "log.retention.minutes", "log.retention.hours"]


def error(code: int, message: str | None = None) -> OperationError:
    return OperationError(message or error_name(code), lasting=code in _REFUSALS)


async def read_metadata(connection: KafkaConnection, names: Collection[str] | None) -> Reply:
    """None asks for every topic."""
    topics = None if names is None else [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
    return await connection.call(
        MetadataRequest, patience=PATIENCE, topics=topics, allow_auto_topic_creation=False
    )


async def read_own_texts(
    connection: KafkaConnection, keys: Mapping[str, Sequence[str] | None]
) -> Mapping[str, dict[str, str] | OperationError]:
    """Which of these keys, or of all for None, are set on each topic that exists."""
    if not keys:
        return {}
    resources = [(TOPIC_RESOURCE, name, wanted) for name, wanted in keys.items()]
    subject = ("topics", next(iter(keys)), len(keys))
    return await connection.poll(
        subject, _own_texts, DescribeConfigsRequest, resources=resources, include_synonyms=False
    )


def _own_texts(reply: Reply) -> Mapping[str, dict[str, str] | OperationError]:
    return {
        result.resource_name: (
            error(result.error_code, result.error_message)
            if result.error_code
            else {
                config.name: config.value or ""
                for config in result.configs
                if config.config_source == ConfigSource.TOPIC
            }
        )
        for result in reply.results
        if result.error_code != UNKNOWN_TOPIC
    }


async def read_topics(
    peer: KafkaPeer, names: Collection[str], catalog: Catalog
) -> dict[str, Queue | OperationError]:
    adding = await _read_moves(peer.connection)
    inherited = await _read_inherited(peer, catalog.version)
    topics = (await read_metadata(peer.connection, names)).topics
    texts = await read_own_texts(
        peer.connection, {topic.name: None for topic in topics if not topic.error_code}
    )
    found: dict[str, Queue | OperationError] = {}
    for topic in topics:
        own = texts.get(topic.name)
        if topic.error_code not in (0, UNKNOWN_TOPIC):
            found[topic.name] = error(topic.error_code)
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
    values = typed(
        broker_catalog(version), {entry.name: entry.value for entry in entries if entry.value is not None}
    )
    return {key: values[source] for key, source in INHERITED_FROM.items() if source in values}
