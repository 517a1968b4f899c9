"""The rules between a broker's keys: what keeps it from starting or serving, and what is unlikely."""

from collections.abc import Callable, Iterable, Mapping

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.rocketmq.config import cautions, common_rules, rust_rules, serving_rules
from brokerconfig.engines.rocketmq.config.settings import RocketMQSettings

_Rule = Callable[[RocketMQSettings], Iterable[Finding]]


def check_rust(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    """For a broker's file or a name server's."""
    return _findings(RocketMQSettings(catalog, values), *common_rules.ALL, *rust_rules.ALL)


def check_java(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    return _findings(RocketMQSettings(catalog, values), *common_rules.ALL, *common_rules.JAVA_ONLY)


def outages_rust(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    return _findings(RocketMQSettings(catalog, values), *serving_rules.RUST)


def outages_java(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    return _findings(RocketMQSettings(catalog, values), *serving_rules.JAVA)


def warnings_rust(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    return _findings(RocketMQSettings(catalog, values), *cautions.RUST)


def warnings_java(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    return _findings(RocketMQSettings(catalog, values), *cautions.JAVA)


def _findings(broker: RocketMQSettings, *rules: _Rule) -> list[Finding]:
    return [found for rule in rules for found in rule(broker)]
