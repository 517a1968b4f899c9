import pytest
from hypothesis import given
from hypothesis import strategies as st

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.kafka.files import from_text
from brokerconfig.engines.properties import parse, render


def test_the_file_is_sorted_and_canonical() -> None:
    assert render({"c": ("x", "y"), "b": True, "a": 8, "d": "A://h:1"}) == "a=8\nb=true\nc=x,y\nd=A://h:1\n"


def test_a_value_cannot_add_a_line() -> None:
    assert render({"a": "x\nnode.id=9\\"}) == "a=x\\nnode.id=9\\\\\n"


def test_text_beyond_ascii_is_escaped_as_utf_16() -> None:
    assert render({"a": "é🙂"}) == "a=\\u00e9\\ud83d\\ude42\n"


@given(st.dictionaries(st.text(), st.text()))
def test_what_is_rendered_parses_back(values: dict[str, str]) -> None:
    text = render(values)
    assert text.isascii()
    assert parse(text) == values


def test_a_file_written_by_hand_is_read_as_java_reads_it() -> None:
    text = "# note \\\n! note\n  a = 1\r\nb: x,\\\n    y\nc 3\nd\na=2"
    assert parse(text) == {"a": "2", "b": "x,y", "c": "3", "d": ""}


def test_a_broken_escape_is_refused() -> None:
    with pytest.raises(ValueError, match="four hex digits"):
        parse(r"log.dirs=C:\users")


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("log.cleaner.io.max.bytes.per.second", "1.024E8", 102_400_000.0),
        ("num.io.threads", " 8", 8),
        ("num.io.threads", "0", 0),
        ("log.preallocate", "TRUE", True),
        ("log.cleanup.policy", "compact, delete", ("compact", "delete")),
        ("log.cleanup.policy", "", ()),
        ("log.retention.ms", "3d", "3d"),
        ("log.preallocate", "yes", "yes"),
    ],
)
def test_a_brokers_text_is_typed_where_kafka_could_type_it(name: str, text: str, value: Value) -> None:
    key = broker_catalog("4.3").find(name)
    assert key is not None
    assert same(from_text(key, text), value)
