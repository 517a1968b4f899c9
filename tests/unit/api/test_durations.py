import pytest

from brokerconfig.api.durations import parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("0s", 0), ("500ms", 0.5), ("1h30m", 5400), ("1.5h", 5400), ("2d", 172800)],
)
def test_a_duration_is_read(text, seconds):
    assert parse_duration(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["", "10", "-1s", "1 h", "soon", "1s" * 100, "9" * 30 + "d"])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="such as 30s"):
        parse_duration(text)
