import pytest

from tests.simulation import quorum_histories
from tests.simulation.histories import histories
from tests.simulation.killing import WORK, evictions_after_each_kill
from tests.simulation.playing import first_violation, play

pytestmark = pytest.mark.simulation


def test_random_histories_break_no_invariant():
    story = first_violation("quick", 24)
    assert story is None, story


def test_random_histories_of_the_quorum_break_no_invariant():
    story = first_violation("quick", 8, quorum_histories.histories)
    assert story is None, story


def test_a_history_always_plays_out_the_same():
    (history,) = histories("twice", 1)
    assert list(histories("twice", 1)) == [history]
    assert play(history).journal.lines == play(history).journal.lines


def test_an_operator_killed_before_or_after_any_write_neither_loses_nor_repeats_a_restart():
    runs = list(evictions_after_each_kill(WORK["a mixed edit"]))
    assert len(runs) > 40
    assert all(evictions == ["orders-1"] for evictions in runs)
