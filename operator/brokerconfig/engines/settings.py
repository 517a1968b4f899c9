"""A typed view of one node's or one queue's values, for the rules between keys."""

from collections.abc import Iterator
from dataclasses import dataclass

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value, parse_list, show
from brokerconfig.engines.nodes import Values


@dataclass(frozen=True, slots=True)
class Settings:
    catalog: Catalog
    given: Values

    def get(self, name: str) -> Value | None:
        return self.catalog.effective(name, self.given)

    def on(self, name: str) -> bool:
        return self.get(name) is True

    def number(self, name: str) -> int:
        value = self.get(name)
        assert isinstance(value, int), name
        return value

    def text(self, name: str) -> str:
        return str(self.get(name) or "")

    def items(self, name: str) -> tuple[str, ...]:
        return () if (value := self.get(name)) is None else parse_list(value)

    def cite(self, name: str) -> str:
        """The key with its value. A default is marked, because nobody will find it in a spec."""
        return f"{name} ({show(self.get(name))}{'' if name in self.given else ' by default'})"

    def has(self, *names: str) -> bool:
        """Whether this version has all of the keys."""
        return all(self.catalog.find(name) for name in names)

    def check_order(
        self, low: str, high: str, why: str = "", strict: bool = False, causes: tuple[str, ...] = ()
    ) -> Iterator[Finding]:
        """`causes` are the keys that make the rule apply."""
        lower, higher = self.number(low), self.number(high)
        if lower > higher or (strict and lower == higher):
            rule = f"{self.cite(low)} must {'be less than' if strict else 'not exceed'} {self.cite(high)}"
            rule += f", {why}" if why else ""
            yield finding(f"{rule}; lower the first or raise the second", low, high, *causes)
