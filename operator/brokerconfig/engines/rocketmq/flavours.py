"""What differs between the two brokers, short of their protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.config import catalogs, facts, java_file, rules, rust_file, traits
from brokerconfig.engines.rocketmq.roles import CONTROLLER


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
    check: rules.Rules
    """What it does not start with."""
    outages: rules.Rules
    """What it starts with, and cannot serve on."""
    warnings: rules.Rules
    live_error: str = ""
    obeys_mixed_switch: bool = False
    """It refuses a MIXED topic unless `enableMixedMessageType` is on. Rust has the key, and ignores it."""

    def of_role(self, role: str) -> "Flavour":
        """The controller is Apache's, whichever brokers it leads."""
        return JAVA if role == CONTROLLER else self


RUST = Flavour(
    "rocketmq-rust",
    "rust",
    "toml",
    facts.RUST_VERSIONS,
    catalogs.rust_catalog,
    rust_file,
    rules.check_rust,
    rules.outages_rust,
    rules.warnings_rust,
)
JAVA = Flavour(
    "rocketmq",
    "java",
    "properties",
    facts.JAVA_VERSIONS,
    catalogs.java_catalog,
    java_file,
    rules.check_java,
    rules.outages_java,
    rules.warnings_java,
    live_error=traits.LIVE_ERROR,
    obeys_mixed_switch=True,
)
