"""Consumer groups as a resource kind. This is the only file in its folder that calls the brokers.

The kind `users` writes the BrokerUsers' statuses, so this one reports to it through the registry.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from brokerconfig.api.conditions import stands_while_unreachable
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import WORKING, Reason
from brokerconfig.api.user import UserManifest
from brokerconfig.catalog.values import show
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.acls import GROUP
from brokerconfig.engines.groups import GroupAdmin, GroupConfig
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.users import UserRules
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import BROKER_USERS
from brokerconfig.resources.claims import Claim
from brokerconfig.resources.controller.drift import WHOLE, Action, undone
from brokerconfig.resources.controller.scheduler import SLOWEST_RETRY
from brokerconfig.resources.controller.sharing import in_turns
from brokerconfig.resources.departures import doubts
from brokerconfig.resources.grants import Labels
from brokerconfig.resources.groups.claims import GroupUser, GroupUsers, read_groups
from brokerconfig.resources.groups.plan import (
    GROUPS,
    Found,
    GroupChange,
    GroupEntry,
    GroupPlan,
    plan_group,
    problems_of,
)
from brokerconfig.resources.groups.reports import Activities, Outcome, report_of
from brokerconfig.resources.kind import Progress, ResourceKind, Result
from brokerconfig.resources.registry import ClusterRegistry, Endpoints, GroupReport
from brokerconfig.resources.users.context import UserContext
from brokerconfig.state.resource_ledger import OWNER

log = logging.getLogger(__name__)


class GroupKind(ResourceKind[UserManifest, GroupUser, GroupPlan]):
    name = GROUPS
    entry_type = GroupEntry
    api = BROKER_USERS
    writes_statuses = False
    claims: GroupUsers
    _admin: GroupAdmin
    _context: UserContext
    _rules: UserRules

    def __init__(self, client: KubeClient, cache: Cache, registry: ClusterRegistry, key: ClusterKey) -> None:
        self.claims = GroupUsers()
        self._client = client
        self._cache = cache
        self._users = cache.users
        self._reports = registry.group_reports
        self._key = key
        self._outcomes: dict[str, dict[str, Outcome]] = {}
        """By group and user."""
        self._activities = Activities()
        self._is_complete = False
        """The brokers have said which groups are active, or that they will not."""
        self._measured: set[str] = set()
        """The groups whose lag was asked for in this sweep."""
        self._unconfirmed: set[str] = set()
        """The groups whose owner has left the cache, but may still exist."""

    @property
    def is_needed(self) -> bool:
        return self._users.has_any_under(self._key)

    def ids(self) -> Collection[str]:
        return self._users.ids_under(self._key)

    def manifest(self, id: str) -> UserManifest | None:
        return self._users.get_under(self._key, id)

    def parse(self, manifest: UserManifest, labels: Labels | None) -> GroupUser | None:
        return None if manifest.deleting else read_groups(manifest, self._context, labels)

    def connect(self, engine: Engine) -> GroupAdmin | None:
        if engine.users and (admin := engine.group_admin()):
            self._admin, self._rules = admin, engine.users
            return admin
        return None

    async def configure(self, cluster: Cluster, endpoints: Endpoints) -> UserContext:
        self._context = UserContext.of(cluster)
        self._admin.expect(endpoints.nodes)
        return self._context

    async def discover(self, outage: Problem | None) -> Iterable[str]:
        self.claims.unreported.update(self._reports.of(self._key))
        return self._outcomes.keys()

    async def read(self, names: Collection[str]) -> Mapping[str, Found]:
        legal = [name for name in names if "*" not in name and not self._rules.check_name(GROUP, name, False)]
        catalog = self._rules.group_catalog(self._context.version)
        answers = await self._admin.read(legal, catalog) if legal else {}
        return {
            name: _problem(answer, Reason.UNSUPPORTED) if isinstance(answer, OperationError) else answer
            for name, answer in answers.items()
        }

    async def plan(
        self,
        names: Collection[str],
        found: Mapping[str, Found],
        entry_of: Callable[[str], GroupEntry],
        now: datetime,
    ) -> Sequence[GroupPlan]:
        absent = {owner for name in names if (owner := entry_of(name).owner) and not self.claims.get(owner)}
        unsure = await doubts(self._client, self._cache, absent)
        namespaces = (user.namespace for name in names for user in self.claims.claimants(name))
        over_limit = self.claims.counted.over_limit(namespaces, self._has_access)
        plans = []
        async for name in in_turns(names):
            entry, reading = entry_of(name), found.get(name)
            self._unconfirmed.discard(name)
            if entry.owner in absent and (entry.owner in unsure or self._is_cached(entry.owner)):
                self._unconfirmed.add(name)
                reading = Problem(Reason.APPLYING, "the earlier owner of its keys is not known to be gone")
            claimants = [
                replace(user, is_held=True) if user.id in over_limit else user
                for user in self.claims.claimants(name)
            ]
            plans.append(plan_group(self._context, name, claimants, entry, reading, now))
        return plans

    def _has_access(self, user: Claim) -> bool:
        return bool((manifest := self.manifest(user.id)) and manifest.status.get("username"))

    def _is_cached(self, id: str) -> bool:
        return bool((manifest := self.manifest(id)) and not manifest.deleting)

    async def apply(self, changes: Mapping[str, GroupChange]) -> Mapping[str, Problem]:
        try:
            errors = await self._admin.alter({name: change.values for name, change in changes.items()})
        except UnsupportedError as error:
            return dict.fromkeys(changes, Problem(Reason.UNSUPPORTED, str(error)))
        return {name: _problem(error, Reason.REJECTED) for name, error in errors.items()}

    def events(self, plan: GroupPlan, source: str, part: GroupChange) -> Iterator[Event]:
        if plan.actions.get(WHOLE) is Action.REPAIR:
            yield Event("DriftRepaired", f"the group {plan.name} was missing, and was created", warning=True)
        elif plan.creates:
            yield Event("GroupCreated", f"the group {plan.name} was created")
        for key, value in {} if plan.creates else part.values.items():
            change = (
                f"{key} was {'unset' if value is None else f'set to {show(value)}'} on the group {plan.name}"
            )
            if plan.actions[key] is Action.REPAIR:
                assert isinstance(plan.found, GroupConfig)
                found = "another value" if key in plan.found.unsettled else show(plan.found.own.get(key))
                yield Event("DriftRepaired", undone(change, found), warning=True)
            else:
                yield Event("LiveKeyApplied", change)

    async def finish(
        self, entries: Mapping[str, GroupEntry], outage: Problem | None, starts_sweep: bool, is_sweeping: bool
    ) -> bool:
        """A sweep asks about every user's groups at once. In between, only new ones are asked about."""
        users = (
            self.claims.all()
            if starts_sweep
            else [*filter(None, map(self.claims.get, self.claims.unreported))]
        )
        if starts_sweep:
            self._measured.clear()
        declared = {name for user in users for name in user.declared if user.sees_group(name, self._rules)}
        with_lag = declared - self._measured
        patterns = {pattern for user in users for pattern in user.consumed} if starts_sweep else set()
        if not (starts_sweep or with_lag):
            return True
        self._measured |= with_lag
        before = self._activities.by_group, self._activities.refusal, self._is_complete
        answered = await self._ask_activity(patterns, with_lag, outage, starts_sweep)
        if before != (self._activities.by_group, self._activities.refusal, self._is_complete):
            self.claims.unreported.update(
                user.id for user in self.claims.all() if user.declared or user.consumed
            )
        return answered or not with_lag

    async def _ask_activity(
        self, patterns: Collection[str], with_lag: Collection[str], outage: Problem | None, are_all: bool
    ) -> bool:
        """False if another try may go better soon."""
        activities = self._activities
        if outage:
            activities.drop_lags()
            return True
        try:
            answers = await self._admin.activity(patterns, with_lag) if patterns or with_lag else {}
        except UnsupportedError as error:
            activities.update({}, are_all=True)
            activities.refusal = str(error)
        except UnreachableError as error:
            log.warning("the consumer groups of %s were not read: %s", self._key, error)
            activities.drop_lags()
            return False
        else:
            activities.update(answers, are_all)
            activities.refusal = ""
        self._is_complete |= are_all
        return True

    def record(self, result: Result[GroupPlan], stored: GroupEntry) -> float | None:
        plan, failure = result.plan, result.failures.get(OWNER)
        earlier, outcomes = self._outcomes.pop(plan.name, {}), {}
        for user, planned in zip(self.claims.claimants(plan.name), plan.claimants, strict=True):
            problems = problems_of(planned, plan, failure, self._context.suspended)
            if planned.is_held and not user.is_held:
                problems = [Problem(Reason.APPLYING, "its groups wait until it is within limits.users")]
            elif (manifest := self.current(user)) and stands_while_unreachable(manifest, problems):
                problems = []
            last = earlier.get(user.id)
            unmanaged = last.unmanaged if last and isinstance(plan.found, Problem) else plan.unmanaged
            outcomes[user.id] = Outcome(user, problems, unmanaged)
            if outcomes[user.id] != last:
                self.claims.unreported.add(user.id)
        if outcomes:
            self._outcomes[plan.name] = outcomes
        if failure and not any(outcome.problems for outcome in outcomes.values()):
            log.warning(
                "the keys of the group %s in %s were not unset: %s", plan.name, self._key, failure.message
            )
        waits = any(
            problem.reason in WORKING for outcome in outcomes.values() for problem in outcome.problems
        )
        return SLOWEST_RETRY if waits or plan.name in self._unconfirmed else None

    def publish(self, progress: Progress) -> None:
        unreported, self.claims.unreported = self.claims.unreported, set()
        for id in unreported:
            if (user := self.claims.get(id)) is None:
                self._reports.set(self._key, id, None)
                continue
            known = {name: self._outcomes.get(name, {}).get(id) for name in user.declared}
            outcomes = {name: outcome for name, outcome in known.items() if outcome and outcome.user == user}
            # Otherwise `record` brings the user back here, once its other groups are planned.
            if len(outcomes) == len(known):
                self._reports.set(self._key, id, report_of(user, outcomes, self._activities, self._rules))
        if self._is_complete:
            self._reports.complete(self._key, filter(None, map(self.manifest, unreported)))

    def withdraw(self, problem: Problem | None) -> None:
        """The reports outlast an instance, so that no status changes while the next one starts."""
        self._reports.forget(self._key)
        for id in list(self._reports.of(self._key)):
            if (manifest := self.manifest(id)) is None or (problem and not manifest.spec.get("groups")):
                self._reports.set(self._key, id, None)
        # The kind `users` itself reports a cluster that is missing or invalid.
        if problem and problem.reason in (Reason.CONFLICT, Reason.LEDGER_UNREADABLE):
            for manifest in self._users.under(self._key):
                if manifest.spec.get("groups"):
                    self._reports.set(
                        self._key, manifest.id, GroupReport(manifest.uid, manifest.generation, (), (problem,))
                    )


def _problem(error: OperationError, lasting: Reason) -> Problem:
    return Problem(lasting if error.lasting else Reason.APPLYING, error.message)
