import pytest

from tests.simulation.mutants import MUTANTS
from tests.simulation.playing import violation

pytestmark = pytest.mark.simulation


@pytest.mark.parametrize("mutant", MUTANTS.values(), ids=MUTANTS)
def test_the_simulation_notices_when_a_safety_check_is_gone(mutant):
    assert violation(mutant.history) is None
    with mutant.in_place():
        invariant, story = violation(mutant.history) or (None, "nothing was violated")
    assert invariant == mutant.invariant, story
