"""The terms in which an engine tells what another operator would overwrite on an external cluster."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from brokerconfig.api.cluster import AssumeUnmanaged
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.observations import Feature, Report

Body = Mapping[str, Any]


class CustomKind(NamedTuple):
    """A kind of the other operator's. Its CRD may be absent."""

    group: str
    versions: tuple[str, ...]
    plural: str
    kind: str


class Selection(NamedTuple):
    kind: CustomKind
    namespace: str | None
    label_selector: str = ""


class Reservations(Protocol):
    """What the other operator keeps for itself on one cluster. Immutable, and compared by value."""

    @property
    def limits(self) -> Mapping[Feature, str]: ...

    @property
    def queue_objects(self) -> Sequence[Selection]:
        """The objects that claim queues. If `limits` has `Feature.QUEUES`, they cannot be found."""

    def queues(self, objects: Iterable[Body]) -> Iterator[tuple[str, str]]:
        """Each queue that these objects claim, with the object's namespace/name."""

    def conflict(self, queue: str, claimant: str) -> str:
        """For a policy that names such a queue: the cause, and how to hand the queue over."""

    def user(self, name: str) -> str:
        """Why this user's login and ACLs are not ours to set; "" if they are."""

    def quota(self, client: QuotaEntity) -> str:
        """Why this client's quotas are not ours to set; "" if they are."""


class OtherOperator(Protocol):
    cluster_kind: CustomKind
    """The objects that each stand for a cluster."""

    def may_run(self, reports: Iterable[Report]) -> bool:
        """False if the brokers show that it does not run them. Kubernetes is then not asked."""

    def cluster_id(self, cluster: Body) -> str: ...

    def reservations(
        self, reports: Iterable[Report], clusters: Sequence[Body], assumed: AssumeUnmanaged
    ) -> Reservations | None:
        """None if it does not run these brokers. `clusters` has the readable objects with their id."""
