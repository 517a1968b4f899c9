"""The authorizer's two keys. A broker tells that they are set, but not to what, so the spec must."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from brokerconfig.catalog.values import has_reference, to_text
from brokerconfig.engines.kafka.config.traits import SUPER_USERS
from brokerconfig.engines.nodes import Values

OPEN_BY_DEFAULT = "allow.everyone.if.no.acl.found"


@dataclass(frozen=True, slots=True)
class BrokerKeys:
    shown: Values
    """Empty if the broker hides them all."""
    hidden: Collection[str] = ()
    """The keys that are set to a value which it does not tell."""
    declared: Sequence[Values] = ()
    """The configurations that it may be running."""

    def possible(self, key: str) -> list[str] | None:
        """None if nothing tells. A key that is not set is empty."""
        if self.shown and key not in self.hidden:
            return [to_text(self.shown.get(key, ""))]
        values = [config[key] for config in self.declared if key in config]
        return list(map(to_text, values)) if values and not any(map(has_reference, values)) else None


@dataclass(frozen=True, slots=True)
class AuthorizerKeys:
    is_open: bool | None = False
    """On any broker. None if it is hidden."""
    super_users: frozenset[str] = frozenset()
    """Those that any node has, or is about to get."""
    sure_super_users: frozenset[str] = frozenset()
    """Those that every broker has."""
    hides_super_users: bool = False

    @classmethod
    def of(cls, brokers: Collection[BrokerKeys], declared: Collection[Values]) -> "AuthorizerKeys":
        """`declared` also has the configurations of the controllers."""
        switches = [broker.possible(OPEN_BY_DEFAULT) for broker in brokers]
        is_open = any(text.strip().lower() == "true" for texts in switches for text in texts or ())
        lists = [broker.possible(SUPER_USERS) for broker in brokers]
        running = [_users(text) for texts in lists for text in texts or [""]]
        return cls(
            is_open or (None if None in switches else False),
            declared_super_users(declared).union(*running),
            frozenset.intersection(*running) if running else frozenset(),
            hides_super_users=None in lists,
        )


def declared_super_users(configs: Collection[Values]) -> frozenset[str]:
    """Also those after a comma: the brokers' own file, which we cannot read, may have the semicolon."""
    texts = [to_text(config.get(SUPER_USERS, "")) for config in configs]
    return _users(";".join([*texts, *(re.sub(r",\s*(?=User:)", ";", text) for text in texts)]))


def _users(text: str) -> frozenset[str]:
    items = (item.strip().partition(":") for item in text.split(";"))
    return frozenset(name for kind, _, name in items if kind == "User")
