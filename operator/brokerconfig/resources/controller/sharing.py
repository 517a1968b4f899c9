"""Keeps work on thousands of objects from starving other tasks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

_ITEMS_PER_TURN = 25
# Well below the client's limit, which the other clusters and admission share.
_CALLS_AT_ONCE = 8


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """Lets the event loop run between every few items."""
    for index, item in enumerate(items, start=1):
        yield item
        if index % _ITEMS_PER_TURN == 0:
            await asyncio.sleep(0)


async def each(
    items: Iterable[T], call: Callable[[T], Awaitable[object]], until: Callable[[], bool] = lambda: False
) -> None:
    """Awaits `call` for each item, a few at a time. `until` may end that, but only after the first few."""
    listed = list(items)
    shared = iter(listed)

    async def work() -> None:
        for item in shared:
            await call(item)
            await asyncio.sleep(0)
            if until():
                return

    async with asyncio.TaskGroup() as group:
        for _ in listed[:_CALLS_AT_ONCE]:
            group.create_task(work())
