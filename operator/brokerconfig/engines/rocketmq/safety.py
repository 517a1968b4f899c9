"""Judges who is serving, whose restart would cost writes, and what must be handed over before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import BrokerHealth, Handover, Health, HealthState, Obstacle
from brokerconfig.engines.rocketmq.config.traits import FULL_RATIO, PERMISSION, READ
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, MASTER_ID, NAME_SERVER, role_of
from brokerconfig.wording import counted, some_of

# Clients fetch their routes every 30 seconds, and until then know neither of a drain nor of its end.
ROUTES_SPREAD = 32.0
QUIET_ENOUGH = 3.0

_NAME_SERVERS, _FOLLOWERS, _LEADER, _SLAVES, _MASTERS = range(5)
StateAndDetail = tuple[HealthState, str]

_SERVING: StateAndDetail = HealthState.SERVING, ""
_TWO_CONTROLLERS = Obstacle(
    "a quorum of two controllers cannot spare one", True, remedy="found it with three"
)


@dataclass(frozen=True, slots=True)
class Acknowledging:
    """What a send waits for, while this broker is the master."""

    copies: int = 1
    """Includes the master's own copy."""
    all_in_sync: bool = False


@dataclass(frozen=True, slots=True)
class SurveyedBroker:
    address: str
    """The address that the broker registers."""
    is_master: bool
    writable: bool
    acknowledging: Acknowledging = Acknowledging()
    offset: int = 0
    """The end of its commit log. A slave's was read after its master's."""
    connected: bool = True
    """For a slave: whether it is connected to its master."""
    name_servers: frozenset[str] = frozenset()
    """The pods whose name servers it registers with."""
    topics: Mapping[str, bool] = field(default_factory=dict)
    """A master's user topics, and whether each takes sends. Only an uncached observation reads them."""
    is_full: bool = False
    """A master refuses sends for want of disk. Only an uncached observation reads that."""
    quiet_for: float = 0.0
    """The seconds since its commit log last grew."""
    open_for: float = 0.0
    """The seconds for which it has been a writable master in the routes."""


@dataclass(frozen=True, slots=True)
class SyncState:
    """A group as the controller sees it, by address."""

    in_sync: Mapping[str, int]
    """The in-sync replicas, each with the id that the controller gave it."""
    lagging: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class RocketMQClusterState:
    """A cluster as its processes describe it."""

    brokers: Mapping[str, SurveyedBroker] = field(default_factory=dict)
    registered: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each pod whose name server answers: the addresses that it knows."""
    controllers: frozenset[str] = frozenset()
    """The controllers that know of a leader."""
    leader: str | None = None
    sync_states: Mapping[str, SyncState] = field(default_factory=dict)
    """By group, for those that our controllers lead."""
    silences: Mapping[str, str] = field(default_factory=dict)


def judge(nodes: Sequence[Node], state: RocketMQClusterState) -> Health:
    members = {}
    for node in nodes:
        member = BrokerHealth(*_health_state_of(node, nodes, state))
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
    return Health(
        members,
        leader=state.leader or "",
        voters=[node.name for node in nodes if role_of(node) == CONTROLLER],
        masters=frozenset(name for name, broker in state.brokers.items() if broker.is_master),
    )


def usual_rank(node: Node) -> int:
    as_broker = _MASTERS if node.id == MASTER_ID else _SLAVES
    return {NAME_SERVER: _NAME_SERVERS, CONTROLLER: _FOLLOWERS}.get(role_of(node), as_broker)


def roll_obstacle(bootstrap: Bootstrap, running: Mapping[Node, Values], node: Node) -> Obstacle | None:
    alike = [other for other in running if role_of(other) == role_of(node)]
    if role_of(node) == CONTROLLER and len(alike) == 2:
        return _TWO_CONTROLLERS
    is_master = role_of(node) == BROKER and node.id == MASTER_ID
    if is_master and len(alike) > 1 and all(other.group == node.group for other in alike):
        return Obstacle("only its group takes sends", permanent=True, remedy="add another group")
    return None


def successor(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> int | None:
    """The controller's id for a slave that can take over from this master."""
    heir = _heir(node, nodes, state)
    return state.sync_states[node.group].in_sync[heir.address] if heir else None


def stranded(leaving: Sequence[Node], nodes: Sequence[Node], state: RocketMQClusterState) -> dict[str, str]:
    """Judges only slaves, whose master has every message. Whether those are read is for a drain to find."""
    gone, found = {node.name for node in leaving}, {}
    for node in (node for node in leaving if role_of(node) == BROKER):
        group = {other.name for other in nodes if other.group == node.group and role_of(other) == BROKER}
        for name, master in _group_of(node, nodes, state).items():
            if master.is_master and name != node.name:
                copies = master.acknowledging.copies
                is_needed = name not in gone and len(group - gone) < copies
                found[node.name] = f"holds one of the {copies} copies that a send needs" if is_needed else ""
    return found


def _heir(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> SurveyedBroker | None:
    sync = state.sync_states.get(node.group)
    slaves = (broker for name, broker in _group_of(node, nodes, state).items() if name != node.name)
    in_sync = (slave for slave in slaves if sync and slave.address in sync.in_sync)
    return max(in_sync, key=lambda slave: slave.offset, default=None)


def _idle_for(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> timedelta:
    """For how long a slave that is behind its master has copied nothing."""
    own, group = state.brokers[node.name], _group_of(node, nodes, state).values()
    is_behind = any(broker.is_master and broker.offset > own.offset for broker in group)
    return timedelta(seconds=own.quiet_for if is_behind else 0)


def _for_quorum(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> Obstacle | None:
    quorum = [other.name for other in nodes if role_of(other) == CONTROLLER]
    # Brokers keep their roles while a lone controller is away.
    if len(quorum) == 1 or node.name not in state.controllers:
        return None
    if len(quorum) == 2:
        return _TWO_CONTROLLERS
    if len(state.controllers) - 1 <= len(quorum) // 2:
        return Obstacle(f"the quorum needs it while {some_of(set(quorum) - state.controllers)} is away")
    return None


def _for_writes(
    node: Node, nodes: Sequence[Node], state: RocketMQClusterState
) -> tuple[Obstacle | None, Handover | None]:
    group = _group_of(node, nodes, state)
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
    for master in (broker for broker in _group_of(node, nodes, state).values() if broker.is_master):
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
        remedy = f"give one the {PERMISSION} 6, or take it out of spec.drain"
        return Obstacle(message, hinges_on=shut, remedy=remedy)
    if failing:
        remedy = "fix that group, or revert the change that it restarted for"
        return Obstacle(f"no other group takes sends, since {some_of(failing, 2)}", True, remedy=remedy)
    if nowhere:
        remedy = "declare a QueuePolicy, which brings it to every group" if elsewhere else "add another group"
        return Obstacle(f"only its group takes sends to {some_of(nowhere)}", True, remedy=remedy)
    return None


def _health_state_of(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> StateAndDetail:
    answering = {BROKER: state.brokers, NAME_SERVER: state.registered}.get(role_of(node))
    if answering is not None and node.name not in answering:
        why = state.silences.get(node.name)
        return HealthState.DOWN, f"does not answer: {why}" if why else "does not answer"
    if role_of(node) == CONTROLLER:
        is_in_quorum = node.name in state.controllers
        return _SERVING if is_in_quorum else (HealthState.DOWN, "is in no quorum with a leader")
    if role_of(node) == NAME_SERVER:
        return _as_name_server(node.name, state)
    verdicts = (
        _registration(state.brokers[node.name], state),
        _replication(node, nodes, state),
        _as_name_server(node.name, state),
    )
    return next((verdict for verdict in verdicts if verdict != _SERVING), _SERVING)


def _group_of(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> dict[str, SurveyedBroker]:
    """The brokers of its group that answer, itself included."""
    members = (other.name for other in nodes if other.group == node.group and role_of(other) == BROKER)
    return {name: state.brokers[name] for name in members if name in state.brokers}


def _as_name_server(name: str, state: RocketMQClusterState) -> StateAndDetail:
    """A restarted name server has no routes until each broker has registered again."""
    missing = [
        pod
        for pod, broker in state.brokers.items()
        if name in broker.name_servers and broker.address not in state.registered.get(name, {broker.address})
    ]
    return (
        (HealthState.CATCHING_UP, f"is waiting for {some_of(missing)} to register") if missing else _SERVING
    )


def _registration(broker: SurveyedBroker, state: RocketMQClusterState) -> StateAndDetail:
    views = [state.registered[name] for name in broker.name_servers if name in state.registered]
    if broker.name_servers and not views:
        return HealthState.CATCHING_UP, "is waiting for a name server"
    if views and not any(broker.address in view for view in views):
        return HealthState.DOWN, "is registered with no name server"
    return _SERVING


def _replication(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> StateAndDetail:
    broker, group = state.brokers[node.name], _group_of(node, nodes, state)
    if sync := state.sync_states.get(node.group):
        if broker.address in sync.in_sync:
            return _SERVING
        if broker.address in sync.lagging:
            return HealthState.CATCHING_UP, "is not yet in its group's sync state set"
        return HealthState.DOWN, "is not registered with the controller"
    if broker.is_master:
        # Once it has restarted, its write permission must not come back before a slave has.
        slaves = [other for other in group.values() if not other.is_master]
        alone = slaves and not broker.writable and not any(slave.connected for slave in slaves)
        return (HealthState.DOWN, "has no slave connected") if alone else _SERVING
    # With no master there is nothing to catch up with, and waiting for that could block the fix.
    master = next((other for other in group.values() if other.is_master), None)
    if master and not broker.connected:
        return HealthState.DOWN, "is not connected to its master"
    if master and broker.offset < master.offset:
        lag = counted(master.offset - broker.offset, "byte")
        return HealthState.CATCHING_UP, f"is {lag} behind its master"
    return _SERVING


class Stopwatches:
    """How long each master has been quiet, and open to sends. A new operator starts both from zero."""

    def __init__(self) -> None:
        self._quiet: dict[str, tuple[tuple[int, bool], float]] = {}
        self._open: dict[str, float] = {}

    def read(self, state: RocketMQClusterState, now: float) -> RocketMQClusterState:
        quiet, opened, brokers = {}, {}, {}
        for name, broker in state.brokers.items():
            # A drain starts the count anew: a broker that was idle before it may not be so for long.
            situation = (broker.offset, broker.writable)
            before, since = self._quiet.get(name, (None, now))
            quiet[name] = situation, since if before == situation else now
            if _is_open(broker, state):
                opened[name] = self._open.get(name, now)
            brokers[name] = replace(
                broker, quiet_for=now - quiet[name][1], open_for=now - opened.get(name, now)
            )
        self._quiet, self._open = quiet, opened
        return replace(state, brokers=brokers)


def _is_open(broker: SurveyedBroker, state: RocketMQClusterState) -> bool:
    views = [state.registered.get(name, ()) for name in broker.name_servers]
    routed = not views or any(broker.address in view for view in views)
    return broker.is_master and broker.writable and routed
