"""What cannot be observed about queues: who owns each, and which keys we set.

Entries are tuples, and are stored as arrays, so that ten thousand are small and quick to write.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from brokerconfig.catalog.values import Value

QUEUES = "queues"


class QueueSetting(NamedTuple):
    source: str
    value: Value
    seen: bool
    """The queue has had this value. If not, the operator is about to set it."""


class TemporaryOverride(NamedTuple):
    """A key that the operator overrides while replicas move."""

    value: Value
    before: Value | None


class Shape(NamedTuple):
    partitions: int | None = None
    replicas: int | None = None


class QueueEntry(NamedTuple):
    owner: str = ""
    settings: Mapping[str, QueueSetting] = MappingProxyType({})
    shape: Shape | None = None
    """The counts that the owner asked for and the queue has had. None until the queue is seen."""
    temporary: Mapping[str, TemporaryOverride] | None = None
    """None unless the operator is moving the queue's replicas."""
    cleared: Mapping[str, Value] | None = None
    """The discarding keys that a restart may apply, because they were judged harmless or approved."""

    @classmethod
    def from_json(cls, stored: Any) -> "QueueEntry":
        owner, settings, shape, temporary, *cleared = stored
        return cls(
            owner,
            {key: QueueSetting(*map(_frozen, fields)) for key, fields in settings.items()},
            None if shape is None else Shape(*shape),
            temporary
            and {key: TemporaryOverride(*map(_frozen, fields)) for key, fields in temporary.items()},
            *cleared,
        )

    def to_json(self) -> object:
        return self if self.cleared else self[:-1]  # few queues have that field

    def on_new_cluster(self) -> "QueueEntry":
        return QueueEntry(self.owner)

    def must_precede_acting(self, stored: "QueueEntry") -> bool:
        return (
            self.owner not in ("", stored.owner)
            or self.temporary not in (None, stored.temporary)
            or any(
                not setting.seen and setting != stored.settings.get(key)
                for key, setting in self.settings.items()
            )
            or not self.settings.keys() <= stored.settings.keys()
        )


def _frozen(item: Any) -> Any:
    return tuple(item) if isinstance(item, list) else item
