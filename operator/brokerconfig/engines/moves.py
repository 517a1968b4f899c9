"""Moving replicas between brokers: the capability, and the commands that `Admin.perform` then takes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from brokerconfig.api.problems import Event
from brokerconfig.catalog.values import Value
from brokerconfig.engines.commands import Command
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.queues import Reassignment
from brokerconfig.wording import some_of


class Change(NamedTuple):
    queue: str
    partition: int
    before: tuple[int, ...]
    target: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.queue}-{self.partition}"


@dataclass(frozen=True, slots=True)
class Moving:
    """The brokers can copy a partition to other brokers. `Admin.layout` tells where the partitions are."""

    role: str
    """That of the nodes which hold replicas."""
    rate_keys: Sequence[str]
    """The broker keys that limit the copying, in bytes per second."""
    throttled: Callable[[Change], Mapping[str, Sequence[str]]]
    """By queue key: the items that its list needs, for the rates to apply to this change."""
    reassignment: Reassignment
    cordon: tuple[str, str]
    """The broker key and value that keep new partitions away."""
    unrecorded_rate: str
    """The rate that was set, and recorded nowhere, before the ledger had moves."""

    def holders(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if self.role in node.roles]


@dataclass(frozen=True, slots=True)
class SetTemporaryKeys(Command):
    """None removes a key."""

    brokers: Mapping[int, Mapping[str, str | None]] = field(default_factory=dict)
    queues: Mapping[str, Mapping[str, Value | None]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.brokers or self.queues)

    def action(self) -> str:
        keys = (key for values in (*self.brokers.values(), *self.queues.values()) for key in values)
        return f"change {some_of(keys)}"


@dataclass(frozen=True, slots=True)
class Reassign(Command):
    """Leaves out a partition that is being reassigned, or no longer has the replicas of `before`."""

    changes: Sequence[Change]
    first: SetTemporaryKeys
    """Nothing moves until the brokers show these."""

    def action(self) -> str:
        return f"move {some_of(self.changes)}"


@dataclass(frozen=True, slots=True)
class CancelMoves(Command):
    """Leaves out a partition that has another target by now, or whose old replicas all lag."""

    changes: Sequence[Change]

    def action(self) -> str:
        return f"cancel the move of {some_of(self.changes)}"

    def event(self) -> Event:
        return Event("MoveCancelled", f"the move of {some_of(self.changes)} was cancelled")


@dataclass(frozen=True, slots=True)
class ElectLeaders(Command):
    """Has each partition's preferred leader lead it, where that is in sync."""

    partitions: Sequence[tuple[str, int]]

    def action(self) -> str:
        return f"elect the preferred leaders of {some_of(queue for queue, _ in self.partitions)}"


@dataclass(frozen=True, slots=True)
class Unregister(Command):
    """Does nothing if the broker is up, or holds a replica."""

    id: int

    def action(self) -> str:
        return f"unregister broker {self.id}"

    def event(self) -> Event:
        return Event(
            "BrokerUnregistered", f"broker {self.id} was drained and is gone, so it was unregistered"
        )
