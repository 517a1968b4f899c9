"""Where a cluster's replicas are, and how much room its brokers have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from brokerconfig.engines.nodes import Values


class Copying(NamedTuple):
    """A reassignment under way, whoever began it."""

    adding: tuple[int, ...] = ()
    removing: tuple[int, ...] = ()
    left: int = 0
    """The bytes that the new replicas still lack, together."""


class Placement(NamedTuple):
    queue: str
    partition: int
    replicas: tuple[int, ...]
    """Broker ids. The first is the preferred leader. During a reassignment, they are its target."""
    size: int = 0
    """The bytes of its largest replica."""
    copying: Copying | None = None
    lagging: tuple[int, ...] = ()
    """The replicas that are not in sync, but for those that are being added."""
    leader: int = 0
    """Negative if it has none."""

    def __str__(self) -> str:
        return f"{self.queue}-{self.partition}"

    @property
    def is_moving(self) -> bool:
        return self.copying is not None

    @property
    def holders(self) -> tuple[int, ...]:
        return (*self.replicas, *self.copying.removing) if self.copying else self.replicas

    @property
    def settled(self) -> tuple[int, ...]:
        """The replicas that it has without the reassignment."""
        adding = self.copying.adding if self.copying else ()
        return tuple(broker for broker in self.holders if broker not in adding)


class Space(NamedTuple):
    """One registered broker."""

    rack: str = ""
    room: int | None = None
    """How many more bytes it may be given, less a reserve. None if it does not tell."""
    accepts: bool = True
    """False if it is cordoned, down or being drained."""
    disk_room: int | None = None
    """The room of its fullest disk. The broker chooses the disk, so copies under way must fit that one."""
    is_up: bool = True
    can_cordon: bool = False


@dataclass(frozen=True, slots=True)
class Layout:
    brokers: Mapping[int, Space]
    partitions: Sequence[Placement]
    queue_keys: Mapping[str, Values] = field(default_factory=dict)
    """What each queue has set of the keys that a move changes."""
    has_sizes: bool = True
    hidden: str = ""
    """Why some queues may be missing here."""
