"""Writes the statuses and Events of policies. A failed write does not delay the others."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime

from brokerconfig.api.policy import PolicyManifest, PolicyStatus
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import ConditionType, Reason
from brokerconfig.kube.cache import Cache
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.reporting import Reporter, announce, transition_events
from brokerconfig.kube.resources import QUEUE_POLICIES, Json
from brokerconfig.resources.controller.batch import QueueResult
from brokerconfig.resources.controller.sharing import each
from brokerconfig.resources.queues import statuses
from brokerconfig.resources.queues.outcomes import problems_of
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.state.queue_ledger import OWNER

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, client: KubeClient, cache: Cache, clock: Callable[[], datetime]) -> None:
        self._cache = cache
        self._clock = clock
        self._reporter = Reporter(client, cache)
        self._events: deque[Json] = deque()

    @property
    def unsent_events(self) -> int:
        return len(self._events)

    async def named(self, result: QueueResult, suspended: bool) -> bool:
        """Reports on the policies that name this queue. Returns whether every write succeeded."""
        plan, done = result.plan, True
        for source, event in result.events:
            id = plan.owner.id if source == OWNER and plan.owner else source
            if manifest := self._cache.policies.get(id):
                self._announce(manifest, [event])
            else:
                log.info("%s", event.message)
        for policy in plan.claimants:
            manifest = self._current(policy)
            problems = problems_of(policy, plan, result.failures, suspended)
            leaving = policy.deleting and (result.deleted or not problems)
            if manifest and not leaving and not statuses.stands_while_unreachable(manifest, problems):
                status = statuses.named_status(manifest, policy, plan, problems, self._clock())
                done &= await self._write(manifest, status, told=bool(result.events) and not problems)
        return done

    async def pattern(self, policy: Policy, problems: Sequence[Problem] | None, matched: int) -> bool:
        """`problems` is None while the pattern's queues are still being checked."""
        manifest = self._current(policy)
        if manifest is None:
            return True
        if policy.obstacle:
            return await self._write(
                manifest, statuses.pattern_status(manifest, [policy.obstacle], None, self._clock())
            )
        if problems is None:
            if statuses.is_observed(manifest):
                return True
            problems = [Problem(Reason.APPLYING, "going through the queues that it matches")]
        if statuses.stands_while_unreachable(manifest, problems):
            return True
        return await self._write(
            manifest, statuses.pattern_status(manifest, problems, matched, self._clock())
        )

    async def blocked(self, manifest: PolicyManifest, problem: Problem) -> bool:
        return await self._write(manifest, statuses.blocked_status(manifest, problem, self._clock()))

    async def send_events(self, most: int | None = None) -> None:
        """Sends the oldest Events first. Statuses go before Events, because people wait for statuses."""
        count = len(self._events) if most is None else min(most, len(self._events))
        await each([self._events.popleft() for _ in range(count)], self._reporter.post)

    def _announce(self, manifest: PolicyManifest, events: Sequence[Event]) -> None:
        self._events += (announce(QUEUE_POLICIES, manifest, event, self._clock()) for event in events)

    def _current(self, policy: Policy) -> PolicyManifest | None:
        manifest = self._cache.policies.get(policy.id)
        unchanged = manifest and (manifest.uid, manifest.generation) == (policy.uid, policy.generation)
        return manifest if unchanged else None

    async def _write(self, manifest: PolicyManifest, status: PolicyStatus, told: bool = False) -> bool:
        """With `told`, an Event has already reported the change, so no `Applied` Event is sent."""
        try:
            written = await self._reporter.status(QUEUE_POLICIES, manifest, status)
        except KubeError as error:
            log.warning("the status of QueuePolicy %s was not written: %s", manifest.id, error)
            return False
        if (
            written
            and not told
            and (events := transition_events(manifest, status) or _edit_applied(manifest, status))
        ):
            self._announce(manifest, events)
        return True


def _edit_applied(manifest: PolicyManifest, status: PolicyStatus) -> list[Event]:
    """An edit of a pattern gets one Event, however many queues match."""
    if not manifest.is_pattern or statuses.is_observed(manifest):
        return []
    applied = (
        condition
        for condition in status.conditions
        if (condition.type, condition.status) == (ConditionType.APPLIED, "True")
    )
    return [Event(condition.reason, condition.message) for condition in applied]
