"""For `QueueRules` whose brokers name queues of their own after the cluster or its parts."""

from collections.abc import Collection, Sequence
from typing import Protocol, runtime_checkable

from brokerconfig.engines.nodes import Node, Values


@runtime_checkable
class ReservesQueues(Protocol):
    def reserved(self, cluster: str, nodes: Sequence[Node], declared: Values) -> Collection[str]:
        """The names that no policy can have in this BrokerCluster, whose spec has these keys."""
