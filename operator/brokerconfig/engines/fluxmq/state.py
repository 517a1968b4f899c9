"""What one node has said of itself."""

from dataclasses import dataclass

from brokerconfig.engines.observations import Report


@dataclass(frozen=True, slots=True)
class NodeState:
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
