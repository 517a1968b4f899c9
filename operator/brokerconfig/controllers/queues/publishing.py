"""Writes the statuses and Events of policies. One that cannot be written holds up no other."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime

from brokerconfig.api.policy import PolicyManifest, PolicyStatus
from brokerconfig.api.status import ConditionType, Reason
from brokerconfig.controllers.queues.batch import Result
from brokerconfig.controllers.queues.sharing import each
from brokerconfig.kube.cache import Cache
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.reporting import Reporter, announce, turning_points
from brokerconfig.kube.resources import QUEUE_POLICIES, Json
from brokerconfig.planning.concerns import Concern, Note
from brokerconfig.planning.queues import statuses
from brokerconfig.planning.queues.ledger import OWNER
from brokerconfig.planning.queues.outcomes import concerns_of
from brokerconfig.planning.queues.policies import Policy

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

    async def named(self, result: Result, suspended: bool) -> bool:
        """Reports on the policies that name this queue, and says whether that is done."""
        plan, done = result.plan, True
        for source, note in result.notes:
            id = plan.owner.id if source == OWNER and plan.owner else source
            if manifest := self._cache.policies.get(id):
                self._announce(manifest, [note])
            else:
                log.info("%s", note.message)
        for policy in plan.claimants:
            manifest = self._current(policy)
            concerns = concerns_of(policy, plan, result.failures, suspended)
            leaving = policy.deleting and (result.deleted or not concerns)
            if manifest and not leaving and not statuses.stands_while_unreachable(manifest, concerns):
                status = statuses.named_status(manifest, policy, plan, concerns, self._clock())
                done &= await self._write(manifest, status, told=bool(result.notes) and not concerns)
        return done

    async def pattern(self, policy: Policy, concerns: Sequence[Concern] | None, matched: int) -> bool:
        """With no concerns given, its queues are still being gone through."""
        manifest = self._current(policy)
        if manifest is None:
            return True
        if policy.obstacle:
            return await self._write(
                manifest, statuses.pattern_status(manifest, [policy.obstacle], None, self._clock())
            )
        if concerns is None:
            if statuses.is_observed(manifest):
                return True
            concerns = [Concern(Reason.APPLYING, "going through the queues that it matches")]
        if statuses.stands_while_unreachable(manifest, concerns):
            return True
        return await self._write(
            manifest, statuses.pattern_status(manifest, concerns, matched, self._clock())
        )

    async def blocked(self, manifest: PolicyManifest, concern: Concern) -> bool:
        return await self._write(manifest, statuses.blocked_status(manifest, concern, self._clock()))

    async def send_events(self, most: int | None = None) -> None:
        """The oldest first. They come after statuses, since those are what people wait for."""
        count = len(self._events) if most is None else min(most, len(self._events))
        await each([self._events.popleft() for _ in range(count)], self._reporter.post)

    def _announce(self, manifest: PolicyManifest, notes: Sequence[Note]) -> None:
        self._events += (announce(QUEUE_POLICIES, manifest, note, self._clock()) for note in notes)

    def _current(self, policy: Policy) -> PolicyManifest | None:
        manifest = self._cache.policies.get(policy.id)
        unchanged = manifest and (manifest.uid, manifest.generation) == (policy.uid, policy.generation)
        return manifest if unchanged else None

    async def _write(self, manifest: PolicyManifest, status: PolicyStatus, told: bool = False) -> bool:
        """`told`: an Event already says what was done, and a second for `Applied` would add nothing."""
        try:
            written = await self._reporter.status(QUEUE_POLICIES, manifest, status)
        except KubeError as error:
            log.warning("the status of QueuePolicy %s was not written: %s", manifest.id, error)
            return False
        if (
            written
            and not told
            and (notes := turning_points(manifest, status) or _edit_applied(manifest, status))
        ):
            self._announce(manifest, notes)
        return True


def _edit_applied(manifest: PolicyManifest, status: PolicyStatus) -> list[Note]:
    """A pattern gets one Event for an edit, and not one for each queue."""
    if not manifest.is_pattern or statuses.is_observed(manifest):
        return []
    applied = (one for one in status.conditions if (one.type, one.status) == (ConditionType.APPLIED, "True"))
    return [Note(one.reason, one.message) for one in applied]
