"""One user's ACLs, and who may read or write one queue."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.api.conditions import is_observed
from brokerconfig.api.status import Reason
from brokerconfig.api.user import UserManifest
from brokerconfig.engines.acls import EVERYONE, TOPIC, Acl
from brokerconfig.engines.users import UserRules
from brokerconfig.plans.accounts import foreign_acls
from brokerconfig.plans.declared_users import DeclaredUsers
from brokerconfig.plans.users import settled_entry
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.resources.users.users import User
from brokerconfig.wording import some_of

_OTHERS = "someone else"
_NOT_IN_STATUSES = (
    "this is what BrokerUsers declare, with the ACLs by others that their statuses list; super users, and "
    "principals with no BrokerUser, do not show. --bootstrap asks the brokers"
)
_NOT_ON_BROKERS = "a super user needs no ACL, and shows only if it has a login or an ACL"


@dataclass(frozen=True, slots=True)
class Right:
    acl: Acl
    source: str = ""
    """The BrokerUser that asks for it, or who else made it. Empty if that is not known."""
    field: str = ""
    state: str = ""
    """Why it is not in force, or is not made."""
    counts: bool = True


@dataclass(frozen=True, slots=True)
class QueueUser:
    username: str
    reads: bool
    writes: bool
    rights: Sequence[Right]
    """Those that reach the queue."""
    remark: str = ""


@dataclass(slots=True)
class Access:
    """Every principal's rights, as far as they can be seen."""

    rules: UserRules
    rights: dict[str, list[Right]] = field(default_factory=dict)
    protected: Mapping[str, str] = field(default_factory=dict)
    """Why each of these principals is special to the brokers."""
    unenforced: str = ""
    is_open_by_default: bool = False
    notes: list[str] = field(default_factory=list)

    def users_of(self, queue: str) -> Iterator[QueueUser]:
        shared = self._reaching(EVERYONE, queue)
        for username in sorted({*self.rights, *self.protected}):
            own, remark = self._reaching(username, queue), self.protected.get(username, "")
            acls = [right.acl for right in (*own, *shared) if right.counts]
            reads, writes = (
                self.rules.allows(acls, operation, TOPIC, queue)
                for operation in (self.rules.consume, self.rules.produce)
            )
            if own or remark:
                yield QueueUser(username, reads, writes, own, remark)

    def verdict_on(self, queue: str) -> str:
        """Why clients may use the queue whatever their ACLs say, if they may."""
        if self.unenforced:
            return f"every client may read and write it: {self.unenforced}"
        has_acl = any(right.counts for name in self.rights for right in self._reaching(name, queue))
        if self.is_open_by_default and not has_acl:
            return "no ACL that shows here is on it, and this cluster may open such a queue to every client"
        return ""

    def _reaching(self, username: str, queue: str) -> list[Right]:
        return [right for right in self.rights.get(username, ()) if right.acl.reaches(TOPIC, queue)]


def declared_access(declared: DeclaredUsers, now: datetime) -> Access:
    """By the BrokerUsers and their statuses."""
    rules, security = declared.setting.context.rules, declared.setting.enforcement.security
    assert rules
    access = Access(rules, {}, {}, security.unenforced, security.is_open_by_default, [_NOT_IN_STATUSES])
    for username in declared.users.names:
        claimants = declared.users.claimants(username)
        granted = settled_entry(declared, username, now, later=claimants).granted
        rights = access.rights[username] = []
        for user in claimants:
            rights += _declared(user, declared.manifests[user.id], granted.get(user.id, frozenset()))
        foreign = {acl for user in claimants for acl in foreign_acls(user)}
        rights += (Right(acl, _OTHERS) for acl in sorted(foreign))
    for manifest in declared.manifests.values():
        # Only the operator has asked an external cluster's brokers.
        if manifest.condition("Stalled").get("reason") == Reason.NOT_ENFORCED and not access.unenforced:
            access.unenforced = f"BrokerUser {manifest.id} is stalled with {Reason.NOT_ENFORCED}"
    if stalled := some_of(found.id for found in declared.manifests.values() if found.is_true("Stalled")):
        access.notes.append(
            f"a stalled BrokerUser may lack ACLs, or have those of an earlier spec: {stalled}"
        )
    return access


def _declared(user: User, manifest: UserManifest, granted: frozenset[Acl]) -> Iterator[Right]:
    reason = manifest.condition("Applied").get("reason") if is_observed(manifest) else None
    reason = reason or "not seen yet"
    for acl, path in user.acls.items():
        wide = next((wide for wide in sorted(granted) if wide.implies(acl)), None)
        if acl in granted:
            state = "" if reason == "Applied" else reason
        elif manifest.status.get("lockOut"):
            state = f"may be held: {reason}"
        else:
            state = f"implied by {wide.target}" if wide else f"not granted: {reason}"
        yield Right(acl, f"BrokerUser/{user.id}", path, state, acl in granted or wide is not None)


async def running_access(
    running: RunningCluster, spec: ClusterSpec, rules: UserRules, username: str | None
) -> Access:
    """Of one principal, or of all. `running` has observed the cluster."""
    security = await running.security(spec)
    access = Access(rules, {}, {}, security.unenforced, security.is_open_by_default, [_NOT_ON_BROKERS])
    found = await running.principals([username] if username else await running.principal_names())
    access.protected = {name: principal.protected for name, principal in found.items() if principal.protected}
    for name, principal in found.items():
        partial = principal.partial_acls
        access.rights[name] = [
            Right(acl, state="not on every broker" if acl in partial else "")
            for acl in sorted(principal.acls)
        ]
    return access
