"""Finds the resources that clients use, among those that a first ACL would close."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from kafka.protocol.admin import ListGroupsRequest, ListTransactionsRequest
from kafka.protocol.consumer import ListOffsetsRequest

from brokerconfig.engines.acls import CLUSTER, GROUP, TOPIC, TRANSACTIONAL_ID, Acl
from brokerconfig.engines.connections import CALL_TIMEOUT
from brokerconfig.engines.kafka.admin.discards import groups
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import require_allowed, require_calls
from brokerconfig.engines.kafka.admin.surveying import PATIENCE, by_topic, read_metadata
from brokerconfig.engines.kafka.users.authorizer import CLUSTER_NAME, Guarded
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.wording import brokers_named

_LATEST = _CONSUMER = -1


async def in_use(
    peers: Sequence[KafkaPeer], first: Collection[Acl], guarded: Guarded
) -> dict[Acl, list[str]]:
    """A resource that cannot be looked at counts as used."""
    found: dict[Acl, list[str]] = {}
    for resource in {acl.resource for acl in first}:
        acls = [acl for acl in first if acl.resource == resource]
        try:
            used = {name for name in await _used(peers, resource, acls) if not guarded.has(resource, name)}
        except UnreachableError as error:
            found |= {acl: [f"{acl.target} (its use is not known: {error})"] for acl in acls}
            continue
        for acl in acls:
            names = (
                (name for name in used if name.startswith(acl.name)) if acl.prefixed else used & {acl.name}
            )
            found[acl] = [f"{resource} {name}" for name in sorted(names)]
    return found


async def _used(peers: Sequence[KafkaPeer], resource: str, acls: Collection[Acl]) -> Collection[str]:
    if resource == CLUSTER:
        return [CLUSTER_NAME]
    if resource == TOPIC:
        return await _used_topics(peers, Guarded(acls))
    await _require_every_coordinator(peers)
    names: list[str] = []
    for connection in (peer.connection for peer in peers):
        if resource == GROUP:
            require_allowed(reply := await connection.call(ListGroupsRequest), "Describe")
            names += (group.group_id for group in reply.groups)
        elif resource == TRANSACTIONAL_ID:
            await require_calls(connection, ListTransactionsRequest)
            require_allowed(reply := await connection.call(ListTransactionsRequest), "Describe")
            names += (state.transactional_id for state in reply.transaction_states)
    return names


async def _require_every_coordinator(peers: Sequence[KafkaPeer]) -> None:
    listed = {broker.node_id for broker in (await read_metadata(peers[0].connection, ())).brokers}
    if silent := listed - {peer.node.id for peer in peers}:
        raise UnreachableError(f"{brokers_named(map(str, sorted(silent)))} does not answer")


async def _used_topics(peers: Sequence[KafkaPeer], closing: Guarded) -> Collection[str]:
    """Those that have ever had a message, and those that a group reads."""
    every = (await read_metadata(peers[0].connection, None, CALL_TIMEOUT)).topics
    topics = [topic for topic in every if not topic.is_internal and closing.has(TOPIC, topic.name)]
    leaders = {
        (topic.name, part.partition_index): part.leader_id for topic in topics for part in topic.partitions
    }
    empty = await asyncio.gather(*(_empty_partitions(peer, leaders) for peer in peers))
    used = {topic for topic, _ in set(leaders).difference(*empty)}
    # A group may subscribe to a topic that does not exist yet.
    await _require_every_coordinator(peers)
    names = {topic.topic_id: topic.name for topic in every}
    return used.union(await groups.read_positions([peer.connection for peer in peers], names))


async def _empty_partitions(peer: KafkaPeer, leaders: Mapping[tuple[str, int], int]) -> set[tuple[str, int]]:
    question = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
    led = (place for place, leader in leaders.items() if leader == peer.node.id)
    if not (asked := by_topic((topic, question(partition_index=at, timestamp=_LATEST)) for topic, at in led)):
        return set()
    reply = await peer.connection.call(
        ListOffsetsRequest,
        replica_id=_CONSUMER,
        isolation_level=0,
        topics=asked,
        timeout_ms=int(PATIENCE * 1000),
    )
    return {
        (topic.name, part.partition_index)
        for topic in reply.topics
        for part in topic.partitions
        if not part.error_code and part.offset == 0
    }
