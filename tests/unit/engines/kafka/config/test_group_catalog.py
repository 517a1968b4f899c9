import pytest

from brokerconfig.catalog.reading import read_config
from brokerconfig.engines.kafka.config.catalogs import group_catalog

RESET = "share.auto.offset.reset"


@pytest.mark.parametrize(
    ("version", "config", "fix"),
    [
        ("3.9", {"consumer.session.timeout.ms": 50_000}, "needs Kafka 4.0"),
        ("3.9", {"anything": 1}, "only since Kafka 4.0"),
        ("4.0", {"share.isolation.level": "read_committed"}, "needs Kafka 4.1"),
        ("4.3", {"session.timeout.ms": 50_000}, "consumer.session.timeout.ms takes its place"),
        ("4.3", {"group.share.session.timeout.ms": 50_000}, "did you mean share.session.timeout.ms?"),
        ("4.3", {"share.record.lock.duration.ms": 10}, "at least 1000"),
        ("4.3", {RESET: "by_duration:12h"}, "such as by_duration:PT12H"),
        ("4.3", {RESET: "by_duration:PT"}, "such as by_duration:PT12H"),
    ],
)
def test_a_wrong_key_or_value_is_refused_with_the_fix(version, config, fix):
    (fault,) = read_config(group_catalog(version), config, "config").faults
    assert fix in fault.message


def test_values_are_typed_and_take_units():
    config = {"consumer.session.timeout.ms": "50s", RESET: "by_duration:P1DT2.5S"}
    reading = read_config(group_catalog("4.3"), config, "config")
    assert (reading.faults, reading.values) == ([], {**config, "consumer.session.timeout.ms": 50_000})
