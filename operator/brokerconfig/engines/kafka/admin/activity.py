"""What groups read, and how far behind they are. More groups take no more calls."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from kafka.protocol.consumer import ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.groups import GroupActivity
from brokerconfig.engines.kafka.admin.discards import groups
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import PATIENCE
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply

_LATEST = _CONSUMER = -1
_Place = tuple[str, int]


async def read_activity(
    brokers: Sequence[KafkaPeer], patterns: Collection[str], with_lag: Collection[str]
) -> dict[str, GroupActivity]:
    names = {*patterns, *with_lag}
    prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
    reading: dict[str, set[str]] = {}
    fetched: list[Reply] = []
    starts: list[groups.Offset] = []
    # These have members whose subscriptions we cannot ask for, so their offsets tell what they read.
    untold: set[str] = set()
    for connection in await groups.find_coordinators(brokers):
        listed = await groups.list_groups(connection)
        listed = [one for one in listed if one.group_id in names or one.group_id.startswith(prefixes)]
        for topic, group in await groups.read_subscriptions(connection, listed):
            reading.setdefault(group, set()).add(topic)
        busy = filter(groups.has_members, listed)
        untold.update(one.group_id for one in busy if one.group_type in ("share", "streams"))
        measured = [one for one in listed if one.group_id in with_lag or one.group_id in untold]
        fetched += await groups.fetch_commits(connection, measured)
        starts += await groups.read_share_starts(connection, measured)

    topics = await _describe_topics(brokers[0].connection, fetched, starts)
    offsets = [*groups.offsets_in(fetched, {topic.topic_id: topic.name for topic in topics}), *starts]
    for topic, group, _, _ in offsets:
        if topic and group in untold:
            reading.setdefault(group, set()).add(topic)
    positions = [offset for offset in offsets if offset[0] and offset[1] in with_lag and offset[3] >= 0]
    ends = await _read_ends(brokers, topics, {(topic, partition) for topic, _, partition, _ in positions})
    lags = _lags(positions, ends)
    return {
        group: GroupActivity(lags.get(group, {}), sorted(reading.get(group, ())))
        for group in {*with_lag, *reading}
    }


def _lags(positions: Iterable[groups.Offset], ends: Mapping[_Place, int]) -> dict[str, dict[str, int]]:
    """A group gets no lag at all if one of its partitions has no leader: a part would pass for the whole."""
    lags: dict[str, dict[str, int]] = {}
    unknown = set()
    for topic, group, partition, offset in positions:
        if (topic, partition) in ends:
            by_topic = lags.setdefault(group, {})
            by_topic[topic] = by_topic.get(topic, 0) + max(0, ends[topic, partition] - offset)
        else:
            unknown.add(group)
    return {group: by_topic for group, by_topic in lags.items() if group not in unknown}


async def _describe_topics(
    connection: KafkaConnection, fetched: Sequence[Reply], starts: Sequence[groups.Offset]
) -> list[Reply]:
    """A call that names topics by id passes over those that it names by name, so each has its own."""
    committed = [topic for group in fetched for topic in group.topics]
    names = {*(topic.name for topic in committed if topic.name), *(start[0] for start in starts)}
    ids = {topic.topic_id for topic in committed if not topic.name}
    topic = MetadataRequest.MetadataRequestTopic
    found: list[Reply] = []
    for asked in ([topic(name=name) for name in names], [topic(topic_id=id, name=None) for id in ids]):
        if asked:
            reply = await connection.call(
                MetadataRequest, patience=PATIENCE, topics=asked, allow_auto_topic_creation=False
            )
            found += (one for one in reply.topics if not one.error_code)
    return found


async def _read_ends(
    brokers: Sequence[KafkaPeer], topics: Sequence[Reply], places: Collection[_Place]
) -> dict[_Place, int]:
    leaders = {
        (topic.name, partition.partition_index): partition.leader_id
        for topic in topics
        for partition in topic.partitions
    }
    question = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
    led: dict[int | None, dict[str, list[object]]] = {}
    for topic, index in places:
        asked = led.setdefault(leaders.get((topic, index)), {})
        asked.setdefault(topic, []).append(question(partition_index=index, timestamp=_LATEST))
    ends = {}
    for peer in (peer for peer in brokers if peer.node.id is not None and peer.node.id in led):
        reply = await peer.connection.call(
            ListOffsetsRequest,
            replica_id=_CONSUMER,
            isolation_level=0,
            topics=list(led[peer.node.id].items()),
            timeout_ms=int(PATIENCE * 1000),
        )
        for answer in reply.topics:
            for partition in (partition for partition in answer.partitions if not partition.error_code):
                ends[answer.name, partition.partition_index] = partition.offset
    return ends
