"""Writes a kind's statuses and Events. A failed write does not delay the others."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.api.problems import Event
from brokerconfig.api.status import ConditionType, Status
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.reporting import Reporter, announce, transition_events
from brokerconfig.kube.resources import BROKER_CLUSTERS, Json
from brokerconfig.resources.controller.sharing import each
from brokerconfig.resources.kind import AnyKind, Progress, Result

log = logging.getLogger(__name__)


class Publisher:
    """Each method that writes statuses returns whether every write succeeded."""

    def __init__(self, reporter: Reporter, kind: AnyKind, clock: Callable[[], datetime]) -> None:
        self._reporter = reporter
        self._kind = kind
        self._clock = clock
        self._events: deque[Json] = deque()

    @property
    def unsent_events(self) -> int:
        return len(self._events)

    def announce(self, result: Result[Any]) -> None:
        for source, event in result.events:
            if subject := self._kind.subject(result.plan, source):
                self._events.append(announce(*subject, event, self._clock()))
                if result.deleted:
                    self._tell_cluster(subject[1], event)
            else:
                log.info("%s", event.message)

    async def statuses(self, result: Result[Any]) -> bool:
        done = True
        for manifest, status in self._kind.statuses(result, self._clock()):
            # The Event of the change makes an `Applied` Event redundant.
            done &= await self.write(manifest, status, [] if result.events and _applied(status) else None)
        return done

    async def summaries(self, progress: Progress) -> bool:
        done = True
        for manifest, status in self._kind.summaries(progress, self._clock()):
            # An edit gets one Event, however many resources it reaches.
            of_edit = [] if is_observed(manifest) else _applied(status)
            done &= await self.write(manifest, status, transition_events(manifest, status) or of_edit)
        return done

    async def write(self, manifest: Manifest, status: Status, events: Sequence[Event] | None = None) -> bool:
        """A changed status gets `events`, or by default those of its changed conditions."""
        try:
            if await self._reporter.status(self._kind.api, manifest, status):
                events = transition_events(manifest, status) if events is None else events
                self._announce(manifest, self._reporter.without_repeats(manifest, status, events))
        except KubeError as error:
            log.warning("the status of %s %s was not written: %s", self._kind.api.kind, manifest.id, error)
            return False
        return True

    async def send_events(self, most: int | None = None) -> None:
        """Sends the oldest Events first. Statuses go before Events, because people wait for statuses."""
        count = len(self._events) if most is None else min(most, len(self._events))
        await each([self._events.popleft() for _ in range(count)], self._reporter.post)

    def _tell_cluster(self, owner: Manifest, event: Event) -> None:
        """A tenant's namespace may be what was deleted, and then takes no Event."""
        if owner.namespace != owner.cluster_namespace and (cluster := self._reporter.cluster_of(owner)):
            message = f"{event.message}, with {self._kind.api.kind} {owner.id}"
            self._events.append(
                announce(BROKER_CLUSTERS, cluster, Event(event.reason, message), self._clock())
            )

    def _announce(self, manifest: Manifest, events: Sequence[Event]) -> None:
        self._events += (announce(self._kind.api, manifest, event, self._clock()) for event in events)


def _applied(status: Status) -> list[Event]:
    return [
        Event(condition.reason, condition.message)
        for condition in status.conditions
        if (condition.type, condition.status) == (ConditionType.APPLIED, "True")
    ]
