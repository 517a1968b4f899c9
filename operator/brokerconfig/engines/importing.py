"""All that `import` asks of an engine. Each folder here has a module `importing` with its `IMPORTERS`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from brokerconfig.engines.acls import Acl
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import Credentials

UNTOLD = object()
"""Stands for a value that a broker has, but does not show."""


class Place(NamedTuple):
    source: str
    """A file or a pod."""
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source


class CannotImportError(Exception):
    """The message names the cause and the fix, and quotes no value."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.place = place or Place("")


class Fate(StrEnum):
    KEPT = "kept"
    TRANSLATED = "translated"
    DERIVED = "derived"
    REJECTED = "rejected"


@dataclass(slots=True, eq=False)
class ImportedKey:
    """One key as it was found, and what becomes of it."""

    key: str
    raw: object = field(repr=False)
    place: Place
    name: str = ""
    """The key's name in our resources."""
    fate: Fate = Fate.KEPT
    reason: str = ""
    for_any_pod: object = None
    """If the value holds a broker's own address: the same with a placeholder for that."""
    if_unknown: str = ""
    """Why the key is rejected if the catalog lacks it, where the importer knows a better reason."""
    was_moved: bool = False
    """The value has been replaced by `for_any_pod`."""
    is_guard: bool = False
    """The value replaces a restriction that could not be kept."""

    def __post_init__(self) -> None:
        self.name = self.name or self.key

    @property
    def is_wanted(self) -> bool:
        return self.fate in (Fate.KEPT, Fate.TRANSLATED)

    def keep(self, reason: str) -> "ImportedKey":
        if f"; {reason}; " not in f"; {self.reason}; ":
            self.reason = "; ".join(filter(None, (self.reason, reason)))
        return self

    def translate(self, reason: str, name: str = "") -> "ImportedKey":
        if self.is_wanted:
            self.fate, self.name = Fate.TRANSLATED, name or self.name
            self.keep(reason)
        return self

    def derive(self, reason: str) -> "ImportedKey":
        if self.is_wanted:
            self.fate, self.reason = Fate.DERIVED, reason
        return self

    def reject(self, reason: str) -> "ImportedKey":
        self.fate, self.reason = Fate.REJECTED, reason
        return self


@dataclass(slots=True)
class FoundBroker:
    source: str
    roles: tuple[str, ...]
    entries: list[ImportedKey]
    id: int | None = None
    first_id: int | None = None
    """The first id of the broker's pool, if its peers reveal it."""
    group: str = ""
    pool: str = ""
    """The pool's name, if the source has one."""
    pinned: list[ImportedKey] = field(default_factory=list)
    """Set at run time, for this broker alone."""
    unwritten: Values = field(default_factory=dict)
    """The values that the broker runs by default. One that our defaults would change gets declared."""
    admin_port: int | None = None
    """Set only if the broker's keys do not give the port."""
    plugin_keys: list[str] = field(default_factory=list)
    """Globs for the keys that the broker hands to a plugin."""

    def lost(self) -> dict[str, ImportedKey]:
        """By name, the rejected entries that no other entry of the same key replaces."""
        remaining = {entry.name for entry in self.entries if entry.fate is not Fate.REJECTED}
        return {entry.name: entry for entry in self.entries if entry.name not in remaining}

    def wanted(self) -> dict[str, ImportedKey]:
        return {entry.name: entry for entry in self.entries if entry.is_wanted}

    def insist(self, name: str, value: object, reason: str) -> None:
        """Sets a stricter value for a lost restriction. Raises CannotImportError if that is lost too."""
        own = [entry for entry in self.entries if entry.name == name]
        if refused := next((entry for entry in own if entry.is_guard and entry.fate is Fate.REJECTED), None):
            message = f"the result would be more open than this file: {name}: {refused.reason}"
            raise CannotImportError(message, own[0].place)
        remaining = [entry for entry in own if entry.is_wanted]
        if not remaining:
            remaining = [ImportedKey(name, None, Place(self.source))]
            self.entries += remaining
        for entry in remaining:
            if entry.raw != value:
                entry.raw, entry.fate, entry.reason, entry.is_guard = value, Fate.TRANSLATED, reason, True


@dataclass(slots=True)
class FoundQueue:
    name: str
    place: Place
    config: list[ImportedKey] = field(default_factory=list)
    fields: list[ImportedKey] = field(default_factory=list)
    """Each is named by its path in a QueuePolicy's spec."""
    resource: str = ""
    """The name of the object that declared it."""


@dataclass(slots=True)
class FoundUser:
    principal: str
    place: Place
    acls: Mapping[Acl, Place] = field(default_factory=dict)
    quotas: list[ImportedKey] = field(default_factory=list)
    resource: str = ""
    """The name of the object that declared it."""
    needs_login: bool = False
    """It logs in with a password, which the cluster that is imported into does not have yet."""


@dataclass(slots=True)
class Found:
    brokers: list[FoundBroker] = field(default_factory=list)
    queues: list[FoundQueue] = field(default_factory=list)
    users: list[FoundUser] = field(default_factory=list)
    quotas: dict[QuotaEntity, list[ImportedKey]] = field(default_factory=dict)
    others: list[ImportedKey] = field(default_factory=list)
    """The entries whose fate is settled, and that belong to no broker or queue above."""
    notes: list[str] = field(default_factory=list)
    name: str = ""
    version: ImportedKey | None = None
    namespace: ImportedKey | None = None
    assumed_keys: dict[str, str] = field(default_factory=dict)
    """If there are no brokers: what their cluster must have, for the rest to be judged beside it."""


@dataclass(frozen=True, slots=True)
class ImportSource:
    name: str
    text: str = field(repr=False)
    documents: Callable[[], Sequence[Any]]
    """The text as YAML, whose maps and lists have `lines`. Raises CannotImportError."""


class RunningPod(Protocol):
    """A pod that is reached through the Kubernetes API. Its methods may raise that API's errors."""

    node: Node
    """Its id, roles and group are not known yet."""
    credentials: Credentials
    filed: Report | None
    """The report of the pod's file, if that file is ours."""

    def ports(self, *usual: int) -> Sequence[int]:
        """The ports that may serve admin calls, the likeliest first."""

    def forward(self, port: int) -> tuple[str, int]:
        """A local address that leads to this port of the pod."""

    async def started_on(self, argument: str) -> ImportSource | None:
        """The file that a process names in its command line, as the first group of this expression."""

    async def read(self, path: str) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Release:
    """What another chart has installed, as JSON."""

    cluster: dict[str, Any]
    overrides: Sequence[dict[str, Any]]
    """The overrides that were imported from the brokers, along with `cluster`."""
    stateful_sets: Mapping[str, dict[str, Any]]
    others: Sequence[dict[str, Any]]
    """The release's Services, NetworkPolicies and ServiceAccounts."""
    rejected_keys: Collection[str]


@dataclass(slots=True)
class ChartValues:
    values: dict[str, Any]
    gaps: list[str] = field(default_factory=list)
    """What the brokers may need and the values lack, each with what to do."""
    notes: list[str] = field(default_factory=list)


class Importer(Protocol):
    of_one_role: tuple[str, ...] = ()
    """Keys that a pool with other roles must not inherit."""

    def read_files(self, sources: Sequence[ImportSource], version: str, name: str, /) -> Found:
        """`name` is the cluster's, if the user gave one. Raises CannotImportError."""

    async def read_running(self, pods: Sequence[RunningPod], version: str, /) -> Found:
        """One broker for each pod, in their order. It only reads. Raises UnreachableError."""

    def keep_closed(self, broker: FoundBroker, /) -> None:
        """Make up for each rejected key that restricted access. It is called until nothing changes."""

    def chart_values(self, release: Release, /) -> ChartValues:
        """The values with which the engine's chart replaces the release. Raises CannotImportError."""
        raise CannotImportError("this engine's chart cannot take over StatefulSets; leave out -o values")
