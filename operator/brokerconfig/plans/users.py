"""What an edit of BrokerUsers, or of their grants, will do to logins, ACLs, quotas and Secrets."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import STALLING
from brokerconfig.catalog.values import Value
from brokerconfig.engines.acls import GROUP, TOPIC, Acl
from brokerconfig.engines.users import UserRules
from brokerconfig.plans import accounts
from brokerconfig.plans.declared_users import DeclaredUsers, may_hold
from brokerconfig.plans.model import AclRow, ActiveGroup, Change, ChangeKind, ChangeReason, LockOutHold, Scope
from brokerconfig.resources.users import tenants
from brokerconfig.resources.users.accounts import Account
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.ledger import PASSWORD, UserEntry
from brokerconfig.resources.users.plan import UserPlan
from brokerconfig.resources.users.quotas import client_of
from brokerconfig.resources.users.users import User

Activity = Mapping[str, Collection[str]]
"""By consumer group: the queues that it reads now."""


@dataclass(slots=True)
class Forecast:
    changes: list[Change] = field(default_factory=list)
    stalls: list[tuple[User, Problem]] = field(default_factory=list)

    def add(self, changes: Iterable[Change], problems: Iterable[tuple[User, Problem]]) -> None:
        self.changes += changes
        self.stalls += ((user, problem) for user, problem in problems if problem.reason in STALLING)


def touched_names(before: DeclaredUsers, after: DeclaredUsers) -> list[str]:
    """The usernames that the edit bears on."""

    def inputs(side: DeclaredUsers, name: str) -> object:
        claimants, (context, enforcement) = side.users.claimants(name), side.setting
        has_quotas = any(user.quotas for user in claimants)
        users = {user.id: (replace(user, created=""), user.id in side.over_limit) for user in claimants}
        return users, enforcement.security.stores_acls, has_quotas and context.override_quotas

    names = {*before.users.names, *after.users.names}
    return sorted(name for name in names if inputs(before, name) != inputs(after, name))


def forecast_users(
    before: DeclaredUsers,
    after: DeclaredUsers,
    names: Iterable[str],
    now: datetime,
    ledger: Mapping[str, UserEntry] | None = None,
) -> Forecast:
    """Without the `ledger` of the users, the brokers are taken to hold what `before` declares."""
    forecast, planner, rules = Forecast(), after.planner(now), after.setting.context.rules
    for name in names if rules else ():
        assert rules
        earlier, claimants = before.users.claimants(name), after.users.claimants(name)
        entry = (
            settled_entry(before, name, now, claimants) if ledger is None else ledger.get(name, UserEntry())
        )
        owner = before.users.get(entry.owner) or after.users.get(entry.owner)
        stored: dict[str, accounts.StoredSecret] = {
            user.id: after.secret_rivals.get(user.id) for user in claimants
        }
        if owner and (kept := after.users.get(owner.id)) and kept.secret_name == owner.secret_name:
            stored[owner.id] = accounts.assumed_secret(owner, entry, now.timestamp())
        foreign = {acl for user in earlier for acl in accounts.foreign_acls(user)}
        # A BrokerUser that the caller may not list is not deleted by this edit.
        if unseen := entry.granted.keys() - {user.id for user in (*earlier, *claimants)}:
            foreign.update(acl for id in unseen for acl in entry.granted[id])
            entry = entry._replace(
                made={item: made for item, made in entry.made.items() if item.what not in foreign}
            )
        account = accounts.assumed_account(name, entry, after.setting.enforcement, foreign, stored)
        plans = accounts.passes(planner, name, claimants, entry, account)
        changes = list(changes_of(plans, after.setting.context, _activity(before, earlier)))
        if after.setting.enforcement.security.is_open_by_default:
            changes = [_with_approval(change, plans[-1], account) for change in changes]
        if owner and after.users.get(owner.id) is None:
            changes.append(
                Change(ChangeKind.DELETE, Scope.SECRET, (f"{owner.namespace}/{owner.secret_name}",))
            )
        forecast.add(changes, plans[-1].problems)
    return forecast


def settled_entry(side: DeclaredUsers, name: str, now: datetime, later: Sequence[User] = ()) -> UserEntry:
    """As if these specs had been applied, as far as their statuses allow. `later` has their next versions."""
    holders = [user for user in side.users.claimants(name) if may_hold(side.manifests[user.id])]
    if not holders:
        return UserEntry()
    # A limit that was lowered takes nothing from a user that is there.
    over_limit = {
        user.id for user in holders if user.id in side.over_limit and not (user.uid and user.was_owner)
    }
    planner = replace(side.planner(now), over_limit=over_limit)
    holders = [accounts.as_it_last_applied(user, planner) for user in holders]
    for place, user in enumerate(holders):
        # A status does not say which ACLs are held, so any that is still wanted may be.
        if side.manifests[user.id].status.get("lockOut"):
            wanted = {acl for version in later if version.id == user.id for acl in version.acls}
            holders[place] = replace(
                user, acls={acl: at for acl, at in user.acls.items() if acl not in wanted}
            )
    stored = {user.id: side.secret_rivals.get(user.id) for user in holders}
    account = accounts.assumed_account(name, UserEntry(), side.setting.enforcement, (), stored)
    entry = accounts.carried_out(planner.plan(name, holders, UserEntry(), account))
    foreign = {acl for user in holders for acl in accounts.foreign_acls(user)}
    owner = side.manifests.get(entry.owner)
    login = (owner.status.get("username") if owner else None) or entry.current
    made = {
        item._replace(login=login or name): value
        for item, value in entry.made.items()
        if item.what not in foreign
    }
    return entry._replace(made=made, current=login)


def changes_of(plans: Sequence[UserPlan], context: UserContext, activity: Activity) -> Iterator[Change]:
    """Of the passes over one username. Both logins have the same rights, so those are told once."""
    name, account, rules = plans[0].name, plans[0].found, context.rules
    assert rules and isinstance(account, Account)
    acls = {login: set(principal.acls) for login, principal in account.principals.items()}
    quotas: dict[str, dict[str, Value | None]] = {
        login: dict(account.quotas.get(login, {})) for login in acls
    }
    had_acls, had_quotas = _joined(acls), _merged(quotas)
    for plan in plans:
        yield from _logins(plan)
        for (login, what), value in plan.change.items.items():
            if isinstance(what, Acl):
                (acls[login].add if value else acls[login].discard)(what)
            elif what != PASSWORD:
                quotas[login][what] = value
    gets_acls, gets_quotas = _joined(acls), _merged(quotas)
    lost = lost_queues(had_acls, gets_acls, activity, rules)
    for acl in (*sorted(gets_acls - had_acls), *sorted(had_acls - gets_acls)):
        kind, reason = ChangeKind.GRANT if acl in gets_acls else ChangeKind.REVOKE, ChangeReason.EDIT
        if kind is ChangeKind.REVOKE and any(_is_withdrawn(user, acl, rules) for user in plans[0].claimants):
            reason = ChangeReason.GRANT_WITHDRAWN
        takes_away = acl.allows == (kind is ChangeKind.REVOKE)
        interrupts = tuple(_served_by(acl, lost, rules)) if takes_away else ()
        yield Change(kind, Scope.USER, (name,), reason=reason, acl=AclRow.of(acl), interrupts=interrupts)
    for key in sorted({*had_quotas, *gets_quotas}):
        if (old := had_quotas.get(key)) != (new := gets_quotas.get(key)):
            unit = context.quota_catalog.unit_of(key)
            yield Change(ChangeKind.LIVE, Scope.CLIENT, (client_of(name),), key, old, new, unit)


def lost_queues(
    had: Collection[Acl], gets: Collection[Acl], activity: Activity, rules: UserRules
) -> Activity:
    """What the groups read with the ACLs `had`, and could not with `gets`."""
    lost = {
        group: [
            queue
            for queue in queues
            if may_consume(had, group, queue, rules) and not may_consume(gets, group, queue, rules)
        ]
        for group, queues in activity.items()
    }
    return {group: queues for group, queues in lost.items() if queues}


def may_consume(acls: Collection[Acl], group: str, queue: str, rules: UserRules) -> bool:
    return rules.allows(acls, rules.consume, GROUP, group) and rules.allows(acls, rules.consume, TOPIC, queue)


def approval_of(user: User, closes: Sequence[str] | None = None) -> LockOutHold:
    token = user.lock_out_token
    closed = None if closes is None else tuple(closes)
    return LockOutHold(token, f"brokeruser/{user.name}", user.approval == token, closed)


def _logins(plan: UserPlan) -> Iterator[Change]:
    for item, value in plan.change.items.items():
        if item.what == PASSWORD and value is None:
            yield Change(ChangeKind.DELETE, Scope.USER, (item.login,))
    owner = next((user for user in plan.claimants if user.id == plan.entry.owner), None)
    if owner is None or plan.logins is None or not plan.logins.is_new:
        return
    change = Change(ChangeKind.CREATE, Scope.USER, (plan.logins.credential.username,))
    if plan.logins.previous:
        yield replace(change, reason=ChangeReason.ROTATION, detail=plan.logins.previous)
    else:
        yield replace(change, reason=ChangeReason.IF_USER_EXISTS) if owner.adopts else change
    if not plan.logins.credential.previous_password:
        yield Change(ChangeKind.CREATE, Scope.SECRET, (f"{owner.namespace}/{owner.secret_name}",))


def _joined(acls: Mapping[str, set[Acl]]) -> set[Acl]:
    return {acl for of_login in acls.values() for acl in of_login}


def _merged(quotas: Mapping[str, Mapping[str, Value | None]]) -> dict[str, Value]:
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for of_login in quotas.values()
        for key, value in of_login.items()
        if value is not None and value == value  # NaN while the brokers disagree
    }


def _is_withdrawn(user: User, acl: Acl, rules: UserRules) -> bool:
    grant = user.grant
    return bool(grant and acl in user.acls and not (user.is_granted and tenants.may_have(grant, acl, rules)))


def _served_by(acl: Acl, lost: Activity, rules: UserRules) -> Iterator[ActiveGroup]:
    alone = [acl._replace(allows=True)]
    for group, queues in sorted(lost.items()):
        is_for_group = rules.allows(alone, rules.consume, GROUP, group)
        if served := [
            name for name in queues if is_for_group or rules.allows(alone, rules.consume, TOPIC, name)
        ]:
            yield ActiveGroup(group, tuple(served))


def _activity(side: DeclaredUsers, users: Sequence[User]) -> Activity:
    groups = (group for user in users for group in side.manifests[user.id].status.get("groups") or ())
    return {group["name"]: group["activeQueues"] for group in groups if group.get("activeQueues")}


def _with_approval(change: Change, plan: UserPlan, account: Account) -> Change:
    """An ACL may be a resource's first, unless the user has one there already."""
    if change.kind is not ChangeKind.GRANT or change.acl is None:
        return change
    acl = change.acl.as_acl()
    had = (had for principal in account.principals.values() for had in principal.acls)
    if any(wide.reaches(acl.resource, acl.name) and wide.prefixed >= acl.prefixed for wide in had):
        return change
    user = next((user for user in plan.claimants if acl in plan.entry.granted.get(user.id, ())), None)
    if user and user.grant and not tenants.may_close(user.grant, acl):
        return replace(change, reason=ChangeReason.UNLESS_FIRST)
    return replace(change, approval=approval_of(user)) if user else change
