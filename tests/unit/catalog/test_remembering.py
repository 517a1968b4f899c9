from unittest.mock import Mock

from brokerconfig.catalog.remembering import remembering


def test_values_that_are_only_equal_are_read_each_by_itself():
    read = remembering(lambda raw, unit: (repr(raw), unit))

    assert [read(raw, "ms")[0] for raw in (1, True, 1.0, "1", [1])] == ["1", "True", "1.0", "'1'", "[1]"]
    assert read(1, "s") == ("1", "s")


def test_only_a_short_value_is_kept():
    read = remembering(spy := Mock())

    for raw in ("3d", "3d", "x" * 100, "x" * 100):
        read(raw)

    assert spy.call_count == 3
