"""A change that lets brokers delete messages, its token, and whether its losses call for a hold."""

import enum
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Value, show
from brokerconfig.engines.discards import Loss
from brokerconfig.engines.nodes import Values
from brokerconfig.state.ledger import digest

T = TypeVar("T")

CLUSTER = ""
"""As the reporter of a change: the BrokerCluster, and not an override or a policy."""

Answer = Sequence[Loss] | str
"""What the brokers would delete, or why they cannot tell."""


class Cause(enum.Enum):
    """How a change came about. Every cause but EDIT is a side effect, and its value is shown in a status."""

    EDIT = ""
    ADOPTION = "the operator is taking the key over"
    NEW_MATCH = "the pattern is new to the queue"
    DROPPED = "the key is no longer declared"
    NEW_DEFAULT = "its default has changed"
    DRIFT = "someone had changed it by hand"
    DELETED = "{source} was deleted"
    EXPIRED = "{source} has expired"


# Causes with the same scope share a token, because the cause can change during a hold.
_TOKEN_SCOPES = {Cause.EDIT: "edit", Cause.DRIFT: "drift", Cause.DELETED: "end", Cause.EXPIRED: "end"}


@dataclass(frozen=True, slots=True)
class KeyChange:
    key: str
    old: Value | None
    new: Value | None
    cause: Cause = Cause.EDIT
    source: str = ""
    """The override or policy that has ended."""
    unit: Unit | None = None

    def __str__(self) -> str:
        return f"{self.key} {show(self.old, self.unit)} -> {show(self.new, self.unit)}"

    @property
    def scope(self) -> tuple[str, str]:
        """A token approves only one kind of change, or the end of one object."""
        return _TOKEN_SCOPES.get(self.cause, "side effect"), self.source


@dataclass(frozen=True, slots=True)
class Proposal:
    """The changes that one object reports and one token approves."""

    reporter: str
    changes: tuple[KeyChange, ...]
    token: str

    @property
    def keys(self) -> set[str]:
        return {change.key for change in self.changes}

    @property
    def is_side_effect(self) -> bool:
        return any(change.cause is not Cause.EDIT for change in self.changes)


def propose(
    changes: Iterable[tuple[str, KeyChange]], declared: Callable[[str], Values] = lambda reporter: {}
) -> list[Proposal]:
    """One proposal for each reporter and scope. `declared` gives what else the reporter's token covers."""
    groups: dict[tuple[str, tuple[str, str]], dict[KeyChange, None]] = {}
    for reporter, change in changes:
        groups.setdefault((reporter, change.scope), {})[change] = None
    proposals = []
    for (reporter, scope), members in sorted(groups.items(), key=lambda group: group[0]):
        values = {*declared(reporter).items(), *((change.key, change.new) for change in members)}
        # Each repair of drift needs its own approval, although all repairs restore the same value.
        values.update((f"{change.key} was", change.old) for change in members if change.cause is Cause.DRIFT)
        proposals.append(Proposal(reporter, tuple(members), digest([scope, sorted(map(digest, values))])[:8]))
    return proposals


def tokens_in(annotation: str) -> list[str]:
    return re.findall(r"[^\s,]+", annotation)


def tightening_keys(
    discards: Callable[[Values, Values], Iterable[str]], before: Values, after: Values
) -> set[str]:
    """The keys that must keep their values for nothing to be deleted. Keeping one can expose another."""
    keys: set[str] = set()
    while more := set(discards(before, keeping(keys, before, after))) - keys:
        keys |= more
    return keys


def keeping(keys: Collection[str], before: Mapping[str, T | None], after: Mapping[str, T]) -> dict[str, T]:
    """`after`, with these keys at their values in `before`. None is the same as no value."""
    kept = {key: value for key in keys if (value := before.get(key)) is not None}
    return {key: value for key, value in after.items() if key not in keys} | kept


def needed(proposal: Proposal, losses: Iterable[Loss]) -> list[Loss]:
    """The losses that need approval by token."""
    return [
        loss
        for loss in losses
        if loss.uncounted or loss.unread or (loss.messages and proposal.is_side_effect) or _empties(loss)
    ]


def _empties(loss: Loss) -> bool:
    """Whether over nine tenths of a queue would go, which suggests a wrong unit."""
    return 0 < 9 * loss.stored < 10 * loss.messages
