"""Asks for the state of the quorum and the partitions."""

import base64
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from kafka.protocol.admin import (
    DescribeConfigsRequest,
    DescribeLogDirsRequest,
    DescribeQuorumRequest,
    DescribeTopicPartitionsRequest,
    ListPartitionReassignmentsRequest,
)
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.connections import CALL_TIMEOUT
from brokerconfig.engines.kafka.admin.describing import TOPIC_RESOURCE, ConfigSource
from brokerconfig.engines.kafka.admin.refusals import require_allowed, require_calls
from brokerconfig.engines.kafka.admin.trimming import only_own_keys
from brokerconfig.engines.kafka.admin.wire import (
    TOPIC_DENIED,
    KafkaConnection,
    Reply,
    explain,
    operation_error,
)
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC
from brokerconfig.engines.kafka.state import Partition, Quorum, Reassigning
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.quorums import Membership, Replica

UNKNOWN_TOPIC = 3
PATIENCE = 5.0
_NO_LEADER = 5
_STORAGE_ERROR = 56
_NO_ONES_TOPIC = "-.brokerconfig.probe"
# Kafka's default fetch timeout, after which a voter itself gives up on the leader.
_IN_STEP_WITHIN_MS = 2000
_QUORUM_PATIENCE = 3.0
_TOPICS_PER_CALL = 1000
_PARTITIONS_PER_PAGE = 2000

T = TypeVar("T")
_Cursor = tuple[str, int] | None


def by_topic(items: Iterable[tuple[str, T]]) -> list[tuple[str, list[T]]]:
    """As a request lists its partitions."""
    grouped: dict[str, list[T]] = {}
    for topic, item in items:
        grouped.setdefault(topic, []).append(item)
    return list(grouped.items())


async def read_quorum(connection: KafkaConnection) -> Quorum:
    reply = await connection.call(
        DescribeQuorumRequest, patience=_QUORUM_PATIENCE, topics=[("__cluster_metadata", [(0,)])]
    )
    if code := reply.error_code or reply.topics[0].partitions[0].error_code:
        raise UnreachableError(explain(code))
    log = reply.topics[0].partitions[0]
    # All these times are from the leader's clock, and its own entry says what time it is there.
    now = max(voter.last_caught_up_timestamp for voter in log.current_voters)
    oldest = now - _IN_STEP_WITHIN_MS
    voting, observing = (
        frozenset(replica.replica_id for replica in group if replica.last_caught_up_timestamp > oldest)
        for group in (log.current_voters, log.observers)
    )
    voters = frozenset(voter.replica_id for voter in log.current_voters)
    membership = _membership(log, oldest)
    listeners = {node.node_id: frozenset(own.name for own in node.listeners) for node in reply.nodes or ()}
    displaced = (voters & observing) - voting
    return Quorum(log.leader_id, voters, voting | observing, displaced, membership, listeners)


def _membership(log: Reply, oldest: int) -> Membership | None:
    """A static quorum does not know its voters' directories."""

    def replicas(states: Iterable[Reply]) -> dict[int, Replica]:
        return {
            state.replica_id: Replica(
                state.replica_id,
                base64.urlsafe_b64encode(state.replica_directory_id.bytes).decode().rstrip("="),
                state.last_caught_up_timestamp > oldest,
            )
            for state in sorted(states, key=lambda state: state.last_caught_up_timestamp)
            if state.replica_directory_id and state.replica_directory_id.int
        }

    if len(voters := replicas(log.current_voters)) < len(log.current_voters):
        return None
    observers = {node_id: own for node_id, own in replicas(log.observers).items() if own.in_step}
    is_committed = log.high_watermark >= max(voter.log_end_offset for voter in log.current_voters)
    # A leader that removes itself goes on leading until that is committed.
    return Membership(log.leader_id, voters, observers, is_committed and log.leader_id in voters)


async def read_failed_directories(connection: KafkaConnection) -> list[str]:
    reply = await connection.call(DescribeLogDirsRequest, topics=[])
    return sorted(result.log_dir for result in reply.results if result.error_code == _STORAGE_ERROR)


async def require_sight_of_all_topics(connection: KafkaConnection) -> None:
    """A listing silently leaves out the topics that we may not see, and their safety with them."""
    reply = await read_metadata(connection, [_NO_ONES_TOPIC], CALL_TIMEOUT)
    if reply.topics[0].error_code == TOPIC_DENIED:
        raise UnsupportedError("the operator's user lacks the ACL to describe every topic")


async def read_partitions(connection: KafkaConnection) -> list[Partition]:
    reply = await read_metadata(connection, None, CALL_TIMEOUT)
    for topic in reply.topics:
        if topic.error_code not in (0, UNKNOWN_TOPIC, _NO_LEADER):
            raise UnreachableError(f"topic {topic.name}: {explain(topic.error_code)}")
    return partitions_of(reply.topics)


async def read_under_replicated(connection: KafkaConnection) -> list[Partition]:
    """Cheap enough for every pass: unlike a Metadata reply, a page of these repeats byte for byte."""
    if not await connection.serves(DescribeTopicPartitionsRequest):
        # On ZooKeeper the Metadata reply does repeat: it names the real controller, not a broker at random.
        return await connection.poll(
            "partitions", _short, MetadataRequest, topics=None, allow_auto_topic_creation=False
        )
    found: list[Partition] = []
    cursor: _Cursor = None
    while True:
        page, cursor = await connection.poll(
            ("partitions", cursor),
            _under_replicated,
            DescribeTopicPartitionsRequest,
            topics=[],
            response_partition_limit=_PARTITIONS_PER_PAGE,
            cursor=cursor and DescribeTopicPartitionsRequest.Cursor(*cursor),
        )
        found += page
        if cursor is None:
            return found


def _under_replicated(reply: Reply) -> tuple[list[Partition], _Cursor]:
    cursor = reply.next_cursor
    return _short(reply), (cursor.topic_name, cursor.partition_index) if cursor else None


def _short(reply: Reply) -> list[Partition]:
    # A last replica may stay in the ISR while it is offline.
    return [
        partition
        for partition in partitions_of(reply.topics)
        if len(partition.in_sync) < len(partition.replicas) or partition.leader < 0
    ]


async def read_moves(connection: KafkaConnection) -> dict[str, dict[int, Reassigning]]:
    """By topic and partition. The controller answers, so a broker that is cut off fails here."""
    await require_calls(connection, ListPartitionReassignmentsRequest)
    reply = await connection.call(
        ListPartitionReassignmentsRequest, patience=PATIENCE, timeout_ms=int(PATIENCE * 1000), topics=None
    )
    require_allowed(reply, "Describe")
    return {
        topic.name: {
            each.partition_index: Reassigning(
                *map(tuple, (each.replicas, each.adding_replicas, each.removing_replicas))
            )
            for each in topic.partitions
        }
        for topic in reply.topics
    }


def partitions_of(topics: Iterable[Reply]) -> list[Partition]:
    return [
        Partition(
            topic.name,
            partition.partition_index,
            partition.leader_id,
            tuple(partition.replica_nodes),
            frozenset(partition.isr_nodes),
            frozenset(partition.offline_replicas),
        )
        for topic in sorted(topics, key=lambda topic: topic.name)
        for partition in sorted(topic.partitions, key=lambda partition: partition.partition_index)
    ]


async def read_min_in_sync(connection: KafkaConnection, partitions: Iterable[Partition]) -> dict[str, int]:
    """A topic that has been deleted meanwhile is left out."""
    texts = await read_topic_key(connection, {partition.topic for partition in partitions}, MIN_IN_SYNC)
    return {topic: int(text) for topic, text in texts.items()}


async def read_topic_key(connection: KafkaConnection, topics: Collection[str], key: str) -> dict[str, str]:
    names: Sequence[str] = sorted(topics)
    texts = {}
    for start in range(0, len(names), _TOPICS_PER_CALL):
        resources = [(TOPIC_RESOURCE, name, [key]) for name in names[start : start + _TOPICS_PER_CALL]]
        reply = await connection.call(DescribeConfigsRequest, resources=resources, include_synonyms=False)
        for result in reply.results:
            if result.error_code not in (0, UNKNOWN_TOPIC):
                raise UnreachableError(f"topic {result.resource_name}: {explain(result.error_code)}")
            for entry in result.configs:
                texts[result.resource_name] = entry.value
    return texts


async def read_metadata(
    connection: KafkaConnection, names: Collection[str] | None, patience: float = PATIENCE
) -> Reply:
    """None asks for every topic."""
    topics = None if names is None else [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
    return await connection.call(
        MetadataRequest, patience=patience, topics=topics, allow_auto_topic_creation=False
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
        subject,
        _own_texts,
        DescribeConfigsRequest,
        trim=only_own_keys,
        resources=resources,
        include_synonyms=False,
    )


def _own_texts(reply: Reply) -> Mapping[str, dict[str, str] | OperationError]:
    found: dict[str, dict[str, str] | OperationError] = {}
    for result in reply.results:
        if not result.error_code:
            own = (config for config in result.configs if config.config_source == ConfigSource.TOPIC)
            found[result.resource_name] = {config.name: config.value or "" for config in own}
        elif result.error_code != UNKNOWN_TOPIC:
            found[result.resource_name] = operation_error(result.error_code, result.error_message)
    return found


async def read_sizes(
    connection: KafkaConnection, places: Iterable[tuple[str, int]]
) -> dict[tuple[str, int], int]:
    """The bytes that this broker holds of each partition, by topic and index."""
    if not (asked := by_topic(places)):
        return {}
    reply = await connection.call(DescribeLogDirsRequest, topics=asked)
    return {
        (topic.name, partition.partition_index): partition.partition_size
        for directory in reply.results
        for topic in directory.topics
        for partition in topic.partitions
        if not partition.is_future_key
    }


async def read_stored_topics(connection: KafkaConnection) -> set[str]:
    """Every topic of which this broker has a log, even one that the operator's user may not describe."""
    await require_calls(connection, DescribeLogDirsRequest)
    reply = await connection.call(DescribeLogDirsRequest, topics=None)
    return {topic.name for directory in log_directories(reply) for topic in directory.topics}


def log_directories(reply: Reply) -> Sequence[Reply]:
    require_allowed(reply, "Describe")
    if not reply.results:
        raise UnsupportedError("the brokers do not show their log directories")
    return list(reply.results)
