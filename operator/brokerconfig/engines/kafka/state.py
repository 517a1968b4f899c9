"""A cluster's quorum, registrations and replicas at one moment."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Quorum:
    leader: int
    voters: frozenset[int]
    in_step: frozenset[int]
    """The voters and observers that have the leader's whole log, or had it a moment ago."""


@dataclass(frozen=True, slots=True)
class Partition:
    topic: str
    index: int
    leader: int
    """-1 if it has none."""
    replicas: tuple[int, ...]
    in_sync: frozenset[int]

    def __str__(self) -> str:
        return f"{self.topic}-{self.index}"

    def followers(self, unfenced: Set[int]) -> frozenset[int]:
        """Those that should be fetching from its leader."""
        return frozenset(self.replicas).intersection(unfenced) - {self.leader}


@dataclass(frozen=True, slots=True)
class ClusterState:
    quorum: Quorum
    unfenced: frozenset[int]
    partitions: Sequence[Partition] = ()
    min_in_sync: Mapping[str, int] = field(default_factory=dict)
    """By topic."""
