"""What running brokers report about themselves."""

import enum
from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar

from brokerconfig.engines.nodes import Values
from brokerconfig.engines.quorums import Membership
from brokerconfig.engines.volumes import Volume

T = TypeVar("T")


class UnreachableError(Exception):
    """A call got no usable answer. If it was a write, it may or may not have happened."""


class NotPermittedError(UnreachableError):
    """The operator may not dial that host, and has sent it nothing."""


class UnresolvedError(UnreachableError):
    """The DNS does not know that host."""


class UnsupportedError(UnreachableError):
    """The cluster lacks the call, or forbids it to us. Asking again soon will not help."""


class WrongClusterError(UnreachableError):
    """An address answers, but not for the one cluster that is meant."""


async def answer_or_reason(call: Awaitable[T]) -> T | str:
    try:
        return await call
    except UnreachableError as error:
        return str(error)


class Feature(enum.StrEnum):
    """What an external cluster may lack, or keep for whoever runs it. The values are shown in its status."""

    BROKER_KEYS = "broker keys"
    LOG_LEVELS = "log levels"
    QUOTAS = "quotas"
    REPLICA_CHANGES = "replica changes"
    LOG_SIZES = "log sizes"
    CONSUMER_GROUPS = "consumer groups"
    USER_QUOTAS = "user quotas"
    QUEUES = "queues"


@dataclass(frozen=True, slots=True)
class FeatureReport:
    """Feature levels, by name. One that is absent is at level 0."""

    finalized: Mapping[str, int]
    """Those in force in the cluster, as far as this process has heard."""
    supported: Mapping[str, int]
    """The highest that this process lets the cluster be raised to."""


@dataclass(frozen=True, slots=True)
class Report:
    """One process's configuration, typed and under head keys."""

    cluster_id: str
    """Empty if a process of this role does not know the id."""
    marker: str | None
    """The marker in the file that the process started with. None if that file was not ours."""
    effective: Values
    started: Values
    """The values in the file when the process started."""
    hidden: frozenset[str] = frozenset()
    """The keys of that file whose values the process does not report."""
    dynamic: Values = field(default_factory=dict)
    """Set at run time, for this broker."""
    dynamic_defaults: Values = field(default_factory=dict)
    """Set at run time, in the scope of all brokers."""
    queues: Mapping[str, Values] = field(default_factory=dict)
    """The queues that the broker holds, if the engine has queue keys that take a restart."""
    needs_restart: frozenset[str] = frozenset()
    """Live keys that this process can change only by restarting."""
    lookup_ttl: int | None = None
    """For how many seconds the process caches a peer's address, if its start script can wait that out."""
    unproven: frozenset[str] = frozenset()
    """Restart keys for which an external broker may show an update that it has not acted on."""
    process: str = ""
    """Tells one process from the next, if keys can be `unproven` or a restart can lose an update."""
    limits: Mapping[Feature, str] = field(default_factory=dict)
    """Why each of these features is not to be had on this broker."""
    features: FeatureReport | None = None
    """None if the process tells of no feature levels."""


class HealthState(enum.Enum):
    SERVING = enum.auto()
    CATCHING_UP = enum.auto()
    UNREACHED = enum.auto()
    """The broker is up, but others have not been seen to reach it."""
    DOWN = enum.auto()


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why a broker may not be stopped now."""

    message: str
    permanent: bool = False
    """The obstacle would hold in a healthy cluster too, so waiting cannot help."""
    hinges_on: frozenset[tuple[str, str]] = frozenset()
    """Live keys, by broker, of which one must change first. If all are as wanted, waiting cannot help."""
    remedy: str = "add replicas"
    """What would remove a permanent obstacle."""
    queues: tuple[str, ...] = ()
    """The queues that the remedy is for, if a QueuePolicy can apply it."""
    as_leader: bool = False
    """Only the queues that the broker leads need it. An unreachable leader is of no use to them."""


@dataclass(frozen=True, slots=True)
class Unreached:
    """Why a broker that is up has not shown that others can reach it."""

    message: str
    patience: timedelta
    """How long that may last."""
    is_fault: bool = True
    """If true, the broker has failed once `patience` runs out. If false, it then counts as reached."""
    needs_leadership: bool = False
    """There is nothing to see until `Admin.restore_leadership` is called."""
    waiting_message: str = ""
    """Shown in place of `message` during the restart, if a healthy one looks the same for a moment."""


@dataclass(frozen=True, slots=True)
class Handover:
    """What must happen after a broker is chosen for a restart, and before it is stopped."""

    held: Mapping[str, Values] = field(default_factory=dict)
    """Live values, by broker, that replace the wanted ones until the broker is back."""
    awaited: str = ""
    """What is still under way."""
    patience: timedelta | None = None
    """How long to wait for that. None means no limit."""
    asks: bool = False
    """Once the held values are in force and nothing is awaited, `Admin.hand_over` must be called."""


@dataclass(frozen=True, slots=True)
class BrokerHealth:
    """A broker as its peers see it. Only an uncached observation finds lagging replicas and obstacles."""

    state: HealthState
    detail: str = ""
    rank: int = 0
    """Lower ranks restart first."""
    obstacle: Obstacle | None = None
    handover: Handover | None = None
    has_lagging_followers: bool = False
    unreached: Unreached | None = None
    idle_for: timedelta = timedelta()
    """While the broker catches up: for how long it has been seen to copy nothing."""
    failed_storage: bool = False
    """The broker has lost a disk. It cannot catch up until it restarts with that disk fixed."""
    tries_first: bool = False
    """This broker is the first to try a risky live value, whose harm would not show on the others."""


@dataclass(frozen=True, slots=True)
class Health:
    members: Mapping[str, BrokerHealth] = field(default_factory=dict)
    """Every node, or none if the cluster cannot say."""
    problem: str = ""
    """Why `members` is empty."""
    departed: str = ""
    """Set if a broker that is no longer in any pool still holds data."""
    under_min_isr: str = ""
    """Set if some queues have too few replicas in sync to take writes."""
    can_spare: Callable[[Set[str]], bool] = field(default=lambda names: False, compare=False, repr=False)
    """Whether losing all of these members at once costs neither quorum nor writes."""
    membership: Membership | None = None
    """Set if the quorum is dynamic."""
    partitions_under_min_isr: Sequence[str] | None = None
    """None if the engine has no such minimum, or nobody could count them."""
    leader: str = ""
    """The node that leads the quorum: its name, or its id if it is no member. Empty if none is known."""
    voters: Sequence[str] = ()
    masters: frozenset[str] = frozenset()
    """The brokers that are the masters of their groups."""


@dataclass(frozen=True, slots=True)
class LogReading:
    """What the end of a broker's log tells of its start."""

    error: str = ""
    loading: bool = False
    """The broker is reading its stored messages, which can take long even after a clean shutdown."""
    awaits: str = ""
    """Another process, without which the broker cannot start on any file."""
    sought_by: tuple[str, ...] = ()
    """The keys that locate that process. If one of them is new, the file may be causing the wait."""
    volume: Volume | None = None
    """Set while its start script waits for the operator to check its volume."""
    unresolved: str = ""
    """A name that the broker cannot resolve, and what to set."""
    failed_storage: bool = False
    """`error` says that the broker stopped for a disk that is full or broken."""
    recovering: bool = False
    """With `loading`: the broker did not shut down cleanly, and has to repair what it reads."""

    @property
    def is_excused(self) -> bool:
        """A slow start is not the fault of the broker's file."""
        return self.loading or bool(self.awaits)
