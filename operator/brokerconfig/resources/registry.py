"""The state that a cluster's broker reconciler and queue reconciler share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.api.problems import Problem
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.targets import Target
from brokerconfig.kube.cache import ClusterKey


@dataclass(frozen=True, slots=True)
class Endpoints:
    cluster_id: str | None
    targets: Sequence[Target]
    """The brokers that answered on the last pass."""
    inherited: Sequence[Values] = ()
    """The distinct sets of values that a queue inherits from the brokers."""


@dataclass(frozen=True, slots=True)
class BrokerPlanSummary:
    """What the last broker plan means for queues that each broker stores separately."""

    inherited: Sequence[Values]
    problems: Sequence[Problem]


class ClusterRegistry:
    def __init__(
        self,
        on_change: Callable[[ClusterKey], None] = lambda key: None,
        on_request: Callable[[ClusterKey], None] = lambda key: None,
    ) -> None:
        """`on_change` wakes the queue reconciler. `on_request` wakes the broker reconciler."""
        self._on_change = on_change
        self._on_request = on_request
        self._broker_plans: dict[ClusterKey, BrokerPlanSummary] = {}
        self._requests: dict[ClusterKey, Mapping[str, Values]] = {}
        self._endpoints: dict[ClusterKey, Endpoints] = {}
        self._queue_problems: dict[ClusterKey, Sequence[Problem]] = {}

    def get(self, key: ClusterKey) -> Endpoints | None:
        """None until the cluster has had a pass."""
        return self._endpoints.get(key)

    def publish(self, key: ClusterKey, endpoints: Endpoints | None) -> None:
        before = self._endpoints.pop(key, None)
        if endpoints:
            self._endpoints[key] = endpoints
        else:
            self._broker_plans.pop(key, None)
        if _for_queues(before) != _for_queues(endpoints):
            self._on_change(key)

    def broker_plan(self, key: ClusterKey) -> BrokerPlanSummary | None:
        return self._broker_plans.get(key)

    def publish_broker_plan(self, key: ClusterKey, broker_plan: BrokerPlanSummary) -> None:
        if self._broker_plans.get(key) != broker_plan:
            self._broker_plans[key] = broker_plan
            self._on_change(key)

    def queue_problems(self, key: ClusterKey) -> Sequence[Problem]:
        """The discards that deleted policies have left for the BrokerCluster to report."""
        return self._queue_problems.get(key, ())

    def report_for_queues(self, key: ClusterKey, problems: Sequence[Problem]) -> None:
        before = self._queue_problems.pop(key, ())
        if problems:
            self._queue_problems[key] = problems
        if list(problems) != list(before):
            self._on_request(key)

    def requested(self, key: ClusterKey) -> Mapping[str, Values] | None:
        """Each owned queue's restart keys. None until the cluster's policies have been read."""
        return self._requests.get(key)

    def request(self, key: ClusterKey, queues: Mapping[str, Values] | None) -> None:
        before = self._requests.pop(key, None)
        if queues is not None:
            self._requests[key] = dict(queues)
        if queues != before:
            self._on_request(key)


def _for_queues(endpoints: Endpoints | None) -> object:
    return ([target.host for target in endpoints.targets], endpoints.inherited) if endpoints else None
