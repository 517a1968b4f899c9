"""What the process shell asks of the application that it runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from prometheus_client import Metric

from brokerconfig.kube.resources import Json, Resource


@dataclass(frozen=True)
class AdmissionRequest:
    """A create, or an update if there is an `old`. It may be a dry run."""

    resource: Resource
    namespace: str
    new: Json
    old: Json | None


@dataclass(frozen=True)
class AdmissionResponse:
    """Any fault denies. Warnings reach the user either way."""

    faults: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Application(Protocol):
    """Every method is called on the one event loop, and none may block it."""

    @property
    def watched(self) -> Mapping[Resource, str | None]:
        """The kinds to watch, each with a label selector for the API server to apply."""

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> None:
        """Take note of an object, on every replica. The body is the callee's to keep.

        None means that it was deleted or no longer matches the selector. An object that was replaced
        under the same name is always seen to go first. Bodies have no `managedFields`.
        """

    async def review(self, review: AdmissionRequest, /) -> AdmissionResponse:
        """Judge a write. Called on every replica but a shard's, once all that existed was observed."""

    async def reconcile(self) -> None:
        """Work until cancelled. Called each time that this replica becomes the leader."""

    def stuck(self) -> Sequence[str]:
        """Name the work that has hung. Any entry fails the liveness probe."""

    def gauges(self) -> Iterable[Metric]:
        """The objects' states.

        Called on every replica, once all objects that existed at its start were seen.
        """
