import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import (
    INT64_MAX,
    BadValueError,
    Type,
    has_reference,
    parse,
    parse_untyped,
    same,
    show,
)


@pytest.mark.parametrize("raw", [8, "8", " 8", "08", "+8", 8.0, "8.0", "0.8e+01"])
def test_every_spelling_of_a_whole_number_gives_the_same_int(raw: object) -> None:
    assert repr(parse(raw, Type.INTEGER)) == "8"


@pytest.mark.parametrize("raw", [2.197152e07, "2.197152e+07"])
def test_helms_exponent_form_is_a_whole_number(raw: object) -> None:
    assert parse(raw, Type.INTEGER) == 21971520


@pytest.mark.parametrize("raw", [9.223372036854776e18, "9.223372036854776e+18", 9223372036854776000])
def test_the_largest_long_survives_helms_rounding(raw: object) -> None:
    assert parse(raw, Type.INTEGER) == INT64_MAX


def test_any_other_number_that_lost_digits_must_be_quoted() -> None:
    with pytest.raises(BadValueError, match="in quotes"):
        parse(float(1234567890123456789), Type.INTEGER)
    assert parse("1234567890123456789", Type.INTEGER) == 1234567890123456789
    assert parse(1e18, Type.INTEGER) == 10**18


@pytest.mark.parametrize(
    "raw", ["many", "", 1.5, True, "0x10", "1_000", "٣", "1e999999999", "1e999", float("nan"), [1], "5Mi"]
)
def test_what_is_no_whole_number_is_refused(raw: object) -> None:
    with pytest.raises(BadValueError):
        parse(raw, Type.INTEGER)


@pytest.mark.parametrize(
    ("raw", "unit", "expected"),
    [
        ("50Mi", Unit.BYTES, 50 * 2**20),
        ("1.5 GiB", Unit.BYTES, 3 * 2**29),
        ("10M", Unit.BYTES_PER_SECOND, 10**7),
        ("3d", Unit.MILLISECONDS, 259_200_000),
        ("3d", Unit.HOURS, 72),
        ("1h30m", Unit.MINUTES, 90),
        ("0.5s", Unit.MILLISECONDS, 500),
    ],
)
def test_a_suffix_is_converted_to_the_keys_unit(raw: str, unit: Unit, expected: int) -> None:
    assert parse(raw, Type.INTEGER, unit) == expected


@pytest.mark.parametrize(
    ("raw", "unit"),
    [
        ("50m", Unit.BYTES),
        ("3d", Unit.BYTES),
        ("1Gi1Mi", Unit.BYTES),
        ("5M", Unit.SECONDS),
        ("90m", Unit.HOURS),
    ],
)
def test_a_doubtful_suffix_or_a_remainder_is_refused(raw: str, unit: Unit) -> None:
    with pytest.raises(BadValueError, match=f"whole number of {unit.value}"):
        parse(raw, Type.INTEGER, unit)


@pytest.mark.parametrize(
    ("raw", "expected"), [("True", True), (" FALSE", False), ("off", False), (True, True)]
)
def test_booleans_ignore_case(raw: object, expected: bool) -> None:
    assert parse(raw, Type.BOOLEAN) is expected


@pytest.mark.parametrize("raw", [4, 1.1, False, datetime.date(2027, 1, 5)])
def test_text_that_yaml_may_have_changed_must_be_quoted(raw: object) -> None:
    with pytest.raises(BadValueError, match="put it in quotes"):
        parse(raw, Type.STRING)


@pytest.mark.parametrize("raw", ["a\x00b", "a\ud800"])
def test_text_that_no_file_can_hold_is_refused(raw: str) -> None:
    with pytest.raises(BadValueError, match="unprintable"):
        parse(raw, Type.STRING)


@pytest.mark.parametrize("raw", [["a", "b"], "a,b", " a , b,", ["a, b"], ["a", "b", "a"]])
def test_a_list_and_a_comma_string_are_the_same(raw: object) -> None:
    assert parse(raw, Type.LIST) == ("a", "b")


@pytest.mark.parametrize(("raw", "text"), [(True, "true"), (3, "3"), (2.1e7, "21000000"), (["a", 1], "a,1")])
def test_a_value_of_unknown_type_becomes_its_plain_text(raw: object, text: str) -> None:
    assert parse_untyped(raw) == text


def test_true_is_not_the_same_as_one() -> None:
    assert not same(True, 1)
    assert same(1.0, 1)


def test_a_shown_value_is_one_short_line() -> None:
    assert [show(value) for value in (None, True, ("a", "b"), "")] == ["unset", "true", "a,b", '""']
    assert "\n" not in show("a\nb")
    assert len(show("x" * 10_000)) < 250


def test_a_reference_is_seen_even_when_a_comma_splits_it() -> None:
    assert has_reference(parse("${file:/a,b:key}", Type.LIST))
    assert not has_reference("$(POD_NAME)")


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()


@given(
    st.recursive(scalars, st.lists, max_leaves=5), st.sampled_from(Type), st.none() | st.sampled_from(Unit)
)
def test_anything_is_either_refused_or_read_to_a_value_that_reads_as_itself(
    raw: object, type: Type, unit: Unit | None
) -> None:
    try:
        value = parse(raw, type, unit)
    except BadValueError:
        return
    assert same(parse(value, type, unit), value)
