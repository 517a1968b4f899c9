import pytest

from tests.simulation.moves.histories import histories
from tests.simulation.moves.mutants import MUTANTS
from tests.simulation.playing import first_violation, violation

pytestmark = pytest.mark.simulation


def test_random_histories_with_moves_break_no_invariant():
    story = first_violation("quick", 4, histories)
    assert story is None, story


@pytest.mark.parametrize("mutant", MUTANTS.values(), ids=MUTANTS)
def test_the_simulation_notices_when_a_check_of_moves_is_gone(mutant):
    assert violation(mutant.history) is None
    with mutant.in_place():
        invariant, story = violation(mutant.history) or (None, "nothing was violated")
    assert invariant == mutant.invariant, story
