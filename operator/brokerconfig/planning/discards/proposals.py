"""A change that lets brokers delete messages, its token, and whether its cost calls for a hold."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from brokerconfig.catalog.values import Value
from brokerconfig.engines.discards import Loss
from brokerconfig.engines.nodes import Values
from brokerconfig.planning.ledger import digest

T = TypeVar("T")

CLUSTER = ""
"""As the reporter of a change: the BrokerCluster, and not an override or a policy."""
DRIFT = "someone had changed it by hand"

Answer = Sequence[Loss] | str
"""What the brokers would delete, or why they cannot tell."""


@dataclass(frozen=True, slots=True)
class KeyChange:
    key: str
    old: Value | None
    new: Value | None
    side_effect: str = ""
    """How it came about, if nobody wrote it down as such."""


@dataclass(frozen=True, slots=True)
class Proposal:
    """The changes that one object answers for, and that one token approves."""

    reporter: str
    changes: tuple[KeyChange, ...]
    token: str

    @property
    def keys(self) -> set[str]:
        return {change.key for change in self.changes}

    @property
    def is_side_effect(self) -> bool:
        return any(change.side_effect for change in self.changes)


def token_of(new: Iterable[tuple[str, Value | None]], old: Iterable[tuple[str, Value | None]] = ()) -> str:
    """`old` is for a return to a value, which an earlier token for that value must not approve."""
    return digest([sorted(set(map(digest, pairs))) for pairs in (new, old)])[:8]


def tokens_in(annotation: str) -> list[str]:
    return re.findall(r"[^\s,]+", annotation)


def tightening_keys(
    discards: Callable[[Values, Values], Iterable[str]], before: Values, after: Values
) -> set[str]:
    """Those that must keep their values for nothing to be deleted. Keeping one can make another matter."""
    keys: set[str] = set()
    while more := set(discards(before, keeping(keys, before, after))) - keys:
        keys |= more
    return keys


def keeping(keys: Collection[str], before: Mapping[str, T], after: Mapping[str, T]) -> dict[str, T]:
    """`after`, with these keys as they were."""
    kept = {key: before[key] for key in keys if key in before}
    return {key: value for key, value in after.items() if key not in keys} | kept


def needed(proposal: Proposal, losses: Iterable[Loss]) -> list[Loss]:
    """The losses that nobody may cause without the token."""
    return [
        loss
        for loss in losses
        if loss.uncounted or loss.unread or (loss.messages and proposal.is_side_effect) or _empties(loss)
    ]


def _empties(loss: Loss) -> bool:
    """More than nine tenths of a queue, which is what a slipped unit looks like."""
    return 0 < 9 * loss.stored < 10 * loss.messages
