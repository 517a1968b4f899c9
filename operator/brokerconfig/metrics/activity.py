"""What this process has done. The replicas' figures add up."""

from itertools import product
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics

from brokerconfig.api.kinds import KINDS
from brokerconfig.metrics import CLUSTER_LABELS, NO_CLUSTER, Cluster

Controller = Literal["brokers", "queues", "quotas", "users", "groups"]
ReviewResult = Literal["allowed", "denied", "error"]

# Each counter's name, its help, and the reasons of the Events that it counts.
_ACTIONS = (
    ("live_updates", "Keys and quotas that were changed with no restart.", ["LiveKeyApplied"]),
    ("queue_updates", "Named queues that were created or changed.", ["QueueCreated", "QueueChanged"]),
    ("restarts", "Brokers that were evicted to restart them.", ["Restarting"]),
    ("rollbacks", "Files and live keys that were taken back.", ["RollingBack", "TakingBack"]),
    ("drift_repairs", "Changes by others that were undone.", ["DriftRepaired"]),
)
_REVIEWED = (*(kind.name for kind in KINDS), "Eviction", "Scale", "StatefulSet")
_PASS_LABELS = list(product(get_args(Controller), ("success", "error")))
_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

disable_created_metrics()  # type: ignore[no-untyped-call]


class Activity(CollectorRegistry):
    """Every series starts at zero, since `increase` misses the step by which one appears."""

    def __init__(self) -> None:
        super().__init__()
        self._clusters: set[Cluster] = set()
        self._by_reason: dict[str, Counter] = {}
        for name, help, reasons in _ACTIONS:
            self._by_reason |= dict.fromkeys(reasons, self._counter(name, help, *CLUSTER_LABELS))
        self._passes = self._counter(
            "reconciles",
            "Passes over a cluster's brokers, or over one kind of its resources.",
            *CLUSTER_LABELS,
            "controller",
            "result",
        )
        self._reviews = self._counter(
            "admission_reviews", "Writes and dry runs that were judged.", "kind", "result"
        )
        self._pass_seconds = self._histogram(
            "reconcile", "How long a pass over a cluster took.", "controller"
        )
        self._review_seconds = self._histogram("admission", "How long a review took.", "kind")
        for controller, result in _PASS_LABELS:
            self._passes.labels(*NO_CLUSTER, controller, result)
            self._pass_seconds.labels(controller)
        for kind, result in product(_REVIEWED, get_args(ReviewResult)):
            self._reviews.labels(kind, result)
            self._review_seconds.labels(kind)

    def open(self, cluster: Cluster) -> None:
        self._clusters.add(cluster)
        for counter, labels in self._series(cluster):
            counter.labels(*labels)

    def close(self, cluster: Cluster) -> None:
        if cluster in self._clusters:
            self._clusters.remove(cluster)
            for counter, labels in self._series(cluster):
                counter.remove(*labels)

    def count_event(self, cluster: Cluster, reason: str) -> None:
        if cluster in self._clusters and reason in self._by_reason:
            self._by_reason[reason].labels(*cluster).inc()

    def reconciled(self, controller: Controller, cluster: Cluster, seconds: float, failed: bool) -> None:
        cluster = cluster if cluster in self._clusters else NO_CLUSTER
        self._passes.labels(*cluster, controller, "error" if failed else "success").inc()
        self._pass_seconds.labels(controller).observe(seconds)

    def reviewed(self, kind: str, result: ReviewResult, seconds: float) -> None:
        self._reviews.labels(kind, result).inc()
        self._review_seconds.labels(kind).observe(seconds)

    def _series(self, cluster: Cluster) -> list[tuple[Counter, tuple[str, ...]]]:
        passes = [(self._passes, (*cluster, *labels)) for labels in _PASS_LABELS]
        return [*passes, *((counter, cluster) for counter in set(self._by_reason.values()))]

    def _counter(self, name: str, help: str, *labels: str) -> Counter:
        return Counter(f"brokerconfig_{name}", help, labels, registry=self)

    def _histogram(self, name: str, help: str, label: str) -> Histogram:
        return Histogram(
            f"brokerconfig_{name}_duration_seconds", help, [label], buckets=_SECONDS, registry=self
        )


# One for the process, like its log.
ACTIVITY = Activity()
