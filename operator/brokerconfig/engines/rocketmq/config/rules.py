"""The rules between a broker's keys: what keeps it from starting or serving, and what is unlikely."""

from collections.abc import Callable, Iterable

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.config import cautions, common_rules, rust_rules, serving_rules
from brokerconfig.engines.settings import Settings

Rules = Callable[[Catalog, Values], list[Finding]]
_Rule = Callable[[Settings], Iterable[Finding]]


def _all_of(*rules: _Rule) -> Rules:
    return lambda catalog, values: [found for rule in rules for found in rule(Settings(catalog, values))]


# These two take a name server's file too.
check_rust = _all_of(*common_rules.ALL, *rust_rules.ALL)
check_java = _all_of(*common_rules.ALL, *common_rules.JAVA_ONLY)
outages_rust = _all_of(*serving_rules.RUST)
outages_java = _all_of(*serving_rules.JAVA)
warnings_rust = _all_of(*cautions.RUST)
warnings_java = _all_of(*cautions.JAVA)
