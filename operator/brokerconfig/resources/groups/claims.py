"""What each BrokerUser says about consumer groups, and which one owns a group's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.user import UserManifest
from brokerconfig.engines.acls import GROUP, Acl
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.users import UserRules
from brokerconfig.resources.claims import Claim, Claims
from brokerconfig.resources.grants import Grant, Labels, matches
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.tenants import most_users
from brokerconfig.resources.users.user_set import UserSet
from brokerconfig.resources.users.users import User, grant_for, read_user


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupUser(Claim):
    """A BrokerUser, as far as groups are concerned."""

    declared: Mapping[str, Values] = field(default_factory=dict)
    """Each group in `spec.groups`, with its keys."""
    consumed: Sequence[str] = ()
    """The groups in `spec.consumes`: names, or prefixes that end in *."""
    grant: Grant | None = None
    """None in the cluster's own namespace."""
    is_held: bool = False
    """It gets nothing new. The kind `users` says why."""
    retry_request: str = ""
    counted: User | None = None
    """Set if `limits.users` binds its namespace."""

    @property
    def names(self) -> Sequence[str]:
        return tuple(self.declared)

    @property
    def namespace(self) -> str:
        return self.id.partition("/")[0]

    def may_keep(self, group: str) -> bool:
        """True also while its grant is not known."""
        grant = self.grant
        return grant is None or not grant.is_certain or any(matches(group, glob) for glob in grant.groups)

    def sees_group(self, group: str, rules: UserRules) -> bool:
        if self.grant is None:
            return True
        is_given = self.grant.is_certain and self.may_keep(group)
        return is_given and not rules.check_tenant(Acl(GROUP, group, False, rules.consume))

    def sees_queue(self, queue: str) -> bool:
        grant = self.grant
        return grant is None or any(matches(queue, glob) for glob in (*grant.queues, *grant.consume))


class GroupUsers(Claims[GroupUser]):
    def __init__(self) -> None:
        super().__init__()
        self.unreported: set[str] = set()
        """The users whose reports may be out of date."""
        self.counted = UserSet()

    def put(self, id: str, claim: GroupUser | None) -> None:
        super().put(id, claim)
        self.counted.put(id, claim.counted if claim else None)
        self.unreported.add(id)

    def all(self) -> Sequence[GroupUser]:
        return list(self._by_id.values())


def read_groups(manifest: UserManifest, context: UserContext, labels: Labels | None) -> GroupUser:
    """Most users declare no group, and those are spared the reading of their whole spec."""
    declared: dict[str, Values] = {group["name"]: {} for group in manifest.spec.get("groups") or ()}
    grant = grant_for(manifest, context, labels)
    is_counted = grant is not None and most_users(grant) is not None
    user = read_user(manifest, context, labels) if declared or is_counted else None
    consumed = (item.get("group") for item in manifest.spec.get("consumes") or ())
    return GroupUser(
        id=manifest.id,
        uid=manifest.uid,
        generation=manifest.generation,
        created=manifest.created,
        deleting=False,
        has_finalizer=False,
        declared={**declared, **user.groups} if user else {},
        consumed=tuple(dict.fromkeys(filter(None, consumed))),
        grant=grant,
        is_held=bool(user and user.obstacle),
        counted=user if is_counted else None,
        retry_request=manifest.retry_request,
    )


def choose_owner(group: str, claimants: Sequence[GroupUser], recorded: str) -> GroupUser | None:
    """The cluster's namespace comes before any tenant, then the recorded owner, then the oldest object.

    A held user stays the owner while its grant covers the group, and never becomes one.
    """
    candidates = (
        user
        for user in claimants
        if (user.id == recorded and user.may_keep(group) if user.is_held else user.declared[group])
    )
    return min(
        candidates,
        key=lambda user: (user.grant is not None, user.id != recorded, user.created, user.id),
        default=None,
    )
