"""Which resources to look at next: edits first, then retries, then the sweep that finds drift."""

import itertools
from collections.abc import Iterable

BATCH_SIZE = 250
SLOWEST_RETRY = 30.0

# With a backlog of edits, this many places in a batch go to the newest, so that they need not wait.
_NEWEST = 50
_FIRST_RETRY = 0.25
# However many edits come in, the sweep gets a batch this often.
_SWEEP_TURN = 5.0


class Scheduler:
    def __init__(self) -> None:
        self._urgent: dict[str, None] = {}
        self._sweep: dict[str, None] = {}
        self._retries: dict[str, float] = {}
        self._backoff: dict[str, float] = {}
        self._swept_at = 0.0

    @property
    def has_edits(self) -> bool:
        return bool(self._urgent)

    @property
    def is_sweeping(self) -> bool:
        return bool(self._sweep)

    def prioritize(self, names: Iterable[str]) -> None:
        for name in names:
            self._urgent.pop(name, None)
            self._urgent[name] = None
            self._backoff.pop(name, None)

    def sweep(self, names: Iterable[str], now: float) -> None:
        if not self._sweep:
            self._swept_at = now
        self._sweep.update(dict.fromkeys(names))

    def retry(self, name: str, now: float, at_most: float) -> None:
        """The delay doubles with each retry, until `settled` is called for the resource."""
        delay = min(self._backoff.get(name, _FIRST_RETRY), at_most)
        self._retries[name], self._backoff[name] = now + delay, 2 * delay

    def settled(self, name: str) -> None:
        self._backoff.pop(name, None)

    def take(self, now: float) -> list[str]:
        due = (name for name, at in self._retries.items() if at <= now)
        newest = itertools.islice(reversed(self._urgent), _NEWEST if len(self._urgent) > BATCH_SIZE else 0)
        oldest = itertools.islice(self._urgent, BATCH_SIZE)
        batch = list(dict.fromkeys(itertools.chain(newest, oldest, due)))[:BATCH_SIZE]
        if self._sweep and (not batch or now - self._swept_at >= _SWEEP_TURN):
            batch = list(dict.fromkeys([*batch, *itertools.islice(self._sweep, BATCH_SIZE)]))
            self._swept_at = now
        for name in batch:
            self._urgent.pop(name, None)
            self._sweep.pop(name, None)
            self._retries.pop(name, None)
        return batch

    def next_due(self, now: float) -> float | None:
        return now if self._urgent or self._sweep else min(self._retries.values(), default=None)
