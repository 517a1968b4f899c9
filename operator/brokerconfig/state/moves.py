"""What the ledger holds of moving replicas. The moves that have not begun are planned anew on each pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.moves import Change
from brokerconfig.engines.nodes import Values


class MovePurpose(StrEnum):
    DRAIN = "Drain"
    REBALANCE = "Rebalance"
    REPLICAS = "Replicas"
    UNKNOWN = "Unknown"
    """Found under our throttle with the ledger lost. It may be somebody else's, so it runs its course."""


class Transfer(NamedTuple):
    change: Change
    purpose: MovePurpose
    size: int
    """The bytes that it copies."""
    sent: datetime | None = None
    """When it was asked for. None once it has been seen under way."""


class Replaced(NamedTuple):
    value: Value
    before: Value | None


@dataclass(frozen=True, slots=True, kw_only=True)
class TemporaryKeys:
    """Each entry is stored before it is set, and stays until the brokers are seen without it."""

    brokers: Mapping[int, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    """Keys that were unset, each with the values that we may have given it."""
    items: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    """By queue and key: what we added to a list."""
    replaced: Mapping[str, Mapping[str, Replaced]] = field(default_factory=dict)
    """By queue and key."""

    def without_ours(self, queue: str, own: Values) -> Values:
        """The queue's keys as they would be with no move."""
        if queue not in self.items and queue not in self.replaced:
            return own
        values: dict[str, Value | None] = dict(own)
        for key, added in self.items.get(queue, {}).items():
            values[key] = tuple(item for item in items_of(own, key) if item not in added) or None
        for key, replaced in self.replaced.get(queue, {}).items():
            if same(own.get(key), replaced.value):
                values[key] = replaced.before
        return {key: value for key, value in values.items() if value is not None}


def items_of(values: Values, key: str) -> tuple[str, ...]:
    return listed if isinstance(listed := values.get(key), tuple) else ()


class Checkpoint(NamedTuple):
    at: datetime
    left: int
    """The bytes that the batch then lacked."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Moves:
    batch: tuple[Transfer, ...] = ()
    keys: TemporaryKeys = field(default_factory=TemporaryKeys)
    checkpoint: Checkpoint | None = None
    done: tuple[int, int] | None = None
    """The partitions and bytes that have arrived. None while there is nothing to move."""
    drained: Mapping[str, int] = field(default_factory=dict)
    """The id of each broker in `spec.drain`, and of those that have left and are still registered."""
    registered: tuple[int, ...] = ()
    """Those of them that are yet to be unregistered. An older cluster does not list one that is down."""
    balanced: tuple[int, ...] | None = None
    """Under `balance.policy: Automatic`, the brokers that are not new."""

    def copies_to(self, broker: int) -> bool:
        changes = (transfer.change for transfer in self.batch)
        return any(broker in change.target and broker not in change.before for change in changes)
