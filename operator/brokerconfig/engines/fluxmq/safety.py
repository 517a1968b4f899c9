"""Judges who is serving, and whose loss would cost the quorum or records.

Neither /ready nor a peer's `healthy` shows a lost quorum, so neither is used.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.engines.fluxmq.config.rules import RAFT, RAFT_RISK, STORAGE
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState, Obstacle, Report
from brokerconfig.wording import some_of


@dataclass(frozen=True, slots=True)
class NodeState:
    """What one node has said of itself."""

    report: Report
    members: int
    """The size of its etcd quorum."""
    leads: bool
    """The node leads FluxMQ's own election. It cannot know that without a quorum."""
    in_quorum: bool | None = None
    """Whether a read through its etcd succeeds. None where our start script is not there to ask."""
    round: int | None = None
    """How often the start script has asked."""
    refusal: str = ""
    """Why it does not take its present file."""
    cannot_apply: bool = False
    """That file is valid, but its live keys failed, as they would at a start."""
    unheard: bool = False
    """That file does not load, so all but `leads` is what it said before."""
    unsettled: frozenset[str] = frozenset()
    """Queues that have changed since the start script last read the store."""


def judge(nodes: Sequence[Node], states: Mapping[str, NodeState], stale: Collection[str] = ()) -> Health:
    """`stale` are those whose word on the quorum may be old."""
    has_quorum = any(state.leads if state.in_quorum is None else state.in_quorum for state in states.values())
    if not has_quorum:
        return Health(problem="etcd has no quorum")
    serving = {name for name, state in states.items() if state.in_quorum is not False}
    members = {}
    for node in nodes:
        state = states.get(node.name)
        if state is None:
            members[node.name] = BrokerHealth(HealthState.DOWN, "does not answer")
        elif node.name not in serving:
            members[node.name] = BrokerHealth(HealthState.DOWN, "is cut off from the etcd quorum")
        else:
            unheard = [name for name, state in states.items() if state.unheard and name != node.name]
            obstacle = _passing(state, len(serving), {*stale, *unheard}) or _lasting(state, states)
            # The leader goes last, so that there is only one election.
            members[node.name] = BrokerHealth(HealthState.SERVING, rank=int(state.leads), obstacle=obstacle)
    # A node that is cut off may go on saying that it leads.
    leaders = [name for name in serving if states[name].leads]
    return Health(members, leader=leaders[0] if len(leaders) == 1 else "")


def _passing(state: NodeState, serving: int, stale: Collection[str]) -> Obstacle | None:
    if stale:
        return Obstacle(f"the start script of {some_of(sorted(stale))} has no news of the quorum")
    if state.cannot_apply:
        return Obstacle("it refuses the live keys in its file, and would not start on them")
    if state.members > 2 and serving - 1 <= state.members // 2:
        return Obstacle(f"the etcd quorum needs it while only {serving} of {state.members} members serve")
    return None


def _lasting(state: NodeState, states: Mapping[str, NodeState]) -> Obstacle | None:
    return _by_keys(state.report.started, (other.report.started for other in states.values()), state.members)


def roll_obstacle(bootstrap: Bootstrap, running: Mapping[Node, Values], node: Node) -> Obstacle | None:
    return _by_keys(running[node], running.values(), len(running))


def _by_keys(own: Values, of_all: Iterable[Values], members: int) -> Obstacle | None:
    if any(values.get(RAFT) for values in of_all):
        return Obstacle(f"Raft is on, and {RAFT_RISK}", permanent=True, remedy="drain those queues first")
    if own.get(STORAGE) == "memory":
        message = f"with {STORAGE}: memory it would lose its sessions and retained messages"
        return Obstacle(message, permanent=True, remedy="move to a cluster that has them on disk")
    if members == 2:
        remedy = "move to a cluster of three"
        return Obstacle("an etcd quorum of two cannot spare one", permanent=True, remedy=remedy)
    return None
