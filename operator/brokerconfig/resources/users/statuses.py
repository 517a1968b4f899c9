"""What a plan means for each BrokerUser: its status and its Events."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from brokerconfig.api.conditions import conditions
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import UserManifest, UserStatus
from brokerconfig.catalog.values import show
from brokerconfig.resources.registry import GroupReport
from brokerconfig.resources.users.accounts import Account
from brokerconfig.resources.users.ledger import PASSWORD
from brokerconfig.resources.users.plan import UserChange, UserPlan
from brokerconfig.resources.users.secrets import timestamp
from brokerconfig.resources.users.users import User
from brokerconfig.wording import counted, some_of

_MOST_UNMANAGED = 100


def problems_of(
    user: User, plan: UserPlan, failure: Problem | None, groups: GroupReport | None, suspended: bool
) -> list[Problem]:
    """`plan` is from the latest reading."""
    problems = [problem for subject, problem in plan.problems if subject.id == user.id]
    if plan.change and user.id in plan.holders:
        problems.append(failure or pending(plan, suspended))
    if plan.logins and plan.logins.is_waiting and user.id == plan.entry.owner:
        message = (
            f"the rotation waits until {timestamp(plan.logins.overlap_ends)}, since clients may still use "
            f"{plan.logins.previous}; to go on now, shorten spec.rotation.overlap"
        )
        problems.append(Problem(Reason.AWAITING_OVERLAP, message))
    if groups and groups.generation == user.generation:
        problems += groups.problems
    elif user.groups and not problems:
        problems.append(Problem(Reason.APPLYING, "its groups have not been checked yet"))
    return problems


def pending(plan: UserPlan, suspended: bool) -> Problem:
    what = some_of(plan.change.items, 3) or "its Secret"
    if suspended:
        return Problem(Reason.SUSPENDED, f"the cluster's spec.suspend holds back the change of {what}")
    return Problem(Reason.APPLYING, f"changing {what}")


def user_status(
    manifest: UserManifest,
    user: User,
    plan: UserPlan,
    problems: Sequence[Problem],
    groups: GroupReport | None,
    now: datetime,
) -> UserStatus:
    if not isinstance(plan.found, Account):
        return blocked_status(manifest, problems, now)
    is_holder, is_owner = user.id in plan.holders, user.id == plan.entry.owner and user.id in plan.holders
    entry, logins = plan.entry, plan.logins if is_owner else None
    # A login counts once the Secret has it, and an adopted one is not in the Secret.
    has_secret = is_owner and entry.since
    previous = logins.previous if logins and not logins.is_new else ""
    applied = f"{counted(len(entry.granted.get(user.id, ())), 'ACL')} in force"
    if plan.found.enforcement.security.is_open_by_default:
        applied += "; this cluster also lets every client use a resource that has no ACL"
    return UserStatus(
        observed_generation=manifest.generation,
        conditions=conditions(manifest, problems, now, applied=applied),
        username=entry.current if has_secret else user.username if is_holder and not is_owner else None,
        secret_name=user.secret_name if has_secret else None,
        rotated_at=timestamp(entry.since) if has_secret else None,
        previous_username=previous or None,
        overlap_ends_at=timestamp(logins.overlap_ends) if logins and previous else None,
        unmanaged_acls=(list(plan.unmanaged[:_MOST_UNMANAGED]) or None) if is_holder else None,
        groups=(list(groups.groups) or None) if groups else None,
        lock_out=plan.lock_outs.get(user.id),
    )


def blocked_status(manifest: UserManifest, problems: Sequence[Problem], now: datetime) -> UserStatus:
    """The status when nothing can be planned. It keeps the rest, which counts if the ledger is lost."""
    new = {
        "observedGeneration": manifest.generation,
        "conditions": conditions(manifest, problems, now, applied=""),
    }
    return UserStatus.model_validate({**manifest.status, **new, "lockOut": None})


def events_of(plan: UserPlan, change: UserChange) -> Iterator[Event]:
    """The Events for a change that was carried out. None quotes a password."""
    logins = plan.logins
    if plan.repairs:
        repaired = (f"{item} (which {fate})" for item, fate in plan.repairs.items())
        yield Event("DriftRepaired", f"put back {some_of(repaired)}", warning=True)
    if logins and logins.is_new and not logins.previous:
        yield Event("UserCreated", f"the login {logins.credential.username} is in the Secret")
        return
    new_login = logins.credential.username if logins and logins.is_new else None
    if logins and new_login:
        cause = "" if logins.credential.previous_password else ", since it held no login"
        message = f"the Secret now has {new_login}{cause}; {logins.previous} works until the overlap ends"
        yield Event("Rotated", message)
    removed = [item.login for item, value in change.items.items() if item.what == PASSWORD and value is None]
    steps = [f"removed the login {login}" for login in removed]
    for item, value in change.items.items():
        if item.login not in (new_login, *removed) and item not in plan.repairs:
            if item.is_acl:
                steps.append(f"{'granted' if value else 'revoked'} {item.what}")
            elif item.is_quota:
                steps.append(f"unset {item.what}" if value is None else f"set {item.what} to {show(value)}")
            else:
                steps.append(f"set {item} from the Secret")
    if steps:
        yield Event("UserChanged", f"for {plan.name}, {some_of(steps, 10)}")
