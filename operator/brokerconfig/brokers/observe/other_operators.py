"""Finds out whether another operator runs an external cluster, and reads its object for that cluster."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.observations import Feature
from brokerconfig.engines.other_operators import Body, OtherOperator, Reservations, Selection
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.custom_objects import is_lasting, pages_of
from brokerconfig.kube.errors import KubeError
from brokerconfig.members.observation import Observation
from brokerconfig.resources.reserved_queues import unlisted

# Passes follow each other quickly while something changes.
_REUSED_FOR = timedelta(seconds=2)


@dataclass(slots=True)
class OtherOperatorLookup:
    client: KubeClient
    namespaces: Sequence[str]
    """Those that the operator may read. Empty means all."""
    _cluster_id: str | None = None
    _read_at: datetime | None = None
    _objects: Sequence[Body] = ()
    _limits: Mapping[Feature, str] = field(default_factory=dict)

    async def add_to(self, cluster: Cluster, seen: Observation) -> Observation:
        other, external, reports = cluster.engine.other_operator, cluster.spec.external, seen.reports.values()
        if other is None or external is None or not other.may_run(reports):
            return seen
        if self._cluster_id != seen.topology.cluster_id:
            self._cluster_id, self._read_at = seen.topology.cluster_id, None
        if self._read_at is None or abs(seen.now - self._read_at) > _REUSED_FOR:
            try:
                self._objects = await self._find(other)
                found = other.reservations(reports, self._objects, external.assume_unmanaged)
                self._limits, self._read_at = await self._check_access(found) if found else {}, seen.now
            except KubeError as error:
                if self._read_at is None:
                    message = f"the {other.cluster_kind.kind} resources cannot be listed: {error}"
                    return replace(seen, reservations=Problem(Reason.APPLYING, message))
        limited = {
            name: replace(own, limits={**own.limits, **self._limits}) for name, own in seen.reports.items()
        }
        reservations = other.reservations(reports, self._objects, external.assume_unmanaged)
        return replace(seen, reports=limited, reservations=reservations)

    async def _find(self, other: OtherOperator) -> list[Body]:
        found: list[Body] = []
        namespaces: Sequence[str | None] = self.namespaces
        for namespace in namespaces or [None]:
            try:
                async for page in pages_of(self.client, Selection(other.cluster_kind, namespace)):
                    found += (body for body in page if other.cluster_id(body) == self._cluster_id)
            except KubeError as error:
                if not is_lasting(error):
                    raise
                if error.status == 404:
                    break
        return found

    async def _check_access(self, reservations: Reservations) -> dict[Feature, str]:
        """Lets the BrokerCluster say that the objects cannot be read, before any policy has to wait."""
        for selection in reservations.queue_objects:
            try:
                async with contextlib.aclosing(pages_of(self.client, selection)) as pages:
                    await anext(pages)
            except KubeError as error:
                if is_lasting(error):
                    return {Feature.QUEUES: unlisted(selection, error).message}
        return {}
