"""A live key, from the API write until three brokers report it."""

import asyncio
import itertools
import time

from devtools.bench.brokers import Brokers
from devtools.bench.figures import Figure
from devtools.bench.stage import CLUSTER_PATH, Stage

# The two take turns, but not at every round: to the operator, the floor's edit is news to be parsed.
_TURNS, _ROUNDS_IN_A_TURN = 6, 7
_WARM_UP = 10
# Two keys of one kind, so that the operator does not take the floor's edit for drift.
_OUR_KEY = "log.segment.delete.delay.ms"
_FLOOR_KEY = "log.cleaner.delete.retention.ms"
_values = itertools.count(100_000)


async def measure(stage: Stage, brokers: Brokers) -> Figure:
    figure = Figure("A live key, until three brokers report it", "ms", target=1.25)
    await warm_up(stage, brokers)
    for _ in range(_TURNS):
        for _ in range(_ROUNDS_IN_A_TURN):
            await stage.until_quiet()
            figure.floor.append(await directly(stage, brokers))
        for _ in range(_ROUNDS_IN_A_TURN):
            await stage.until_quiet()
            with stage.watching(figure, "live-key"):
                figure.ours.append(await by_the_operator(stage, brokers))
            await stage.until_applied()
    return figure


async def warm_up(stage: Stage, brokers: Brokers) -> None:
    for _ in range(_WARM_UP):
        await directly(stage, brokers)
        await by_the_operator(stage, brokers)
        await stage.until_applied()


async def by_the_operator(stage: Stage, brokers: Brokers) -> float:
    """Polling slows the brokers, so both sides are polled from the answer to their write in Kubernetes."""
    value, started = next(_values), time.monotonic()
    await stage.api.call("PATCH", CLUSTER_PATH, {"spec": {"config": {_OUR_KEY: value}}})
    await brokers.until_all_report(_OUR_KEY, value)
    return 1000 * (time.monotonic() - started)


async def directly(stage: Stage, brokers: Brokers) -> float:
    """The same write as a dry run, which leaves the operator nothing to do."""
    value, started = next(_values), time.monotonic()
    await stage.api.call("PATCH", f"{CLUSTER_PATH}?dryRun=All", {"spec": {"config": {_OUR_KEY: value}}})
    await asyncio.gather(brokers.set_for_all(_FLOOR_KEY, value), brokers.until_all_report(_FLOOR_KEY, value))
    return 1000 * (time.monotonic() - started)
