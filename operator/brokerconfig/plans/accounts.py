"""Runs the reconciler's planner for one username, on brokers that are assumed to match its ledger."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.acls import Acl
from brokerconfig.engines.users import Login, Principal
from brokerconfig.resources.users import secrets, tenants
from brokerconfig.resources.users.accounts import Account, Enforcement
from brokerconfig.resources.users.ledger import PASSWORD, Item, UserEntry
from brokerconfig.resources.users.plan import Planner, UserPlan
from brokerconfig.resources.users.users import User, logins_of

ASSUMED_PASSWORD = "assumed"
"""No real password is ever read for a plan."""
# To hand a login over takes a pass that removes it, one that forgets its owner, and one that makes it again.
_MOST_PASSES = 3

StoredSecret = secrets.Body | Problem | None


def foreign_acls(user: User) -> frozenset[Acl]:
    """Those that its status lists as made by others."""
    return frozenset(filter(None, map(Acl.parse, user.unmanaged_before)))


def assumed_account(
    name: str,
    entry: UserEntry,
    enforcement: Enforcement,
    foreign: Collection[Acl],
    stored: Mapping[str, StoredSecret],
) -> Account:
    principals, quotas = {}, {}
    for login in logins_of(name):
        own = {item.what: value for item, value in entry.made.items() if item.login == login}
        acls = [what for what in own if isinstance(what, Acl)]
        has_login = PASSWORD in own
        acls += foreign if has_login or (login == name and not entry.owner) else ()
        protected = "is a super user" if login in enforcement.security.super_users else ""
        principals[login] = Principal(
            Login.MATCHES if has_login else Login.ABSENT, frozenset(acls), protected=protected
        )
        quotas[login] = {
            str(key): float(str(value))
            for key, value in own.items()
            if value is not None and Item(login, key).is_quota
        }
    return Account(enforcement, principals, quotas, stored)


def assumed_secret(owner: User, entry: UserEntry, now: float) -> secrets.Body:
    """Its login is taken to be new, so that only an edit leads to a rotation."""
    data = {"username": entry.current or owner.username, "password": ASSUMED_PASSWORD}
    annotations = {
        names.ROTATED_AT_ANNOTATION: secrets.timestamp(now),
        names.ROTATE_ANNOTATION: owner.rotate_request,
    }
    return {
        "metadata": {
            "name": owner.secret_name,
            "labels": {names.USER_LABEL: secrets.label_of(owner.name)},
            "annotations": annotations,
        },
        "data": {key: base64.b64encode(text.encode()).decode() for key, text in data.items()},
    }


def passes(
    planner: Planner, name: str, claimants: Sequence[User], entry: UserEntry, account: Account
) -> list[UserPlan]:
    """Until no claimant waits for an earlier one's login to go."""
    plans = [planner.plan(name, claimants, entry, account)]
    while len(plans) < _MOST_PASSES and any(why.reason is Reason.APPLYING for _, why in plans[-1].problems):
        entry = carried_out(plans[-1])
        account = assumed_account(name, entry, account.enforcement, (), account.secrets)
        plans.append(planner.plan(name, claimants, entry, account))
    return plans


def carried_out(plan: UserPlan) -> UserEntry:
    """The ledger's entry once the brokers have the change."""
    made = {**plan.entry.made, **plan.change.items}
    made = {
        item: value if item.is_quota else True
        for item, value in made.items()
        if item not in plan.change.items or value is not None
    }
    current = plan.logins.credential.username if plan.logins else plan.entry.current
    return plan.entry._replace(made=made, current=current)


def as_it_last_applied(user: User, planner: Planner) -> User:
    """An object with an obstacle keeps what an earlier spec got. Its present spec is the best guess."""
    grant, rules = user.grant, planner.context.rules
    if not (user.obstacle and user.was_owner and user.uid and user.is_granted and rules):
        return user
    acls = {acl: path for acl, path in user.acls.items() if not grant or tenants.may_have(grant, acl, rules)}
    return replace(user, acls=acls, faults=(), forbidden=())
