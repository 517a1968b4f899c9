"""What governs every operation: manual approval, maintenance windows, and one disruption at a time."""

from datetime import datetime
from typing import NamedTuple

from brokerconfig.api import names
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config import windows
from brokerconfig.config.clusters import Cluster
from brokerconfig.members.view import Broker, ComparedView, Notice
from brokerconfig.state.ledger import digest
from brokerconfig.wording import some_of


class Wait(NamedTuple):
    """Why an operation does not take its next step."""

    reason: Reason
    message: str
    until: datetime | None = None

    def notices(self) -> list[Notice]:
        problem = Problem(self.reason, self.message, frozenset())
        return [problem, self.until] if self.until else [problem]


def revision(view: ComparedView) -> str:
    """What an approval names. It follows from what is asked for, so progress does not void an approval."""
    cluster = view.cluster
    is_automatic = cluster.spec.balance.policy == "Automatic"
    requests = {
        "drain": sorted(cluster.drain),
        "features": cluster.features,
        "voters": view.ledger.joining,
        "rebalance": cluster.rebalance_request,
        "brokers": sorted(broker.name for broker in view.brokers) if is_automatic else [],
    }
    asked = {name: request for name, request in requests.items() if request}
    return digest([view.revision, asked]) if asked else view.revision


def is_approved(cluster: Cluster, revision: str) -> bool:
    approved = cluster.manifest.annotations.get(names.APPROVE_ANNOTATION, "").strip()
    return cluster.spec.rollout.approval != "Manual" or approved == revision


def held(view: ComparedView, action: str) -> Wait | None:
    """`action` completes the words "to ..., annotate"."""
    cluster, now = view.cluster, view.now
    if not is_approved(cluster, wanted := revision(view)):
        fix = f"to {action}, annotate with {names.APPROVE_ANNOTATION}={wanted}"
        return Wait(Reason.AWAITING_APPROVAL, fix)
    if (opening := windows.next_opening(cluster.spec.rollout.windows, now)) > now:
        return Wait(Reason.AWAITING_WINDOW, f"the next window opens at {opening:%Y-%m-%dT%H:%M:%SZ}", opening)
    return None


def held_operation(
    view: ComparedView,
    held_by: Problem | None,
    action: str,
    own: Reason | None = None,
    is_repair: bool = False,
) -> Wait | None:
    """Why any operation but a restart may not begin a step. `own` in `Ledger.in_flight` is no obstacle."""
    if not view.cluster.spec.suspend and (cause := held_by or next(iter(view.awaited), None)):
        return Wait(cause.reason, f"the operator waits for that to {action}")
    if wait := held_by_others(view, action, own):
        return wait
    recovering = (broker.name for broker in view.brokers if broker.entry.recovering)
    if not is_repair and (awaited := [name for name in recovering if name not in view.cluster.drain]):
        return Wait(Reason.RECOVERING, f"the operator waits for {some_of(awaited)} to catch up to {action}")
    return held(view, action)


def held_by_others(view: ComparedView, action: str, own: Reason | None) -> Wait | None:
    """The part of `held_operation` that binds even what needs no approval."""
    if view.cluster.spec.suspend:
        return Wait(Reason.SUSPENDED, f"end spec.suspend to {action}")
    others = [reason for reason in view.ledger.in_flight() if reason is not own]
    restarting = [broker for broker in view.brokers if broker.entry.restart]
    if restarting and all(_is_given_up(view, broker) for broker in restarting):
        others = [reason for reason in others if reason is not Reason.RESTARTING]
    return Wait(others[0], f"the operator waits for that to {action}") if others else None


def _is_given_up(view: ComparedView, broker: Broker) -> bool:
    """A restart waits for its pod for ever, and a drain is the way to do without that pod."""
    restart, pod = broker.entry.restart, broker.active_pod
    is_overdue = restart is not None and restart.begun and view.now - restart.since > view.cluster.timeout
    return is_overdue and broker.name in view.cluster.drain and (pod is None or bool(pod.blocked))
