"""A typed view of one node's or one topic's values, for the rules."""

from collections.abc import Mapping
from dataclasses import dataclass

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Type, Value, show
from brokerconfig.catalog.values import parse as parse_value


@dataclass(frozen=True, slots=True)
class KafkaSettings:
    catalog: Catalog
    given: Mapping[str, Value]

    def get(self, name: str) -> Value | None:
        return self.catalog.effective(name, self.given)

    def number(self, name: str) -> int:
        value = self.get(name)
        assert isinstance(value, int), name
        return value

    def items(self, name: str) -> tuple[str, ...]:
        value = self.get(name)
        items = () if value is None else parse_value(value, Type.LIST)
        assert isinstance(items, tuple)
        return items

    def cite(self, name: str) -> str:
        """The key with its value. A default is marked, because nobody will find it in a spec."""
        return f"{name} ({show(self.get(name))}{'' if name in self.given else ' by default'})"

    def has(self, *names: str) -> bool:
        """Whether this version has all of the keys."""
        return all(self.catalog.find(name) for name in names)


def fault(message: str, *keys: str) -> Finding:
    return Finding("", message, keys)
