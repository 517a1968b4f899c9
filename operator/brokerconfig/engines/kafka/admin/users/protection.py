"""Whose access must stay as it is: the operator's, the brokers' and the super users'."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from brokerconfig.engines.acls import CLUSTER, GROUP, TOPIC, Acl
from brokerconfig.engines.kafka.admin.users.brokers import BrokerView
from brokerconfig.engines.kafka.admin.users.scram import OUR_ITERATIONS, PROBE_ITERATIONS
from brokerconfig.engines.kafka.users.authorizer import ANONYMOUS
from brokerconfig.engines.kafka.users.authorizer_keys import AuthorizerKeys
from brokerconfig.wording import some_of

SUPER_USER = "is a super user"
_DECLARE = "declare super.users in the BrokerCluster's spec.config as the brokers have it"


@dataclass(frozen=True, slots=True)
class Protection:
    keys: AuthorizerKeys
    operator: frozenset[str]
    brokers: frozenset[str]
    are_brokers_anonymous: bool
    brokers_use_scram: bool

    @classmethod
    def of(cls, views: Collection[BrokerView], keys: AuthorizerKeys, logins: Collection[str]) -> "Protection":
        """`logins` are the operator's for the nodes that are not brokers, or do not answer."""
        return cls(
            keys,
            frozenset(logins).union(*(view.operator for view in views)),
            frozenset[str]().union(*(view.brokers for view in views)),
            all(view.are_brokers_anonymous for view in views),
            any(view.brokers_use_scram for view in views),
        )

    def by_name(self, name: str) -> str:
        if name in self.operator:
            return "is the operator's own user"
        if name in self.brokers:
            return "is the brokers' own user"
        return SUPER_USER if name in self.keys.super_users else ""

    def by_hint(self, acls: Collection[Acl], login: Mapping[str, int], has_secret: bool) -> str:
        """No broker tells its own SASL login. It is not one that we have made."""
        if self.are_brokers_anonymous or {*OUR_ITERATIONS, PROBE_ITERATIONS} & set(login.values()):
            return ""
        on_cluster = {acl.operation for acl in acls if acl.resource == CLUSTER and acl.allows}
        if "ClusterAction" in on_cluster or ("All" in on_cluster and not has_secret):
            return "has ClusterAction, so it may be the brokers' own user"
        if login and not acls and self.brokers_use_scram and self.keys.hides_super_users:
            return f"may be the brokers' own user, since it has a login and no ACL (if not, {_DECLARE})"
        return ""

    def shut_out_by(self, acl: Acl, is_operator_super: bool) -> str:
        """For an ACL that is its resource's first, on a cluster that is open by default."""
        fix = "add it to super.users" + (
            f"; if it is there, {_DECLARE}" if self.keys.hides_super_users else ""
        )
        if acl.resource in (TOPIC, GROUP, CLUSTER) and not is_operator_super:
            who = some_of(f"User:{name}" for name in sorted(self.operator)) or "its user"
            return f"the operator ({who}) would lose its access to {acl.target}; {fix}"
        if acl.resource != CLUSTER:
            return ""
        if not self.are_brokers_anonymous:
            return (
                "the brokers would lose ClusterAction unless their user is a super user, and they do not "
                "tell who that is; grant it ClusterAction with kafka-acls.sh first"
            )
        if ANONYMOUS not in self.keys.sure_super_users:
            return f"the brokers (User:{ANONYMOUS}) would lose ClusterAction; {fix}"
        return ""
