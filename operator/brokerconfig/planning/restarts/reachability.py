"""A broker that runs something new is not serving until others have been seen to reach it."""

from dataclasses import replace
from datetime import datetime

from brokerconfig.engines.observations import Member, Report, Standing, Unreached
from brokerconfig.planning import differences
from brokerconfig.planning.draft import Broker, Draft
from brokerconfig.planning.ledger import BrokerEntry
from brokerconfig.planning.workloads import Pod


def restarted_for(entry: BrokerEntry, pod: Pod, report: Report) -> list[str]:
    """What this process has that the broker has not yet been seen to serve on."""
    turn = entry.turn
    if turn and (turn.begun or (pod.uid, pod.restarts) != (turn.pod_uid, turn.pod_restarts)):
        return turn.keys
    if entry.good is None or report.marker is None:
        return []
    if pod.template != entry.good_template:
        return [differences.POD_TEMPLATE]
    is_good = entry.aliases.get(report.marker, report.marker) == entry.good
    return [] if is_good else turn.keys if turn else [differences.RESTART_REQUEST]


def needs_check(entry: BrokerEntry, member: Member, is_new: bool) -> bool:
    if member.standing is Standing.DOWN:
        return False
    has_caught_up = member.standing is Standing.SERVING
    return (is_new and has_caught_up) or member.has_lagging_followers or entry.unreached_since is not None


def judged(member: Member, unreached: Unreached | None, entry: BrokerEntry, now: datetime) -> Member:
    if unreached is None:
        return member
    has_passed = entry.unreached_since is not None and now - entry.unreached_since > unreached.patience
    if not unreached.is_fault and (has_passed or member.standing is not Standing.SERVING):
        return member
    return replace(member, standing=Standing.UNREACHED, detail=unreached.message, unreached=unreached)


def note(draft: Draft, broker: Broker) -> None:
    entry, member, pod = broker.entry, broker.member, broker.pod
    if member and member.unreached:
        entry.unreached_since = entry.unreached_since or draft.now
        if member.unreached.needs_leadership:
            draft.to_welcome.append(broker.node)
    elif (member and broker.report) or pod is None or pod.terminating or not pod.running:
        entry.unreached_since = None
    # The time that an earlier pod has waited is not held against this one.
    if entry.unreached_since and pod:
        entry.unreached_since = max(entry.unreached_since, pod.created)


def has_failed(draft: Draft, broker: Broker) -> bool:
    unreached, since = broker.member.unreached if broker.member else None, broker.entry.unreached_since
    if unreached is None or since is None or not unreached.is_fault:
        return False
    return draft.now - since >= min(unreached.patience, draft.cluster.timeout)
