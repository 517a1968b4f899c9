"""Whether a broker may be stopped, and whether it is stopping already."""

from brokerconfig.engines.observations import HealthState
from brokerconfig.members.view import Broker, ClusterView


def rolls_by_itself(view: ClusterView, broker: Broker) -> bool:
    pool = (other for other in view.brokers if other.node.pool == broker.node.pool)
    return broker.template.rolls_itself and any(other.template_outdated for other in pool)


def is_harmless_to_stop(view: ClusterView, broker: Broker) -> bool:
    """For a broker that is not serving. It may still be needed in another role, such as voter."""
    pod, health = broker.pod, broker.health
    if pod is None or broker.serving:
        return False
    if pod.ready and broker.report is None and not broker.has_state(HealthState.DOWN):
        return False
    if pod.crashing or not pod.running or len(view.brokers) == 1:
        return True
    if health is None:
        return not pod.ready
    # The engine judges each broker alone, and does not know which others are about to stop.
    if broker.report and any(_is_leaving(other) for other in view.brokers if other != broker):
        return False
    if broker.report and view.ledger.eviction and view.ledger.eviction.pod != broker.name:
        return False
    if health.obstacle is None or health.obstacle.permanent:
        return True
    return health.obstacle.as_leader and health.unreached is not None and health.unreached.is_fault


def may_be_evicted(broker: Broker) -> bool:
    pod, restart = broker.pod, broker.entry.restart
    return pod is not None and restart is not None and restart.pod_version == pod.resource_version


def _is_leaving(broker: Broker) -> bool:
    pod = broker.pod
    return pod is not None and pod.running and (pod.terminating or may_be_evicted(broker))
