"""The plan for one username: its logins, ACLs, quotas and Secret. Only what we made is ever removed."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import LockOutStatus
from brokerconfig.catalog.values import Value
from brokerconfig.engines.acls import Acl, fewest
from brokerconfig.engines.clients import QuotaChange
from brokerconfig.engines.users import ClientSettings, FirstAcl, PrincipalChange
from brokerconfig.resources.controller.drift import Action, Difference, RepairCounter, contested
from brokerconfig.resources.kind import ResourcePlan
from brokerconfig.resources.users import lock_outs, secrets, tenants
from brokerconfig.resources.users.accounts import PARTIAL, Account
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

    def of_quotas(self) -> Iterator[tuple[str, QuotaChange]]:
        quotas = {item: value for item, value in self.items.items() if item.is_quota}
        for login in dict.fromkeys(item.login for item in quotas):
            yield login, {str(item.what): value for item, value in quotas.items() if item.login == login}


@dataclass(slots=True, kw_only=True)
class UserPlan(ResourcePlan[User]):
    entry: UserEntry
    change: UserChange = field(default_factory=UserChange)
    claimants: Sequence[User] = ()
    holders: Collection[str] = ()
    logins: Logins | None = None
    repairs: list[Item] = field(default_factory=list)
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
        logins = [item.login for item in (*wanted, *kept)] if ownership.owner else [name][: len(granted)]
        wanted |= _wanted_acls(ownership, granted, logins, found)
        quotas = wanted_quotas(self.context, ownership, logins, found)
        wanted |= quotas.values
        plan.problems += quotas.problems
        made = {item: value for item, value in ownership.entry.made.items() if item not in quotas.released}
        plan.entry = ownership.entry._replace(
            granted=granted, made=made | _taken_over(ownership, logins, found)
        )
        self._compare(plan, ownership, wanted, kept, found)
        self._plan_secret(plan, ownership.owner, found)
        plan.unmanaged = _unmanaged(plan, logins, found)
        if unenforced := found.enforcement.security.unenforced:
            problem = Problem(Reason.NOT_ENFORCED, f"its rights are not enforced: {unenforced}")
            plan.problems += ((user, problem) for user in ownership.holders)
        return plan

    def _rights(self, plan: UserPlan, user: User, ownership: Ownership, account: Account) -> frozenset[Acl]:
        entry = ownership.entry
        if user.id in ownership.obstacles:
            had, grant, rules = entry.granted[user.id], user.grant, self.context.rules
            if grant is None or not grant.is_certain or rules is None:
                return had
            # A prefix that is no longer granted may have stood for names that still are.
            implied = (acl for acl in user.acls if any(wide.implies(acl) for wide in had))
            return fewest([acl for acl in {*had, *implied} if tenants.may_have(grant, acl, rules)])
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
        stored = secrets.read_credential(owner, secret)
        if stored and secret and secrets.is_left_over(owner, secret) and not entry.has_login(stored.username):
            stored = None  # a password that was revoked stays so
        logins = plan.logins = plan_logins(owner, stored, entry, self.now.timestamp(), self.new_password)
        credential = logins.credential
        wanted: dict[Item, Value] = {Item(credential.username, PASSWORD): credential.password}
        if logins.previous and credential.previous_password:
            wanted[Item(logins.previous, PASSWORD)] = credential.previous_password
        elif logins.previous:
            return wanted, [Item(logins.previous, PASSWORD)]
        return wanted, []

    def _compare(
        self,
        plan: UserPlan,
        ownership: Ownership,
        wanted: Mapping[Item, Value],
        kept: Collection[Item],
        account: Account,
    ) -> None:
        before, counter = plan.entry.made, RepairCounter(plan.entry.contests, self.now)
        retries = [self.context.retry_request, *(user.retry_request for user in ownership.holders)]
        new_login = plan.logins.credential.username if plan.logins and plan.logins.is_new else None
        made: dict[Item, Value | None] = {}
        # A broker that does not answer may lack what is new, and still have what is revoked.
        unseen = account.unseen
        for item in {**wanted, **before}:
            # The brokers were not asked about a new password, so it is always sent.
            value, running = (
                wanted.get(item),
                None if item == (new_login, PASSWORD) else account.running(item),
            )
            goal = value if value is None or item.is_quota else True
            if item in kept or not account.can_read(item):
                if item in before and (running is not None or unseen or not account.can_read(item)):
                    made[item] = before[item]
                if item in kept and running is PARTIAL and not ownership.protected:
                    plan.change.items[item] = True
                    plan.repairs.append(item)
            elif goal is None:
                if running is not None or unseen:
                    made[item] = before[item] if ownership.protected else None
                    plan.change.items |= {} if ownership.protected else {item: None}
            elif item.is_acl and item not in before and running is not None:
                plan.change.items |= {item: True} if running is PARTIAL else {}  # it stays somebody else's
            elif running == goal and unseen and (before.get(item) != goal or item.login == new_login):
                made[item], plan.change.items[item] = None, value
            elif running == goal:
                made[item] = goal
                if counter:
                    counter.matches(str(item), goal)
            else:
                was_applied = before.get(item) == goal and item.login != new_login
                made[item] = goal if was_applied else None
                difference = Difference(str(item), goal, running, retries)
                # What one broker lacks went with its volume, so no drift policy keeps it away.
                action = counter.judge(self.context.drift, difference, was_applied and running is not PARTIAL)
                if action.writes:
                    plan.change.items[item] = value
                    plan.repairs += [item] if was_applied else []
                elif problem := _drift(item, running, action):
                    plan.problems += ((user, problem) for user in ownership.holders)
        contests = counter.contests([str(item) for item in wanted]) if counter else {}
        plan.entry = plan.entry._replace(made=made, contests=contests)
        if ownership.owner is None and all(item.what != PASSWORD for item in made):
            plan.entry = plan.entry._replace(owner="", current="", since=0, pending="")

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
            plan.entry = plan.entry._replace(current=credential.username, since=credential.since)


def _wanted_acls(
    ownership: Ownership, granted: Mapping[str, frozenset[Acl]], logins: Sequence[str], account: Account
) -> dict[Item, Value]:
    """Each login also gets the ACLs that others have given the other one, so a rotation changes no right."""
    acls = {acl for rights in granted.values() for acl in rights}
    wanted: dict[Item, Value] = {Item(login, acl): True for login in logins for acl in sorted(acls)}
    for source in account.principals if ownership.owner else ():
        others = sorted(account.others_acls(source, ownership.entry) - acls)
        wanted |= {Item(login, acl): True for login in logins if login != source for acl in others}
    return wanted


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


def _drift(item: Item, running: object, action: Action) -> Problem | None:
    fact = f"someone {'removed' if running is None else 'changed'} {item}"
    if action is Action.LEAVE:
        return Problem(Reason.CONTESTED, contested(f"{item} is not as declared", "change the spec"))
    return Problem(Reason.DRIFTED, fact) if action is Action.REPORT else None
