"""Which resources to look at next: edits first, then retries, then the sweep that finds drift.

Edits are shared out by the namespace that they come from, so that one team's bulk apply delays no other team.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from brokerconfig.kube.tenant_index import unlist

BATCH_SIZE = 250
SLOWEST_RETRY = 30.0
FEW_EDITS = 10
"""A namespace with more edits waiting has a backlog."""

# With a backlog of edits, this many of a namespace's places go to its newest, so that they need not wait.
_NEWEST = 50
_FIRST_RETRY = 0.25
# Retries keep a share of each batch: a deletion's grace and a failed expiry must not wait for a backlog.
_ONE_RETRY_IN = 5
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

    def has_edits_outside(self, namespaces: Collection[str]) -> bool:
        return any(namespace not in namespaces for namespace in self._edits)

    def take(self, now: float, has_second_worker: bool = False) -> list[str]:
        """Beside a backlog, the namespaces with few edits are left to the second worker.

        If there is none, they get a short batch of their own, but not twice in a row.
        """
        backlogged = list(self._with_backlog())
        has_others = bool(backlogged) and self.has_edits_outside(backlogged)
        if has_others and not (has_second_worker or self._has_passed_over):
            self._in_batch.intersection_update(backlogged)
            return self.take_short()
        self._has_passed_over, self._in_batch = False, set(backlogged)
        served = backlogged if has_others and has_second_worker else list(self._edits)
        batch = self._share(served, self._due_retries(now))
        if self._sweep and (not batch or now - self._swept_at >= _SWEEP_TURN):
            batch |= dict.fromkeys(itertools.islice(self._sweep, BATCH_SIZE))
            self._swept_at = now
        self._unschedule(batch)
        return list(batch)

    def take_short(self) -> list[str]:
        """Only the edits of the namespaces with no backlog."""
        backlogged = self.backlogged
        self._has_passed_over = True
        batch = self._share([namespace for namespace in self._edits if namespace not in backlogged], [])
        self._unschedule(batch)
        return list(batch)

    def take_for_second_batch(self, must_wait: Callable[[str], bool]) -> dict[str, str]:
        """The same, each with its namespace. `put_back` does not cover these."""
        backlogged = self.backlogged
        edits = (
            (name, namespace)
            for namespace, waiting in self._edits.items()
            if namespace not in backlogged
            for name in waiting
            if not must_wait(name)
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

    def _due_retries(self, now: float) -> list[str]:
        """Those that have failed least often come first."""
        due = (name for name, at in self._retries.items() if at <= now)
        return sorted(due, key=lambda name: self._backoff.get(name, 0))

    def _with_backlog(self) -> Iterator[str]:
        return (namespace for namespace, waiting in self._edits.items() if len(waiting) > FEW_EDITS)

    def _share(self, namespaces: Collection[str], retries: Sequence[str]) -> dict[str, None]:
        """One edit of each namespace in turn. Those that had a turn then go to the back."""
        served = list(namespaces)[:BATCH_SIZE]
        turns = itertools.zip_longest(*(_in_order(self._edits[namespace]) for namespace in served))
        edits = (name for turn in turns for name in turn if name is not None)
        places = BATCH_SIZE - min(len(retries), BATCH_SIZE // _ONE_RETRY_IN)
        in_order = itertools.chain(itertools.islice(edits, places), retries)
        batch = dict.fromkeys(itertools.islice(in_order, BATCH_SIZE))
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
