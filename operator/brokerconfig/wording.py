"""Lists in messages, kept short enough for a status line."""

from collections.abc import Iterable


def some_of(things: Iterable[object], limit: int = 5) -> str:
    names = list(dict.fromkeys(map(str, things)))
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def brokers_named(names: Iterable[str]) -> str:
    """An external broker's name may be its id, which alone would read as a count."""
    listed = some_of(names)
    return f"broker {listed}" if listed.partition(",")[0].isdigit() else listed
