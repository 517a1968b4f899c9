"""Judges whose restart would cost writes, and what must be handed over before it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import BrokerHealth, Handover, Health, Obstacle
from brokerconfig.engines.rocketmq.config.traits import FULL_RATIO, PERMISSION, READ
from brokerconfig.engines.rocketmq.health import group_of, health_state_of
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, MASTER_ID, NAME_SERVER, role_of
from brokerconfig.engines.rocketmq.state import RocketMQClusterState, SurveyedBroker
from brokerconfig.wording import some_of

# Clients fetch their routes every 30 seconds, and until then know neither of a drain nor of its end.
ROUTES_SPREAD = 32.0
QUIET_ENOUGH = 3.0

_NAME_SERVERS, _FOLLOWERS, _LEADER, _SLAVES, _MASTERS = range(5)


def judge(nodes: Sequence[Node], state: RocketMQClusterState) -> Health:
    members = {}
    for node in nodes:
        member = BrokerHealth(*health_state_of(node, nodes, state))
        if role_of(node) == NAME_SERVER:
            member = replace(member, rank=_NAME_SERVERS)
        elif role_of(node) == CONTROLLER:
            rank = _LEADER if node.name == state.leader else _FOLLOWERS
            member = replace(member, rank=rank, obstacle=_for_quorum(node, nodes, state))
        elif node.name in state.brokers:
            is_master = state.brokers[node.name].is_master
            rank = _MASTERS if is_master else _SLAVES
            obstacle, handover = _for_writes(node, nodes, state)
            member = replace(member, rank=rank, obstacle=obstacle, handover=handover, tries_first=is_master)
            member = replace(member, idle_for=_idle_for(node, nodes, state))
        members[node.name] = member
    return Health(members)


def usual_rank(node: Node) -> int:
    as_broker = _MASTERS if node.id == MASTER_ID else _SLAVES
    return {NAME_SERVER: _NAME_SERVERS, CONTROLLER: _FOLLOWERS}.get(role_of(node), as_broker)


def successor(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> int | None:
    """The controller's id for a slave that can take over from this master."""
    heir = _heir(node, nodes, state)
    return state.sync_states[node.group].in_sync[heir.address] if heir else None


def _heir(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> SurveyedBroker | None:
    sync = state.sync_states.get(node.group)
    slaves = (broker for name, broker in group_of(node, nodes, state).items() if name != node.name)
    in_sync = (slave for slave in slaves if sync and slave.address in sync.in_sync)
    return max(in_sync, key=lambda slave: slave.offset, default=None)


def _idle_for(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> timedelta:
    """For how long a slave that is behind its master has copied nothing."""
    own, group = state.brokers[node.name], group_of(node, nodes, state).values()
    is_behind = any(broker.is_master and broker.offset > own.offset for broker in group)
    return timedelta(seconds=own.quiet_for if is_behind else 0)


def _for_quorum(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> Obstacle | None:
    quorum = [other.name for other in nodes if role_of(other) == CONTROLLER]
    # Brokers keep their roles while a lone controller is away.
    if len(quorum) == 1 or node.name not in state.controllers:
        return None
    if len(quorum) == 2:
        return Obstacle("a quorum of two controllers cannot spare one", True, remedy="found it with three")
    if len(state.controllers) - 1 <= len(quorum) // 2:
        return Obstacle(f"the quorum needs it while {some_of(set(quorum) - state.controllers)} is away")
    return None


def _for_writes(
    node: Node, nodes: Sequence[Node], state: RocketMQClusterState
) -> tuple[Obstacle | None, Handover | None]:
    group = group_of(node, nodes, state)
    name, master = next(((name, broker) for name, broker in group.items() if broker.is_master), ("", None))
    if master is None or sum(role_of(other) == BROKER for other in nodes) == 1:
        return None, None
    heir = _heir(node, nodes, state) if name == node.name else None
    obstacle = _for_topics(node, master, nodes, state)
    is_permanent = obstacle is not None and obstacle.permanent
    if heir and master.acknowledging.all_in_sync:
        # Until clients learn of the new master, their retries need another group.
        return obstacle, Handover(asks=True)
    if name != node.name and not _is_waited_for(node.name, master, group):
        # Sends time out until the master drops it from the set, which is sooner than a drain would end.
        sync = state.sync_states.get(node.group)
        is_in_set = master.acknowledging.all_in_sync and sync and group[node.name].address in sync.in_sync
        if not is_in_set:
            return None, None
        if is_permanent:
            return obstacle, None
    # With nowhere else to send, a drain would only make the interruption longer.
    if is_permanent and not any(_masters_elsewhere(node, nodes, state)) and not heir:
        return obstacle, None
    drained = group if node.group in state.sync_states else [name]
    held = {key: {PERMISSION: READ} for key in drained}
    awaited = f"{name} still takes sends" if master.quiet_for < QUIET_ENOUGH else ""
    if heir is None:
        return obstacle, Handover(held, awaited, patience=timedelta(seconds=ROUTES_SPREAD))
    # An election cuts off whatever the heir lacks, and being in the sync state set allows for a lag.
    lag = "no slave has all its messages yet" if heir.offset < master.offset else ""
    return obstacle, Handover(held, awaited or lag, asks=True)


def _is_waited_for(slave: str, master: SurveyedBroker, group: dict[str, SurveyedBroker]) -> bool:
    others = sum(broker.is_master or broker.connected for name, broker in group.items() if name != slave)
    return group[slave].connected and others < master.acknowledging.copies


def _fails_sends(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> str:
    """Why the master of its group would fail them, with every broker of the group up."""
    size = sum(other.group == node.group and role_of(other) == BROKER for other in nodes)
    for master in (broker for broker in group_of(node, nodes, state).values() if broker.is_master):
        if master.is_full:
            return f"has a disk that is fuller than its {FULL_RATIO}"
        if master.acknowledging.copies > size:
            return f"waits for {master.acknowledging.copies} copies in a group of {size}"
    return ""


def _masters_elsewhere(
    node: Node, nodes: Sequence[Node], state: RocketMQClusterState
) -> dict[str, SurveyedBroker]:
    others = (other.name for other in nodes if other.group != node.group and other.name in state.brokers)
    return {name: state.brokers[name] for name in others if state.brokers[name].is_master}


def _for_topics(
    node: Node, master: SurveyedBroker, nodes: Sequence[Node], state: RocketMQClusterState
) -> Obstacle | None:
    elsewhere = _masters_elsewhere(node, nodes, state)
    # A group that fails its sends may have just restarted on a bad value, which must not reach this group.
    others = () if _fails_sends(node, nodes, state) else (other for other in nodes if other.name in elsewhere)
    fails = {other.name: why for other in others if (why := _fails_sends(other, nodes, state))}
    nowhere, closed = [], {}
    failing: list[str] = []
    unannounced: list[str] = []
    for topic in sorted(topic for topic, takes_sends in master.topics.items() if takes_sends):
        hosts = {name: broker for name, broker in elsewhere.items() if broker.topics.get(topic)}
        if not hosts:
            nowhere.append(topic)
        elif not any(host.writable for host in hosts.values()):
            closed[topic] = hosts
        elif all(name in fails for name, host in hosts.items() if host.writable):
            failing += (f"{name} {fails[name]}" for name in hosts if name in fails)
        elif all(host.open_for < ROUTES_SPREAD for host in hosts.values()):
            unannounced += (name for name, host in hosts.items() if host.writable)
    # A temporary obstacle comes first: whenUnsafe waives a permanent one, and must not waive both.
    if unannounced:
        return Obstacle(f"clients may not know yet that {some_of(unannounced)} takes sends")
    if closed:
        shut = frozenset((name, PERMISSION) for hosts in closed.values() for name in hosts)
        message = f"no other group of {some_of(closed)} has write permission"
        return Obstacle(message, hinges_on=shut, remedy=f"give one the {PERMISSION} 6")
    if failing:
        remedy = "fix that group, or revert the change that it restarted for"
        return Obstacle(f"no other group takes sends, since {some_of(failing, 2)}", True, remedy=remedy)
    if nowhere:
        remedy = "declare a QueuePolicy, which brings it to every group" if elsewhere else "add another group"
        return Obstacle(f"only its group takes sends to {some_of(nowhere)}", True, remedy=remedy)
    return None
