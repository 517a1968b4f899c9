"""What the ledger holds of a replica group that is drained by closing it to writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from brokerconfig.catalog.values import Value


class Phase(StrEnum):
    FITS = "fits"
    """Other groups take its queues' writes. Nothing has been changed yet."""
    CLOSING = "closing"
    CLOSED = "closed"
    DRAINED = "drained"


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupDrain:
    named: tuple[str, ...]
    """The names in `spec.drain` that ask for it."""
    phase: Phase
    since: datetime
    """When it began to fit, and later when it was first seen closed."""
    held: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """Live values, by broker, that replace the wanted ones until the drain is cancelled."""
    idle: tuple[str, datetime] | None = None
    """The backlog's position, and since when it has stood there with nothing on its way to a reader."""
    given_up: tuple[tuple[str, str], ...] = ()
    """The queues and readers whose unread messages a person has agreed to leave behind."""
