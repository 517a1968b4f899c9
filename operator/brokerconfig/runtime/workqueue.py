"""A keyed, level-triggered work queue."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

log = logging.getLogger(__name__)


class WorkQueue(Generic[K]):
    """Runs `work(key)`: one run of a key at a time, and all keys side by side.

    `work` returns the seconds until its next run, or None to rest until the next `add`. If it raises,
    it runs again after a delay that doubles from `min_backoff` to `max_backoff`. After each run
    that was not cancelled, `ran` gets the key, the seconds that it took, and whether it failed.
    """

    def __init__(
        self,
        work: Callable[[K], Awaitable[float | None]],
        *,
        ran: Callable[[K, float, bool], None] = lambda key, seconds, failed: None,
        min_backoff: float = 0.5,
        max_backoff: float = 30,
        stuck_after: float = 300,
    ) -> None:
        self._work = work
        self._ran = ran
        self._min_backoff = min_backoff
        self._max_backoff = max_backoff
        self._stuck_after = stuck_after
        self._open = False
        self._due: dict[K, None] = {}  # a set with a repeatable order
        self._tasks: dict[K, asyncio.Task[None]] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._started: dict[K, float] = {}
        self._backoff: dict[K, float] = {}

    def add(self, key: K) -> None:
        """Ask for a run that starts after this call, cutting short any delay. Works before `run` too."""
        if timer := self._timers.pop(key, None):
            timer.cancel()
        self._due[key] = None
        if self._open and key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._serve(key), name=f"work on {key}")

    async def run(self) -> None:
        """Work until cancelled. What was running or scheduled then is due when `run` is next called."""
        if self._open:
            raise RuntimeError("the queue is already running")
        self._open = True
        try:
            for key in list(self._due):
                self.add(key)
            await asyncio.Event().wait()
        finally:
            self._open = False
            for key in [*self._tasks, *self._timers]:
                self.add(key)
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            self._tasks.clear()

    def stuck(self) -> list[K]:
        """The keys whose present run has lasted `stuck_after` seconds or more."""
        if not self._started:
            return []
        now = asyncio.get_running_loop().time()
        return [key for key, since in self._started.items() if now - since >= self._stuck_after]

    async def _serve(self, key: K) -> None:
        del self._due[key]
        try:
            delay = await self._attempt(key)
        finally:
            self._tasks.pop(key, None)
        if key in self._due:
            self.add(key)
        elif delay is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)

    async def _attempt(self, key: K) -> float | None:
        now = asyncio.get_running_loop().time
        started = self._started[key] = now()
        try:
            delay = await self._work(key)
        except (Exception, asyncio.CancelledError) as error:
            # If this task was not cancelled, something that the work awaited was. That counts as a failure.
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            self._ran(key, now() - started, True)
            backoff = self._backoff.get(key, self._min_backoff)
            self._backoff[key] = min(2 * backoff, self._max_backoff)
            log.exception("work on %s failed; next try in %gs", key, backoff)
            return backoff
        finally:
            del self._started[key]
        self._ran(key, now() - started, False)
        self._backoff.pop(key, None)
        return delay
