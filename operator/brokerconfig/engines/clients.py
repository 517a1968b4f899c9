"""The entity that a client quota applies to."""

from dataclasses import dataclass
from urllib.parse import quote, unquote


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
