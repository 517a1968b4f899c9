from unittest import mock

import pytest

from tests.simulation.access.histories import WIDE, histories, play
from tests.simulation.histories import History
from tests.simulation.link import Mishap
from tests.simulation.playing import first_violation, violation

pytestmark = pytest.mark.simulation

_USERS = "brokerconfig.resources.users"
_USER = (0, "user", "billing", {"produces": ["pay.invoices"]}, {"rotation": {"overlap": "40s"}})
_LIFE = [_USER, (3, "rotate", "billing"), (50, "delete_user", "billing")]


def history(steps):
    return History("single", "running", True, steps)


def test_random_grants_and_revocations_break_no_invariant():
    story = first_violation("quick", 30, histories, play)
    assert story is None, story


@pytest.mark.parametrize("mishap", [Mishap.KILLED_BEFORE, Mishap.KILLED_AFTER])
def test_an_operator_killed_at_any_write_leaves_no_login_behind(mishap):
    writes = len(play(history(_LIFE)).journal.writes)
    assert writes > 20
    for index in range(writes):
        world = play(history([(0, "trap", mishap, "write", index), *_LIFE]))
        assert not world.access_referee.strays
        assert world.authorizer.passwords == {}


@pytest.mark.parametrize(
    ("target", "replacement", "invariant", "steps"),
    [
        (
            "tenants.check",
            lambda *_: (),
            "only_granted_rights_are_given",
            [(0, "user", "billing", {"produces": ["shop.orders"]})],
        ),
        (
            "tenants.may_have",
            lambda *_: True,
            "a_withdrawn_grant_is_revoked",
            [_USER, (2, "grant", WIDE | {"queues": ["pay.x"]})],
        ),
        ("ledger.UserEntry.has_login", lambda *_: False, "a_login_works_through_the_overlap", _LIFE),
        (
            "ownership._taken",
            lambda *_: None,
            "others_access_is_left_alone",
            [(0, "add_others_login", "pay.billing"), (0, "user", "billing"), (2, "delete_user", "billing")],
        ),
        (
            "ledger.UserEntry.must_precede_acting",
            lambda *_: False,
            "converges",
            [(0, "trap", Mishap.KILLED_AFTER, "grant"), _USER, (0.5, "delete_user", "billing")],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_simulation_notices_when_a_check_of_access_is_gone(target, replacement, invariant, steps):
    assert violation(history(steps), play) is None
    with mock.patch(f"{_USERS}.{target}", replacement):
        found, story = violation(history(steps), play) or (None, "nothing was violated")
    assert found == invariant, story
