"""Asks the brokers what a change would delete. The number of calls does not grow with that of the topics."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from kafka.protocol.admin import DescribeLogDirsRequest
from kafka.protocol.consumer import ListOffsetsRequest

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.discards import LOOKAHEAD, Loss, Transition, Transitions
from brokerconfig.engines.kafka import retention
from brokerconfig.engines.kafka.admin.discards import counting, groups
from brokerconfig.engines.kafka.admin.discards.counting import Limits, Log
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import (
    PATIENCE,
    UNKNOWN_TOPIC,
    read_metadata,
    read_own_texts,
    read_sizes,
    read_stored_topics,
    require_sight_of_all_topics,
)
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply, explain
from brokerconfig.engines.kafka.config.catalogs import topic_catalog
from brokerconfig.engines.kafka.files import value_of
from brokerconfig.engines.kafka.queues.names import GROUPS_TOPIC
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError
from brokerconfig.wording import counted

_LATEST, _EARLIEST, _EARLIEST_LOCAL = -1, -2, -4
_CONSUMER = -1
_TOPICS_PER_CALL = 1000
_HIDDEN_GROUPS = "{}, so who has read them is not known"
_HIDDEN_SIZES = "the brokers do not tell the size of a log"
_HIDDEN_TOPICS = "topics that the operator cannot see"

_Place = tuple[str, int]
"""A topic and a partition."""
_Items = tuple[tuple[str, Value], ...]


async def of_topics(brokers: Sequence[KafkaPeer], changes: Transitions) -> dict[str, Loss | OperationError]:
    metadata = await read_metadata(brokers[0].connection, changes)
    return await _measure(brokers, metadata.topics, changes)


async def of_brokers(
    brokers: Sequence[KafkaPeer], changes: Sequence[tuple[int | None, Transition]], catalog: Catalog
) -> list[Loss]:
    """`changes` has each broker's id, or None for a broker that does not answer and may hold any topic.

    Any replica may come to lead, and then its broker's retention is the partition's.
    """
    if not brokers:
        raise UnreachableError("no broker answers")
    connection = brokers[0].connection
    try:
        await require_sight_of_all_topics(connection)
        topics = (await read_metadata(connection, None)).topics
        own = await _own_keys(connection, [topic.name for topic in topics], catalog.version)
    except UnsupportedError as error:
        if not brokers[0].is_external:
            raise
        return [Loss(_HIDDEN_TOPICS, 0, uncounted=str(error))]
    # Brokers that pass the same change on to their topics are measured together.
    variants: dict[tuple[_Items, _Items], set[int | None]] = {}
    for broker, change in changes:
        before, after = (
            tuple(retention.passed_to_topics(catalog, side).items()) for side in (change.before, change.after)
        )
        variants.setdefault((before, after), set()).add(broker)
    worst: dict[str, Loss] = {}
    for (before, after), hosts in variants.items():
        hosted = (
            topic.name
            for topic in topics
            if topic.name in own
            if None in hosts or any(hosts.intersection(part.replica_nodes) for part in topic.partitions)
        )
        effective = {name: Transition(dict(before) | own[name], dict(after) | own[name]) for name in hosted}
        tightened = {
            name: pair for name, pair in effective.items() if retention.of_topic(pair.before, pair.after)
        }
        for name, loss in (await _measure(brokers, topics, tightened)).items():
            if isinstance(loss, OperationError):
                raise UnreachableError(loss.message)
            worst[name] = max(loss, worst.get(name, loss), key=lambda found: (found.unread, found.messages))
    return [
        *worst.values(),
        *(await _hidden_topics(brokers, own) if brokers[0].is_external else ()),
        *await _lost_offsets(brokers, topics, [change for _, change in changes], catalog),
    ]


async def _hidden_topics(brokers: Sequence[KafkaPeer], seen: Collection[str]) -> list[Loss]:
    """An ACL may hide single topics from a listing. They inherit the brokers' retention all the same."""
    try:
        stored = {name for peer in brokers for name in await read_stored_topics(peer.connection)}
    except UnsupportedError as error:
        return [Loss(_HIDDEN_TOPICS, 0, uncounted=f"there may be some, and {error}")]
    hidden = len(stored.difference(seen))
    why = f"the operator's user lacks the ACL Describe on {counted(hidden, 'topic')}"
    return [Loss(_HIDDEN_TOPICS, 0, uncounted=why)] if hidden else []


async def _lost_offsets(
    brokers: Sequence[KafkaPeer], topics: Sequence[Reply], changes: Sequence[Transition], catalog: Catalog
) -> list[Loss]:
    ages = (
        (retention.offsets_age(catalog, change.before), retention.offsets_age(catalog, change.after))
        for change in changes
    )
    shortest = min((new for old, new in ages if new < old), default=None)
    if shortest is None:
        return []
    names_by_id = {topic.topic_id: topic.name for topic in topics}
    # With so short a time, even a group that reads now would lose its offsets at its next deployment.
    is_brief = shortest <= LOOKAHEAD
    try:
        found = await groups.read_expirable(
            await groups.find_coordinators(brokers), names_by_id, idle_only=not is_brief
        )
    except UnsupportedError as error:
        return [Loss(GROUPS_TOPIC, 0, uncounted=_HIDDEN_GROUPS.format(error))]
    why = "a short pause would be enough" if is_brief else "Kafka does not tell how long they have been idle"
    return [
        Loss(topic, 0, groups=tuple(sorted(names)), uncounted=why, of_offsets=True)
        for topic, names in found.items()
    ]


async def _own_keys(
    connection: KafkaConnection, names: Sequence[str], version: str
) -> dict[str, dict[str, Value]]:
    catalog, asked = topic_catalog(version), [*retention.INHERITED_FROM, retention.TIERED]
    found: dict[str, dict[str, Value]] = {}
    for first in range(0, len(names), _TOPICS_PER_CALL):
        batch = names[first : first + _TOPICS_PER_CALL]
        texts = await read_own_texts(connection, dict.fromkeys(batch, asked))
        for name, own in texts.items():
            if isinstance(own, OperationError):
                raise (UnsupportedError if own.lasting else UnreachableError)(f"topic {name}: {own.message}")
            found[name] = {key: value_of(catalog, key, text) for key, text in own.items()}
    return found


async def _measure(
    brokers: Sequence[KafkaPeer], topics: Sequence[Reply], changes: Transitions
) -> dict[str, Loss | OperationError]:
    connections = {peer.node.id: peer.connection for peer in brokers}
    errors: dict[str, OperationError] = {}
    led: dict[int, list[_Place]] = {}
    for topic in (topic for topic in topics if topic.name in changes and topic.error_code != UNKNOWN_TOPIC):
        if topic.error_code:
            message = f"topic {topic.name}: {explain(topic.error_code)}"
            errors[topic.name] = OperationError(message, lasting=False)
        for partition in topic.partitions:
            if partition.leader_id in connections:
                led.setdefault(partition.leader_id, []).append((topic.name, partition.partition_index))
            else:
                message = f"{topic.name}-{partition.partition_index} has no leader that answers"
                errors[topic.name] = OperationError(message, lasting=False)

    limits = {name: Limits.of(change) for name, change in changes.items()}
    readers = [_LeaderReader(connections[leader], limits, errors) for leader in led]
    logs: dict[str, list[Log]] = {}
    for read in await asyncio.gather(*map(_LeaderReader.read, readers, led.values()), return_exceptions=True):
        if isinstance(read, BaseException):
            raise read
        for (name, _), log in read.items():
            logs.setdefault(name, []).append(log)

    measured = (name for name in logs if name not in errors)
    losing = [name for name in measured if counting.loses_records(logs[name], limits[name])]
    if not losing:
        return dict(errors)
    names_by_id = {topic.topic_id: topic.name for topic in topics}
    try:
        positions, doubt = (
            await groups.read_positions(await groups.find_coordinators(brokers), names_by_id),
            "",
        )
    except UnsupportedError as error:
        positions, doubt = {}, _HIDDEN_GROUPS.format(error)
    unsized = {
        name for name in losing if limits[name].size is not None for log in logs[name] if log.size is None
    }
    losses = (counting.count(name, logs[name], limits[name], positions.get(name, {})) for name in losing)
    doubted = (replace(loss, uncounted=_HIDDEN_SIZES if loss.queue in unsized else doubt) for loss in losses)
    return {**errors, **{loss.queue: loss for loss in doubted}}


class _LeaderReader:
    """Reads the partitions that one broker leads. A topic that it cannot read gets an error."""

    def __init__(
        self, connection: KafkaConnection, limits: Mapping[str, Limits], errors: dict[str, OperationError]
    ) -> None:
        self._connection = connection
        self._limits = limits
        self._errors = errors

    async def read(self, places: Collection[_Place]) -> dict[_Place, Log]:
        starts = await self._offsets(places, lambda _: _EARLIEST)
        ends = await self._offsets(starts, lambda _: _LATEST)
        logs = {
            place: Log(place[1], starts[place], end) for place, end in ends.items() if end > starts[place]
        }
        soon = int(1000 * (time.time() + LOOKAHEAD.total_seconds()))

        def since(age_ms: int | None) -> int | None:
            return None if age_ms is None else max(0, soon - age_ms)

        async def find(timestamp_for: Callable[[Limits], int | None]) -> list[tuple[Log, int]]:
            offsets = await self._offsets(logs, timestamp_for)
            found = ((logs[place], offset) for place, offset in offsets.items())
            # -1: no record is young enough.
            return [(log, log.end if offset < 0 else min(offset, log.end)) for log, offset in found]

        for log, offset in await find(lambda limits: since(limits.age_ms)):
            log.first_kept = offset
        for log, offset in await find(lambda limits: since(limits.compaction_delay_ms)):
            log.first_uncompacted = offset
        for log, offset in await find(lambda limits: _EARLIEST_LOCAL if limits.is_tiered else None):
            log.local_start = offset
        sized = [place for place in logs if self._limits[place[0]].size is not None]
        is_offered = await self._connection.serves(DescribeLogDirsRequest)
        sizes = await read_sizes(self._connection, sized) if is_offered else {}
        for place in sized:
            logs[place].size = sizes.get(place)
            # An external cluster may never tell, so there all of the log counts as lost.
            if place not in sizes and not self._connection.endpoint.allowed:
                self._fail(place, "its leader does not tell its size")
        return logs

    async def _offsets(
        self, places: Collection[_Place], timestamp_for: Callable[[Limits], int | None]
    ) -> dict[_Place, int]:
        asked: dict[str, list[object]] = {}
        question = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
        for topic, index in places:
            if (timestamp := timestamp_for(self._limits[topic])) is not None:
                asked.setdefault(topic, []).append(question(partition_index=index, timestamp=timestamp))
        if not asked:
            return {}
        reply = await self._connection.call(
            ListOffsetsRequest,
            replica_id=_CONSUMER,
            isolation_level=0,
            topics=list(asked.items()),
            timeout_ms=int(PATIENCE * 1000),
        )
        offsets = {}
        for topic in reply.topics:
            for partition in topic.partitions:
                if partition.error_code:
                    self._fail((topic.name, partition.partition_index), explain(partition.error_code))
                else:
                    offsets[topic.name, partition.partition_index] = partition.offset
        return offsets

    def _fail(self, place: _Place, why: str) -> None:
        self._errors[place[0]] = OperationError(f"{place[0]}-{place[1]} cannot be read: {why}", lasting=False)
