import pytest

from tests.simulation.killing import evictions_after_each_kill
from tests.simulation.playing import first_violation, violation
from tests.simulation.upgrades import MUTANTS, RAISE, UNFINISHED, upgrade_histories

pytestmark = pytest.mark.simulation


def test_random_histories_with_an_upgrade_break_no_invariant():
    story = first_violation("quick", 6, upgrade_histories)
    assert story is None, story


def test_an_operator_killed_before_or_after_any_write_raises_the_levels_and_restarts_nobody():
    runs = list(evictions_after_each_kill([*UNFINISHED, (0, *RAISE)]))
    assert len(runs) > 10
    assert not any(runs)


@pytest.mark.parametrize("mutant", MUTANTS.values(), ids=MUTANTS)
def test_the_simulation_notices_when_a_check_of_upgrades_is_gone(mutant):
    assert violation(mutant.history) is None
    with mutant.in_place():
        invariant, story = violation(mutant.history) or (None, "nothing was violated")
    assert invariant == mutant.invariant, story
