"""Follows somebody else's eviction. Like a restart, it is the cluster's one disruption until it is over."""

from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.observations import HealthState
from brokerconfig.members.observation import Observation
from brokerconfig.members.view import ComparedView, NeedsUncached, Notice
from brokerconfig.state.ledger import AdmittedEviction

RETRIES_WITHIN = timedelta(seconds=20)
"""A PodDisruptionBudget is asked after the webhook, and may refuse. The record covers retries this long."""
LAPSES_AFTER = timedelta(seconds=60)
"""The API server gives up on the last retry after 34 s. The rest is for clocks that differ."""


def follow(view: ComparedView) -> tuple[ComparedView, list[Notice]]:
    eviction, seen = view.ledger.eviction, view.seen
    if eviction is None:
        return view, []
    # A cached pod may be older than the record, and would look like its replacement.
    notices: list[Notice] = [] if seen.is_dry_run else [NeedsUncached()]
    if seen.is_dry_run or is_over(eviction, view.cluster, seen):
        return view.with_ledger(replace(view.ledger, eviction=None)), notices
    if is_pending(eviction, seen):
        return view, [*notices, eviction.since + LAPSES_AFTER]
    return view, [*notices, Problem(Reason.WAITING_FOR_SAFETY, describe(eviction, seen), frozenset())]


def is_pending(eviction: AdmittedEviction, seen: Observation) -> bool:
    """Whether the pod has not begun to stop."""
    pod = seen.pods.get(eviction.pod)
    return pod is not None and pod.uid == eviction.pod_uid and not pod.terminating


def is_over(eviction: AdmittedEviction, cluster: Cluster, seen: Observation) -> bool:
    """A broker that does not come back in time counts as any other that is down."""
    age = seen.now - eviction.since
    if is_pending(eviction, seen):
        return age >= LAPSES_AFTER
    is_removed = all(node.name != eviction.pod for node in seen.topology.nodes(cluster))
    return is_removed or is_serving(seen, eviction.pod) or age >= cluster.timeout


def is_serving(seen: Observation, name: str) -> bool:
    """If no broker answers, only its pod's readiness can tell."""
    pod, member = seen.pods.get(name), seen.health.members.get(name)
    if pod is None or pod.terminating:
        return False
    if not seen.reports:
        return pod.ready and not pod.held_unready
    return name in seen.reports and member is not None and member.state is HealthState.SERVING


def describe(eviction: AdmittedEviction, seen: Observation) -> str:
    state = "is being evicted" if is_pending(eviction, seen) else "was evicted, and is not serving yet"
    return f"{eviction.pod} {state}"
