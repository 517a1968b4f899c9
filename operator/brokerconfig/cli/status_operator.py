"""Whether the operator that wrote a cluster's status still runs. A status itself has no time in it."""

from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from brokerconfig.api.names import SHARD_LABEL
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import LEASES, Json

# Beyond the Lease's own duration: for a change of leader, and for a clock that is a little off.
_GRACE = timedelta(seconds=45)
_UNKNOWN: Json = {"running": None, "lastSeen": None}


class OperatorLookup:
    """Reads each Lease once."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._known: dict[str | None, Json] = {None: _UNKNOWN}

    async def of(self, cluster: Json) -> Json:
        """`running` is None if the status names no Lease, or RBAC hides it."""
        status, labels = cluster.get("status") or {}, cluster["metadata"].get("labels") or {}
        if (lease := status.get("lease")) not in self._known:
            self._known[lease] = await self._read(str(lease))
        shards = {"shard": status.get("shard"), "labelledShard": labels.get(SHARD_LABEL) or None}
        return {**shards, "lease": lease, **self._known[lease]}

    async def _read(self, lease: str) -> Json:
        namespace, _, name = lease.partition("/")
        try:
            spec = (await self._client.get(LEASES, namespace, name) or {}).get("spec") or {}
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            return _UNKNOWN
        if renewed := spec.get("renewTime"):
            lasts = timedelta(seconds=spec.get("leaseDurationSeconds") or 0) + _GRACE
            if datetime.now(UTC) < datetime.fromisoformat(renewed) + lasts:
                return {"running": True, "lastSeen": None}
        return {"running": False, "lastSeen": renewed}
