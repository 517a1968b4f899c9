"""The plan for one consumer group, and the problems that statuses show. Others' keys are left alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from types import MappingProxyType
from typing import Any, NamedTuple

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, same, show
from brokerconfig.engines.groups import GroupConfig
from brokerconfig.engines.nodes import Values
from brokerconfig.resources.controller.drift import (
    UNSETTLED,
    WHOLE,
    Action,
    Difference,
    RepairCounter,
    contested,
)
from brokerconfig.resources.groups.claims import GroupUser, choose_owner
from brokerconfig.resources.kind import ResourcePlan
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.tenants import may_set
from brokerconfig.state.ledger import Contest, contests_from_json
from brokerconfig.wording import some_of

GROUPS = "groups"
Found = GroupConfig | Problem | None
"""None if the group was not read, since nobody may have anything of it."""


class GroupEntry(NamedTuple):
    owner: str = ""
    """The BrokerUser whose keys these are."""
    applied: Mapping[str, Value | None] = MappingProxyType({})
    """Each key that we set, with its wanted value once the brokers were seen to hold it."""
    was_seen: bool = False
    """The group has existed while it was declared, so its absence is drift."""
    contests: Mapping[str, Contest] = MappingProxyType({})

    @classmethod
    def from_json(cls, stored: Any) -> "GroupEntry":
        owner, applied, was_seen, contests = stored
        values = {key: tuple(value) if isinstance(value, list) else value for key, value in applied.items()}
        return cls(owner, values, was_seen, contests_from_json(contests))

    def to_json(self) -> object:
        return self

    def must_precede_acting(self, stored: "GroupEntry") -> bool:
        return self.owner not in ("", stored.owner) or any(
            key not in stored.applied or (value is None and stored.applied[key] is not None)
            for key, value in self.applied.items()
        )

    def on_new_cluster(self) -> "GroupEntry":
        return GroupEntry(self.owner)


class GroupChange(NamedTuple):
    values: Mapping[str, Value | None]
    """Empty if the group is only to be created."""


@dataclass(slots=True, kw_only=True)
class GroupPlan(ResourcePlan[GroupUser]):
    """`owner` gets the Events. For a group with no keys, it is the first user that lists the group."""

    found: Found
    entry: GroupEntry
    change: GroupChange | None = None
    claimants: Sequence[GroupUser] = ()
    actions: dict[str, Action] = field(default_factory=dict)
    """What the drift rule says about each key that differs."""
    unmanaged: Sequence[str] = ()


def plan_group(
    context: UserContext,
    name: str,
    claimants: Sequence[GroupUser],
    entry: GroupEntry,
    found: Found,
    now: datetime,
) -> GroupPlan:
    owner = choose_owner(name, claimants, entry.owner)
    served = [user for user in claimants if not user.is_held]
    plan = GroupPlan(name=name, found=found, entry=entry, claimants=claimants)
    plan.owner = owner or min(served, key=lambda user: (user.created, user.id), default=None)
    plan.problems += (
        (user, _conflict(name, user, owner)) for user in served if owner and _rivals(name, user, owner)
    )
    if found is None:
        plan.entry = GroupEntry()
    if not isinstance(found, GroupConfig):
        return plan
    counter = RepairCounter(entry.contests, now)
    retries = (context.retry_request, plan.owner.retry_request if plan.owner else "")
    wanted = owner.declared[name] if owner and not owner.is_held else {}
    if served and not found.exists:
        difference = Difference(WHOLE, True, False, retries)
        plan.actions[WHOLE] = counter.judge(context.drift, difference, entry.was_seen)
        plan.creates = plan.actions[WHOLE].writes
    elif served:
        counter.matches(WHOLE, True)

    keys = {*wanted, *entry.applied}
    if WHOLE in plan.actions and not plan.creates:
        keys = set()  # any write would create the group
    elif owner and owner.is_held:
        keys = {key for key in keys if _is_ungranted(context, owner, key, found.own.get(key))}
    applied = {key: value for key, value in entry.applied.items() if key not in keys}
    values: dict[str, Value | None] = {}
    for key in sorted(keys):
        value = wanted.get(key)
        running = _running(found, key, is_wanted=value is not None)
        is_met = same(running, value) and key not in found.unsettled
        was_applied = value is not None and (is_met or same(value, entry.applied.get(key)))
        if value is not None or not is_met:
            applied[key] = value if was_applied else None
        if is_met:
            counter.matches(key, value)
        elif plan.creates:
            values[key] = value
        else:
            difference = Difference(key, value, UNSETTLED if key in found.unsettled else running, retries)
            plan.actions[key] = counter.judge(context.drift, difference, was_applied)
            if plan.actions[key].writes:
                values[key] = value
    plan.change = GroupChange(values) if values or plan.creates else None
    plan.unmanaged = sorted(found.own.keys() - applied.keys() - wanted.keys())
    plan.entry = GroupEntry(
        owner.id if owner else entry.owner if applied else "",
        applied,
        bool(served) and (found.exists or entry.was_seen),
        counter.contests({*applied, WHOLE} if served else applied),
    )
    return plan


def problems_of(user: GroupUser, plan: GroupPlan, failure: Problem | None, suspended: bool) -> list[Problem]:
    if user.is_held:
        return []
    if conflicts := [problem for whose, problem in plan.problems if whose is user]:
        return conflicts
    name, wanted = plan.name, user.declared[plan.name]
    has_keys = bool(wanted) or (user.id == plan.entry.owner and bool(plan.entry.applied))
    if isinstance(plan.found, Problem):
        # To list a group for its lag asks nothing of a cluster whose groups have no keys.
        is_moot = plan.found.reason is Reason.UNSUPPORTED and not has_keys
        message = f"the group {name} cannot be read: {plan.found.message}"
        return [] if is_moot else [Problem(plan.found.reason, message)]
    problems = []
    if plan.change and (has_keys or plan.creates):
        problems.append(_unfinished(name, plan.change if has_keys else None, failure, suspended))
    for key, action in plan.actions.items():
        if action in (Action.REPORT, Action.LEAVE) and (has_keys or key == WHOLE):
            assert plan.found
            problems.append(_drifted(name, key, action, plan.found, wanted))
    return problems


def _is_ungranted(context: UserContext, user: GroupUser, key: str, value: Value | None) -> bool:
    assert context.rules
    grant = user.grant
    return bool(grant and grant.is_certain and not may_set(grant, key, value, context.rules, context.version))


def _running(found: GroupConfig, key: str, is_wanted: bool) -> Value | None:
    """A default meets a declared value, and needs no unsetting."""
    return found.own.get(key, found.implicit.get(key) if is_wanted else None)


def _rivals(name: str, user: GroupUser, owner: GroupUser) -> bool:
    return user is not owner and bool(user.declared[name])


def _conflict(name: str, user: GroupUser, owner: GroupUser) -> Problem:
    is_known = user.grant is None or user.namespace == owner.namespace
    whose = f"the BrokerUser {owner.id}" if is_known else "a BrokerUser in another namespace"
    return Problem(Reason.CONFLICT, f"{whose} declares the keys of the group {name}; remove its config here")


def _unfinished(name: str, own: GroupChange | None, failure: Problem | None, suspended: bool) -> Problem:
    """A user with no keys of its own is not told of another's."""
    what = f"{some_of(own.values)} of the group {name}" if own and own.values else f"the group {name}"
    if failure and failure.reason is Reason.REJECTED:
        return Problem(failure.reason, f"the brokers refuse {what}: {failure.message}")
    if failure:
        return Problem(failure.reason, f"{what} has to wait: {failure.message}")
    if suspended:
        return Problem(Reason.SUSPENDED, f"spec.suspend holds back {what}")
    return Problem(Reason.APPLYING, f"applying {what}")


def _drifted(name: str, key: str, action: Action, found: GroupConfig, wanted: Values) -> Problem:
    if key == WHOLE:
        fact, alternative = f"the group {name} is missing on a broker", "take it out of spec.groups"
    else:
        running = (
            "not the same on all brokers" if key in found.unsettled else show(_running(found, key, True))
        )
        fact, alternative = (
            f"{key} of the group {name} is {running}, not {show(wanted[key])}",
            "declare that value",
        )
    if action is Action.LEAVE:
        return Problem(Reason.CONTESTED, contested(fact, alternative))
    return Problem(Reason.DRIFTED, fact)
