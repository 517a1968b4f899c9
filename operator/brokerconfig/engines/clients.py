"""All that the operator asks of an engine about client quotas."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import quote, unquote

from brokerconfig.catalog.values import Value
from brokerconfig.engines.targets import ResourceAdmin

QuotaChange = Mapping[str, Value | None]
"""One client's new values by key. None removes the quota."""


@dataclass(frozen=True, slots=True)
class QuotaEntity:
    parts: tuple[tuple[str, str | None], ...]
    """Pairs of `user`, `clientId` or `ip` and a name. None is the default for all who have no quota."""

    def __str__(self) -> str:
        """Stored in ledgers, and shown in messages."""
        return "&".join(
            f"{kind}={'<default>' if name is None else quote(name, ':=, ')}" for kind, name in self.parts
        )

    @classmethod
    def parse(cls, text: str) -> "QuotaEntity":
        pairs = (part.partition("=") for part in text.split("&"))
        return cls(tuple((kind, None if name == "<default>" else unquote(name)) for kind, _, name in pairs))

    @property
    def is_address(self) -> bool:
        return self.parts[0][0] == "ip"


class QuotaAdmin(ResourceAdmin, Protocol):
    """Each client is a `QuotaEntity` as text."""

    async def read(self) -> Mapping[str, Mapping[str, float]]:
        """Every quota, by client and key. A value is NaN while the brokers disagree."""

    async def alter(self, changes: Mapping[str, QuotaChange]) -> Mapping[str, str]:
        """Returns why the brokers refuse the changes of some clients."""
