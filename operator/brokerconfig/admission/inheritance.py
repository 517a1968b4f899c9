"""Caches what a cluster's queues inherit from its specs, because there may be thousands of policies."""

from collections.abc import Sequence
from datetime import datetime

from brokerconfig.api.base import Manifest
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import resolve
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.resources.queues.context import passed_on
from brokerconfig.state.ledger import Ledger


class InheritanceCache:
    """Holds the last result. Each caller must always pass the same ledger."""

    def __init__(self) -> None:
        self._last: tuple[object, Sequence[Values]] | None = None

    def has(
        self, cluster: Cluster, overrides: Sequence[Manifest], nodes: Sequence[Node], now: datetime
    ) -> bool:
        return self._last is not None and self._last[0] == _inputs(cluster, overrides, nodes, now)

    def get(
        self,
        cluster: Cluster,
        overrides: Sequence[Manifest],
        nodes: Sequence[Node],
        ledger: Ledger,
        now: datetime,
    ) -> Sequence[Values]:
        inputs, last = _inputs(cluster, overrides, nodes, now), self._last
        if last is None or last[0] != inputs:
            last = self._last = inputs, passed_on(cluster, resolve(cluster, overrides, nodes, ledger, now))
        return last[1]


def _inputs(cluster: Cluster, overrides: Sequence[Manifest], nodes: Sequence[Node], now: datetime) -> object:
    # An override may expire.
    second = now.replace(microsecond=0) if overrides else None
    return cluster.manifest.spec, [(override.name, override.spec) for override in overrides], nodes, second
