"""Durations as Kubernetes users write them, such as 30s or 1h30m, with days added."""

import re
from datetime import timedelta

from brokerconfig.catalog.units import Unit, amount

_FORM = re.compile(r"(?:[0-9]{1,6}(?:\.[0-9]{1,6})?(?:ms|s|m|h|d)){1,5}")
_LONGEST_LIFETIME = timedelta(days=3650)


def parse_duration(text: str) -> timedelta:
    compact = text.strip()
    if compact == "0":
        return timedelta()
    if not _FORM.fullmatch(compact):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 30s, 10m or 1h30m")
    return timedelta(seconds=float(amount(compact, Unit.SECONDS) or 0))


def parse_lifetime(text: str) -> timedelta:
    """How long an override lasts."""
    if text.strip().isdecimal():
        number = text.strip().lstrip("0")[:6] or "30"
        raise ValueError(f"{text} has no unit; write {number}m for minutes, or {number}h for hours")
    if not timedelta(seconds=1) <= (lifetime := parse_duration(text)) <= _LONGEST_LIFETIME:
        raise ValueError(f"{text} is out of range; write from 1s to {_LONGEST_LIFETIME.days}d")
    return lifetime
