"""What the controller asks of a kind of resource that lives inside the brokers, such as queues or quotas.

A kind says how to parse, identify, read, compare and apply its resources. The controller schedules and
batches them, and makes every write to Kubernetes: the ledger, finalizers, statuses and Events.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Status
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.targets import ResourceAdmin
from brokerconfig.kube.resources import Resource
from brokerconfig.resources.claims import C, Claims
from brokerconfig.resources.registry import Endpoints
from brokerconfig.state.resource_ledger import OWNER, Entry


@dataclass(slots=True, kw_only=True)
class ResourcePlan(Generic[C]):
    """The plan for one resource. It is carried out in the order of these fields."""

    name: str
    found: object
    """The resource, the Problem that kept it from being read, or None if it does not exist."""
    owner: C | None = None
    entry: Entry
    handover_events: Sequence[Event] = ()
    """Sent once the ledger has `entry`."""
    finalizers: list[tuple[C, bool]] = field(default_factory=list)
    """The finalizers to add or remove."""
    change: object
    """False if there is nothing to change."""
    creates: bool = False
    deletes: bool = False
    """The change deletes the resource, because its owner is being deleted. That removes the finalizer."""
    problems: list[tuple[C, Problem]] = field(default_factory=list)

    def parts(self) -> Mapping[str, Any]:
        """The change by source, OWNER first, so that one object's refused key need not hold up another's."""
        return {OWNER: self.change} if self.change else {}

    @property
    def is_void(self) -> bool:
        """Whether the brokers must be asked something first."""
        return False

    @property
    def is_final(self) -> bool:
        """Whether an empty plan stands until the resource, its entry, a claim or the context changes."""
        return False


P = TypeVar("P", bound=ResourcePlan[Any])
M = TypeVar("M", bound=Manifest)


@dataclass(slots=True)
class Result(Generic[P]):
    plan: P
    """Made from the last reading, which follows the change."""
    failures: dict[str, Problem] = field(default_factory=dict)
    """By source: why that source's part of the change failed."""
    events: list[tuple[str, Event]] = field(default_factory=list)
    """Each Event with its source."""
    deleted: bool = False
    unfinished: bool = False
    """A call to Kubernetes failed, and must be retried."""


class Progress(NamedTuple):
    is_sweeping: bool
    """Some resources are still to be checked in this sweep. A new context starts a sweep."""
    is_current: bool
    """Every resource has been checked at least once, and no edit is unread."""


class ResourceKind(ABC, Generic[M, C, P]):
    """One instance serves one cluster, until it is idle or fails. It must be able to start from nothing."""

    name: ClassVar[str]
    """A plural noun. It names the kind's ledger, the Secret `<cluster>-state-<name>`."""
    entry_type: ClassVar[type[Entry]]
    api: ClassVar[Resource]
    """The Kubernetes objects that get the kind's statuses and Events."""
    finalizer: ClassVar[str] = ""
    writes_statuses: ClassVar[bool] = True
    """False if another kind writes those of its objects."""
    claims: Claims[C]
    """The controller keeps these in step with the objects."""

    # The objects. A kind that has none of its own keeps the defaults.

    @property
    @abstractmethod
    def is_needed(self) -> bool:
        """Whether a resource is declared, or `finish` has work left."""

    def ids(self) -> Collection[str]:
        """The objects that refer to this cluster, as namespace/name."""
        return ()

    @abstractmethod
    def manifest(self, id: str) -> M | None:
        """The cached object, if it refers to this cluster."""

    def parse(self, manifest: M, labels: Mapping[str, str] | None) -> C | None:
        """`labels` are those of a tenant's namespace, if they could be read. Grants select by them."""
        return None

    def current(self, claim: C) -> M | None:
        """The claim's object, unless it has changed since it was parsed."""
        manifest = self.manifest(claim.id)
        unchanged = manifest and (manifest.uid, manifest.generation) == (claim.uid, claim.generation)
        return manifest if unchanged else None

    # One batch, in this order. `read` and `apply` may raise UnreachableError.

    @abstractmethod
    def connect(self, engine: Engine) -> ResourceAdmin | None:
        """Called once. None if the engine has no such resources."""

    @abstractmethod
    async def configure(self, cluster: Cluster, endpoints: Endpoints) -> object:
        """Returns the context: all that plans depend on, besides claims. None makes the controller wait."""

    def edited(self, entries: Mapping[str, Any]) -> Collection[str]:
        """The resources whose inputs, other than claims, have changed since the last call. They go first."""
        return ()

    async def discover(self, outage: Problem | None) -> Iterable[str]:
        """What a sweep must check, besides the resources that a claim or the ledger names."""
        return ()

    @abstractmethod
    async def read(self, names: Collection[str]) -> Mapping[str, object]:
        """Each resource that exists, or the Problem that keeps it from being read."""

    def survey(self, entries: Mapping[str, Any]) -> None:
        """Called before each `plan` with the whole ledger, for plans that depend on other resources."""
        return

    @abstractmethod
    async def plan(
        self, names: Collection[str], found: Mapping[str, Any], entry_of: Callable[[str], Any], now: datetime
    ) -> Sequence[P]:
        """Compares what is declared with what was found. It writes nothing."""

    async def ask(self, plans: Sequence[P]) -> None:
        """Gets what the void plans need to know. Then all are made again."""
        raise NotImplementedError

    @abstractmethod
    async def apply(self, changes: Mapping[str, Any]) -> Mapping[str, Problem]:
        """Sends a change, or one of its parts, for each resource. Returns the failures."""

    @abstractmethod
    def events(self, plan: P, source: str, part: Any) -> Iterable[Event]:
        """The Events for a part of the change that the brokers have accepted."""

    def subject(self, plan: P, source: str) -> tuple[Resource, Manifest] | None:
        """The object that gets the Events of this source."""
        manifest = self.manifest(plan.owner.id if source == OWNER and plan.owner else source)
        return (self.api, manifest) if manifest else None

    async def finish(
        self, entries: Mapping[str, Any], outage: Problem | None, starts_sweep: bool, is_sweeping: bool
    ) -> bool:
        """Does the work that belongs to no single resource. False asks for an early sweep."""
        return True

    @abstractmethod
    def record(self, result: Result[P], stored: Any) -> float | None:
        """Notes what `summaries` and `publish` need. May return the most seconds until another check."""

    def statuses(self, result: Result[P], now: datetime) -> Iterable[tuple[M, Status]]:
        """The statuses that follow from one resource."""
        return ()

    def summaries(self, progress: Progress, now: datetime) -> Iterable[tuple[M, Status]]:
        """The statuses that follow from many resources."""
        return ()

    def publish(self, progress: Progress) -> None:
        """Tells the broker reconciler what it needs to know, through the registry."""
        return

    # A second batch, of other resources, beside one that is under way. The two never plan at the same time.

    def connect_second(self, engine: Engine) -> ResourceAdmin | None:
        """Called once. None if the kind runs one batch at a time."""
        return None

    def for_second_batch(self) -> Self:
        """An instance that uses those connections, and shares with this one all that outlasts a batch."""
        raise NotImplementedError

    def objects_about(self, name: str) -> Iterable[str]:
        """The objects that bear on a resource, as cached or as loaded. It waits for all of their edits."""
        raise NotImplementedError

    # When the cluster cannot be served.

    def withdraw(self, problem: Problem | None) -> None:
        """Corrects what was published, when this instance ends or `problem` blocks the cluster."""
        return

    def blocked(self, manifest: M, problem: Problem, now: datetime) -> tuple[Status, bool]:
        """The object's status, and whether to remove its finalizer. Called for each of `ids`."""
        raise NotImplementedError


AnyKind = ResourceKind[Any, Any, Any]
