"""What was read about one username, from the brokers and from Kubernetes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from brokerconfig.api.problems import Problem
from brokerconfig.engines.acls import Acl
from brokerconfig.engines.users import Login, Principal, Security
from brokerconfig.resources.controller.drift import UNSETTLED
from brokerconfig.resources.users.ledger import PASSWORD, Item, UserEntry
from brokerconfig.resources.users.secrets import Body

PARTIAL = "on some brokers only"
_OF_LOGINS = {Login.MATCHES: True, Login.DIFFERS: "another password"}


@dataclass(frozen=True, slots=True)
class Enforcement:
    """What holds for all of a cluster's users."""

    security: Security
    authorities: str = ""
    """PEM, for the clients to trust."""
    quota_ceilings: Mapping[str, float] = field(default_factory=dict)
    """By key: the lowest of the default quotas, which a user's own would beat."""
    quota_problem: Problem | None = None
    """Why quotas cannot be read."""


@dataclass(frozen=True, slots=True)
class Account:
    enforcement: Enforcement
    principals: Mapping[str, Principal]
    """Both logins."""
    quotas: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By login."""
    secrets: Mapping[str, Body | Problem | None] = field(default_factory=dict, repr=False)
    """By the id of each BrokerUser that asks for a password."""

    @property
    def unseen(self) -> str:
        """Why what `running` says may not hold for every broker."""
        return next((principal.unseen for principal in self.principals.values() if principal.unseen), "")

    def running(self, item: Item) -> object:
        """True for an ACL, or a Secret's password, that every broker has. None for what no broker has."""
        principal = self.principals[item.login]
        if isinstance(item.what, Acl):
            return PARTIAL if item.what in principal.partial_acls else item.what in principal.acls or None
        if item.what == PASSWORD:
            return PARTIAL if principal.is_partial_login else _OF_LOGINS.get(principal.login)
        quota = self.quotas.get(item.login, {}).get(item.what)
        return UNSETTLED if quota is not None and math.isnan(quota) else quota

    def can_read(self, item: Item) -> bool:
        if item.is_acl:
            return self.enforcement.security.stores_acls
        return not (item.is_quota and self.enforcement.quota_problem)

    def others_acls(self, login: str, entry: UserEntry) -> frozenset[Acl]:
        return frozenset(acl for acl in self.principals[login].acls if Item(login, acl) not in entry.made)

    def others_quotas(self, login: str, entry: UserEntry) -> Mapping[str, float]:
        quotas = self.quotas.get(login, {}).items()
        return {key: value for key, value in quotas if Item(login, key) not in entry.made}
