"""Writes statuses and Events."""

import logging
from collections.abc import Iterable
from datetime import datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Event
from brokerconfig.api.status import ConditionType, Status
from brokerconfig.kube.cache import Cache
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotFound
from brokerconfig.kube.resources import EVENTS, Json, Resource
from brokerconfig.metrics.activity import ACTIVITY

log = logging.getLogger(__name__)

_LONGEST_EVENT = 1024
_MOST_REMEMBERED = 20_000


class Reporter:
    def __init__(self, client: KubeClient, cache: Cache) -> None:
        self._client = client
        self._cache = cache
        self._applied: dict[str, tuple[object, object]] = {}
        """By UID, the oldest first: the generation and the revision that were last seen applied."""

    async def status(self, resource: Resource, manifest: Manifest, status: Status) -> bool:
        """Writes the status only if it has changed, and returns whether it did."""
        body = status.model_dump(mode="json", by_alias=True, exclude_none=True)
        if body == manifest.status:
            return False
        self._cache.expect_status(resource, manifest, body)
        patch = {"metadata": {"uid": manifest.uid}, "status": dict.fromkeys(manifest.status) | body}
        try:
            await self._client.patch_status(resource, manifest.namespace, manifest.name, patch)
        except NotFound:
            return False
        except BaseException:
            # The status may or may not have been written, so the next pass must write it either way.
            self._cache.expect_status(resource, manifest, {**manifest.status, "observedGeneration": -1})
            raise
        return True

    def cluster_of(self, manifest: Manifest) -> Manifest | None:
        return self._cache.clusters.get(manifest.cluster_namespace, manifest.cluster_name)

    def without_repeats(self, manifest: Manifest, status: Status, events: Iterable[Event]) -> list[Event]:
        """`Applied` is news once for each edit or roll, and after a stall, a drift or a hold.

        It is none after a repair, an outage or another object's edit.
        """
        known = self._applied.pop(manifest.uid, None)
        if manifest.condition(ConditionType.READY).get("reason") == ConditionType.APPLIED:
            known = manifest.status.get("observedGeneration"), manifest.status.get("revision")
        present, kept = (status.observed_generation, getattr(status, "revision", None)), []
        for event in events:
            is_applied = event.reason == ConditionType.APPLIED
            if not (is_applied and known == present):
                kept.append(event)
            known = present if is_applied else None
        if known:
            self._applied[manifest.uid] = known
        if len(self._applied) > _MOST_REMEMBERED:
            del self._applied[next(iter(self._applied))]
        return kept

    async def events(
        self, resource: Resource, manifest: Manifest, events: Iterable[Event], now: datetime
    ) -> None:
        """An Event that cannot be written is still logged and counted, and holds nothing up."""
        for event in events:
            await self.post(announce(resource, manifest, event, now))

    async def post(self, event: Json) -> None:
        try:
            await self._client.create(EVENTS, event["involvedObject"]["namespace"], event)
        except KubeError as error:
            log.warning("an Event was not recorded: %s", error)


def transition_events(manifest: Manifest, status: Status) -> list[Event]:
    """The changes of condition that are worth an Event."""
    before = {condition.get("type"): condition for condition in manifest.status.get("conditions") or ()}
    token = (manifest.status.get("discard") or {}).get("token")
    if status.discard and status.discard.token != token:
        before.pop(ConditionType.STALLED, None)  # another change is held, with other counts
    events = []
    for condition in status.conditions:
        was = before.get(condition.type, {})
        if condition.status != "True" or (was.get("status"), was.get("reason")) == ("True", condition.reason):
            continue
        if condition.type in (ConditionType.READY, ConditionType.STALLED, ConditionType.DRIFTED):
            is_warning = condition.type != ConditionType.READY
            events.append(Event(condition.reason, condition.message, warning=is_warning))
    return events


def announce(resource: Resource, manifest: Manifest, event: Event, now: datetime) -> Json:
    """Logs and counts the Event at once, and returns its body for `post`."""
    namespace, cluster = manifest.cluster_namespace, manifest.cluster_name or manifest.name
    ACTIVITY.count_event((namespace, cluster), event.reason)
    id = f"{manifest.namespace}/{manifest.name}"
    fields = {
        "kind": resource.kind,
        "object": id,
        "cluster": f"{namespace}/{cluster}",
        "reason": event.reason,
    }
    level = logging.WARNING if event.warning else logging.INFO
    log.log(level, "%s %s: %s", resource.kind, id, event.message, extra=fields)
    time = f"{now:%Y-%m-%dT%H:%M:%SZ}"
    return {
        "metadata": {"generateName": f"{manifest.name[:50].rstrip('.-')}-"},
        "involvedObject": {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "namespace": manifest.namespace,
            "name": manifest.name,
            "uid": manifest.uid,
        },
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "message": event.message[:_LONGEST_EVENT],
        "source": {"component": "brokerconfig"},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    }
