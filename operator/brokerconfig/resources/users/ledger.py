"""A user's entry in the ledger `<cluster>-state-users`. It holds no password."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from brokerconfig.catalog.values import Value
from brokerconfig.engines.acls import Acl
from brokerconfig.state.ledger import Contest, contests_from_json

USERS = "users"
PASSWORD = "password"


class Item(NamedTuple):
    """One thing that a login has on the brokers."""

    login: str
    what: Acl | str
    """An ACL, PASSWORD, or the key of a quota. That of a quota for one client id follows `clientId=NAME&`."""

    def __str__(self) -> str:
        return f"the ACL {self.what} of {self.login}" if self.is_acl else f"the {self.what} of {self.login}"

    @property
    def is_acl(self) -> bool:
        return isinstance(self.what, Acl)

    @property
    def is_quota(self) -> bool:
        return not self.is_acl and self.what != PASSWORD


class UserEntry(NamedTuple):
    owner: str = ""
    """The BrokerUser that has both logins. Empty for an External principal."""
    current: str = ""
    """The login that the Secret was last seen to hold. It counts once the Secret is lost."""
    since: int = 0
    """When the Secret got that login, in seconds since 1970."""
    granted: Mapping[str, frozenset[Acl]] = MappingProxyType({})
    """By BrokerUser: the rights that it was given."""
    made: Mapping[Item, Value | None] = MappingProxyType({})
    """All that we may remove, each with its wanted value once the brokers were seen to hold it."""
    contests: Mapping[str, Contest] = MappingProxyType({})
    pending: str = ""
    """The login that is being made for the Secret. While the Secret has another, no client uses it."""
    uid: str = ""
    """The owner's. Another object of the same name inherits no password."""
    secret_version: str = ""
    """A password that differs after the Secret has changed is an edit, and not drift."""

    @classmethod
    def from_json(cls, stored: Any) -> "UserEntry":
        return cls(
            stored["owner"],
            stored["current"],
            stored["since"],
            {id: frozenset(Acl(*acl) for acl in acls) for id, acls in stored["granted"].items()},
            {
                Item(login, what if isinstance(what, str) else Acl(*what)): value
                for login, what, value in stored["made"]
            },
            contests_from_json(stored["contests"]),
            stored["pending"],
            stored["uid"],
            stored["secret_version"],
        )

    def to_json(self) -> object:
        granted = {id: sorted(acls) for id, acls in self.granted.items()}
        made = [(*item, value) for item, value in self.made.items()]
        return self._asdict() | {"granted": granted, "made": made}

    def must_precede_acting(self, stored: "UserEntry") -> bool:
        return (
            self.owner not in ("", stored.owner)
            or self.pending not in ("", stored.pending)
            or any(id not in stored.granted or acls - stored.granted[id] for id, acls in self.granted.items())
            or any(
                item not in stored.made or (value is None and stored.made[item] is not None)
                for item, value in self.made.items()
            )
        )

    def on_new_cluster(self) -> "UserEntry":
        return UserEntry()

    def has_login(self, login: str) -> bool:
        return Item(login, PASSWORD) in self.made
