"""Whether a cluster can spare a broker that somebody else wants to evict."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import BrokerHealth, HealthState, Obstacle
from brokerconfig.members.observation import Observation
from brokerconfig.operations import evictions
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import AdmittedEviction, Ledger

# Once a record has lapsed, the reconciler goes first. Evictions that never happen could else stop a roll.
_HEAD_START = timedelta(seconds=5)


def is_down(pod: Pod) -> bool:
    return pod.terminating or pod.crashing or not pod.running


def is_our_restart(ledger: Ledger, name: str, precondition: tuple[str, str]) -> bool:
    """`precondition` is the eviction's: a uid and a resource version."""
    restart = ledger.brokers[name].restart if name in ledger.brokers else None
    return (
        restart is not None and all(precondition) and precondition == (restart.pod_uid, restart.pod_version)
    )


def is_out_of_service(seen: Observation, pod: Pod) -> bool:
    """An unready broker may still be needed, as a voter is while its logs load."""
    member = seen.health.members.get(pod.name)
    return not pod.ready and (member is None or (member.state is HealthState.DOWN and not _is_needed(member)))


def refusal(cluster: Cluster, ledger: Ledger, seen: Observation, pod: Pod) -> str:
    """Empty if the pod may go."""
    return (
        _awaits_eviction(cluster, ledger, seen, pod)
        or next(_awaited_brokers(cluster, ledger, seen, pod.name), "")
        or _awaits_health(cluster, ledger, seen, pod.name)
    )


def recorded(ledger: Ledger, seen: Observation, pod: Pod) -> Ledger:
    """The ledger that must be stored before the eviction passes. A retry needs no new record."""
    if _is_retry(ledger, seen, pod):
        return ledger
    return replace(ledger, eviction=AdmittedEviction(pod=pod.name, pod_uid=pod.uid, since=seen.now))


def _is_retry(ledger: Ledger, seen: Observation, pod: Pod) -> bool:
    last = ledger.eviction
    return last is not None and last.pod_uid == pod.uid and seen.now - last.since < evictions.RETRIES_WITHIN


def _awaits_eviction(cluster: Cluster, ledger: Ledger, seen: Observation, pod: Pod) -> str:
    last = ledger.eviction
    if last is None or _is_retry(ledger, seen, pod):
        return ""
    if not evictions.is_pending(last, seen):
        is_other = last.pod != pod.name and not evictions.is_over(last, cluster, seen)
        return evictions.describe(last, seen) if is_other else ""
    if (lapse := last.since + evictions.LAPSES_AFTER + _HEAD_START) <= seen.now:
        return ""
    if last.pod != pod.name:
        return evictions.describe(last, seen)
    cause = "a PodDisruptionBudget or another webhook has refused its last eviction"
    return f"{cause}, and the next can pass at {lapse:%H:%M:%SZ}"


def _awaited_brokers(cluster: Cluster, ledger: Ledger, seen: Observation, name: str) -> Iterator[str]:
    for other in _others(cluster, seen, name):
        if (entry := ledger.brokers.get(other)) is None:
            continue
        if entry.restart and seen.now - entry.restart.since < cluster.timeout:
            yield f"{other} {entry.restart.cause()}"
        was_empty = entry.recovering or (entry.empty_volume and entry.empty_volume.had_data)
        # A drained node that is down may never be back, and counts as any other that is down.
        is_awaited = was_empty and (other in seen.reports or other not in cluster.drain)
        if is_awaited and (not evictions.is_serving(seen, other) or _lacks_vote(ledger, seen, entry.node)):
            yield f"{other} came back with an empty volume, and has not caught up"
    if (change := ledger.voter_change) and seen.now - change.since < cluster.timeout:
        yield f"{change.name} is {'joining' if change.adds else 'leaving'} the quorum"


def _lacks_vote(ledger: Ledger, seen: Observation, node: Node) -> bool:
    membership, members = seen.health.membership, ledger.bootstrap.members if ledger.bootstrap else ()
    if membership is None or node.name not in members:
        return False
    return node.id not in membership.voters or membership.is_displaced(node.id)


def _awaits_health(cluster: Cluster, ledger: Ledger, seen: Observation, name: str) -> str:
    unwell = [other for other in _others(cluster, seen, name) if not evictions.is_serving(seen, other)]
    # An operator that is cut off from every broker must not hold up the nodes' maintenance for good.
    if seen.silences and not seen.reports:
        return f"no broker answers the operator, and {unwell[0]} is not ready" if unwell else ""
    if (member := seen.health.members.get(name)) is None:
        return f"the brokers cannot say whether they can spare it: {seen.health.problem}"
    if member.obstacle and not _is_lasting(member.obstacle):
        return member.obstacle.message
    if member.state is HealthState.DOWN and name in seen.reports:
        return ""
    # The engine judges each broker alone, and counts on one that has only just stopped, or is about to.
    claimed = [other for other in _others(cluster, seen, name) if _is_claimed(cluster, ledger, other)]
    absent = [other for other in unwell if not _is_catching_up(seen, other)]
    if (unwell or claimed) and not seen.health.can_spare({name, *absent, *claimed}):
        return _ailment(seen, [*absent, *unwell][0]) if unwell else f"{claimed[0]} is about to restart"
    if member.obstacle and cluster.spec.rollout.when_unsafe != "Proceed":
        fix = f"{member.obstacle.remedy}, or accept the interruption with spec.rollout.whenUnsafe: Proceed"
        return f"{member.obstacle.message}; {fix}"
    return ""


def _others(cluster: Cluster, seen: Observation, name: str) -> list[str]:
    return [node.name for node in seen.topology.nodes(cluster) if node.name != name]


def _is_needed(member: BrokerHealth) -> bool:
    return member.obstacle is not None and not _is_lasting(member.obstacle)


def _is_lasting(obstacle: Obstacle) -> bool:
    """With no restart in flight, a live key that is in the way is one that somebody wants."""
    return obstacle.permanent or bool(obstacle.hinges_on)


def _is_claimed(cluster: Cluster, ledger: Ledger, name: str) -> bool:
    restart = ledger.brokers[name].restart if name in ledger.brokers else None
    return restart is not None and not restart.begun and not cluster.spec.suspend


def _is_catching_up(seen: Observation, name: str) -> bool:
    member = seen.health.members.get(name)
    return name in seen.reports and member is not None and member.state is HealthState.CATCHING_UP


def _ailment(seen: Observation, name: str) -> str:
    pod, member = seen.pods.get(name), seen.health.members.get(name)
    if pod is None or pod.terminating or not pod.ready:
        return f"{name} is down"
    return f"{name} {member.detail if member and member.detail else 'does not answer'}"
