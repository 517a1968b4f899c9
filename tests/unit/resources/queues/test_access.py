import pytest
from hypothesis import given
from hypothesis import strategies as st

from brokerconfig.resources.grants import check_grants, covers, matches
from brokerconfig.resources.queues.access import Access, access_of
from tests.unit.resources.queues.builders import context, manifest

GLOBS = st.text("ab*?", max_size=4)


def grants(selector):
    return context(queueAccess=[{"namespaceSelector": selector, "queues": ["*"]}]).grants


@given(GLOBS, GLOBS, st.text("ab", max_size=5))
def test_a_covered_pattern_matches_nothing_outside_its_grant(outer, inner, name):
    assert not (covers(outer, inner) and matches(name, inner)) or matches(name, outer)


def test_a_wildcard_for_one_character_does_not_cover_one_for_many():
    assert covers("pay.*", "pay.?x*")
    assert not covers("pay.?", "pay.*")


@pytest.mark.parametrize(
    ("requirement", "selected"),
    [
        ({"key": "team", "operator": "In", "values": ["pay", "hr"]}, True),
        ({"key": "team", "operator": "NotIn", "values": ["pay"]}, False),
        ({"key": "tier", "operator": "NotIn", "values": ["test"]}, True),
        ({"key": "team", "operator": "Exists"}, True),
        ({"key": "team", "operator": "DoesNotExist"}, False),
    ],
)
def test_selectors_mean_what_they_do_in_kubernetes(requirement, selected):
    found = access_of(
        manifest(namespace="team"), grants({"matchExpressions": [requirement]}), {"team": "pay"}
    )
    assert found is (Access.NO_DELETE if selected else Access.NONE)


def test_an_unsound_selector_is_a_fault_and_selects_nobody():
    unsound = grants({"matchExpressions": [{"key": "team", "operator": "NotIn"}]})
    assert access_of(manifest(namespace="team"), unsound, {}) is Access.NONE
    assert [fault.message for fault in check_grants(unsound)] == ["NotIn takes at least one"]


def test_labels_that_cannot_be_read_neither_give_nor_take_access():
    assert access_of(manifest(namespace="team"), grants({}), None) is Access.UNKNOWN
    assert access_of(manifest(), grants({}), None) is Access.FULL
