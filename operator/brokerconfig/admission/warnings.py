"""The order of the warnings that `kubectl apply` shows, and which are dropped when there are too many."""

import re
from collections.abc import Iterable

MOST_WARNINGS = 30

_KINDS = tuple(
    map(
        re.compile,
        (
            r"discards data|may discard",
            r"((QueuePolicy|BrokerOverride) \S+ )?will (stall|be left out|have no effect)",
            r"restart:|needs our file mounted:|pool \S+ changes",
            r"(?!live:|no restart:)",
            r"",
        ),
    )
)


def most_disruptive_first(warnings: Iterable[str]) -> list[str]:
    return sorted(dict.fromkeys(warnings), key=_kind)


def shortened(warnings: Iterable[str]) -> list[str]:
    """The most disruptive, but with the first of every kind, so that many discards hide no restart."""
    ordered = most_disruptive_first(warnings)
    firsts = {_kind(warning): warning for warning in reversed(ordered)}.values()
    kept = set(list(dict.fromkeys([*firsts, *ordered]))[:MOST_WARNINGS])
    more = [f"and {len(ordered) - len(kept)} more"] if len(ordered) > len(kept) else []
    return [*(warning for warning in ordered if warning in kept), *more]


def _kind(warning: str) -> int:
    return next(rank for rank, pattern in enumerate(_KINDS) if pattern.match(warning))
