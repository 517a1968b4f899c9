"""Where a cluster's replicas are, and how much room its brokers have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Placement(NamedTuple):
    queue: str
    partition: int
    replicas: tuple[int, ...]
    """Broker ids. The first is the preferred leader."""
    size: int = 0
    """The bytes of its largest replica."""
    is_moving: bool = False
    """A reassignment is under way, whoever began it. `replicas` is then its target."""

    def __str__(self) -> str:
        return f"{self.queue}-{self.partition}"


class Space(NamedTuple):
    """One broker."""

    rack: str = ""
    room: int | None = None
    """How many more bytes it may be given, less a reserve. None if it does not tell."""
    accepts: bool = True
    """False if it is cordoned, fenced or being drained."""


@dataclass(frozen=True, slots=True)
class Layout:
    brokers: Mapping[int, Space]
    partitions: Sequence[Placement]
