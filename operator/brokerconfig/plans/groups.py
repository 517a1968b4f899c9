"""What an edit of BrokerUsers will do to the keys of consumer groups, by the reconciler's planner."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from brokerconfig.engines.groups import GroupConfig
from brokerconfig.plans.declared_users import DeclaredUsers
from brokerconfig.plans.model import Change, ChangeKind, Scope
from brokerconfig.plans.users import Forecast
from brokerconfig.resources.groups.claims import GroupUser, choose_owner
from brokerconfig.resources.groups.plan import GroupEntry, GroupPlan, plan_group
from brokerconfig.resources.users.context import UserContext


def claimants_of(side: DeclaredUsers) -> dict[str, list[GroupUser]]:
    """By group."""
    found: dict[str, list[GroupUser]] = {}
    for user in filter(None, map(side.users.get, side.manifests)):
        for name in user.groups:
            claim = GroupUser(
                id=user.id,
                uid=user.uid,
                generation=user.generation,
                created=user.created,
                deleting=False,
                has_finalizer=False,
                declared=user.groups,
                grant=user.grant,
                is_held=user.obstacle is not None,
            )
            found.setdefault(name, []).append(claim)
    return found


def forecast_groups(
    before: DeclaredUsers | None,
    after: DeclaredUsers,
    now: datetime,
    running: Mapping[str, GroupConfig] | None = None,
) -> Forecast:
    """Unless the brokers have told what is `running`, they are taken to hold what `before` declares."""
    earlier, later, forecast = claimants_of(before) if before else {}, claimants_of(after), Forecast()
    for name in sorted({*earlier, *later} if running is None else running):
        owner = choose_owner(name, earlier.get(name, ()), "")
        entry = GroupEntry(owner.id, owner.declared[name]) if owner else GroupEntry()
        found = GroupConfig(own=owner.declared[name] if owner else {}) if running is None else running[name]
        plan = plan_group(after.setting.context, name, later.get(name, ()), entry, found, now)
        problems = [(user, why) for claim, why in plan.problems if (user := after.users.get(claim.id))]
        forecast.add(_changes(after.setting.context, plan, found), problems)
    return forecast


def _changes(context: UserContext, plan: GroupPlan, found: GroupConfig) -> Iterator[Change]:
    if plan.creates:
        yield Change(ChangeKind.CREATE, Scope.GROUP, (plan.name,))
    for key, new in plan.change.values.items() if plan.change else ():
        old = found.own.get(key, found.implicit.get(key))
        unit = context.rules.group_catalog(context.version).unit_of(key) if context.rules else None
        yield Change(ChangeKind.LIVE, Scope.GROUP, (plan.name,), key, old, new, unit)
