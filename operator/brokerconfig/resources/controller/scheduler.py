"""Which resources to look at next: edits first, then retries, then the sweep that finds drift.

Edits are shared out by the namespace that they come from, so that one team's bulk apply delays no other team.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping

from brokerconfig.kube.tenant_index import unlist

BATCH_SIZE = 250
SLOWEST_RETRY = 30.0
FEW_EDITS = 10
"""A namespace with more edits waiting has a backlog."""

# With a backlog of edits, this many of a namespace's places go to its newest, so that they need not wait.
_NEWEST = 50
_FIRST_RETRY = 0.25
# However many edits come in, the sweep gets a batch this often.
_SWEEP_TURN = 5.0


class Scheduler:
    def __init__(self) -> None:
        self._edits: dict[str, dict[str, None]] = {}
        """By namespace, in the order of their turns."""
        self._sweep: dict[str, None] = {}
        self._retries: dict[str, float] = {}
        self._backoff: dict[str, float] = {}
        self._swept_at = 0.0
        self._has_passed_over = False
        """The last batch left the backlogs out."""
        self._in_batch: set[str] = set()
        """The namespaces that had a backlog at the last full batch."""
        self._taken: dict[str, str] = {}
        """The edits in the last batch, each with its namespace."""

    @property
    def has_edits(self) -> bool:
        return bool(self._edits)

    @property
    def is_sweeping(self) -> bool:
        return bool(self._sweep)

    @property
    def backlogged(self) -> Collection[str]:
        """The namespaces that have a backlog, or had one at the last full batch."""
        return self._in_batch.union(self._with_backlog())

    def prioritize(self, edited: Mapping[str, str]) -> None:
        """Takes each resource with the namespace of the object that was edited."""
        for name, namespace in edited.items():
            waiting = self._edits.setdefault(namespace, {})
            waiting.pop(name, None)
            waiting[name] = None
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

    def take(self, now: float, is_mid_batch: bool = False, has_second_worker: bool = False) -> list[str]:
        """Beside a backlog, namespaces with few edits are left to `take_beside`.

        With no second worker they get a short batch of their own, but not twice in a row. While the last
        batch's statuses are still being written, there is no other kind of batch.
        """
        backlogged = self.backlogged if is_mid_batch else set(self._with_backlog())
        quiet = [namespace for namespace in self._edits if namespace not in backlogged]
        has_turn = bool(quiet and backlogged) and not (self._has_passed_over or has_second_worker)
        self._has_passed_over = is_mid_batch or has_turn
        if self._has_passed_over:
            batch = self._share(quiet, ())
        else:
            self._in_batch = set(backlogged)
            served = self._with_backlog() if backlogged and has_second_worker else self._edits
            batch = self._share(list(served), (name for name, at in self._retries.items() if at <= now))
            if self._sweep and (not batch or now - self._swept_at >= _SWEEP_TURN):
                batch |= dict.fromkeys(itertools.islice(self._sweep, BATCH_SIZE))
                self._swept_at = now
        self._unschedule(batch)
        return list(batch)

    def take_beside(self, under_way: Collection[str]) -> dict[str, str]:
        """For a second worker: the edits of namespaces with no backlog, each with its namespace."""
        backlogged = self.backlogged
        edits = (
            (name, namespace)
            for namespace, waiting in self._edits.items()
            if namespace not in backlogged
            for name in waiting
            if name not in under_way
        )
        batch = dict(itertools.islice(edits, BATCH_SIZE))
        for name, namespace in batch.items():
            unlist(self._edits, namespace, name)
        self._unschedule(batch)
        return batch

    def put_back(self) -> None:
        """The edits of the last batch, which was not carried out."""
        self.prioritize(self._taken)

    def next_due(self, now: float) -> float | None:
        return now if self._edits or self._sweep else min(self._retries.values(), default=None)

    def _unschedule(self, names: Iterable[str]) -> None:
        for name in names:
            self._sweep.pop(name, None)
            self._retries.pop(name, None)

    def _with_backlog(self) -> Iterator[str]:
        return (namespace for namespace, waiting in self._edits.items() if len(waiting) > FEW_EDITS)

    def _share(self, namespaces: Collection[str], rest: Iterable[str]) -> dict[str, None]:
        """One edit of each namespace in turn. Those that had a turn then go to the back."""
        served = list(namespaces)[:BATCH_SIZE]
        turns = itertools.zip_longest(*(_in_order(self._edits[namespace]) for namespace in served))
        edits = (name for turn in turns for name in turn if name is not None)
        batch = dict.fromkeys(itertools.islice(itertools.chain(edits, rest), BATCH_SIZE))
        self._taken = {}
        for namespace in served:
            waiting = self._edits.pop(namespace)
            for name in [name for name in batch if name in waiting]:
                del waiting[name]
                self._taken[name] = namespace
            if waiting:
                self._edits[namespace] = waiting
        return batch


def _in_order(waiting: dict[str, None]) -> Iterable[str]:
    newest = itertools.islice(reversed(waiting), _NEWEST if len(waiting) > BATCH_SIZE else 0)
    return itertools.chain(newest, waiting)
