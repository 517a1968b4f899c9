"""The plan for one client's quotas, and the problems that statuses show. Others' quotas are left alone."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from types import MappingProxyType
from typing import Any, NamedTuple

from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, show
from brokerconfig.engines.nodes import Values
from brokerconfig.resources.claims import Claim
from brokerconfig.resources.controller.drift import (
    UNSETTLED,
    Action,
    Difference,
    RepairCounter,
    contested,
)
from brokerconfig.resources.kind import ResourcePlan
from brokerconfig.resources.registry import DeclaredQuotas, QuotaReport
from brokerconfig.state.ledger import Contest, contests_from_json
from brokerconfig.state.resource_ledger import CONTESTS
from brokerconfig.wording import some_of

QUOTAS = "quotas"
Found = Mapping[str, float] | Problem | None


class QuotaEntry(NamedTuple):
    applied: Mapping[str, Value | None] = MappingProxyType({})
    """Each key that we set for one client, with its wanted value once the brokers were seen to hold it."""
    contests: Mapping[str, Contest] = MappingProxyType({})

    @classmethod
    def from_json(cls, stored: Any) -> "QuotaEntry":
        applied = dict(stored)
        return cls(applied, contests_from_json(applied.pop(CONTESTS, {})))

    def to_json(self) -> object:
        return {**self.applied, CONTESTS: self.contests} if self.contests else self.applied

    def must_precede_acting(self, stored: "QuotaEntry") -> bool:
        return any(
            key not in stored.applied or (value is None and stored.applied[key] is not None)
            for key, value in self.applied.items()
        )

    def on_new_cluster(self) -> "QuotaEntry":
        return QuotaEntry()


@dataclass(slots=True, kw_only=True)
class QuotaPlan(ResourcePlan[Claim]):
    entry: QuotaEntry
    change: dict[str, Value | None] = field(default_factory=dict)
    actions: dict[str, Action] = field(default_factory=dict)
    """What the drift rule says about each key that differs."""
    reserved: str = ""
    """Why the client's quotas are another operator's."""


def leave_to_other_operator(client: str, found: Found, why: str) -> QuotaPlan:
    """Forgets the quotas that we set, so that we never remove what that operator puts in their place."""
    return QuotaPlan(name=client, found=found, entry=QuotaEntry(), reserved=why)


def plan_quotas(
    client: str, wanted: Values, declared: DeclaredQuotas, entry: QuotaEntry, found: Found, now: datetime
) -> QuotaPlan:
    plan = QuotaPlan(name=client, found=found, entry=entry)
    if isinstance(found, Problem):
        return plan
    applied, counter = {}, RepairCounter(entry.contests, now)
    for key in sorted({*wanted, *entry.applied}):
        value, running = wanted.get(key), (found or {}).get(key)
        was_applied = value is not None and value in (running, entry.applied.get(key))
        if value is not None or running is not None:
            applied[key] = value if was_applied else None
        if running == value:
            counter.matches(key, value)
            continue
        theirs = UNSETTLED if running is not None and math.isnan(running) else running
        difference = Difference(key, value, theirs, declared.retries.get(client, ()))
        plan.actions[key] = counter.judge(declared.drift, difference, was_applied)
        if plan.actions[key].writes:
            plan.change[key] = value
    plan.entry = QuotaEntry(applied, counter.contests(wanted))
    return plan


def problems_of(
    plan: QuotaPlan, wanted: Values, failure: Problem | None, suspended: bool
) -> Iterator[Problem]:
    def slots(keys: Collection[str]) -> frozenset[Slot]:
        return frozenset((plan.name, key) for key in keys)

    running = plan.found if isinstance(plan.found, Mapping) else {}
    if isinstance(plan.found, Problem) and (unread := slots({*wanted, *plan.entry.applied})):
        reason, message = plan.found.reason, f"quotas cannot be read: {plan.found.message}"
        yield Problem(reason, message, unread, contained=reason is Reason.UNSUPPORTED)
    elif plan.reserved and (unmet := slots([key for key in wanted if running.get(key) != wanted[key]])):
        message = f"{_named(unmet)} cannot be set: {plan.reserved}"
        yield Problem(Reason.UNSUPPORTED, message, unmet, contained=True)
    if failure:
        # One for each key, because a refusal stalls only its override unless the key is being removed.
        yield from (Problem(failure.reason, failure.message, slots([key])) for key in plan.change)
    elif plan.change:
        yield _pending(slots(plan.change), suspended)
    if drifted := slots([key for key, action in plan.actions.items() if action is Action.REPORT]):
        yield Problem(Reason.DRIFTED, f"someone changed {_named(drifted)}", drifted)
    for key in (key for key, action in plan.actions.items() if action is Action.LEAVE):
        fact = f"{key} of {plan.name} is {running_quota(plan, key)}, not {show(wanted[key])}"
        yield Problem(Reason.CONTESTED, contested(fact), slots([key]))


def running_quota(plan: QuotaPlan, key: str) -> str:
    value = plan.found.get(key) if isinstance(plan.found, Mapping) else None
    if value is not None and math.isnan(value):
        return "another value"
    return show(int(value) if value is not None and value.is_integer() else value)


def quota_problems(declared: DeclaredQuotas | None, report: QuotaReport | None) -> list[Problem]:
    """The report's problems. A quota is pending unless the report is about what is now declared for it."""
    if declared is None:
        return []
    checked, problems = (report.checked.values, report.problems) if report else ({}, ())
    slots = {*checked, *declared.values}
    pending = {slot for slot in slots if checked.get(slot) != declared.values.get(slot)}
    rules = declared.drift, declared.suspended
    same_rules = report and (report.checked.drift, report.checked.suspended) == rules
    kept = []
    for problem in problems:
        if same_rules and pending.isdisjoint(problem.slots or ()):
            kept.append(problem)
        else:
            pending.update(problem.slots or ())
    return [*kept, _pending(frozenset(pending), declared.suspended)] if pending else kept


def _pending(slots: frozenset[Slot], suspended: bool) -> Problem:
    if suspended:
        return Problem(Reason.SUSPENDED, f"spec.suspend holds back {_named(slots)}", slots)
    return Problem(Reason.APPLYING, f"applying {_named(slots)}", slots)


def _named(slots: frozenset[Slot]) -> str:
    return some_of(f"{key} of {client}" for client, key in sorted(slots))
