"""Reads the layout: the brokers, their disks, and each partition's replicas."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kafka.protocol.admin import DescribeClusterRequest, DescribeLogDirsRequest, DescribeQuorumRequest

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.kafka.admin import surveying
from brokerconfig.engines.kafka.admin.describing import describe_cluster
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import require_calls
from brokerconfig.engines.kafka.admin.wire import TOPIC_DENIED, KafkaConnection, Reply
from brokerconfig.engines.kafka.files import value_of
from brokerconfig.engines.kafka.queues.reassignment import TOPIC_KEYS
from brokerconfig.engines.kafka.state import Partition, Reassigning
from brokerconfig.engines.layouts import Copying, Layout, Placement, Space
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError

# The part of each disk that no move may take, for what is written meanwhile.
_RESERVE = 0.05
_TOPICS_PER_CALL = 1000

_Place = tuple[str, int]


class _Disks(NamedTuple):
    sizes: Mapping[_Place, int]
    rooms: Sequence[int]
    """Of each directory that would take a new replica. Empty if the broker does not tell."""
    accepts: bool


async def controller_first(brokers: Sequence[KafkaPeer]) -> Sequence[KafkaPeer]:
    """On ZooKeeper a broker passes nothing on to the controller. Raises UnreachableError."""
    if not brokers:
        raise UnreachableError("no broker answers")
    if await brokers[0].connection.serves(DescribeQuorumRequest):
        return brokers
    controller = (await surveying.read_metadata(brokers[0].connection, ())).controller_id
    return sorted(brokers, key=lambda peer: peer.node.id != controller)


async def read_layout(brokers: Sequence[KafkaPeer], catalog: Catalog, can_cordon: bool) -> Layout:
    """One broker is asked for the replicas and then for the keys, so that the keys are never the older."""
    asked = brokers[0].connection
    moves = await surveying.read_moves(asked)
    partitions = await surveying.read_partitions(asked)
    keys = await _read_keys(asked, sorted({partition.topic for partition in partitions}), catalog)
    found = await asyncio.gather(*(_read_disks(peer.connection) for peer in brokers))
    disks = {peer.node.id: told for peer, told in zip(brokers, found, strict=True) if told}
    sizes = {id: told.sizes for id, told in disks.items()}
    incoming = Counter[int]()
    placements = [
        _place(partition, moves.get(partition.topic, {}).get(partition.index), sizes, incoming)
        for partition in partitions
        if partition.topic in keys
    ]
    spaces = {
        id: _space(rack, is_up, disks.get(id), incoming[id])._replace(can_cordon=can_cordon)
        for id, (rack, is_up) in sorted((await read_registrations(brokers[0])).items())
    }
    unlisted = {topic for held in sizes.values() for topic, _ in held} - keys.keys()
    hidden = await _why_hidden(asked, sorted(unlisted), {partition.topic for partition in partitions})
    return Layout(spaces, placements, keys, has_sizes=len(disks) == len(brokers), hidden=hidden)


async def read_registrations(broker: KafkaPeer) -> dict[int, tuple[str, bool]]:
    """Each broker's rack, and whether it is up. Before 4.0, Kafka lists only those that are."""
    if await broker.connection.serves(DescribeClusterRequest):
        listed = (await describe_cluster(broker)).brokers
        return {each.broker_id: (each.rack or "", not each.is_fenced) for each in listed}
    listed = (await surveying.read_metadata(broker.connection, ())).brokers
    return {each.node_id: (each.rack or "", True) for each in listed}


async def _read_keys(
    connection: KafkaConnection, topics: Sequence[str], catalog: Catalog
) -> dict[str, Values]:
    """Leaves out a topic whose keys we may not read, or that has just been deleted."""
    keys: dict[str, Values] = {}
    for start in range(0, len(topics), _TOPICS_PER_CALL):
        asked = dict.fromkeys(topics[start : start + _TOPICS_PER_CALL], TOPIC_KEYS)
        for topic, own in (await surveying.read_own_texts(connection, asked)).items():
            if not isinstance(own, OperationError):
                keys[topic] = {key: value_of(catalog, key, text) for key, text in own.items()}
            elif not own.lasting:
                raise UnreachableError(f"topic {topic}: {own.message}")
    return keys


async def _read_disks(connection: KafkaConnection) -> _Disks | None:
    try:
        await require_calls(connection, DescribeLogDirsRequest)
        return await connection.poll("disks", _disks, DescribeLogDirsRequest, topics=None)
    except UnsupportedError:
        return None


def _disks(reply: Reply) -> _Disks:
    working = [directory for directory in surveying.log_directories(reply) if not directory.error_code]
    open_ones = [directory for directory in working if not directory.is_cordoned]
    sizes = {
        (topic.name, partition.partition_index): partition.partition_size
        for directory in working
        for topic in directory.topics
        for partition in topic.partitions
        if not partition.is_future_key
    }
    rooms = [
        max(0, directory.usable_bytes - int(_RESERVE * directory.total_bytes))
        for directory in open_ones or working
        if directory.total_bytes > 0
    ]
    return _Disks(sizes, rooms, accepts=bool(open_ones))


def _place(
    partition: Partition,
    move: Reassigning | None,
    sizes: Mapping[int, Mapping[_Place, int]],
    incoming: Counter[int],
) -> Placement:
    """Adds to `incoming` what the partition's new replicas still lack."""
    place, replicas = (partition.topic, partition.index), move.replicas if move else partition.replicas
    held = {id: sizes[id].get(place, 0) for id in replicas if id in sizes}
    size, adding = max(held.values(), default=0), move.adding if move else ()
    lagging = tuple(id for id in replicas if id not in partition.in_sync and id not in adding)
    if move is None:
        return Placement(*place, replicas, size, None, lagging, partition.leader)
    lacking = {id: size - held.get(id, 0) for id in adding if id not in partition.in_sync}
    incoming.update(lacking)
    copying = Copying(adding, move.removing, sum(lacking.values()))
    return Placement(*place, move.target, size, copying, lagging, partition.leader)


def _space(rack: str, is_up: bool, disks: _Disks | None, incoming: int) -> Space:
    accepts = is_up and (disks is None or disks.accepts)
    if not (disks and disks.rooms):
        return Space(rack, None, accepts, None, is_up)
    return Space(
        rack, max(0, sum(disks.rooms) - incoming), accepts, max(0, min(disks.rooms) - incoming), is_up
    )


async def _why_hidden(connection: KafkaConnection, unlisted: Sequence[str], described: set[str]) -> str:
    """`unlisted` have a log on some broker, and are not in the layout. Most are new, or have been deleted."""
    try:
        await surveying.require_sight_of_all_topics(connection)
    except UnsupportedError as error:
        return str(error)
    topics = (await surveying.read_metadata(connection, unlisted)).topics if unlisted else ()
    if any(topic.error_code == TOPIC_DENIED for topic in topics):
        return "the operator's user lacks the ACL to describe every topic"
    if any(topic.name in described and not topic.error_code for topic in topics):
        return "the operator's user lacks the ACL to read the keys of every topic"
    return ""
