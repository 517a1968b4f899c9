"""Asks the coordinators how far each group has read."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from kafka.protocol.admin import DescribeGroupsRequest, ListGroupsRequest
from kafka.protocol.api_message import ApiMessage
from kafka.protocol.consumer import ConsumerProtocolSubscription, OffsetFetchRequest

from brokerconfig.engines.kafka.admin.discards import schemas
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import lacks_acl, read_operations, require_calls
from brokerconfig.engines.kafka.admin.surveying import UNKNOWN_TOPIC, read_metadata
from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, KafkaConnection, Reply, explain
from brokerconfig.engines.kafka.queues.names import GROUPS_TOPIC
from brokerconfig.engines.observations import UnreachableError, UnsupportedError

Positions = dict[str, dict[str, dict[int, int]]]
"""By topic, group and partition: the next offset to read. A missing partition is wholly unread."""
Offset = tuple[str, str, int, int]
"""A topic, a group, a partition and an offset."""

GROUP_DENIED = 30
_GROUP_GONE = 69
_IDLE_STATES = ("Empty", "Dead")


class ConsumerGroupDescribeRequest(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class ConsumerGroupDescribeResponse(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class DescribeShareGroupOffsetsRequest(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class DescribeShareGroupOffsetsResponse(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


async def find_coordinators(brokers: Sequence[KafkaPeer]) -> list[KafkaConnection]:
    """Each coordinator lists only its own groups, so all must answer."""
    first, connections = brokers[0], {peer.node.id: peer.connection for peer in brokers}
    metadata = await read_metadata(first.connection, [GROUPS_TOPIC])
    (topic,) = metadata.topics
    leaders = {partition.leader_id for partition in topic.partitions}
    if first.is_external:
        await require_sight_of_all_groups(first.connection)
        # A service may hide the topic, and then any broker may be a coordinator.
        leaders = leaders or {broker.node_id for broker in metadata.brokers}
    elif topic.error_code not in (0, UNKNOWN_TOPIC):
        raise UnreachableError(f"topic {GROUPS_TOPIC}: {explain(topic.error_code)}")
    if not leaders <= connections.keys():
        raise UnreachableError("a coordinator of consumer groups does not answer")
    return [connections[leader] for leader in sorted(leaders)]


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
        listed = await list_groups(connection)
        for topic, group in await read_subscriptions(connection, listed):
            positions.setdefault(topic, {}).setdefault(group, {})
        for topic, group, partition, offset in offsets_in(
            await fetch_commits(connection, listed), topic_names
        ):
            if offset >= 0:
                positions.setdefault(topic, {}).setdefault(group, {})[partition] = offset
        for topic, group, partition, offset in await read_share_starts(connection, listed):
            positions.setdefault(topic, {}).setdefault(group, {})[partition] = max(0, offset)
    return positions


async def read_expirable(
    coordinators: Collection[KafkaConnection], topic_names: Mapping[object, str], idle_only: bool
) -> dict[str, set[str]]:
    """By topic, the groups whose offsets can expire. Offsets age only while no member subscribes."""
    found: dict[str, set[str]] = {}
    for connection in coordinators:
        listed = await list_groups(connection)
        in_use = set(await read_subscriptions(connection, listed) if idle_only else ())
        for topic, group, _, offset in offsets_in(await fetch_commits(connection, listed), topic_names):
            if offset >= 0 and (topic, group) not in in_use:
                found.setdefault(topic, set()).add(group)
    return found


async def list_groups(connection: KafkaConnection) -> list[Reply]:
    listing = await connection.call(ListGroupsRequest)
    _require(listing.error_code)
    return list(listing.groups)


def has_members(group: Reply) -> bool:
    return group.group_state not in _IDLE_STATES


async def fetch_commits(connection: KafkaConnection, listed: Sequence[Reply]) -> list[Reply]:
    if not (groups := [group for group in listed if group.group_type != "share"]):
        return []
    question = OffsetFetchRequest.OffsetFetchRequestGroup
    asked = [question(group_id=group.group_id, topics=None) for group in groups]
    reply = await connection.call(OffsetFetchRequest, groups=asked, require_stable=False)
    if len(reply.groups) != len(asked):
        raise UnsupportedError("the cluster's OffsetFetch is older than that of Kafka 3.0")
    return list(_answered(reply))


def offsets_in(commits: Sequence[Reply], topic_names: Mapping[object, str]) -> list[Offset]:
    return [
        # Newer versions of the call name a topic by its id alone.
        (
            topic.name or topic_names.get(topic.topic_id, ""),
            group.group_id,
            at.partition_index,
            at.committed_offset,
        )
        for group in commits
        for topic in group.topics
        for at in topic.partitions
    ]


async def read_share_starts(connection: KafkaConnection, listed: Sequence[Reply]) -> list[Offset]:
    if not (groups := [group.group_id for group in listed if group.group_type == "share"]):
        return []
    await require_calls(connection, DescribeShareGroupOffsetsRequest)
    reply = await connection.call(
        DescribeShareGroupOffsetsRequest, groups=[(group, None) for group in groups]
    )
    return [
        (topic.topic_name, group.group_id, at.partition_index, at.start_offset)
        for group in _answered(reply)
        for topic in group.topics
        for at in topic.partitions
    ]


async def read_subscriptions(connection: KafkaConnection, groups: Sequence[Reply]) -> list[tuple[str, str]]:
    """A group that has members needs a topic before it has committed anything."""
    active = [group for group in groups if has_members(group) and group.protocol_type == "consumer"]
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
    if error_code == GROUP_DENIED:
        raise UnsupportedError("the operator's user lacks the ACL Describe on every group")
    if error_code == CLUSTER_DENIED:
        raise UnsupportedError(lacks_acl("Describe"))
    if error_code:
        raise UnreachableError(f"the groups cannot be read: {explain(error_code)}")
