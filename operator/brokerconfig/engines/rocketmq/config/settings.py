"""A typed view of one broker's values, for the rules."""

from collections.abc import Mapping
from dataclasses import dataclass

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value, show


@dataclass(frozen=True, slots=True)
class RocketMQSettings:
    catalog: Catalog
    given: Mapping[str, Value]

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

    def cite(self, name: str) -> str:
        """The key with its value. A default is marked, because nobody will find it in a spec."""
        return f"{name} ({show(self.get(name))}{'' if name in self.given else ' by default'})"


def finding(message: str, *keys: str) -> Finding:
    return Finding("", message, keys)
