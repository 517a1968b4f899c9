"""Durations as Kubernetes users write them, such as 30s or 1h30m, with days added."""

import re
from datetime import timedelta

from brokerconfig.catalog.units import Unit, amount

_FORM = re.compile(r"(?:[0-9]{1,6}(?:\.[0-9]{1,6})?(?:ms|s|m|h|d)){1,5}")


def parse_duration(text: str) -> timedelta:
    compact = text.strip()
    if compact == "0":
        return timedelta()
    if not _FORM.fullmatch(compact):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 30s, 10m or 1h30m")
    return timedelta(seconds=float(amount(compact, Unit.SECONDS) or 0))
