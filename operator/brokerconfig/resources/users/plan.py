"""The plan for one username: its logins, ACLs, quotas and Secret. Only what we made is ever removed."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import LockOutStatus
from brokerconfig.catalog.values import Value
from brokerconfig.engines.acls import Acl, fewest
from brokerconfig.engines.users import ClientSettings, FirstAcl, Login, PrincipalChange, UserRules
from brokerconfig.resources.kind import ResourcePlan
from brokerconfig.resources.users import lock_outs, secrets, tenants
from brokerconfig.resources.users.accounts import Account
from brokerconfig.resources.users.comparing import Comparison, Wanted
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.ledger import PASSWORD, Item, UserEntry
from brokerconfig.resources.users.ownership import Ownership, decide
from brokerconfig.resources.users.quotas import wanted_quotas
from brokerconfig.resources.users.rotation import Logins, plan_logins
from brokerconfig.resources.users.users import User

Found = Account | Problem | None


@dataclass(slots=True)
class UserChange:
    items: dict[Item, Value | None] = field(default_factory=dict, repr=False)
    """A password, True for an ACL or a login to spread, or a quota's value. None removes the item."""
    secret: secrets.Body | None = field(default=None, repr=False)
    """Written only once the brokers have all of `items`."""
    namespace: str = ""

    def __bool__(self) -> bool:
        return bool(self.items or self.secret)

    def of_principals(self) -> Iterator[tuple[str, PrincipalChange]]:
        for login in dict.fromkeys(item.login for item in self.items if not item.is_quota):
            own = {item.what: value for item, value in self.items.items() if item.login == login}
            acls, password = [what for what in own if isinstance(what, Acl)], own.get(PASSWORD)
            change = PrincipalChange(
                password if isinstance(password, str) else None,
                frozenset(acl for acl in acls if own[acl]),
                frozenset(acl for acl in acls if not own[acl]),
                removes_login=PASSWORD in own and password is None,
                spreads_login=password is True,
            )
            yield login, change


@dataclass(slots=True, kw_only=True)
class UserPlan(ResourcePlan[User]):
    entry: UserEntry
    change: UserChange = field(default_factory=UserChange)
    claimants: Sequence[User] = ()
    holders: Collection[str] = ()
    logins: Logins | None = None
    repairs: dict[Item, str] = field(default_factory=dict)
    """Those items of the change that undo somebody else's."""
    unmanaged: Sequence[str] = ()
    lock_outs: dict[str, LockOutStatus] = field(default_factory=dict)
    question: Collection[Acl] = ()
    """If set, this plan is void: it must be made again with `UserAdmin.first_acls` of these."""


@dataclass(frozen=True, slots=True)
class Planner:
    """What is the same for each user of a batch."""

    context: UserContext
    now: datetime
    new_password: Callable[[], str]
    over_limit: Collection[str] = ()
    first_acls: Mapping[Acl, FirstAcl] | None = None

    def plan(self, name: str, claimants: Sequence[User], entry: UserEntry, found: Found) -> UserPlan:
        """Every id in `entry` that is not among `claimants` must be known to have left."""
        plan = UserPlan(name=name, found=found, entry=entry, claimants=claimants, holders=entry.granted)
        plan.owner = next(iter(claimants), None)
        if not isinstance(found, Account):
            obstacles = ((user, user.obstacle or found) for user in claimants)
            plan.problems += ((user, obstacle) for user, obstacle in obstacles if obstacle)
            return plan
        ownership = decide(self.context, name, claimants, entry, found, self.over_limit)
        plan.problems += ((user, why) for user in claimants if (why := ownership.obstacles.get(user.id)))
        plan.holders = [user.id for user in ownership.holders]
        # The Events name ACLs, so they go only to an object that has rights or is losing them.
        plan.owner = next(
            (user for user in (*ownership.holders, *claimants) if user.id in {*plan.holders, *entry.granted}),
            None,
        )
        granted = {user.id: self._rights(plan, user, ownership, found) for user in ownership.holders}
        if plan.question:
            return plan

        wanted, kept = self._passwords(plan, ownership, found)
        logins = [item.login for item in (*wanted, *kept)] if ownership.owner else [name] if granted else []
        acls = sorted({acl for rights in granted.values() for acl in rights})
        copies = _copies(ownership, acls, logins, found)
        wanted |= dict.fromkeys((*(Item(login, acl) for login in logins for acl in acls), *copies), True)
        quotas = wanted_quotas(self.context, ownership, logins, found)
        wanted |= quotas.values
        plan.problems += quotas.problems
        made = {item: value for item, value in ownership.entry.made.items() if item not in quotas.released}
        plan.entry = ownership.entry._replace(
            granted=granted, made=made | _taken_over(ownership, logins, found)
        )
        self._compare(plan, ownership, Wanted(wanted, kept, copies), found)
        self._plan_secret(plan, ownership.owner, found)
        plan.unmanaged = _unmanaged(plan, logins, found)
        if unenforced := found.enforcement.security.unenforced:
            problem = Problem(Reason.NOT_ENFORCED, f"its rights are not enforced: {unenforced}")
            plan.problems += ((user, problem) for user in ownership.holders)
        return plan

    def _rights(self, plan: UserPlan, user: User, ownership: Ownership, account: Account) -> frozenset[Acl]:
        entry = ownership.entry
        if user.id in ownership.obstacles:
            return _kept_rights(user, entry.granted[user.id], self.context.rules)
        if not account.enforcement.security.is_open_by_default:
            return fewest(user.acls)
        # Putting back an ACL that somebody has deleted is a repair, and is not held.
        known = {item.what for item, value in entry.made.items() if value}
        known.update(acl for principal in account.principals.values() for acl in principal.acls)
        new = [acl for acl in user.acls if acl not in known]
        if new and self.first_acls is None:
            plan.question = [*plan.question, *new]
        answers = self.first_acls or {}
        lock_out = lock_outs.judge(user, {acl: answers[acl] for acl in new if acl in answers})
        plan.problems += ((user, problem) for problem in lock_out.problems)
        if lock_out.status:
            plan.lock_outs[user.id] = lock_out.status
        return fewest(user.acls.keys() - set(lock_out.held))

    def _passwords(
        self, plan: UserPlan, ownership: Ownership, account: Account
    ) -> tuple[dict[Item, Value], list[Item]]:
        """The passwords that the logins must have, and the logins that stay with whatever they have."""
        owner, entry = ownership.owner, ownership.entry
        if owner is None:
            return {}, []
        secret = account.secrets.get(owner.id)
        if (
            owner.faults
            or not owner.has_password
            or ownership.protected
            or isinstance(secret, Problem)
            or (secret and secrets.conflict(owner, secret))
            or isinstance(account.enforcement.security.clients, str)
            or (self.context.reservations and self.context.reservations.user(plan.name))
        ):
            return {}, [item for item in entry.made if item.what == PASSWORD]
        stored, is_left_over = (
            secrets.read_credential(owner, secret),
            secret and secrets.is_left_over(owner, secret),
        )
        if owner.uid and entry.uid not in ("", owner.uid) and (is_left_over or not secret):
            entry = entry._replace(current="")  # the object was deleted, and its logins end with it
        is_outdated = (
            stored
            and 0 < stored.since < entry.since
            and account.principals[stored.username].login is not Login.MATCHES
        )
        # A password that was revoked stays so.
        stored = None if is_left_over or is_outdated else stored
        logins = plan.logins = plan_logins(owner, stored, entry, self.now.timestamp(), self.new_password)
        credential = logins.credential
        wanted: dict[Item, Value] = {Item(credential.username, PASSWORD): credential.password}
        if logins.previous and credential.previous_password:
            wanted[Item(logins.previous, PASSWORD)] = credential.previous_password
        elif logins.previous:
            return wanted, [Item(logins.previous, PASSWORD)]
        return wanted, []

    def _compare(self, plan: UserPlan, ownership: Ownership, wanted: Wanted, account: Account) -> None:
        entry, owner = plan.entry, ownership.owner
        if owner and plan.logins:
            # What the Secret is about to get, or has got by an edit, is not drift.
            login, is_edited = (
                plan.logins.credential.username,
                _version(owner, account) != entry.secret_version,
            )
            new = (item for item in entry.made if item.login == login)
            unseen = (item for item in new if plan.logins.is_new or (is_edited and item.what == PASSWORD))
            entry = entry._replace(made={**entry.made, **dict.fromkeys(unseen)})
            wanted = wanted._replace(new_login=login) if plan.logins.is_new else wanted
        retries = [self.context.retry_request, *(user.retry_request for user in ownership.holders)]
        found = Comparison(account, self.context.drift, retries, bool(ownership.protected), entry, self.now)
        plan.entry = found.compare(wanted)
        plan.change.items, plan.repairs = found.changes, found.repairs
        plan.problems += ((user, problem) for problem in found.problems for user in ownership.holders)
        if owner is None and all(item.what != PASSWORD for item in plan.entry.made):
            plan.entry = UserEntry(
                granted=plan.entry.granted, made=plan.entry.made, contests=plan.entry.contests
            )

    def _plan_secret(self, plan: UserPlan, owner: User | None, account: Account) -> None:
        if owner is None or plan.logins is None:
            return
        credential, stored = plan.logins.credential, account.secrets.get(owner.id)
        clients, authorities = account.enforcement.security.clients, account.enforcement.authorities
        assert self.context.rules
        assert isinstance(clients, ClientSettings)
        assert not isinstance(stored, Problem)
        secret = secrets.render(owner, credential, self.context.rules, clients, authorities, stored)
        if secret != stored:
            plan.change.secret, plan.change.namespace = secret, owner.namespace
        plan.entry = plan.entry._replace(pending=credential.username if plan.logins.is_new else "")
        if not plan.logins.is_new:
            plan.entry = plan.entry._replace(
                current=credential.username,
                since=credential.since,
                uid=owner.uid,
                secret_version=_version(owner, account),
            )


def _version(owner: User, account: Account) -> str:
    secret = account.secrets.get(owner.id)
    return (
        "" if secret is None or isinstance(secret, Problem) else secret["metadata"].get("resourceVersion", "")
    )


def _kept_rights(user: User, had: frozenset[Acl], rules: UserRules | None) -> frozenset[Acl]:
    """For a user with an obstacle: nothing new, and nothing that its spec or its grant has given up."""

    def is_within(acl: Acl, others: Collection[Acl]) -> bool:
        return acl in others or any(wide.implies(acl) for wide in others)

    # A prefix that goes may have stood for names that stay.
    kept = {acl for acl in user.acls if is_within(acl, had)}
    kept.update(acl for acl in had if user.faults or is_within(acl, user.acls))
    if user.grant and user.grant.is_certain and rules:
        kept = {acl for acl in kept if tenants.may_have(user.grant, acl, rules)}
    return fewest(kept)


def _copies(
    ownership: Ownership, acls: Collection[Acl], logins: Sequence[str], account: Account
) -> list[Item]:
    """Each login also gets the ACLs that others have given the other one, so a rotation changes no right."""
    return [
        Item(login, acl)
        for source in (account.principals if ownership.owner else ())
        for acl in sorted(account.others_acls(source, ownership.entry).difference(acls))
        for login in logins
        if login != source
    ]


def _taken_over(ownership: Ownership, logins: Sequence[str], account: Account) -> dict[Item, Value | None]:
    """The declared ACLs that exist: with `adopt`, or if we made them and have lost the ledger."""
    taken: dict[Item, Value | None] = {}
    for user in (user for user in ownership.holders if user.id not in ownership.obstacles):
        if user.adopts or (user.was_owner and user.id not in ownership.entry.granted):
            acls = (acl for acl in fewest(user.acls) if user.adopts or str(acl) not in user.unmanaged_before)
            items = (Item(login, acl) for acl in acls for login in logins)
            taken |= {
                item: True for item in items if item not in ownership.entry.made and account.running(item)
            }
    return taken


def _unmanaged(plan: UserPlan, logins: Sequence[str], account: Account) -> list[str]:
    sources = account.principals if plan.entry.owner else logins
    return sorted({str(acl) for login in sources for acl in account.others_acls(login, plan.entry)})
