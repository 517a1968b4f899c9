"""The simulation at length. It needs no cluster.

SIMULATION_HISTORIES, SIMULATION_SERIES and SIMULATION_JOBS set how many histories are played, which
ones, and in how many processes.
"""

import gc
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest

from tests.simulation.access import histories as access
from tests.simulation.killing import WORK, evictions_after_each_kill
from tests.simulation.moves import histories as moves
from tests.simulation.playing import first_violation
from tests.simulation.upgrades import upgrade_histories

HISTORIES = int(os.environ.get("SIMULATION_HISTORIES", 10_000))
SERIES = os.environ.get("SIMULATION_SERIES", "soak")
JOBS = int(os.environ.get("SIMULATION_JOBS", os.cpu_count() or 1))
BATCH = 200

pytestmark = pytest.mark.timeout(6 * 3600)


def test_random_histories_break_no_invariant(capsys):
    play_batches(first_violation, capsys)


def test_random_grants_and_revocations_break_no_invariant(capsys):
    play_batches(partial(first_violation, histories=access.histories, play=access.play), capsys)


def test_random_upgrades_break_no_invariant(capsys):
    play_batches(partial(first_violation, histories=upgrade_histories), capsys)


def test_random_moves_break_no_invariant(capsys):
    play_batches(partial(first_violation, histories=moves.histories), capsys)


def test_an_operator_killed_before_or_after_any_write_ends_a_drain_and_then_rolls():
    restart = (0.3, "override", "a", {"num.partitions": 3}, "orders-1")
    runs = list(evictions_after_each_kill([(0, "scale", 4), (4, "set_drain", "orders-0"), restart]))
    assert len(runs) > 40
    assert all(evictions == ["orders-1"] for evictions in runs)


def play_batches(first_violation, capsys):
    began = time.monotonic()
    batches = [f"{SERIES}-{number}" for number in range(-(-HISTORIES // BATCH))]
    stories = []
    # The collector would otherwise walk all the imported modules again and again.
    with ProcessPoolExecutor(JOBS, initializer=gc.freeze) as pool, capsys.disabled():
        for done, story in enumerate(pool.map(first_violation, batches, [BATCH] * len(batches)), 1):
            stories += [story] if story else []
            print(story or f"{done * BATCH} histories after {time.monotonic() - began:.0f} s", flush=True)
    assert not stories, f"{len(stories)} of {len(batches)} batches broke an invariant, as shown above"


@pytest.mark.parametrize(("work", "layout"), [*((work, "combined") for work in WORK), ("a roll", "racks")])
def test_an_operator_killed_before_or_after_any_write_restarts_the_same_brokers(work, layout):
    undisturbed, *others = evictions_after_each_kill(WORK[work], layout)
    assert others
    assert all(sorted(evictions) == sorted(undisturbed) for evictions in others)
