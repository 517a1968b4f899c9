"""A broker that runs something new is not serving until others have been seen to reach it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from brokerconfig.engines.observations import BrokerHealth, HealthState, Report, Unreached
from brokerconfig.members import differences
from brokerconfig.members.view import ComparedBroker, ComparedView
from brokerconfig.operations.restart.signals import Command, RestartOutput, Verb
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import BrokerEntry


def restarted_for(entry: BrokerEntry, pod: Pod, report: Report) -> Sequence[str]:
    """The changes in this process that the broker has not yet been seen to serve on."""
    restart = entry.restart
    if restart and (restart.begun or (pod.uid, pod.restarts) != (restart.pod_uid, restart.pod_restarts)):
        return restart.keys
    if entry.good is None or report.marker is None:
        return []
    if pod.template != entry.good_template:
        return [differences.POD_TEMPLATE]
    is_good = entry.aliases.get(report.marker, report.marker) == entry.good
    return [] if is_good else restart.keys if restart else [differences.RESTART_REQUEST]


def needs_check(entry: BrokerEntry, health: BrokerHealth, is_new: bool) -> bool:
    if health.state is HealthState.DOWN:
        return False
    has_caught_up = health.state is HealthState.SERVING
    return (is_new and has_caught_up) or health.has_lagging_followers or entry.unreached_since is not None


def judged(
    health: BrokerHealth, unreached: Unreached | None, entry: BrokerEntry, now: datetime
) -> BrokerHealth:
    if unreached is None:
        return health
    has_passed = entry.unreached_since is not None and now - entry.unreached_since > unreached.patience
    if not unreached.is_fault and (has_passed or health.state is not HealthState.SERVING):
        return health
    return replace(health, state=HealthState.UNREACHED, detail=unreached.message, unreached=unreached)


def note_unreached(view: ComparedView, broker: ComparedBroker) -> BrokerEntry:
    pod, since = broker.pod, broker.entry.unreached_since
    if broker.unreached:
        since = since or view.now
    elif (broker.health and broker.report) or pod is None or pod.terminating or not pod.running:
        since = None
    # The time that an earlier pod waited does not count against this pod.
    return replace(broker.entry, unreached_since=max(since, pod.created) if since and pod else since)


def restore_leadership(view: ComparedView, broker: ComparedBroker) -> Iterator[RestartOutput]:
    if broker.unreached and broker.unreached.needs_leadership:
        yield Command(Verb.RESTORE_LEADERSHIP, broker)


def has_failed(view: ComparedView, broker: ComparedBroker) -> bool:
    unreached, since = broker.unreached, broker.entry.unreached_since
    if unreached is None or since is None or not unreached.is_fault:
        return False
    return view.now - since >= min(unreached.patience, view.cluster.timeout)
