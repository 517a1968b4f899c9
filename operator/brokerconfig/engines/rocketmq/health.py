"""Judges from a cluster's state who is serving."""

from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import HealthState
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, NAME_SERVER, role_of
from brokerconfig.engines.rocketmq.state import RocketMQClusterState, SurveyedBroker
from brokerconfig.wording import counted, some_of

StateAndDetail = tuple[HealthState, str]

_SERVING: StateAndDetail = HealthState.SERVING, ""


def health_state_of(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> StateAndDetail:
    answering = {BROKER: state.brokers, NAME_SERVER: state.registered}.get(role_of(node))
    if answering is not None and node.name not in answering:
        why = state.silences.get(node.name)
        return HealthState.DOWN, f"does not answer: {why}" if why else "does not answer"
    if role_of(node) == CONTROLLER:
        return (
            _SERVING
            if node.name in state.controllers
            else (HealthState.DOWN, "is in no quorum with a leader")
        )
    if role_of(node) == NAME_SERVER:
        return _as_name_server(node.name, state)
    broker = state.brokers[node.name]
    verdicts = (
        _registration(broker, state),
        _replication(node, nodes, state),
        _as_name_server(node.name, state),
    )
    return next((verdict for verdict in verdicts if verdict != _SERVING), _SERVING)


def group_of(node: Node, nodes: Sequence[Node], state: RocketMQClusterState) -> dict[str, SurveyedBroker]:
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
    broker, group = state.brokers[node.name], group_of(node, nodes, state)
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
        return (
            HealthState.CATCHING_UP,
            f"is {counted(master.offset - broker.offset, 'byte')} behind its master",
        )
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
