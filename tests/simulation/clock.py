"""Virtual time."""

import asyncio
from datetime import UTC, datetime, timedelta
from unittest import mock

import looptime

# A Monday.
EPOCH = datetime(2030, 1, 7, 12, tzinfo=UTC)


def run(coroutine):
    with (
        mock.patch("asyncio.to_thread", _in_this_thread),
        asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=0)) as runner,
    ):
        return runner.run(coroutine)


async def _in_this_thread(function, *arguments):
    """Virtual time would follow real time while the loop waits for a thread, and so depend on the load."""
    return function(*arguments)


def now():
    return asyncio.get_running_loop().time()


def date(seconds=None):
    return EPOCH + timedelta(seconds=now() if seconds is None else seconds)


def stamp(seconds=None):
    return f"{date(seconds):%Y-%m-%dT%H:%M:%SZ}"


def later(delay, function, *arguments):
    return asyncio.get_running_loop().call_later(delay, function, *arguments)


async def forever():
    await asyncio.Event().wait()


class Signal:
    """Wakes whoever waits for some state to change."""

    def __init__(self):
        self._event = asyncio.Event()

    def send(self):
        self._event.set()
        self._event.clear()

    async def until(self, condition):
        while not condition():
            await self._event.wait()
