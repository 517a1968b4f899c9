"""What this process has done. The replicas' figures add up."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from brokerconfig.api.kinds import KINDS
from brokerconfig.metrics import CLUSTER_LABELS, NO_CLUSTER, Cluster

Controller = Literal["brokers", "queues"]
ReviewResult = Literal["allowed", "denied", "error"]


class _CountedAction(NamedTuple):
    metric: str
    help: str
    reasons: tuple[str, ...]
    """The reasons of the Events that report this action."""


_DEEDS = (
    _CountedAction("live_updates", "Keys and quotas that were changed with no restart.", ("LiveKeyApplied",)),
    _CountedAction(
        "queue_updates", "Named queues that were created or changed.", ("QueueCreated", "QueueChanged")
    ),
    _CountedAction("restarts", "Brokers that were evicted to restart them.", ("Restarting",)),
    _CountedAction("rollbacks", "Files and live keys that were taken back.", ("RollingBack", "TakingBack")),
    _CountedAction("drift_repairs", "Changes by others that were undone.", ("DriftRepaired",)),
)
_ACTION_BY_REASON = {reason: action for action in _DEEDS for reason in action.reasons}
_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Activity(Collector):
    """Every series starts at zero, since `increase` misses the step by which one appears."""

    def __init__(self) -> None:
        self._deeds: dict[Cluster, Counter[_CountedAction]] = {}
        self._passes: dict[Cluster, Counter[tuple[Controller, bool]]] = {NO_CLUSTER: Counter()}
        self._reviews = {(kind.name, result): 0 for kind in KINDS for result in get_args(ReviewResult)}
        self._pass_seconds = _histogram(
            "reconcile", "How long a pass over a cluster took.", "controller", get_args(Controller)
        )
        self._review_seconds = _histogram(
            "admission", "How long a review took.", "kind", tuple(kind.name for kind in KINDS)
        )

    def open(self, cluster: Cluster) -> None:
        self._deeds.setdefault(cluster, Counter())
        self._passes.setdefault(cluster, Counter())

    def close(self, cluster: Cluster) -> None:
        self._deeds.pop(cluster, None)
        self._passes.pop(cluster, None)

    def told(self, cluster: Cluster, reason: str) -> None:
        """Counts an Event."""
        if cluster in self._deeds and reason in _ACTION_BY_REASON:
            self._deeds[cluster][_ACTION_BY_REASON[reason]] += 1

    def reconciled(self, controller: Controller, cluster: Cluster, seconds: float, failed: bool) -> None:
        self._passes[cluster if cluster in self._passes else NO_CLUSTER][controller, failed] += 1
        self._pass_seconds.labels(controller).observe(seconds)

    def reviewed(self, kind: str, result: ReviewResult, seconds: float) -> None:
        self._reviews[kind, result] += 1
        self._review_seconds.labels(kind).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        for action in _DEEDS:
            counts = {cluster: done[action] for cluster, done in self._deeds.items()}
            yield _counter(action.metric, action.help, CLUSTER_LABELS, counts.items())
        passes = (
            ((*cluster, controller, "error" if failed else "success"), counts[controller, failed])
            for cluster, counts in self._passes.items()
            for controller in get_args(Controller)
            for failed in (False, True)
        )
        labels = (*CLUSTER_LABELS, "controller", "result")
        yield _counter("reconciles", "Passes over a cluster's brokers or queues.", labels, passes)
        reviews = self._reviews.items()
        yield _counter(
            "admission_reviews", "Writes and dry runs that were judged.", ("kind", "result"), reviews
        )
        for histogram in (self._pass_seconds, self._review_seconds):
            for family in histogram.collect():
                family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
                yield family


def _counter(
    name: str, help: str, labels: Sequence[str], counts: Iterable[tuple[Sequence[str], int]]
) -> Metric:
    family = CounterMetricFamily(f"brokerconfig_{name}", help, labels=labels)
    for values, count in counts:
        family.add_metric(values, count)
    return family


def _histogram(name: str, help: str, label: str, values: Iterable[str]) -> Histogram:
    histogram = Histogram(
        f"brokerconfig_{name}_duration_seconds", help, [label], buckets=_SECONDS, registry=None
    )
    for value in values:
        histogram.labels(value)
    return histogram


# One for the process, like its log.
ACTIVITY = Activity()
