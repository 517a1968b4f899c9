"""How a call to Kubernetes fails."""

from collections.abc import Mapping
from typing import Any

from brokerconfig.api import names


class KubeError(Exception):
    """Any failed call. `status` is None if no answer came: a write may then have happened or not."""

    def __init__(
        self,
        message: str = "",
        status: int | None = None,
        causes: Mapping[str, str] | None = None,
        retry_after: float = 0,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.causes = causes or {}
        """The messages in the answer's `details.causes`, by reason."""
        self.retry_after = retry_after


class NotFound(KubeError):
    """404."""


class Conflict(KubeError):
    """409: the object exists already, has changed since it was read, or fails a precondition."""


class TooManyRequests(KubeError):
    """429: a rate limit or, for an eviction, a PodDisruptionBudget."""


class NotOursError(Exception):
    """An object has one of our names but not our label, so it is never overwritten."""

    def __init__(self, kind: str, name: str, cluster: str) -> None:
        super().__init__(
            f"{kind} {name} exists without the label {names.CLUSTER_LABEL}={cluster}; rename or delete it"
        )


def error_for(status: int, call: str, answer: Mapping[str, Any]) -> KubeError:
    """`answer` is a Kubernetes Status."""
    details = answer.get("details") or {}
    causes = {cause.get("reason", ""): cause.get("message", "") for cause in details.get("causes") or ()}
    error = {404: NotFound, 409: Conflict, 429: TooManyRequests}.get(status, KubeError)
    return error(f"{call}: {answer['message']}", status, causes, details.get("retryAfterSeconds", 0))
