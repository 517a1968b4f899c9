"""The steps that every restart has in common."""

from collections.abc import Iterable

from brokerconfig.api import names
from brokerconfig.config import secret_versions
from brokerconfig.engines.observations import HealthState
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.ledger import Purpose, Restart


def claim(draft: Draft, broker: Broker, purpose: Purpose, keys: Iterable[str]) -> None:
    if broker.pod is None:
        return
    earlier = broker.entry.restart
    broker.entry.restart = Restart(
        purpose=purpose,
        revision=draft.revision,
        keys=list(keys),
        since=draft.now,
        template=broker.template.revision,
        pod_uid=broker.pod.uid,
        pod_restarts=broker.pod.restarts,
        pod_version=earlier.pod_version if earlier and not earlier.begun else "",
        held=earlier.held if earlier else {},
    )


def evict(draft: Draft, broker: Broker) -> None:
    if broker.pod and broker.entry.restart and not rolls_by_itself(draft, broker):
        broker.entry.restart.pod_version = broker.pod.resource_version
        draft.to_evict.append(broker.pod)


def cancel(draft: Draft, broker: Broker) -> None:
    void_eviction(draft, broker)
    broker.entry.restart = None
    broker.entry.file = broker.entry.good or broker.entry.file


def void_eviction(draft: Draft, broker: Broker) -> None:
    """An eviction may still be on its way. Annotating the pod makes that eviction fail."""
    if broker.pod and _may_be_evicted(broker):
        draft.to_fence.append(broker.pod)


def is_approved(draft: Draft) -> bool:
    approved = draft.cluster.manifest.annotations.get(names.APPROVE_ANNOTATION, "").strip()
    return draft.cluster.spec.rollout.approval != "Manual" or approved == draft.revision


def rolls_by_itself(draft: Draft, broker: Broker) -> bool:
    pool = (other for other in draft.brokers if other.node.pool == broker.node.pool)
    return broker.template.rolls_itself and any(other.template_outdated for other in pool)


def is_harmless_to_stop(draft: Draft, broker: Broker) -> bool:
    """For a broker that is not serving. It may still be needed in another role, such as voter."""
    pod, health = broker.pod, broker.health
    if (
        pod is None
        or broker.serving
        or (pod.ready and broker.report is None and not broker.has_state(HealthState.DOWN))
    ):
        return False
    if pod.crashing or not pod.running or len(draft.brokers) == 1:
        return True
    if health is None:
        return not pod.ready
    # The engine judges each broker alone, and does not know which others are about to stop.
    if broker.report and any(_is_leaving(other) for other in draft.brokers if other is not broker):
        return False
    if health.obstacle is None or health.obstacle.permanent:
        return True
    return health.obstacle.as_leader and health.unreached is not None and health.unreached.is_fault


def crash_error(draft: Draft, broker: Broker) -> str:
    """The error in the broker's log, or else its container's last exit."""
    last_exit = secret_versions.redact(draft.ledger, broker.pod.last_exit) if broker.pod else ""
    return last_exit if last_exit.startswith("OOMKilled") else broker.log.error or last_exit


def _may_be_evicted(broker: Broker) -> bool:
    pod, restart = broker.pod, broker.entry.restart
    return pod is not None and restart is not None and restart.pod_version == pod.resource_version


def _is_leaving(broker: Broker) -> bool:
    pod = broker.pod
    return pod is not None and pod.running and (pod.terminating or _may_be_evicted(broker))
