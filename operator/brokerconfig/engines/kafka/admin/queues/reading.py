"""Asks a broker about topics, many at a time."""

import contextlib
from collections.abc import Collection, Mapping, Sequence

from kafka.protocol.admin import DescribeConfigsRequest

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka import retention
from brokerconfig.engines.kafka.admin.describing import TOPIC_RESOURCE, ConfigSource, describe_entries
from brokerconfig.engines.kafka.admin.limits import LimitWatch
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import (
    UNKNOWN_TOPIC,
    read_metadata,
    read_moves,
    read_own_texts,
)
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply, operation_error
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.kafka.files import typed, value_of
from brokerconfig.engines.kafka.queues.names import GROUPS_TOPIC
from brokerconfig.engines.kafka.queues.rules import INHERITED_FROM
from brokerconfig.engines.kafka.state import Reassigning
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Feature, UnsupportedError
from brokerconfig.engines.queues import OperationError, Queue

_BROKER_KEYS = [*INHERITED_FROM.values(), "log.retention.minutes", "log.retention.hours"]
# No limit of age or size counts without a cleanup policy, so one that is not shown is taken to delete.
_DELETES: Values = {retention.POLICY: ("delete",)}
# Stands for a value that the cluster hides, so that a topic's own key is not removed at the cost of messages.
_KEEPS_LEAST: Values = {
    retention.POLICY: ("compact", "delete"),
    **dict.fromkeys((retention.MAX_AGE, retention.MAX_BYTES, *retention.COMPACTION_DELAYS), 0),
}


async def read_topics(
    watch: LimitWatch, peer: KafkaPeer, names: Collection[str], catalog: Catalog
) -> dict[str, Queue | OperationError]:
    moving: Mapping[str, Mapping[int, Reassigning]] = {}
    inherited: Values = {}
    tolerated = (UnsupportedError,) if peer.is_external else ()
    with contextlib.suppress(*tolerated):
        moving = await watch.read(peer, Feature.REPLICA_CHANGES, lambda peer: read_moves(peer.connection))
    with contextlib.suppress(*tolerated):
        inherited = await watch.read(
            peer, Feature.BROKER_KEYS, lambda peer: _read_inherited(peer, catalog.version)
        )
    immovable = (await watch.limits(peer)).get(Feature.REPLICA_CHANGES, "")
    topics = (await read_metadata(peer.connection, names)).topics
    readable = (topic.name for topic in topics if not topic.error_code)
    texts = await read_own_texts(peer.connection, dict.fromkeys(readable))
    by_topic: Mapping[str, Values] | None = None
    described = [name for name, own in texts.items() if not isinstance(own, OperationError)]
    if described and inherited.keys() != INHERITED_FROM.keys():
        by_topic = await _read_inherited_by_topic(peer.connection, described, catalog)
    found: dict[str, Queue | OperationError] = {}
    for topic in topics:
        own = texts.get(topic.name)
        if topic.error_code not in (0, UNKNOWN_TOPIC):
            found[topic.name] = operation_error(topic.error_code)
        elif isinstance(own, OperationError):
            found[topic.name] = own
        elif own is not None and by_topic is not None and topic.name not in by_topic:
            found[topic.name] = OperationError("the brokers have not told what it inherits", lasting=False)
        elif own is not None and topic.partitions:
            moves = moving.get(topic.name, {})
            counts = {each.partition_index: len(each.replica_nodes) for each in topic.partitions}
            counts |= {index: len(move.replicas) - len(move.adding) for index, move in moves.items()}
            found[topic.name] = Queue(
                partitions=len(topic.partitions),
                replicas=tuple(count for _, count in sorted(counts.items())),
                own={key: value_of(catalog, key, text) for key, text in own.items()},
                inherited={**_DELETES, **by_topic[topic.name], **inherited} if by_topic else inherited,
                moving=bool(moves),
                immovable=immovable,
            )
    return found


async def _read_inherited(peer: KafkaPeer, version: str) -> Values:
    entries = await describe_entries(peer, _BROKER_KEYS)
    return _passed_on(version, {entry.name: entry.value for entry in entries if entry.value is not None})


def _passed_on(version: str, broker_texts: Mapping[str, str]) -> Values:
    values = typed(broker_catalog(version), broker_texts)
    return {key: values[source] for key, source in INHERITED_FROM.items() if source in values}


async def _read_inherited_by_topic(
    connection: KafkaConnection, names: Sequence[str], catalog: Catalog
) -> Mapping[str, Values]:
    """For brokers that do not tell their keys. A topic's description shows what lies under its own values.

    It leaves out a retention in hours or minutes. The offsets topic, which sets none, shows that one.
    """

    def digest(reply: Reply) -> Mapping[str, Values]:
        entries = {result.resource_name: result.configs for result in reply.results if not result.error_code}
        fallbacks = {**_KEEPS_LEAST, **_inherited_in(entries.get(GROUPS_TOPIC, ()), catalog, {})}
        return {name: _inherited_in(own, catalog, fallbacks) for name, own in entries.items()}

    resources = [(TOPIC_RESOURCE, name, list(INHERITED_FROM)) for name in (*names, GROUPS_TOPIC)]
    subject = ("inherited", names[0], len(names), catalog.version)
    return await connection.poll(
        subject, digest, DescribeConfigsRequest, resources=resources, include_synonyms=True
    )


def _inherited_in(entries: Sequence[Reply], catalog: Catalog, fallbacks: Values) -> Values:
    found: dict[str, Value | None] = {}
    for entry in (entry for entry in entries if entry.value is not None):
        if entry.config_source == ConfigSource.TOPIC:
            # The strongest layer comes first.
            below = (layer for layer in reversed(entry.synonyms) if layer.source != ConfigSource.TOPIC)
            texts = {layer.name: layer.value for layer in below if layer.value is not None}
            found[entry.name] = _passed_on(catalog.version, texts).get(entry.name, fallbacks.get(entry.name))
        else:
            found[entry.name] = value_of(catalog, entry.name, entry.value)
    return {key: value for key, value in found.items() if value is not None}
