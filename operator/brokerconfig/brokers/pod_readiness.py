"""Keeps a restarted pod unready until it has caught up, so that a PodDisruptionBudget counts it as down.

A process that has caught up once stays ready. A reassignment makes every broker lag. Kubernetes would
otherwise remove them all from the clients' Service, and let them all be evicted.
"""

from datetime import timedelta

from brokerconfig.engines import readiness_probe
from brokerconfig.engines.observations import HealthState
from brokerconfig.members.view import Broker, ClusterView, NeedsUncached, Notice
from brokerconfig.operations.restart.planning import RestartPlan
from brokerconfig.operations.restart.signals import Verb
from brokerconfig.platforms.topology import Pod

_RENEWAL_SECONDS = 15
_QUICKEST_POLL, _SLOWEST_POLL = timedelta(seconds=0.5), timedelta(seconds=10)


def plan_annotations(restarts: RestartPlan) -> tuple[dict[str, str], list[Notice]]:
    """Skips a pod that is due for eviction, because annotating it would void the eviction."""
    view, annotations, notices = restarts.view, {}, list[Notice]()
    skipped = [*restarts.commanded(Verb.EVICT), *restarts.commanded(Verb.FENCE)]
    for broker in () if view.cluster.spec.suspend else view.brokers:
        pod = broker.active_pod
        if pod is None or not pod.asks_operator or broker in skipped:
            continue
        if pod.readiness == readiness_probe.caught_up(pod.restarts):
            continue
        is_health_known = broker.health is not None and (pod.ready or broker.report is not None)
        notices += [NeedsUncached()] if is_health_known else []
        if (wanted := _annotation(view, broker, pod, is_health_known)) != pod.readiness:
            annotations[pod.name] = wanted
        if pod.ready or pod.name in annotations:
            age = view.now - (pod.restarted_at or pod.created)
            notices.append(view.now + min(max(age / 100, _QUICKEST_POLL), _SLOWEST_POLL))
    return annotations, notices


def _annotation(view: ClusterView, broker: Broker, pod: Pod, is_health_known: bool) -> str:
    """While the broker's health is unknown, the last annotation is left to expire."""
    if is_health_known:
        if _has_caught_up(broker):
            return readiness_probe.caught_up(pod.restarts)
        # If no broker is serving, clients need any broker that is up.
        if any(other.serving for other in view.brokers if set(other.node.roles) & set(broker.node.roles)):
            return readiness_probe.catching_up(view.now, _RENEWAL_SECONDS)
    # A caught-up annotation here was for an earlier process in this pod.
    return "" if readiness_probe.is_caught_up(pod.readiness) else pod.readiness


def _has_caught_up(broker: Broker) -> bool:
    return not broker.unreached.is_fault if broker.unreached else broker.has_state(HealthState.SERVING)
