"""Gives a restarted broker its partitions back, and finds out whether its followers fetch from it.

The ISR cannot tell at once: a follower stays in it for replica.lag.time.max.ms, even if it never connects.
But a leader answers DeleteRecords only when each live follower has told it, in a fetch, that its log starts
at or after the given offset. No record lies before offset 0, so that request deletes nothing and only waits.
"""

import re
from collections.abc import Iterable, Sequence, Set
from datetime import timedelta

from kafka.protocol.admin import DeleteRecordsRequest, ElectLeadersRequest

from brokerconfig.engines.kafka.admin import describing, surveying
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import by_topic
from brokerconfig.engines.kafka.queues.names import is_internal
from brokerconfig.engines.kafka.state import KafkaClusterState, Partition
from brokerconfig.engines.observations import Report, Unreached
from brokerconfig.wording import some_of

_PREFERRED_ELECTION = 0
_ELECTION_TIMEOUT_MS = 5000
_BEFORE_EVERY_RECORD = 0
_FETCH_WAIT_MS = 500
_NOT_LEADER, _TIMED_OUT = 6, 7
_MOST_ASKED = 200
_LAG_LIMIT = "replica.lag.time.max.ms"
# A follower's JVM may keep the old pod's address for 30 s, and then needs time to give up on it.
_FETCH_PATIENCE = timedelta(seconds=60)
_ELECTION_PATIENCE = timedelta(seconds=15)
# A cause in brackets is no key: a new pod template, for one.
_MAY_CUT_OFF = re.compile(r"listener|ssl\.|sasl\.|security\.|principal|authorizer|super\.users|socket\.|^\(")


async def give_back(peer: KafkaPeer) -> None:
    """A few partitions first, and the rest once followers fetch. So a bad leader stops few writes."""
    partitions, unfenced = await _read(peer)
    led_by_others, led = _led_by_others(peer, partitions), _led(peer, partitions, unfenced)
    if not led_by_others:
        return
    if not led and _covering(led_by_others, unfenced):
        await _elect(peer, _covering(await _askable_first(peer, led_by_others), unfenced))
    elif not await _absent_followers(peer, led, unfenced):
        await _elect(peer, led_by_others)


async def check_followers(
    peer: KafkaPeer, report: Report, restarted_for: Sequence[str], surveyed: KafkaClusterState | None = None
) -> Unreached | None:
    """Every leader of a broker that catches up is checked, so those share the survey of this pass."""
    if surveyed and not restarted_for:
        partitions, unfenced = surveyed.partitions, surveyed.unfenced
    else:
        partitions, unfenced = await _read(peer)
    led = _led(peer, partitions, unfenced)
    if not led:
        if restarted_for and _covering(_led_by_others(peer, partitions), unfenced):
            message = "is getting its partitions back"
            return Unreached(message, _ELECTION_PATIENCE, is_fault=False, needs_leadership=True)
        return None
    if restarted_for:
        answer = await _absent_followers(peer, led, unfenced)
    else:
        answer = await _shut_out_by_old_leader(peer, partitions, led, unfenced)
    if absent := _dropped_followers(led, unfenced) if answer is None else answer:
        message = f"leads {some_of(led, 3)}, but node {some_of(sorted(absent))} does not fetch from it"
        waiting = f"leads again, and waits for the first fetch of node {some_of(sorted(absent))}"
        is_expected = restarted_for and not _dropped_followers(led, unfenced)
        return Unreached(message, _FETCH_PATIENCE, waiting_message=waiting if is_expected else "")
    if answer is not None or not any(map(_MAY_CUT_OFF.search, restarted_for)):
        return None
    # Kafka looks for lagging followers twice in that time, so it may take half as long again.
    wait = timedelta(milliseconds=1.5 * int(str(report.effective[_LAG_LIMIT]))) + timedelta(seconds=5)
    return Unreached(f"leads again, and must keep its followers for {wait.seconds}s", wait, is_fault=False)


async def _read(peer: KafkaPeer) -> tuple[Sequence[Partition], frozenset[int]]:
    registered = (await describing.describe_cluster(peer)).brokers
    unfenced = frozenset(broker.broker_id for broker in registered if not broker.is_fenced)
    return await surveying.read_partitions(peer.connection), unfenced


def _led_by_others(peer: KafkaPeer, partitions: Iterable[Partition]) -> list[Partition]:
    """The partitions that the broker is the preferred leader of and could lead, but does not."""
    own_id = peer.node.id
    return [
        partition
        for partition in partitions
        if partition.replicas[0] == own_id != partition.leader and own_id in partition.in_sync
    ]


def _led(peer: KafkaPeer, partitions: Iterable[Partition], unfenced: Set[int]) -> list[Partition]:
    return [
        partition
        for partition in partitions
        if partition.leader == peer.node.id and partition.followers(unfenced)
    ]


def _covering(led_by_others: Sequence[Partition], unfenced: Set[int]) -> list[Partition]:
    """The first few that have, between them, every follower that any of these would have."""
    chosen: list[Partition] = []
    covered: set[int] = set()
    for partition in led_by_others:
        if followers := (set(partition.replicas[1:]) & unfenced) - covered:
            chosen.append(partition)
            covered |= followers
    return chosen


async def _askable_first(peer: KafkaPeer, led_by_others: Sequence[Partition]) -> list[Partition]:
    topics = sorted({part.topic for part in led_by_others if not is_internal(part.topic)})[:_MOST_ASKED]
    policies = await surveying.read_topic_key(peer.connection, topics, "cleanup.policy")
    return sorted(led_by_others, key=lambda partition: "delete" not in policies.get(partition.topic, ""))


async def _elect(peer: KafkaPeer, partitions: Iterable[Partition]) -> None:
    """A partition that cannot move now is left to Kafka's own rebalancing."""
    await peer.connection.call(
        ElectLeadersRequest,
        election_type=_PREFERRED_ELECTION,
        topic_partitions=sorted(by_topic((partition.topic, partition.index) for partition in partitions)),
        timeout_ms=_ELECTION_TIMEOUT_MS,
    )


async def _absent_followers(peer: KafkaPeer, led: Sequence[Partition], unfenced: Set[int]) -> set[int] | None:
    """None if Kafka will not say: it refuses for compacted and internal topics, and without the ACL."""
    kinds = {(partition.topic, frozenset(partition.replicas)): partition for partition in led}
    asked = [partition for partition in kinds.values() if not is_internal(partition.topic)][:_MOST_ASKED]
    if not asked:
        return None
    topics = sorted(
        by_topic((partition.topic, (partition.index, _BEFORE_EVERY_RECORD)) for partition in asked)
    )
    reply = await peer.connection.call(DeleteRecordsRequest, topics=topics, timeout_ms=_FETCH_WAIT_MS)
    codes = {
        (topic.name, result.partition_index): result.error_code
        for topic in reply.topics
        for result in topic.partitions
    }
    fetching: set[int] = set()
    awaited: set[int] = set()
    for partition in asked:
        code = codes.get((partition.topic, partition.index))
        if code == 0:
            fetching |= partition.followers(unfenced)
        elif code in (_TIMED_OUT, _NOT_LEADER):
            awaited |= partition.followers(unfenced)
    return awaited - fetching if fetching or awaited else None


def _dropped_followers(led: Sequence[Partition], unfenced: Set[int]) -> set[int]:
    """The followers that are in no ISR of these partitions."""
    followers = {follower for partition in led for follower in partition.followers(unfenced)}
    return followers.difference(*(partition.in_sync for partition in led))


async def _shut_out_by_old_leader(
    peer: KafkaPeer, partitions: Sequence[Partition], led: Sequence[Partition], unfenced: Set[int]
) -> set[int]:
    """A follower that lags behind a leader which has served may be slow, or may be the one at fault."""
    if not (dropped := _dropped_followers(led, unfenced)):
        return set()
    if len(dropped) > 1 and all(partition.in_sync == {peer.node.id} for partition in led):
        absent = await _absent_followers(peer, led, unfenced)
        return dropped if absent is None else dropped & absent
    following_others = {node for partition in partitions for node in partition.in_sync - {partition.leader}}
    # An answer waits for all followers of a partition, so it names one only if no other is missing.
    if len(dropped) > 1 or dropped.isdisjoint(following_others):
        return set()
    return dropped & (await _absent_followers(peer, led, unfenced) or set())
