"""The order of the warnings that `kubectl apply` shows, and which are dropped when there are too many."""

import re
from collections.abc import Iterable

MOST_WARNINGS = 30
# Past 4,096 characters in all, the API server cuts each warning to 256 and drops the last ones. This limit
# leaves room for the shard's warning and for the server's own.
_MOST_CHARACTERS = 3600

_KINDS = tuple(
    map(
        re.compile,
        (
            r"discards data|may discard",
            r"((QueuePolicy|BrokerOverride) \S+ )?will (stall|be left out|have no effect)",
            r"restart:|needs our file mounted:|pool \S+ changes",
            r"(?!live:|no restart:|no change:)",
            r"",
        ),
    )
)


def most_disruptive_first(warnings: Iterable[str]) -> list[str]:
    return sorted(dict.fromkeys(warnings), key=_kind)


def shortened(warnings: Iterable[str]) -> list[str]:
    """The most disruptive warnings, and the first of every kind, so that many discards hide no restart."""
    ordered = most_disruptive_first(warnings)
    firsts = {_kind(warning): warning for warning in reversed(ordered)}.values()
    chosen = list(dict.fromkeys([*firsts, *ordered]))[:MOST_WARNINGS]
    room = _MOST_CHARACTERS
    longest = room if sum(map(len, chosen)) <= room else room // len(_KINDS)
    kept = {}
    for warning in chosen:
        text = warning if len(warning) <= longest else f"{warning[: longest - 3]}..."
        room -= len(text)
        if room < 0:
            break
        kept[warning] = text
    more = [f"and {len(ordered) - len(kept)} more"] if len(ordered) > len(kept) else []
    return [*(kept[warning] for warning in ordered if warning in kept), *more]


def _kind(warning: str) -> int:
    return next(rank for rank, pattern in enumerate(_KINDS) if pattern.match(warning))
