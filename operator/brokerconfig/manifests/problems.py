"""What a command has to say about its input, and where."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    DENIED = "denied"
    STALLS = "stalls"
    WARNING = "warning"


@dataclass(frozen=True, slots=True)
class InputProblem:
    severity: Severity
    message: str
    """What is wrong, and the fix."""
    file: str = ""
    """Empty for an object that is in the cluster, and in no file."""
    line: int | None = None
    subject: str = ""
    """The object, as Kind/name."""
    field: str = ""
    unchecked: bool = False
    """The problem is that the object could not be checked."""

    @property
    def fails(self) -> bool:
        return self.severity is not Severity.WARNING
