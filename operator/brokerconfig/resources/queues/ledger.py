"""What cannot be observed about queues: who owns each, and which keys we set.

Entries are tuples, and are stored as arrays, so that ten thousand are small and quick to write.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.nodes import Values
from brokerconfig.state.ledger import Contest, contests_from_json
from brokerconfig.state.resource_ledger import CONTESTS, OWNER

QUEUES = "queues"
_CHARGE, _OVERRIDDEN = "@charge", "@overridden"
"""Stored like CONTESTS, so that an earlier release can read the entry."""


class QueueSetting(NamedTuple):
    source: str
    value: Value
    seen: bool
    """The queue has had this value. If not, the operator is about to set it."""


class TemporaryOverride(NamedTuple):
    """A key that the operator overrides while replicas move. The rest of planning never sees it."""

    value: Value
    before: Value | None


class Overridden(NamedTuple):
    """A key that a BrokerOverride sets."""

    name: str
    expiry: str
    value: Value
    before: Value | None
    """What the queue had until the first override."""
    seen: bool


class Shape(NamedTuple):
    partitions: int | None = None
    replicas: int | None = None


class Charge(NamedTuple):
    """What a queue takes of a namespace's limits. It outlasts the policy, for as long as the queue exists."""

    namespace: str
    partitions: int
    """0 while the queue is missing."""
    size: int | None
    """The bytes that all its partitions may keep. None for no limit."""

    def exceeds(self, other: "Charge | None") -> bool:
        if other is None or other.namespace != self.namespace:
            return bool(self.partitions)
        is_larger = other.size is not None and (self.size is None or self.size > other.size)
        return is_larger or self.partitions > other.partitions


class QueueEntry(NamedTuple):
    owner: str = ""
    settings: Mapping[str, QueueSetting] = MappingProxyType({})
    shape: Shape | None = None
    """The counts that the owner asked for and the queue has had. None until the queue is seen."""
    temporary: Mapping[str, TemporaryOverride] | None = None
    """None unless the operator is moving the queue's replicas."""
    cleared: Mapping[str, Value] | None = None
    """The discarding keys that a restart may apply, because they were judged harmless or approved."""
    contests: Mapping[str, Contest] | None = None
    charge: Charge | None = None
    overridden: Mapping[str, Overridden] | None = None

    @classmethod
    def from_json(cls, stored: Any) -> "QueueEntry":
        owner, settings, shape, temporary, *rest = stored
        (cleared,) = rest or [None]
        contests = cleared.pop(CONTESTS, None) if cleared else None
        charge = cleared.pop(_CHARGE, None) if cleared else None
        overridden = cleared.pop(_OVERRIDDEN, None) if cleared else None
        return cls(
            owner,
            {key: QueueSetting(*map(frozen, fields)) for key, fields in settings.items()},
            None if shape is None else Shape(*shape),
            temporary and {key: TemporaryOverride(*map(frozen, pair)) for key, pair in temporary.items()},
            cleared or None,
            contests_from_json(contests) if contests else None,
            Charge(*charge) if charge else None,
            overridden and {key: Overridden(*map(frozen, fields)) for key, fields in overridden.items()},
        )

    def to_json(self) -> object:
        if self.contests or self.charge or self.overridden:
            more = {CONTESTS: self.contests, _CHARGE: self.charge, _OVERRIDDEN: self.overridden}
            return (*self[:4], {**(self.cleared or {}), **{key: part for key, part in more.items() if part}})
        return self[:5] if self.cleared else self[:4]  # few queues have the last fields

    def on_new_cluster(self) -> "QueueEntry":
        return QueueEntry(self.owner)

    def must_precede_acting(self, stored: "QueueEntry") -> bool:
        return (
            self.owner not in ("", stored.owner)
            or self.temporary not in (None, stored.temporary)
            or any(not new.seen and new != stored.settings.get(key) for key, new in self.settings.items())
            or not self.settings.keys() <= stored.settings.keys()
            or (self.charge is not None and self.charge.exceeds(stored.charge))
            or any(
                _is_new(new, (stored.overridden or {}).get(key))
                for key, new in (self.overridden or {}).items()
            )
        )

    def keys_from(self, source: str) -> set[str]:
        return {key for key, setting in self.settings.items() if setting.source == source}

    def handed_to(self, owner: str) -> "QueueEntry":
        """The keys of an earlier owner stay on the queue, but are no longer managed."""
        if self.owner == owner:
            return self
        # With no successor, remember the owner's keys, so that no pattern replaces them and discards data.
        unmanaged = self.keys_from(OWNER) if owner else ()
        kept = {key: setting for key, setting in self.settings.items() if key not in unmanaged}
        return QueueEntry(owner, kept, None, self.temporary, overridden=self.overridden)

    def overrides_in(self, own: Values) -> dict[str, TemporaryOverride]:
        """The temporary overrides that a queue with these keys runs."""
        temporary = self.temporary or {}
        return {key: override for key, override in temporary.items() if same(own.get(key), override.value)}

    def without_temporary(self, own: Values) -> Values:
        if not self.temporary:
            return own
        originals = {key: override.before for key, override in self.overrides_in(own).items()}
        return {key: value for key, value in {**own, **originals}.items() if value is not None}


def _is_new(record: Overridden, stored: Overridden | None) -> bool:
    return stored is None or (not record.seen and record != stored)


def frozen(item: Any) -> Any:
    return tuple(item) if isinstance(item, list) else item
