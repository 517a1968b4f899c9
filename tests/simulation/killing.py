"""Kills the operator at each write of a history in turn."""

from tests.simulation.histories import History
from tests.simulation.kafka import keys
from tests.simulation.link import Mishap
from tests.simulation.playing import play

WORK = {
    "a mixed edit": [(0, "override", "a", {"num.io.threads": 32, "num.partitions": 3}, "orders-1")],
    "a roll": [(0, "configure", {"num.io.threads": 32, "num.partitions": 3})],
    "a rollback": [(0, "configure", keys.CRASHES), (6, "approve")],
    "a new image": [(0, "set_template", "kafka:2")],
    "a take-back": [(0, "configure", keys.STOPS_A_START), (1, "delete_pod", "orders-1"), (20, "approve")],
}


def evictions_after_each_kill(steps, layout="combined"):
    """Yields those of an undisturbed run first."""
    undisturbed = play(History(layout, "running", True, steps))
    yield undisturbed.evictions
    for index in range(len(undisturbed.journal.writes)):
        for mishap in (Mishap.KILLED_BEFORE, Mishap.KILLED_AFTER):
            trap = (0, "trap", mishap, "write", index)
            yield play(History(layout, "running", True, [trap, *steps])).evictions
