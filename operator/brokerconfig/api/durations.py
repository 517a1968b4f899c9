"""Durations as Kubernetes users write them, such as 30s or 1h30m, with days added."""

import re
from datetime import timedelta

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"([0-9]{1,6}(?:\.[0-9]{1,6})?)(ms|s|m|h|d)")


def parse_duration(text: str) -> timedelta:
    compact = text.strip()
    if compact == "0":
        return timedelta()
    parts = _PART.findall(compact)
    if not 0 < len(parts) <= len(_SECONDS) or "".join(map("".join, parts)) != compact:
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 30s, 10m or 1h30m")
    return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in parts))
