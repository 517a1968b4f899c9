"""Asks the coordinators how far each group has read."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from kafka.protocol.admin import DescribeGroupsRequest, ListGroupsRequest
from kafka.protocol.api_message import ApiMessage
from kafka.protocol.consumer import ConsumerProtocolSubscription, OffsetFetchRequest

from brokerconfig.engines.kafka.admin.discards import schemas
from brokerconfig.engines.kafka.admin.refusals import lacks_acl, read_operations, require_calls
from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, KafkaConnection, Reply, explain
from brokerconfig.engines.observations import UnreachableError, UnsupportedError

Positions = dict[str, dict[str, dict[int, int]]]
"""By topic, group and partition: the next offset to read. A missing partition is wholly unread."""
_Offset = tuple[str, str, int, int]
"""A topic, a group, a partition and an offset."""

_GROUP_DENIED = 30
_GROUP_GONE = 69
_IDLE_STATES = ("Empty", "Dead")


class ConsumerGroupDescribeRequest(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class ConsumerGroupDescribeResponse(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class DescribeShareGroupOffsetsRequest(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class DescribeShareGroupOffsetsResponse(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


async def require_sight_of_all_groups(connection: KafkaConnection) -> None:
    """Without Describe on the cluster, a listing silently leaves out the groups that we may not see."""
    await require_calls(connection, ListGroupsRequest, DescribeGroupsRequest, OffsetFetchRequest)
    allowed = await read_operations(connection)
    if allowed is None:
        raise UnsupportedError(
            "the cluster does not tell whether it lists every group to the operator's user"
        )
    if "Describe" not in allowed:
        raise UnsupportedError(lacks_acl("Describe"))


async def read_positions(
    coordinators: Collection[KafkaConnection], topic_names: Mapping[object, str]
) -> Positions:
    """`topic_names` is by topic id. Kafka forgets the offsets of a group that stays away, so all count."""
    positions: Positions = {}
    for connection in coordinators:
        others, shared = await _list(connection)
        for topic, group in await _subscriptions(connection, others):
            positions.setdefault(topic, {}).setdefault(group, {})
        offsets = [*await _commits(connection, others, topic_names), *await _share_starts(connection, shared)]
        for topic, group, partition, offset in offsets:
            if offset >= 0:
                positions.setdefault(topic, {}).setdefault(group, {})[partition] = offset
    return positions


async def read_expirable(
    coordinators: Collection[KafkaConnection], topic_names: Mapping[object, str], idle_only: bool
) -> dict[str, set[str]]:
    """By topic, the groups whose offsets can expire. Offsets age only while no member subscribes."""
    found: dict[str, set[str]] = {}
    for connection in coordinators:
        listed, _ = await _list(connection)
        in_use = set(await _subscriptions(connection, listed) if idle_only else ())
        for topic, group, _, offset in await _commits(connection, listed, topic_names):
            if offset >= 0 and (topic, group) not in in_use:
                found.setdefault(topic, set()).add(group)
    return found


async def _list(connection: KafkaConnection) -> tuple[list[Reply], list[str]]:
    """The groups that commit offsets, and the ids of the share groups."""
    listing = await connection.call(ListGroupsRequest)
    _require(listing.error_code)
    shared = [group.group_id for group in listing.groups if group.group_type == "share"]
    return [group for group in listing.groups if group.group_type != "share"], shared


async def _commits(
    connection: KafkaConnection, groups: Sequence[Reply], topic_names: Mapping[object, str]
) -> list[_Offset]:
    if not groups:
        return []
    question = OffsetFetchRequest.OffsetFetchRequestGroup
    asked = [question(group_id=group.group_id, topics=None) for group in groups]
    reply = await connection.call(OffsetFetchRequest, groups=asked, require_stable=False)
    if len(reply.groups) != len(asked):
        raise UnsupportedError("the cluster's OffsetFetch is older than that of Kafka 3.0")
    return [
        # Newer versions of the call name a topic by its id alone.
        (
            topic.name or topic_names.get(topic.topic_id, ""),
            group.group_id,
            at.partition_index,
            at.committed_offset,
        )
        for group in _answered(reply)
        for topic in group.topics
        for at in topic.partitions
    ]


async def _share_starts(connection: KafkaConnection, groups: Sequence[str]) -> list[_Offset]:
    if not groups:
        return []
    await require_calls(connection, DescribeShareGroupOffsetsRequest)
    reply = await connection.call(
        DescribeShareGroupOffsetsRequest, groups=[(group, None) for group in groups]
    )
    return [
        (topic.topic_name, group.group_id, at.partition_index, max(0, at.start_offset))
        for group in _answered(reply)
        for topic in group.topics
        for at in topic.partitions
    ]


async def _subscriptions(connection: KafkaConnection, groups: Sequence[Reply]) -> list[tuple[str, str]]:
    """A group that has members needs a topic before it has committed anything."""
    active = [
        group
        for group in groups
        if group.group_state not in _IDLE_STATES and group.protocol_type == "consumer"
    ]
    modern = [group.group_id for group in active if group.group_type == "consumer"]
    classic = [group.group_id for group in active if group.group_type != "consumer"]
    found: list[tuple[str, str]] = []
    if classic:
        reply = await connection.call(DescribeGroupsRequest, groups=classic)
        found += (
            (topic, group.group_id)
            for group in _answered(reply)
            for member in group.members
            for topic in _subscribed_topics(member.member_metadata)
        )
    if modern:
        await require_calls(connection, ConsumerGroupDescribeRequest)
        reply = await connection.call(ConsumerGroupDescribeRequest, group_ids=modern)
        for group in _answered(reply):
            for member in group.members:
                assigned = (topic.topic_name for topic in member.target_assignment.topics)
                found += ((topic, group.group_id) for topic in (*member.subscribed_topic_names, *assigned))
    return found


def _subscribed_topics(metadata: bytes) -> Sequence[str]:
    """The bytes are a client's own, and are empty while its group rebalances."""
    try:
        return list(ConsumerProtocolSubscription.decode(metadata).topics)
    except Exception:
        return ()


def _answered(reply: Reply) -> Iterator[Reply]:
    for group in reply.groups:
        if group.error_code != _GROUP_GONE:
            _require(group.error_code)
            yield group


def _require(error_code: int) -> None:
    if error_code == _GROUP_DENIED:
        raise UnsupportedError("the operator's user lacks the ACL Describe on every group")
    if error_code == CLUSTER_DENIED:
        raise UnsupportedError(lacks_acl("Describe"))
    if error_code:
        raise UnreachableError(f"the groups cannot be read: {explain(error_code)}")
