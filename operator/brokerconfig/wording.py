"""Lists in messages, kept short enough for a status line."""

from collections import Counter
from collections.abc import Iterable, Sequence


def some_of(things: Iterable[object], limit: int = 5) -> str:
    names = list(dict.fromkeys(map(str, things)))
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def nodes_counted(roles: Iterable[Sequence[str]]) -> str:
    """From each node's roles, as in "3 brokers and 3 controllers". A node that is both is a broker."""
    counts = Counter("broker" if "broker" in own or not own else own[0] for own in roles)
    *rest, last = [counted(count, role) for role, count in sorted(counts.items())] or ["0 brokers"]
    return f"{', '.join(rest)} and {last}" if rest else last


def brokers_named(names: Iterable[str]) -> str:
    """An external broker's name may be its id, which alone would read as a count."""
    listed = some_of(names)
    return f"broker {listed}" if listed.partition(",")[0].isdigit() else listed
