"""What a change would do to one cluster."""

from dataclasses import dataclass, field

from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Value
from brokerconfig.manifests.objects import Identity

UNKNOWN = "(another value)"
"""Stands for a running value that is only known to differ."""


@dataclass(slots=True)
class PlannedChange:
    key: str
    old: Value | None
    new: Value | None
    targets: list[str]
    """Brokers, or the client of a quota."""
    hidden: bool = False
    """The values are secret or of no use, so both are None."""
    earlier: bool = False
    """The key waited for a restart before this change, too."""
    detail: str = ""
    unit: Unit | None = None
    """The unit in which the values are shown."""


@dataclass(frozen=True, slots=True)
class PlannedRestart:
    pod: str
    keys: list[str]
    by_kubernetes: bool = False
    """The StatefulSet replaces the pod, with no safety check, approval or window."""
    is_recovery: bool = False
    """The broker is down anyway, so its restart waits for nothing."""


@dataclass(frozen=True, slots=True)
class Wait:
    reason: str
    message: str


@dataclass(slots=True)
class ClusterPreview:
    identity: Identity
    engine: str = ""
    action: str = "update"
    """One of update, create, adopt and delete."""
    revision: str | None = None
    """None where it cannot be known beforehand."""
    live: list[PlannedChange] = field(default_factory=list)
    at_restart: list[PlannedChange] = field(default_factory=list)
    queues: list[str] = field(default_factory=list)
    discards: list[str] = field(default_factory=list)
    restarts: list[PlannedRestart] = field(default_factory=list)
    order: str = ""
    """What is decided about the order of the restarts only when they happen."""
    held_back: list[PlannedRestart] = field(default_factory=list)
    """The restarts that are needed, but will not happen as things stand."""
    waits: list[Wait] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    """The StatefulSets that are deleted."""
    unknown: list[str] = field(default_factory=list)
    """What cannot be told from the input."""
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """The brokers that are no longer in any pool."""

    @property
    def is_empty(self) -> bool:
        changes = self.live or self.at_restart or self.queues or self.discards or self.restarts
        return self.action == "update" and not (
            changes or self.stops or self.unknown or self.added or self.removed
        )
