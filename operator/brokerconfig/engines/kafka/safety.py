"""Judges from a cluster's state who is serving, and whose loss would cost the quorum or writes."""

from collections.abc import Mapping, Sequence, Set

from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.queues.names import is_internal
from brokerconfig.engines.kafka.state import KafkaClusterState, Partition, Quorum
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState, Obstacle
from brokerconfig.wording import counted, some_of

_TWO_CONTROLLERS = "a quorum of two controllers cannot spare one"
_OFFSETS_REPLICAS = "offsets.topic.replication.factor"


def judge(nodes: Sequence[Node], state: KafkaClusterState) -> Health:
    hosted: dict[int, list[Partition]] = {}
    for partition in state.partitions:
        for replica in partition.replicas:
            hosted.setdefault(replica, []).append(partition)
    alone = len({node.id for node in nodes if BROKER in node.roles} | state.unfenced) == 1
    members = {}
    for node in nodes:
        partitions = hosted.pop(node.id, [])
        health, detail = _health_state(node, state, partitions)
        obstacles = [_for_quorum(node, state.quorum), None if alone else _for_writes(node, state, partitions)]
        # A temporary obstacle comes first: whenUnsafe waives a permanent one, and must not waive both.
        obstacle = min(filter(None, obstacles), key=lambda obstacle: obstacle.permanent, default=None)
        members[node.name] = BrokerHealth(
            health,
            detail,
            # The active controller goes last, so that the quorum elects a leader only once.
            rank=int(node.id == state.quorum.leader),
            obstacle=obstacle,
            has_lagging_followers=any(
                partition.leader == node.id and partition.followers(state.unfenced) - partition.in_sync
                for partition in partitions
            ),
            failed_storage=health is HealthState.CATCHING_UP and bool(state.failed_directories.get(node.id)),
        )
    departed = "; ".join(
        f"node {node_id} is in no pool but holds replicas of {some_of(held)}"
        for node_id, held in sorted(hosted.items())
        if node_id not in state.unfenced
    )

    def can_spare(names: Set[str]) -> bool:
        ids = {node.id for node in nodes if node.name in names}
        return _quorum_holds_without(ids, state.quorum) and _writes_go_on_without(ids, state)

    names = {node.id: node.name for node in nodes}
    return Health(
        members,
        departed=departed,
        under_min_isr=under_min_isr(state.partitions, state.min_in_sync),
        can_spare=can_spare,
        membership=state.quorum.membership,
        # With no broker to ask, no partition has been read.
        partitions_under_min_isr=refusing(state.partitions, state.min_in_sync) if state.unfenced else None,
        leader=names.get(state.quorum.leader, str(state.quorum.leader)) if state.quorum.leader >= 0 else "",
        voters=[names.get(id, str(id)) for id in sorted(state.quorum.voters)],
    )


def refusing(partitions: Sequence[Partition], min_in_sync: Mapping[str, int]) -> list[str]:
    """The partitions that have too few replicas in sync."""
    return [str(found) for found in partitions if len(found.in_sync) < found.needed(min_in_sync)]


def roll_obstacle(bootstrap: Bootstrap, running: Mapping[Node, Values], node: Node) -> Obstacle | None:
    if len(bootstrap.members) == 2 and node.name in bootstrap.members:
        return Obstacle(_TWO_CONTROLLERS, permanent=True, remedy="add a third")
    if BROKER not in node.roles or sum(BROKER in other.roles for other in running) == 1:
        return None
    # Of all topics, only this one is there without being declared.
    replicas, minimum = (running[node].get(key) for key in (_OFFSETS_REPLICAS, "min.insync.replicas"))
    if isinstance(replicas, int) and isinstance(minimum, int) and replicas <= minimum:
        message = (
            f"with {_OFFSETS_REPLICAS} {replicas} and min.insync.replicas {minimum}, every replica of "
            "__consumer_offsets is needed for writes"
        )
        remedy = "add replicas" if replicas == 1 else "lower min.insync.replicas"
        return Obstacle(message, permanent=True, remedy=remedy)
    return None


def under_min_isr(partitions: Sequence[Partition], min_in_sync: Mapping[str, int]) -> str:
    if not (names := refusing(partitions, min_in_sync)):
        return ""
    count = counted(len(names), "partition")
    return f"writes with acks=all fail on {count} under min.insync.replicas: {some_of(names)}"


def stranded_by(node: Node, state: KafkaClusterState) -> str:
    hosted = [partition for partition in state.partitions if node.id in partition.replicas]
    replicas = f"holds replicas of {some_of(hosted, 3)}" if hosted else ""
    vote = "is a voter of the quorum" if node.id in state.quorum.voters else ""
    return " and ".join(filter(None, (replicas, vote)))


def _health_state(
    node: Node, state: KafkaClusterState, hosted: Sequence[Partition]
) -> tuple[HealthState, str]:
    if BROKER in node.roles and node.id not in state.unfenced:
        return HealthState.DOWN, "is fenced or not registered"
    # This applies to plain brokers too: a cut-off broker falls out of step seconds before it is fenced.
    if node.id not in state.quorum.in_step:
        return HealthState.DOWN, "is not in step with the controller quorum"
    if failed := state.failed_directories.get(node.id):
        detail = f"has taken the log directory {some_of(failed)} offline after an I/O error"
        return HealthState.CATCHING_UP, detail
    if node.id in state.quorum.unannounced:
        return HealthState.CATCHING_UP, "has not told the quorum of its new listener yet"
    # With no leader there is nothing to catch up with, and waiting for that could block the fix.
    led = (partition for partition in hosted if partition.leader >= 0)
    if behind := [partition for partition in led if node.id not in partition.in_sync]:
        return HealthState.CATCHING_UP, f"is catching up on {some_of(behind)}"
    return HealthState.SERVING, ""


def _for_quorum(node: Node, quorum: Quorum) -> Obstacle | None:
    # A lone controller has no quorum to lose, and partitions stay writable while it is away.
    if node.id not in quorum.voting or len(quorum.voters) == 1:
        return None
    majority = len(quorum.voters) // 2 + 1
    if len(quorum.voters) - 1 < majority:
        return Obstacle(_TWO_CONTROLLERS, permanent=True)
    if len(quorum.voters - quorum.displaced) - 1 < majority:
        displaced = some_of(sorted(quorum.displaced))
        return Obstacle(f"the quorum needs it until controller {displaced} has a vote on its new volume")
    if len(quorum.voting) - 1 < majority:
        return Obstacle(
            f"the quorum needs it while controller {some_of(sorted(quorum.voters - quorum.in_step))} lags"
        )
    return None


def _for_writes(node: Node, state: KafkaClusterState, hosted: Sequence[Partition]) -> Obstacle | None:
    never, not_now = [], []
    for partition in hosted:
        needed = partition.needed(state.min_in_sync)
        if node.id not in partition.in_sync or partition.leader < 0:
            continue
        if len(partition.replicas) == needed and len(partition.in_sync) == needed:
            never.append(partition)
        elif len(partition.in_sync) - 1 < needed:
            not_now.append(partition)
    if not_now:
        return Obstacle(
            f"{some_of(not_now)} would fall below min.insync.replicas",
            as_leader=all(partition.leader == node.id for partition in not_now),
        )
    if never:
        topics = tuple(dict.fromkeys(partition.topic for partition in never))
        declarable = tuple(topic for topic in topics if not is_internal(topic))
        return Obstacle(
            f"every replica of {some_of(topics)} is needed for writes", permanent=True, queues=declarable
        )
    return None


def _quorum_holds_without(ids: Set[int], quorum: Quorum) -> bool:
    return len(quorum.voting - ids) > len(quorum.voters) // 2


def _writes_go_on_without(ids: Set[int], state: KafkaClusterState) -> bool:
    return all(
        len(partition.in_sync - ids) >= partition.needed(state.min_in_sync)
        for partition in state.partitions
        if not ids.isdisjoint(partition.replicas)
    )
