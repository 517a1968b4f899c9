"""What the operator tells a pod's readiness probe, ready.sh, through an annotation."""

from datetime import UTC, datetime
from functools import cache
from importlib import resources

FILE = "ready.sh"


@cache
def script() -> str:
    return (resources.files(__package__) / FILE).read_text()


def caught_up(restarts: int) -> str:
    """The container's restart count identifies the process that has caught up."""
    return f"caught-up {restarts}"


def catching_up(now: datetime, renewed_every: int) -> str:
    """The text changes every `renewed_every` seconds, which shows the probe that the operator is alive."""
    period = datetime.fromtimestamp(now.timestamp() // renewed_every * renewed_every, UTC)
    return f"catching-up {period:%Y-%m-%dT%H:%M:%SZ}"


def is_caught_up(annotation: str) -> bool:
    return annotation.startswith("caught-up")
