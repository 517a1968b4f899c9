"""All that the operator asks of an engine about queues. `QueueRules` is pure; `QueueAdmin` does the I/O."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from brokerconfig.api.problems import Problem
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import ResourceAdmin

UNLIMITED = -1

_QUEUE_KEY = re.compile(r"queues\[(.+)\]\.([^\]]+)")


def queue_key(queue: str, key: str) -> str:
    """A queue's key among a broker's: in what `Engine.render` is given, and in a status."""
    return f"queues[{queue}].{key}"


def split_queue_key(name: str) -> tuple[str, str] | None:
    found = _QUEUE_KEY.fullmatch(name)
    return (found[1], found[2]) if found else None


def as_keys(queues: Mapping[str, Values]) -> dict[str, Value]:
    return {queue_key(name, key): value for name, values in queues.items() for key, value in values.items()}


def queues_of(keys: Iterable[str]) -> set[str]:
    return {parts[0] for key in keys if (parts := split_queue_key(key))}


@dataclass(frozen=True, slots=True)
class Portable:
    """The fields of a policy that mean the same for every engine. None is a field left out."""

    partitions: int | None = None
    replicas: int | None = None
    max_age_ms: int | None = None
    max_bytes: int | None = None
    durability: Literal["buffered", "fsync"] | None = None
    topics: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Translation:
    """A portable field as one of the engine's own keys."""

    path: str
    key: str
    value: Value


@dataclass(frozen=True, slots=True)
class Reference:
    """A key's value, or one item of it, that names queues."""

    key: str
    written: str
    queues: str
    """A name, or a glob."""


@dataclass(frozen=True, slots=True)
class Queue:
    """A queue as the brokers report it."""

    partitions: int
    replicas: tuple[int, ...]
    """By partition, not counting replicas that are still being added. Empty if there are none."""
    own: Values
    """The keys that are set on the queue itself."""
    inherited: Values = field(default_factory=dict)
    """The values that the queue inherits, as far as the rules need them."""
    moving: bool = False
    """Replicas are being added or removed, whoever asked for it."""
    implicit: Values = field(default_factory=dict)
    """Keys that are at their default, which these brokers cannot tell from being unset."""
    patchy: str = ""
    """How the queue differs between brokers, such as "is missing on orders-2"."""
    unseen: str = ""
    """Why the queue cannot be read on every broker that should have it."""
    sealed: str = ""
    """Why no restart can change the queue's keys."""
    immovable: str = ""
    """Why the cluster does not let us change the number of replicas."""
    unconfirmed: str = ""
    """What the brokers never report, and is only assumed."""
    requested_replicas: int | None = None
    """Not from the brokers: the number of replicas that a move has been asked for."""
    move_problem: Problem | None = None
    """Why that move does not go on."""


@dataclass(frozen=True, slots=True)
class QueueChange:
    queue: str
    create: bool = False
    delete: bool = False
    partitions: int | None = None
    replicas: int | None = None
    values: Mapping[str, Value | None] = field(default_factory=dict)
    """None removes the key."""
    spread: bool = False
    """Create or update a patchy queue on the brokers that lack it."""

    def __bool__(self) -> bool:
        reshapes = self.partitions or self.replicas or self.spread
        return bool(self.create or self.delete or reshapes or self.values)


@dataclass(frozen=True, slots=True)
class OperationError:
    """Why one resource was not read or changed."""

    message: str
    lasting: bool
    """The brokers refuse, and waiting will not help."""


class QueueAdmin(ResourceAdmin, Protocol):
    def expect(self, nodes: Sequence[Node]) -> None:
        """Called before each `reach` with all the nodes that should exist, whether they answer or not."""
        return

    async def names(self) -> Sequence[str]:
        """Every queue that is not internal."""

    async def read(self, names: Collection[str], catalog: Catalog) -> Mapping[str, Queue | OperationError]:
        """A queue that does not exist is left out."""

    async def apply(
        self, changes: Sequence[QueueChange], nodes: Sequence[Node]
    ) -> Mapping[str, OperationError]:
        """Applies the changes that the brokers accept, one for each queue, and briefly waits for them."""

    async def losses(self, transitions: Transitions) -> Mapping[str, Loss | OperationError]:
        """What each queue would lose. Asked only where `QueueRules.discards` finds something."""
        return {}


class RestartKeys(Protocol):
    """Each broker holds its own definition of a queue, and reads some of its keys only at its start."""

    implied: Values
    """Keys that every policy for a named queue has."""

    def defaults(self, queue: str) -> Values:
        """Each key that takes a restart, with its value while it is unset."""

    def is_set_by_creation(self, key: str) -> bool:
        """Whether a new queue gets such a key with no restart."""

    def lacking(self, report: Report, queue: str, wanted: Values) -> Iterable[str]:
        """The wanted keys that only a restart can give this process."""

    def seal(self, replicas: int) -> Values:
        """What a broker stores for a queue with this many replicas, if no restart can change its keys."""

    def constraints(self, report: Report) -> Values:
        """The constraints of a broker's queues on its own keys, by `queue_key`. `Engine.check` gets them."""


class Reassignment(Protocol):
    """The brokers copy a queue's messages to new replicas. `Engine.moving` does it, and not `QueueAdmin`."""

    throttle_keys: Collection[str]
    """The keys, of brokers and of queues, that a tool sets for the time of a move."""

    def while_moving(self, queue: Queue, values: Values) -> Values:
        """The keys that a queue with these values needs while its replicas move."""

    def before_move(self, own: Values) -> Mapping[str, Value | None]:
        """The keys that the queue itself shows to be from `while_moving`, with their earlier values."""


class Routing(Protocol):
    """A queue's keys can name other queues, as its sources or for its dead letters."""

    def outlets(self, values: Values) -> Values:
        """The keys that name a queue to which this one passes messages on."""

    def references(self, values: Values) -> Iterable[Reference]:
        """Every queue that these keys take messages from or pass them on to."""


class Kept(NamedTuple):
    """The most that one partition keeps. Infinite for no limit."""

    age_ms: float
    size: float
    age_key: str = ""
    """The key that decides `age_ms`."""
    size_key: str = ""


class Retaining(Protocol):
    """Each queue has a retention of its own."""

    keys: Collection[str]
    """All that `keeps` reads."""

    def keeps(self, values: Values) -> Kept:
        """`values` include what is inherited."""


class QueueRules(Protocol):
    restart_keys: RestartKeys | None = None
    reassignment: Reassignment | None = None
    """Without it, a queue gets more replicas only while it is empty."""
    routing: Routing | None = None
    retaining: Retaining | None = None
    only_partitions: int | None = None
    """Set if every queue has this many."""

    def catalog(self, version: str) -> Catalog: ...

    def check_name(self, name: str) -> str | None:
        """Why no policy may have this queue."""

    def check_pattern(self, glob: str) -> str | None:
        """Why this glob can match no queue."""

    def reserved(self, cluster: str, nodes: Sequence[Node], declared: Values) -> Collection[str]:
        """The queues that the brokers name after this BrokerCluster or its parts, given its spec's keys."""
        return ()

    def collision_key(self, name: str) -> str:
        """The same for names that cannot both exist. Only punctuation is changed, and no wildcard."""
        return name

    def translate(self, portable: Portable) -> Iterable[Translation | Finding]:
        """A field that the engine cannot honour is a finding."""

    def check(self, catalog: Catalog, values: Values, replicas: int | None) -> list[Finding]:
        """The cross-field rules."""

    def cautions(self, values: Values, replicas: int | None) -> list[Finding]:
        """What is valid in one policy, but risks messages."""
        return []

    def check_tenant(self, values: Values) -> Iterable[Finding]:
        """The values that reach other queues or a whole broker, which a tenant may not set."""

    def check_change(self, before: Values, after: Values) -> Iterable[Finding]:
        """Why the brokers refuse to go from one valid set of keys to another."""
        return ()

    def interruption(self, values: Values, replicas: int | None) -> Finding | None:
        """Why this queue can never spare a broker. `values` include what is inherited."""
        return None

    def misfit(self, values: Values, replicas: int | None, inherited: Values, brokers: int) -> Finding | None:
        """Why brokers with this configuration cannot hold this queue."""
        return None

    def refusal(self, catalog: Catalog, values: Values, inherited: Values) -> Finding | None:
        """Why brokers with this configuration refuse these keys, though a queue may keep them.

        For previews only: the brokers also weigh a queue's keys that no policy sets.
        """
        return None

    def most_replicas(self, nodes: Sequence[Node]) -> int: ...

    def inherited(self, version: str, broker_values: Values) -> Values:
        """`Queue.inherited` on brokers with this configuration, and what the rules above need."""

    def broker_key(self, version: str, key: str) -> str:
        """The broker's key whose value a queue takes while this one is not set on it, if there is one."""
        return ""

    def discards(self, before: Values, after: Values) -> list[Finding]:
        """How the change loses data. `before` and `after` both include the inherited values."""
