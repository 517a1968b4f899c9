import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

import pytest

from brokerconfig.runtime.workqueue import WorkQueue

# Virtual time: a sleep here takes none.
pytestmark = pytest.mark.looptime


class Recorder:
    def __init__(self, work: Callable[[str], Awaitable[float | None]]) -> None:
        self.runs: list[tuple[str, float]] = []
        self._work = work
        self._origin = asyncio.get_running_loop().time()
        self.queue = WorkQueue(self._record, min_backoff=1, max_backoff=4, stuck_after=100)

    async def _record(self, key: str) -> float | None:
        self.runs.append((key, round(asyncio.get_running_loop().time() - self._origin, 3)))
        return await self._work(key)

    def times(self) -> list[float]:
        return [time for _, time in self.runs]

    @contextlib.asynccontextmanager
    async def running(self, *keys: str) -> AsyncIterator[None]:
        for key in keys:
            self.queue.add(key)
        task = asyncio.create_task(self.queue.run())
        yield
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


async def test_adds_during_a_run_become_one_more_run_after_it() -> None:
    recorder = Recorder(lambda _: asyncio.sleep(10))
    async with recorder.running("a", "a"):
        for _ in range(3):
            await asyncio.sleep(1)
            recorder.queue.add("a")
        await asyncio.sleep(100)
    assert recorder.times() == [0, 10]


async def test_a_hung_key_delays_no_other_and_is_reported() -> None:
    recorder = Recorder(lambda key: asyncio.sleep(1000) if key == "hung" else asyncio.sleep(0, 40))
    async with recorder.running("hung", "quick"):
        await asyncio.sleep(99)
        assert recorder.queue.stuck() == []
        await asyncio.sleep(2)
        assert recorder.queue.stuck() == ["hung"]
    assert recorder.runs == [("hung", 0), ("quick", 0), ("quick", 40), ("quick", 80)]
    assert recorder.queue.stuck() == []


async def test_an_add_takes_the_place_of_the_scheduled_run() -> None:
    recorder = Recorder(lambda _: asyncio.sleep(0, 30))
    async with recorder.running("a"):
        await asyncio.sleep(10)
        recorder.queue.add("a")
        await asyncio.sleep(40)
    assert recorder.times() == [0, 10, 40]


@pytest.mark.parametrize("failure", [ValueError, asyncio.CancelledError])
async def test_failures_back_off_until_a_success(
    failure: type[BaseException], caplog: pytest.LogCaptureFixture
) -> None:
    async def work(_: str) -> float:
        if len(recorder.runs) != 5:
            raise failure
        return 10

    recorder = Recorder(work)
    async with recorder.running("a"):
        await asyncio.sleep(23)
    assert recorder.times() == [0, 1, 3, 7, 11, 21, 22]
    assert "work on a failed" in caplog.text


async def test_a_stopped_queue_does_nothing_and_forgets_nothing() -> None:
    delays = {"running": asyncio.sleep, "scheduled": lambda seconds: asyncio.sleep(0, seconds)}
    recorder = Recorder(lambda key: delays[key](50) if key in delays else asyncio.sleep(0))
    async with recorder.running("running", "scheduled", "finished"):
        await asyncio.sleep(1)
    recorder.runs.clear()
    recorder.queue.add("added")
    await asyncio.sleep(99)

    async with recorder.running():
        await asyncio.sleep(1)
    assert sorted(recorder.runs) == [("added", 100), ("running", 100), ("scheduled", 100)]


async def test_stopping_waits_for_the_work_to_unwind() -> None:
    unwound = []

    async def work(key: str) -> None:
        try:
            await asyncio.sleep(100)
        finally:
            await asyncio.sleep(1)
            unwound.append(key)

    async with Recorder(work).running("a"):
        await asyncio.sleep(1)
    assert unwound == ["a"]


async def test_each_run_is_reported_unless_it_is_cancelled() -> None:
    async def work(key: str) -> None:
        await asyncio.sleep({"good": 1, "bad": 2, "endless": 100}[key])
        if key == "bad":
            raise ValueError

    runs: list[tuple[str, float, bool]] = []
    queue = WorkQueue(work, ran=lambda *run: runs.append(run), min_backoff=100)
    for key in ("good", "bad", "endless"):
        queue.add(key)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(queue.run(), 10)
    assert runs == [("good", pytest.approx(1), False), ("bad", pytest.approx(2), True)]
