"""All that the operator asks of an engine about consumer groups. No call removes a group or its offsets."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.targets import ResourceAdmin


@dataclass(frozen=True, slots=True)
class GroupConfig:
    exists: bool = True
    """False if a broker lacks a group that it must be told of. Any change then creates it, even {}."""
    own: Values = field(default_factory=dict)
    """The keys that are set on the group, typed."""
    implicit: Values = field(default_factory=dict)
    """The values of the other keys, where an engine cannot tell a key that is set to its default."""
    unsettled: frozenset[str] = frozenset()
    """The keys on which the brokers disagree."""


@dataclass(frozen=True, slots=True)
class GroupActivity:
    lags: Mapping[str, int] = field(default_factory=dict)
    """By queue, since a tenant is told only of its own. Empty if not asked for, or with no offsets."""
    active_queues: Sequence[str] = ()
    """The queues that its members read now, sorted."""


class GroupAdmin(ResourceAdmin, Protocol):
    """Each call may raise UnreachableError, or UnsupportedError if the cluster lacks or forbids it."""

    def expect(self, nodes: Sequence[Node]) -> None:
        """Called before each `reach` with all the nodes that should exist, whether they answer or not."""
        return

    async def read(
        self, names: Collection[str], catalog: Catalog
    ) -> Mapping[str, GroupConfig | OperationError]:
        """Each of these groups. It must create none."""

    async def alter(self, changes: Mapping[str, Mapping[str, Value | None]]) -> Mapping[str, OperationError]:
        """None unsets a key. Returns the failures."""

    async def activity(
        self, patterns: Collection[str], with_lag: Collection[str]
    ) -> Mapping[str, GroupActivity]:
        """The groups of `with_lag`, and each group with members that a name or a prefix* matches."""
