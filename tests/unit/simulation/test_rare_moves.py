"""Histories with moves that have shown a fault, or that random ones seldom draw."""

import pytest

from tests.simulation.histories import History
from tests.simulation.link import Mishap
from tests.simulation.moves.histories import beginning
from tests.simulation.playing import violation

pytestmark = pytest.mark.simulation

DRAIN = (0, "set_drain", "orders-0")
RARE = {
    "a cordon is lifted though the ledger was lost before the drain was taken back": (
        (0, "set_drain", "orders-3"),
        (4, "lose_ledger"),
        (1, "set_drain"),
    ),
    "a broker that is silent while the ledger is lost has its keys lifted": (
        DRAIN,
        (2, "deafen", "orders-0", 40),
        (0, "lose_ledger"),
        (1, "set_drain"),
    ),
    "a batch under another tool's rates is found again after a lost ledger": (
        (0, "reassign_by_hand", "topic0"),
        (7, "rebalance"),
        (2, "lose_ledger"),
        (7, "configure", {"num.partitions": 3}),
    ),
    "a min ISR that a deposed leader lowers is put back": (
        (0, "create_topic", "lone", (0,)),
        (0, "trap", Mishap.DEPOSED, "set temporary keys", 4, 4),
        DRAIN,
        (0.05, "set_drain"),
    ),
    "no restart begins beside a move that is still on its way": (
        *[(0, "trap", Mishap.LANDS_LATE, "reassign", 0, 3)] * 3,
        DRAIN,
        (0.3, "request_restart"),
    ),
}


@pytest.mark.parametrize("name", RARE)
def test_it_breaks_no_invariant(name):
    assert violation(History("split", "running", True, [*beginning("split"), *RARE[name]])) is None


def test_a_broker_that_receives_replicas_is_not_taken_to_hang_once_the_ledger_is_lost():
    steps = [*beginning("combined"), DRAIN, (0.3, "lose_ledger"), (7, "request_restart")]
    assert violation(History("combined", "running", True, steps)) is None


def test_the_first_pass_after_a_lost_ledger_begins_no_restart_during_a_batch():
    edits = [(0, "rebalance"), (6, "lose_ledger"), (0, "configure", {"num.partitions": 3})]
    assert violation(History("split racks", "running", True, [(0, "load"), *edits])) is None
