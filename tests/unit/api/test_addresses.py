import pytest

from brokerconfig.api.addresses import parse_addresses


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (" Kafka-1.Example.com:9093\n", ["kafka-1.example.com:9093"]),
        ("a:1, b:2;c:3;", ["a:1", "b:2", "c:3"]),
        ("[FD00::1]:9092", ["[fd00::1]:9092"]),
        ("kafka_1.:65535", ["kafka_1.:65535"]),
    ],
)
def test_addresses_as_people_write_them(text, read):
    assert list(map(str, parse_addresses(text, 9092))) == read


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("", "is empty"),
        ("kafka", "as in kafka:9092"),
        ("kafka:0", "from 1 to 65535"),
        ("kafka:65536", "from 1 to 65535"),
        ("SASL_SSL://kafka:9092", "begins with SASL_SSL://"),
        ("fd00::1:9092", "[fd00::1]:9092"),
        ("kafka..example.com:9092", "is not an address"),
        ("kafka:9092/path", "is not an address"),
        ("[::g]:9092", "is not an address"),
    ],
)
def test_a_wrong_address_is_told_its_fix(text, fix):
    with pytest.raises(ValueError) as raised:
        parse_addresses(text, 9092)
    assert fix in str(raised.value)


def test_a_login_in_an_address_is_not_quoted():
    with pytest.raises(ValueError, match="has a login in it") as raised:
        parse_addresses("kafka://me:hunter2@kafka:9092", 9092)
    assert "hunter2" not in str(raised.value)
