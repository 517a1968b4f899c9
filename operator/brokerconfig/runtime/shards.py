"""Which Deployment reconciles which cluster. Each sees every BrokerCluster, and so decides by itself."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Collection

from prometheus_client.core import GaugeMetricFamily, Metric

from brokerconfig.api.names import SHARD_LABEL
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.resources import Json
from brokerconfig.metrics import SHARD, Cluster

log = logging.getLogger(__name__)

MAIN = ""

_Pass = Callable[[ClusterKey], Awaitable[float | None]]


class Shards:
    """The main Deployment reconciles every cluster that no shard does, including missing clusters.

    A shard knows only its own name, so that adding another does not restart it.
    """

    def __init__(self, own: str = MAIN, others: Collection[str] = ()) -> None:
        self._own = own
        self._known = frozenset({own, *others})
        self._labels: dict[Cluster, str] = {}
        self._under_way: dict[asyncio.Timeout, Cluster] = {}

    def owns(self, cluster: Cluster) -> bool:
        return self._owner_of(self._labels.get(cluster, MAIN)) == self._own

    def observe(self, cluster: Cluster, body: Json | None) -> bool:
        """Records a BrokerCluster's shard, and returns whether the cluster moved to or from this one."""
        owned, before = self.owns(cluster), self._labels.pop(cluster, None)
        if body:
            label = self._labels[cluster] = _label_of(body)
            if label != before and self._own == MAIN and (warning := self.warning(body)):
                log.warning("BrokerCluster %s/%s: %s", *cluster, warning, extra=_fields(cluster))
        moved = self.owns(cluster) != owned
        if moved and body and before is not None:
            change = "has left" if owned else "has joined"
            log.info("BrokerCluster %s/%s %s this shard", *cluster, change, extra=_fields(cluster))
        if moved:
            self._interrupt(cluster)
        return moved

    def confine(self, reconcile: _Pass, release: Callable[[ClusterKey], Awaitable[None]]) -> _Pass:
        """Runs passes only for our own clusters, and cancels one whose cluster moves to another shard."""

        async def confined(key: ClusterKey) -> float | None:
            if self.owns(key):
                scope = asyncio.timeout(None)
                try:
                    async with scope:
                        self._under_way[scope] = key
                        return await reconcile(key)
                except TimeoutError:
                    if not scope.expired():
                        raise
                finally:
                    del self._under_way[scope]
            await release(key)
            return None

        return confined

    def warning(self, body: Json) -> str | None:
        """For a BrokerCluster whose label names no shard. Only the main Deployment can tell."""
        if (label := _label_of(body)) in self._known:
            return None
        choices = ", ".join(sorted(self._known - {MAIN}))
        fix = f"choose among {choices}, or add it" if choices else "remove the label, or add it"
        return (
            f"metadata.labels[{SHARD_LABEL}]: there is no shard {label}, so the main Deployment reconciles "
            f"this cluster; {fix} to the operator chart's shards"
        )

    def gauge(self) -> Metric:
        """The main Deployment reports every shard, so that a shard with no pod at all is noticed."""
        counts = Counter(map(self._owner_of, self._labels.values()))
        family = GaugeMetricFamily(
            "brokerconfig_shard_clusters", "BrokerClusters that fall to each shard.", labels=[SHARD]
        )
        for shard in sorted(self._known):
            family.add_metric([shard], counts[shard])
        return family

    def _interrupt(self, cluster: Cluster) -> None:
        for scope, key in self._under_way.items():
            if key == cluster and not scope.expired():
                scope.reschedule(0)

    def _owner_of(self, label: str) -> str:
        return label if label in self._known else MAIN


def _label_of(body: Json) -> str:
    return str((body["metadata"].get("labels") or {}).get(SHARD_LABEL) or MAIN)


def _fields(cluster: Cluster) -> dict[str, str]:
    return {"cluster": "/".join(cluster)}
