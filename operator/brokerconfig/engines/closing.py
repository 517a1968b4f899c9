"""The drain of an engine that cannot move messages: a replica group takes no more, and is read to its end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto

from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import UnreachableError


@dataclass(frozen=True, slots=True)
class Closing:
    """Closing a replica group to writes. `Admin.replica_groups` tells what it still holds."""

    values: Values
    """The live values with which a broker serves readers, and takes no writes."""
    route_refresh: timedelta
    """How long clients take to learn where they can write."""
    is_lasting_master: Callable[[Node, Values], bool]
    """For previews, which ask no broker: whether its keys make it the master, with no election."""


class Outlook(Enum):
    """What becomes of unread messages if nobody acts."""

    PROGRESSING = auto()
    """A connected reader takes them, or the broker delivers them when they are due."""
    READER_AWAY = auto()
    NO_READER = auto()
    UNCOUNTED = auto()


@dataclass(frozen=True, slots=True)
class Unread:
    queue: str
    messages: int
    outlook: Outlook
    reader: str = ""
    """The consumer group that has not read them."""
    detail: str = ""
    """What the broker itself has yet to do with them, or why they cannot be counted."""


@dataclass(frozen=True, slots=True)
class Backlog:
    unread: tuple[Unread, ...] = ()
    position: str = ""
    """Changes whenever the group stores a message, or may be about to."""


@dataclass(frozen=True, slots=True)
class ReplicaGroup:
    master: str
    queues: frozenset[str] = frozenset()
    """The applications' queues that it takes writes for while it is open."""
    is_open: bool = True
    is_full: bool = False
    is_elected: bool = False
    """Any of its brokers may become the master."""
    copies: int = 1
    """How many of its brokers a write waits for."""
    backlog: Backlog | None = None
    """None unless it was asked for."""


ReplicaGroups = Mapping[str, ReplicaGroup | UnreachableError]
"""By name. A group with no master that answers is left out."""
