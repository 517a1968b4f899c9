"""What each BrokerUser is told about its groups. A tenant is told nothing from outside its grant."""

import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import GroupStatus
from brokerconfig.engines.groups import GroupActivity
from brokerconfig.engines.users import UserRules
from brokerconfig.resources.groups.claims import GroupUser
from brokerconfig.resources.registry import GroupReport

_MOST_QUEUES = 20
_MOST_UNDECLARED = 100
_IDLE = GroupActivity()


class Outcome(NamedTuple):
    """What the last plan for one group means for one user."""

    user: GroupUser
    problems: Sequence[Problem] = ()
    unmanaged: Sequence[str] = ()


@dataclass(slots=True)
class Activities:
    """The last answers of the brokers."""

    by_group: dict[str, GroupActivity] = field(default_factory=dict)
    refusal: str = ""
    """Why the cluster will not tell."""
    _active: list[str] = field(default_factory=list)

    def update(self, answers: Mapping[str, GroupActivity], are_all: bool) -> None:
        self.by_group = {**answers} if are_all else {**self.by_group, **answers}
        self._active = sorted(name for name, found in self.by_group.items() if found.active_queues)

    def drop_lags(self) -> None:
        """An old lag would mislead. An old list of members errs on the safe side, for a revocation's plan."""
        self.by_group = {name: GroupActivity({}, self.by_group[name].active_queues) for name in self._active}

    def active(self, pattern: str) -> Iterator[str]:
        prefix = pattern.removesuffix("*")
        later = (
            self._active[at] for at in range(bisect.bisect_left(self._active, prefix), len(self._active))
        )
        return itertools.takewhile(
            lambda name: name.startswith(prefix) if prefix != pattern else name == pattern, later
        )


def report_of(
    user: GroupUser, outcomes: Mapping[str, Outcome], activities: Activities, rules: UserRules
) -> GroupReport | None:
    """`outcomes` has each group that the user declares."""

    def status(name: str) -> GroupStatus:
        activity, outcome = activities.by_group.get(name, _IDLE), outcomes.get(name)
        lags = [lag for queue, lag in activity.lags.items() if user.sees_queue(queue)] if outcome else ()
        return GroupStatus(
            name=name,
            lag=sum(lags) if lags else None,
            active_queues=[*filter(user.sees_queue, activity.active_queues)][:_MOST_QUEUES] or None,
            unmanaged_keys=list(outcome.unmanaged) or None if outcome else None,
        )

    declared = [status(name) for name in user.declared if user.sees_group(name, rules)]
    consumed = {name for pattern in user.consumed for name in activities.active(pattern)} - outcomes.keys()
    seen = (status(name) for name in sorted(consumed) if user.sees_group(name, rules))
    active = list(itertools.islice((found for found in seen if found.active_queues), _MOST_UNDECLARED))
    problems = [problem for outcome in outcomes.values() for problem in outcome.problems]
    if declared and activities.refusal and not user.is_held:
        message = f"the lag of spec.groups cannot be read: {activities.refusal}"
        problems.append(Problem(Reason.UNSUPPORTED, message))
    return (
        GroupReport(user.uid, user.generation, (*declared, *active), tuple(problems))
        if user.declared or active
        else None
    )
