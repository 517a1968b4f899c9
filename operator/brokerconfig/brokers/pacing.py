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
    ) -> float:
        situation = (list(problems), list(altered))
        if situation != self._last or self._since is None:
            self._last, self._since = situation, now
            if altered:
                return 0
        delay = interval
        if altered or any(problem.reason in _AWAITED for problem in problems):
            unchanged_for = (now - self._since).total_seconds()
            delay = min(interval, _SLOWEST_POLL, max(_QUICKEST_POLL, unchanged_for / 30))
        return max(0, min([delay, *((time - now).total_seconds() for time in wake_times)]))
