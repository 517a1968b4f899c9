"""What a check has to say about a configuration."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    path: str
    """The field to edit. Empty when only the caller knows which layer set the keys."""
    message: str
    """What is wrong, and the fix."""
    keys: tuple[str, ...] = ()
    """The head keys involved."""

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


def finding(message: str, *keys: str) -> Finding:
    """A finding about keys, whose path the caller fills in."""
    return Finding("", message, keys)
