"""A cluster's quorum, registrations and replicas at one moment."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from brokerconfig.engines.quorums import Membership


@dataclass(frozen=True, slots=True)
class Quorum:
    leader: int
    voters: frozenset[int]
    in_step: frozenset[int]
    """The voters and observers that have the leader's whole log, or had it a moment ago."""
    displaced: frozenset[int] = frozenset()
    """Voters whose node follows only as an observer: a dynamic quorum knows a voter by its directory too."""
    membership: Membership | None = None
    listeners: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """In a dynamic quorum: the names of the listeners by which it knows each voter."""
    unannounced: frozenset[int] = frozenset()
    """Voters with a listener that the quorum has not recorded yet. A node that dials by it would crash."""

    @property
    def voting(self) -> frozenset[int]:
        """The voters that count towards a majority now."""
        return (self.voters & self.in_step) - self.displaced


@dataclass(frozen=True, slots=True)
class Partition:
    topic: str
    index: int
    leader: int
    """-1 if it has none."""
    replicas: tuple[int, ...]
    in_sync: frozenset[int]
    offline: frozenset[int] = frozenset()
    """Replicas in a failed log directory, and those of brokers that are fenced or lack our listener."""

    def __str__(self) -> str:
        return f"{self.topic}-{self.index}"

    def needed(self, min_in_sync: Mapping[str, int]) -> int:
        """How many replicas must be in sync for a write. None are for a topic that has been deleted."""
        return min(min_in_sync.get(self.topic, 0), len(self.replicas))

    def followers(self, unfenced: Set[int]) -> frozenset[int]:
        """The replicas that should be fetching from the partition's leader."""
        return frozenset(self.replicas).intersection(unfenced) - {self.leader}


@dataclass(frozen=True, slots=True)
class KafkaClusterState:
    quorum: Quorum
    unfenced: frozenset[int]
    partitions: Sequence[Partition] = ()
    min_in_sync: Mapping[str, int] = field(default_factory=dict)
    """By topic."""
    failed_directories: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """By broker."""


class Reassigning(NamedTuple):
    replicas: tuple[int, ...]
    """Both the old and the new."""
    adding: tuple[int, ...]
    removing: tuple[int, ...]

    @property
    def target(self) -> tuple[int, ...]:
        return tuple(broker for broker in self.replicas if broker not in self.removing)
