"""What differs between the two brokers, short of their protocol."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq import cautions
from brokerconfig.engines.rocketmq.config import (
    catalogs,
    common_rules,
    facts,
    java_file,
    rust_file,
    rust_rules,
    serving_rules,
    traits,
)
from brokerconfig.engines.rocketmq.roles import CONTROLLER
from brokerconfig.engines.settings import Settings

Rules = Callable[[Catalog, Values], list[Finding]]


class Syntax(Protocol):
    def render(self, catalog: Catalog, values: Values) -> str: ...

    def parse(self, catalog: Catalog, text: str, prefix: str = "") -> dict[str, Value]: ...

    def reported(self, catalog: Catalog, texts: Mapping[str, str], prefix: str = "") -> dict[str, Value]: ...

    def unreported(self, catalog: Catalog) -> frozenset[str]: ...


@dataclass(frozen=True, slots=True)
class Flavour:
    name: str
    language: str
    suffix: str
    versions: tuple[str, ...]
    catalog: Callable[[str], Catalog]
    syntax: Syntax
    check: Rules
    """What it does not start with. These rules take a name server's file too."""
    outages: Rules
    """What it starts with, and cannot serve on."""
    warnings: Rules
    live_error: str = ""
    obeys_mixed_switch: bool = False
    """It refuses a MIXED topic unless `enableMixedMessageType` is on. Rust has the key, and ignores it."""

    def of_role(self, role: str) -> "Flavour":
        """The controller is Apache's, whichever brokers it leads."""
        return JAVA if role == CONTROLLER else self


def _all_of(*rules: Callable[[Settings], Iterable[Finding]]) -> Rules:
    return lambda catalog, values: [found for rule in rules for found in rule(Settings(catalog, values))]


RUST = Flavour(
    name="rocketmq-rust",
    language="rust",
    suffix="toml",
    versions=facts.RUST_VERSIONS,
    catalog=catalogs.rust_catalog,
    syntax=rust_file,
    check=_all_of(*common_rules.ALL, *rust_rules.ALL),
    outages=_all_of(*serving_rules.RUST),
    warnings=_all_of(*cautions.RUST),
)
JAVA = Flavour(
    name="rocketmq",
    language="java",
    suffix="properties",
    versions=facts.JAVA_VERSIONS,
    catalog=catalogs.java_catalog,
    syntax=java_file,
    check=_all_of(*common_rules.ALL, common_rules.java_name_servers),
    outages=_all_of(*serving_rules.JAVA),
    warnings=_all_of(*cautions.JAVA),
    live_error=traits.LIVE_ERROR,
    obeys_mixed_switch=True,
)
