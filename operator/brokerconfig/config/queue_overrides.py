"""The BrokerOverrides that target queues, as the planning of queues needs them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import Level
from brokerconfig.engines.nodes import Values

_KIND = "BrokerOverride"


@dataclass(frozen=True, slots=True)
class QueueOverride:
    name: str
    queues: frozenset[str]
    values: Values
    """Empty once it has expired, and while it is left out."""
    priority: int = 0
    expiry: str = ""
    has_expired: bool = False
    discard_annotation: str = ""
    retry_request: str = ""

    @property
    def id(self) -> str:
        return override_id(self.name)


def override_id(name: str) -> str:
    """No policy has this id, since a namespace's name has no capitals."""
    return f"{_KIND}/{name}"


def override_name(id: str) -> str | None:
    """None for a policy's id."""
    kind, _, name = id.partition("/")
    return name if kind == _KIND else None


def overridden_queues(overrides: Iterable[QueueOverride]) -> list[str]:
    """The targets of those that are in force, sorted."""
    return sorted({queue for override in overrides if override.values for queue in override.queues})


def queue_overrides(desired: Desired, now: datetime) -> Sequence[QueueOverride]:
    """The strongest first."""
    found = []
    for name, outcome in desired.overrides.items():
        override = outcome.in_force or outcome.written
        if override.layer.level is Level.QUEUE:
            has_expired = override.has_expired(now)
            found.append(
                QueueOverride(
                    name,
                    override.layer.scope,
                    override.layer.values if outcome.in_force and not has_expired else {},
                    override.layer.priority,
                    override.expiry,
                    has_expired,
                    outcome.discard_annotation,
                    outcome.retry_request,
                )
            )
    return tuple(sorted(found, key=lambda override: (-override.priority, override.name)))
