"""A task that runs short batches while a long one is under way."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from brokerconfig.kube.errors import Conflict


class SecondWorker:
    def __init__(self) -> None:
        self._woken = asyncio.Event()
        self._is_open = False
        self._is_working = False

    @property
    def is_open(self) -> bool:
        return self._is_open

    @property
    def is_busy(self) -> bool:
        return self._is_working or (self._is_open and self._woken.is_set())

    def wake(self) -> None:
        self._woken.set()

    @contextlib.asynccontextmanager
    async def running(self, work: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """Calls `work` at once and after each `wake`, until the block ends or `work` raises.

        A Conflict on one side lets the other finish: the syncer goes on, and must not lose a status.
        """
        self._is_open = True
        self.wake()
        task = asyncio.create_task(self._serve(work))
        try:
            try:
                yield
            except Conflict:
                await self._finish(task)
                raise
            await self._finish(task)
        finally:
            self._is_open = False
            if task.cancel():
                await asyncio.wait([task])

    async def _serve(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            while await self._woken.wait() and self._is_open:
                self._woken.clear()
                self._is_working = True
                await work()
                self._is_working = False
        finally:
            self._is_open = self._is_working = False

    async def _finish(self, task: asyncio.Task[None]) -> None:
        self._is_open = False
        self.wake()
        await task
