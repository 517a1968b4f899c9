"""Maintenance windows."""

import difflib
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import get_args
from zoneinfo import ZoneInfo, available_timezones

from brokerconfig.api.cluster import Day, Window
from brokerconfig.api.durations import parse_duration
from brokerconfig.catalog.findings import Finding

_DAYS = get_args(Day)
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
_SHORTEST = timedelta(minutes=1)
_WEEK = timedelta(days=7)


def check_window(window: Window, path: str) -> Iterator[Finding]:
    if not _TIME.fullmatch(window.start):
        yield Finding(f"{path}.start", f'{window.start!r} is not a time of day; write it like "02:00"')
    try:
        if not _SHORTEST <= parse_duration(window.duration) <= _WEEK:
            yield Finding(f"{path}.duration", "must be between 1m and 7d")
    except ValueError as error:
        yield Finding(f"{path}.duration", str(error))
    try:
        ZoneInfo(window.time_zone)
    except (ValueError, LookupError, OSError):
        close = difflib.get_close_matches(window.time_zone, available_timezones(), n=1, cutoff=0.5)
        fix = f"did you mean {close[0]}?" if close else "use a name such as Europe/Berlin"
        yield Finding(f"{path}.timeZone", f"{window.time_zone!r} is not an IANA time zone; {fix}")


def next_opening(windows: Sequence[Window], now: datetime) -> datetime:
    """`now` itself if a window is open, or if there are none."""
    return min(
        (max(start, now) for window in windows for start, end in _spans(window, now) if now < end),
        default=now,
    )


def _spans(window: Window, now: datetime) -> Iterator[tuple[datetime, datetime]]:
    """A start that daylight saving skips is shifted later. A repeated start counts only the first time."""
    zone = ZoneInfo(window.time_zone)
    hour, minute = map(int, window.start.split(":"))
    length = parse_duration(window.duration)
    for offset in range(-_WEEK.days - 1, _WEEK.days + 2):
        day = now.astimezone(zone).date() + timedelta(days=offset)
        if not window.days or _DAYS[day.weekday()] in window.days:
            start = datetime.combine(day, time(hour, minute), zone).astimezone(UTC)
            yield start, start + length
