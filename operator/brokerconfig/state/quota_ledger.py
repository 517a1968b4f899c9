"""What cannot be observed about quotas: which of them we set."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from brokerconfig.catalog.values import Value

QUOTAS = "quotas"


class QuotaEntry(NamedTuple):
    applied: Mapping[str, Value | None] = MappingProxyType({})
    """Each key that we set for one client, with its wanted value once the brokers were seen to hold it."""

    @classmethod
    def from_json(cls, stored: Any) -> "QuotaEntry":
        return cls(dict(stored))

    def to_json(self) -> object:
        return self.applied

    def must_precede_acting(self, stored: "QuotaEntry") -> bool:
        return any(
            key not in stored.applied or (value is None and stored.applied[key] is not None)
            for key, value in self.applied.items()
        )

    def on_new_cluster(self) -> "QuotaEntry":
        return QuotaEntry()
