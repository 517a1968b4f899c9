"""When to look at a cluster again. Brokers cannot be watched, so they are polled."""

from collections.abc import Sequence
from datetime import datetime

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import WORKING, Reason
from brokerconfig.engines.live import ConfigChange

_QUICKEST_POLL = 0.5
_SLOWEST_POLL = 10.0
_AWAITED = WORKING | {
    Reason.START_FAILED,
    Reason.STORAGE_FAILED,
    Reason.WOULD_INTERRUPT,
    Reason.EVICTION_REFUSED,
}


class Pace:
    """Polls quickly while the cluster changes, and more slowly the longer it stays the same."""

    def __init__(self) -> None:
        self._last: object = None
        self._since: datetime | None = None

    def delay(
        self,
        problems: Sequence[Problem],
        altered: Sequence[ConfigChange],
        wake_times: Sequence[datetime],
        interval: float,
        now: datetime,
        is_external: bool,
    ) -> float:
        situation = (list(problems), list(altered))
        if situation != self._last or self._since is None:
            self._last, self._since = situation, now
            if altered:
                return 0
        delay = interval
        if altered or any(problem.reason in _AWAITED for problem in problems):
            unchanged_for = (now - self._since).total_seconds()
            # A refused login or write would otherwise be repeated on somebody else's service twice a second.
            slowing = max(1.0, unchanged_for) if is_external else min(_SLOWEST_POLL, unchanged_for / 30)
            delay = min(interval, max(_QUICKEST_POLL, slowing))
        return max(0, min([delay, *((time - now).total_seconds() for time in wake_times)]))
