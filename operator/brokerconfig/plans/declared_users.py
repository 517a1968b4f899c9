"""A cluster's BrokerUsers on one side of an edit, as the reconciler would read them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import UserManifest
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.merging import flatten
from brokerconfig.engines.users import ASSUMED_SECURITY
from brokerconfig.plans.accounts import ASSUMED_PASSWORD
from brokerconfig.resources.grants import Labels
from brokerconfig.resources.users.accounts import Enforcement
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.plan import Planner
from brokerconfig.resources.users.quotas import ceilings
from brokerconfig.resources.users.user_set import UserSet
from brokerconfig.resources.users.users import User, read_user


class UserSetting(NamedTuple):
    """What the cluster's specs mean for each of its users."""

    context: UserContext
    enforcement: Enforcement

    @classmethod
    def of(cls, cluster: Cluster, desired: Desired) -> "UserSetting":
        context, security = replace(UserContext.of(cluster), override_quotas=desired.quotas), ASSUMED_SECURITY
        if context.rules:
            configs = [wanted.values for wanted in desired.brokers.values()] or [flatten(cluster.layers)]
            security = context.rules.declared_security(configs)
        # An external cluster's spec need not declare the keys that its brokers run.
        if cluster.is_external:
            security = replace(
                ASSUMED_SECURITY,
                is_open_by_default=security.is_open_by_default,
                super_users=security.super_users,
            )
        return cls(context, Enforcement(security, quota_ceilings=ceilings(desired.quotas)))

    def read(self, manifest: UserManifest, labels: Labels | None) -> User:
        """A namespace whose labels are not known is taken to have all that it could be granted."""
        user = read_user(manifest, self.context, labels)
        if user.grant and labels is None and self.context.has_sound_grants:
            return replace(user, grant=replace(user.grant, is_certain=True))
        return user


@dataclass(frozen=True, slots=True)
class DeclaredUsers:
    setting: UserSetting
    manifests: Mapping[str, UserManifest]
    users: UserSet
    over_limit: set[str]
    secret_rivals: Mapping[str, Problem]
    """By id: why the user cannot have its Secret."""

    @classmethod
    def of(
        cls,
        setting: UserSetting,
        manifests: Iterable[UserManifest],
        labels_of: Callable[[str], Labels | None],
        strangers: Sequence[UserManifest] = (),
    ) -> "DeclaredUsers":
        """`strangers` are users of other clusters, which may want the same Secrets."""
        # What has not been applied yet is the youngest, and is applied in the order given.
        by_id = {
            manifest.id: manifest if manifest.created else replace(manifest, created=f"~{place:09}")
            for place, manifest in enumerate(manifests)
            if not manifest.deleting
        }
        labels = {namespace: labels_of(namespace) for namespace in {one.namespace for one in by_id.values()}}
        users = UserSet(setting.read(manifest, labels[manifest.namespace]) for manifest in by_id.values())
        over_limit = users.over_limit(labels, lambda user: user.was_owner)
        return cls(setting, by_id, users, over_limit, _secret_rivals([*strangers, *by_id.values()]))

    def planner(self, now: datetime) -> Planner:
        """It holds no first ACL, since only the brokers know which one is."""
        return Planner(self.setting.context, now, lambda: ASSUMED_PASSWORD, self.over_limit, {})


def may_hold(manifest: UserManifest) -> bool:
    """False if its status shows that it has got nothing. One with no status yet is about to."""
    return bool(manifest.status.get("username") or not manifest.status.get("conditions"))


def _secret_rivals(manifests: Sequence[UserManifest]) -> dict[str, Problem]:
    def rank(user: UserManifest) -> tuple[bool, bool, str]:
        return user.status.get("secretName") != user.secret_name, not may_hold(user), user.created or "~"

    holders, rivals = dict[tuple[str, str], UserManifest](), {}
    for user in sorted((user for user in manifests if user.has_password), key=rank):
        if (holder := holders.setdefault((user.namespace, user.secret_name), user)) is not user:
            message = (
                f"BrokerUser {holder.id} has the Secret {user.secret_name}; name another in spec.secretName"
            )
            rivals[user.id] = Problem(Reason.CONFLICT, message)
    return rivals
