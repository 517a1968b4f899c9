"""Which of the BrokerUsers that name one user are in force, and what keeps the others from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.acls import TOPIC
from brokerconfig.engines.users import Login
from brokerconfig.resources.users import secrets, tenants
from brokerconfig.resources.users.accounts import Account
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.ledger import PASSWORD, Item, UserEntry
from brokerconfig.resources.users.users import User, logins_of


@dataclass(slots=True)
class Ownership:
    entry: UserEntry
    """With the logins that a new owner takes over."""
    holders: list[User] = field(default_factory=list)
    """Those that are in force, and those with an obstacle that keep what they were given."""
    obstacles: dict[str, Problem] = field(default_factory=dict)
    owner: User | None = None
    """The holder that has the logins."""
    protected: str = ""
    """Why nothing may be taken from this user."""


def decide(
    context: UserContext,
    name: str,
    claimants: Sequence[User],
    entry: UserEntry,
    account: Account,
    over_limit: Collection[str],
) -> Ownership:
    logins = logins_of(name) if entry.owner or any(user.has_password for user in claimants) else (name,)
    protected = (f"{login} {why}" for login in logins if (why := account.principals[login].protected))
    result = Ownership(entry, protected=next(protected, ""))
    for user in sorted(claimants, key=lambda user: _rank(user, entry)):
        obstacle = (
            user.obstacle
            or (
                tenants.too_many(user.grant, user.namespace) if user.grant and user.id in over_limit else None
            )
            or _reserved(context, user, result.protected)
            or _reaches_own_queue(user, account)
            or _rival(user, result, entry)
            or _no_login(user, account)
            or _taken(user, entry, account)
        )
        if obstacle:
            result.obstacles[user.id] = obstacle
        is_revoked = user.grant is not None and user.grant.is_certain and not user.is_granted
        if not obstacle or (user.id in entry.granted and not is_revoked):
            result.holders.append(user)
            # A spec that has become invalid must not cost the user its logins.
            if (user.has_password or obstacle) and (entry.owner == user.id or not obstacle):
                result.owner = user
    if result.owner and result.owner.id != entry.owner:
        result.entry = _claimed(result.owner, entry, account)
    elif not result.owner and any(user.adopts and user.id == entry.owner for user in result.holders):
        # It has become External, as when an import is applied over it. Its clients keep their password.
        kept = Item(name, PASSWORD) if entry.current == name else None
        result.entry = entry._replace(
            made={item: value for item, value in entry.made.items() if item != kept}
        )
    return result


def _rank(user: User, entry: UserEntry) -> tuple[bool, bool, bool, str, str]:
    return user.id not in entry.granted, not user.was_owner, user.grant is not None, user.created, user.id


def _reserved(context: UserContext, user: User, protected: str) -> Problem | None:
    for login in logins_of(user.username) if user.has_password else (user.username,):
        if context.reservations and (why := context.reservations.user(login)):
            return Problem(Reason.UNSUPPORTED, f"{login} cannot be managed here: {why}")
    only_adds = not (user.has_password or user.grant or user.quotas) and all(acl.allows for acl in user.acls)
    if protected and not only_adds:
        message = f"{protected}, so its password and rights cannot be changed or limited; choose another name"
        return Problem(Reason.NOT_PERMITTED, message)
    return None


def _reaches_own_queue(user: User, account: Account) -> Problem | None:
    for queue in sorted(account.enforcement.security.own_queues) if user.grant else ():
        for acl, path in user.acls.items():
            if acl.reaches(TOPIC, queue):
                fix = "write a longer prefix, or list the names" if acl.prefixed else "choose another name"
                message = (
                    f"{path}: {acl.pattern} reaches {queue}, which the brokers keep for themselves; {fix}"
                )
                return Problem(Reason.NOT_PERMITTED, message)
    return None


def _rival(user: User, so_far: Ownership, entry: UserEntry) -> Problem | None:
    """External principals are shared, but by a tenant only within its namespace or by the owner's word."""
    is_confined = tenants.is_confined(user.grant, user.username)
    for other in so_far.holders:
        is_foreign = is_confined and other.namespace != user.namespace and user.id not in entry.granted
        if user.has_password or other is so_far.owner or is_foreign:
            return _conflict(user, other.id)
    if user.has_password and entry.owner != user.id:
        if entry.owner:
            return Problem(Reason.APPLYING, f"the login of an earlier {user.username} is removed first")
        if others := sorted(entry.granted.keys() - {user.id}):
            return _conflict(user, others[0])
    return None


def _conflict(user: User, other: str) -> Problem:
    return Problem(Reason.CONFLICT, f"BrokerUser {other} has the user {user.username}; choose another name")


def _no_login(user: User, account: Account) -> Problem | None:
    if not user.has_password:
        return None
    if isinstance(why := account.enforcement.security.clients, str):
        return Problem(Reason.UNSUPPORTED, why)
    if user.grant and (why := account.enforcement.security.unsafe_for_tenants):
        return Problem(Reason.NOT_PERMITTED, f"no tenant gets a login, since {why}")
    secret = account.secrets.get(user.id)
    return secret if isinstance(secret, Problem) or secret is None else secrets.conflict(user, secret)


def _taken(user: User, entry: UserEntry, account: Account) -> Problem | None:
    """A name with others' ACLs is in use too: a new login would inherit its rights."""
    if user.adopts:
        return None
    logins: Sequence[str]
    if user.has_password:
        logins = () if entry.owner == user.id or _has_proof(user, account) else logins_of(user.username)
    else:
        is_confined = tenants.is_confined(user.grant, user.username)
        logins = (user.username,) if is_confined and not (user.was_owner or entry.granted) else ()
    for login in logins:
        if account.principals[login].login is not Login.ABSENT or account.others_acls(login, entry):
            fix = (
                "choose another name"
                if user.grant
                else "set spec.adopt to take it over, or choose another name"
            )
            return Problem(Reason.CONFLICT, f"{login} has a login or ACLs that we did not make; {fix}")
    if logins and account.unseen:
        return Problem(Reason.APPLYING, f"{user.username} is not known to be free: {account.unseen}")
    return None


def _has_proof(user: User, account: Account) -> bool:
    """With the ledger lost, a login is ours if it takes the password in our Secret."""
    secret = account.secrets.get(user.id)
    stored = None if isinstance(secret, Problem) else secrets.read_credential(user, secret)
    return (
        user.was_owner and stored is not None and account.principals[stored.username].login is Login.MATCHES
    )


def _claimed(owner: User, entry: UserEntry, account: Account) -> UserEntry:
    present = (Login.MATCHES, Login.DIFFERS)
    logins = [login for login in logins_of(owner.username) if account.principals[login].login in present]
    made: Mapping[Item, None] = {Item(login, PASSWORD): None for login in logins}
    return entry._replace(
        owner=owner.id, current=next(iter(logins), ""), since=0, made={**entry.made, **made}
    )
