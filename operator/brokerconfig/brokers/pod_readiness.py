"""Keeps a restarted pod unready until it has caught up, so that a PodDisruptionBudget counts it as down.

A process that has caught up once stays ready. A reassignment makes every broker lag. Kubernetes would
otherwise remove them all from the clients' Service, and let them all be evicted.
"""

from datetime import timedelta

from brokerconfig.engines import readiness_probe
from brokerconfig.engines.observations import HealthState
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.platforms.topology import Pod

_RENEWAL_SECONDS = 15
_QUICKEST_POLL, _SLOWEST_POLL = timedelta(seconds=0.5), timedelta(seconds=10)


def plan_annotations(draft: Draft) -> None:
    """Skips a pod that is due for eviction, because annotating it would void the eviction."""
    for broker in draft.brokers:
        pod = broker.pod
        if pod is None or not pod.asks_operator or pod.terminating or pod in draft.to_evict + draft.to_fence:
            continue
        if pod.readiness == readiness_probe.caught_up(pod.restarts):
            continue
        if (wanted := _annotation(draft, broker, pod)) != pod.readiness:
            draft.readiness[pod.name] = wanted
        if pod.ready or pod.name in draft.readiness:
            age = draft.now - (pod.restarted_at or pod.created)
            draft.wake_times.append(draft.now + min(max(age / 100, _QUICKEST_POLL), _SLOWEST_POLL))


def _annotation(draft: Draft, broker: Broker, pod: Pod) -> str:
    """While the broker's health is unknown, the last annotation is left to expire."""
    is_up = pod.ready or broker.report is not None
    if is_up and broker.health and draft.require_uncached():
        if _has_caught_up(broker):
            return readiness_probe.caught_up(pod.restarts)
        # If no broker is serving, clients need any broker that is up.
        if any(other.serving for other in draft.brokers if set(other.node.roles) & set(broker.node.roles)):
            return readiness_probe.catching_up(draft.now, _RENEWAL_SECONDS)
    # A caught-up annotation here was for an earlier process in this pod.
    return "" if readiness_probe.is_caught_up(pod.readiness) else pod.readiness


def _has_caught_up(broker: Broker) -> bool:
    unreached = broker.health.unreached if broker.health else None
    return not unreached.is_fault if unreached else broker.has_state(HealthState.SERVING)
