"""The terms in which an engine says what a change of retention would delete."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from brokerconfig.engines.nodes import Values

LOOKAHEAD = timedelta(minutes=5)
"""Brokers delete in periodic sweeps, so a message that expires this soon counts as deleted by the change."""


@dataclass(frozen=True, slots=True)
class Transition:
    """A queue's or a broker's keys as they are, and as they would be. A missing key is at its default."""

    before: Values
    after: Values


Transitions = Mapping[str, Transition]
"""By queue, or by broker."""


@dataclass(frozen=True, slots=True)
class Loss:
    """What a change would delete from one queue. A queue that loses nothing has no Loss."""

    queue: str
    messages: int
    """How many would go, at most."""
    stored: int = 0
    """How many messages the queue holds. 0 if the share means nothing, as when only duplicates go."""
    unread: int = 0
    """How many of those that would go are unread, by the group that is furthest behind."""
    groups: tuple[str, ...] = ()
    """The groups with unread messages that are active, or have committed within the retention."""
    uncounted: str = ""
    """If the brokers cannot count: what they did show, such as "it holds 3 GiB". Such a loss is held."""
    of_offsets: bool = False
    """The groups' offsets would be deleted, and no message."""
