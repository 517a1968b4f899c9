"""The sentences that the webhook and the command line share. Nothing reads them back."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import show
from brokerconfig.members.differences import POD_TEMPLATE, RESTART_REQUEST
from brokerconfig.plans.model import (
    Change,
    ChangeKind,
    ChangeReason,
    DiscardHold,
    LockOutHold,
    MoveRequest,
    Plan,
    PlannedUpgrade,
    Scope,
)
from brokerconfig.wording import brokers_named, counted, some_of

# The changes that have no key, by kind, and by reason or else scope.
_OF_THE_WHOLE: dict[tuple[ChangeKind, ChangeReason | Scope], str] = {
    (ChangeKind.CREATE, Scope.QUEUE): "{place} is created, or adopted if it exists",
    (ChangeKind.CREATE, ChangeReason.MISSING): "creates {place}; with {detail}",
    (ChangeKind.LIVE, Scope.QUEUE): "spreads {place} to every broker ({detail})",
    (ChangeKind.CREATE, Scope.BROKER): "new brokers: {names}",
    (ChangeKind.RELEASE, Scope.BROKER): "no longer in any pool: {names}",
    (ChangeKind.VOTE, ChangeReason.JOINS): "adds {names} to the voters",
    (ChangeKind.VOTE, ChangeReason.LEAVES): "removes {names} from the voters{detail}",
    (ChangeKind.RELEASE, Scope.PATTERN): "{place} lose its keys",
    (ChangeKind.RELEASE, Scope.QUEUE): "{place} is no longer managed, and stays as it is",
    (ChangeKind.RELEASE, ChangeReason.CLAIMED): "{place} stays, since QueuePolicy {detail} claims it",
    (ChangeKind.DELETE, Scope.QUEUE): "{place} is deleted with its messages",
    (ChangeKind.DELETE, ChangeReason.IF_POLICY_GOES_FIRST): (
        "{place} is deleted with its messages, if its policy goes before the BrokerCluster"
    ),
    (ChangeKind.DELETE, Scope.WORKLOAD): "{detail} {names} is deleted with its brokers",
    (ChangeKind.DISCARD, Scope.WORKLOAD): "no volume claim of {detail} {names} outlasts it",
    (ChangeKind.CREATE, Scope.USER): "login {names} is created",
    (ChangeKind.CREATE, ChangeReason.IF_USER_EXISTS): "login {names} is created, or adopted if it exists",
    (ChangeKind.CREATE, ChangeReason.ROTATION): (
        "login {names} is created for a rotation; {detail} is removed when the overlap ends"
    ),
    (ChangeKind.DELETE, Scope.USER): "login {names} is removed",
    (ChangeKind.CREATE, Scope.SECRET): "Secret {names} is created",
    (ChangeKind.DELETE, Scope.SECRET): "Secret {names} is deleted",
    (ChangeKind.CREATE, Scope.GROUP): "creates {place}",
}
_LABELS: dict[ChangeReason | ChangeKind, str] = {
    ChangeReason.NOT_MOUNTED: "needs our file mounted",
    ChangeReason.EXTERNAL: "not applied, since it takes a restart",
    ChangeReason.CANCELS_RESTART: "no restart",
    ChangeKind.NONE: "no change",
    ChangeKind.RESTART: "restart",
    ChangeKind.VOTE: "quorum",
    ChangeKind.GRANT: "grant",
    ChangeKind.REVOKE: "revoke",
}
_REMARKS = {
    ChangeReason.IF_QUEUE_EXISTS: "only if it exists already",
    ChangeReason.DELETES_NOTHING: "deletes nothing today",
    ChangeReason.GRANT_WITHDRAWN: "no longer in spec.queueAccess",
    ChangeReason.HELD: "held",
    ChangeReason.UNLESS_FIRST: "held if it is the queue's first ACL, since the namespace may only read it",
}
_NOUNS = {
    Scope.QUEUE: "queue ",
    Scope.PATTERN: "queues matching ",
    Scope.USER: "user ",
    Scope.GROUP: "group ",
}
_MOVE_REQUESTS = {
    "Drain": "drains {}",
    "Rebalance": "rebalances the brokers",
    "RebalanceOnceJoined": "rebalances the brokers once {} has joined",
    "RebalanceIfEmpty": "rebalances the brokers if one holds no replica, and whenever one joins",
    "CancelDrain": "ends the drain of {}; what has moved stays where it is",
    "CancelRebalance": "cancels the rebalance; what has moved stays where it is",
}
_TRIALS = {
    ChangeReason.TRIED_ON_ONE_BROKER: "one broker first",
    ChangeReason.TRIED_ON_EACH_BROKER: "one broker at a time",
}


def describe(change: Change, where: str = "") -> str:
    """`where` replaces the usual words for the targets."""
    where = where or place(change)
    if change.acl:
        return f"{change.acl} ({', '.join(filter(None, (where, _REMARKS.get(change.reason))))})"
    if not change.key:
        text = _OF_THE_WHOLE.get((change.kind, change.reason)) or _OF_THE_WHOLE[change.kind, change.scope]
        text = text.format(place=where, names=some_of(change.targets), detail=change.detail)
        return f"{text}; then, {_hold(change.hold)}" if change.hold else text
    if change.key in (POD_TEMPLATE, RESTART_REQUEST):
        field = change.detail and f": {_values(replace(change, key=change.detail))}"
        return f"{change.key.strip('()')}{field} ({where})"
    if change.kind is ChangeKind.NONE:
        return f"{change.key} goes back to the value that is running ({where})"
    if (change.scope, change.key) == (Scope.PATTERN, "match"):
        return _values(change)
    remarks = filter(None, (where, change.detail, _REMARKS.get(change.reason)))
    return f"{_values(change)} ({('; ' if len(change.targets) > 1 else ', ').join(remarks)})"


def labelled(change: Change) -> str:
    return f"{label_of(change)}: {describe(change)}"


def label_of(change: Change) -> str:
    return _LABELS.get(change.reason) or _LABELS.get(change.kind, "live")


def place(change: Change) -> str:
    if change.scope is Scope.BROKER:
        return counted(len(change.targets), "broker")
    if change.scope is Scope.QUEUE and len(change.targets) > 1:
        return f"{len(change.targets):,} queues: {some_of(change.targets, 3)}"
    return f"{_NOUNS.get(change.scope, '')}{some_of(change.targets)}"


def acls(changes: Iterable[Change]) -> Iterator[str]:
    """One sentence for all that a user is granted, and one for all that it loses."""
    groups: dict[tuple[str, str], list[Change]] = {}
    for change in (change for change in changes if change.acl):
        remarks = ", ".join(filter(None, (place(change), _REMARKS.get(change.reason))))
        groups.setdefault((label_of(change), remarks), []).append(change)
    for (lead, remarks), group in groups.items():
        yield f"{lead}: {some_of((change.acl for change in group), 8)} ({remarks})"


def interruptions(changes: Iterable[Change]) -> list[str]:
    lost: dict[tuple[str, str], set[str]] = {}
    for change in changes:
        for group in change.interrupts:
            lost.setdefault((group.name, place(change)), set()).update(group.queues)
    return [
        f"group {name} is reading {some_of(sorted(queues))} now, which {user} could no longer do"
        for (name, user), queues in lost.items()
    ]


def lock_outs(changes: Iterable[Change]) -> Iterator[str]:
    """One sentence for the ACLs that share a token."""
    groups: dict[LockOutHold, list[str]] = {}
    for change in changes:
        if change.approval and change.acl:
            groups.setdefault(change.approval, []).append(f"{change.acl.resource} {change.acl.name}")
    for hold, targets in groups.items():
        if hold.closes is None:
            cause = f"a first ACL on {some_of(targets)} would shut out the clients that have none"
        else:
            cause = f"a first ACL shuts other clients out of {some_of(hold.closes)}"
        until = f"it is held until {hold.resource} has {names.APPROVE_ANNOTATION}={hold.token}"
        if hold.approved:
            yield f"{cause}; {hold.resource} approves that with its annotation, so nothing holds it"
        else:
            yield f"{cause}; {'if it may be in use, ' if hold.closes is None else ''}{until}"


def trials(changes: Iterable[Change]) -> list[str]:
    return [
        f"{change.key} is tried on {_TRIALS[change.reason]}, and is taken back if that broker stops serving"
        for change in changes
        if change.reason in _TRIALS
    ]


def discards(
    changes: Iterable[Change], of_brokers: str = "may discard data by", label: str = ""
) -> Iterator[str]:
    """One sentence for the changes that share a hold. `label` leads all but those of the brokers' keys."""
    groups: dict[tuple[DiscardHold, str], list[Change]] = {}
    for change in changes:
        if change.hold:
            groups.setdefault((change.hold, change.detail), []).append(change)
        else:
            yield f"{label}{describe(change)}"
    for (hold, loss), group in groups.items():
        if hold.cost:
            yield f"{some_of(map(describe, group), 3)} would delete {hold.cost.summary}; {_hold(hold)}"
        elif group[0].scope is Scope.BROKER:
            offsets = [change for change in group if change.reason is ChangeReason.EXPIRES_OFFSETS]
            if others := [change for change in group if change not in offsets]:
                yield f"{of_brokers} {some_of(map(_values, others), 3)}; {_hold(hold)}"
            if offsets:
                effect = "which expires idle consumer groups' offsets sooner and deletes no message"
                until = _hold(hold, "a group's offsets")
                yield f"{of_brokers} {some_of(map(_values, offsets), 3)}, {effect}; {until}"
        else:
            yield f"{label}{loss} ({some_of(map(place, group), 3)}); {_hold(hold)}"


def upgrade(step: PlannedUpgrade) -> str:
    levels = f"{step.old} -> {step.new}" if step.old else f"to {step.new}"
    remarks = [
        f"{step.feature} {levels}{' (pending already)' if step.was_pending else ''}",
        step.irreversible and f"this cannot be undone: {step.irreversible}",
        step.oldest_release and f"no broker older than {step.oldest_release} can start afterwards",
    ]
    return "; ".join(filter(None, remarks))


def move_request(request: MoveRequest) -> str:
    text = _MOVE_REQUESTS[request.action].format(brokers_named(request.brokers))
    return f"{text} (pending already)" if request.was_pending else text


def wait(plan: Plan, reason: Reason) -> str:
    due = {
        "restarts": plan.roll,
        "changes of voters": plan.votes,
        "moves": plan.moves_replicas,
        "feature levels": plan.upgrades,
    }
    subject = " and ".join(noun for noun, is_due in due.items() if is_due)
    if reason is Reason.AWAITING_APPROVAL:
        revision = f" --revision {plan.revision}" if plan.revision else ""
        command = f"brokerconfig approve {plan.identity.name} -n {plan.identity.namespace}"
        return f"the {subject} wait for approval: {command}{revision}"
    if reason is Reason.AWAITING_WINDOW:
        return f"the {subject} wait for the next window, at {plan.waits[reason]:%Y-%m-%dT%H:%M:%SZ}"
    if reason is Reason.SUSPENDED:
        return "the operator changes nothing while spec.suspend is true"
    return f"no restart begins until each pool's {plan.workload_kind} is there"


def _values(change: Change) -> str:
    old, new = show(change.old, change.unit), show(change.new, change.unit)
    return f"{change.key} changes" if change.hidden else f"{change.key} {old} -> {new}"


def _hold(hold: DiscardHold, loss: str = "") -> str:
    if hold.approved:
        return f"{hold.resource} approves that with its annotation, so nothing holds it"
    loss = loss or ("any message" if hold.protects == "all" else "unread messages, or nearly all,")
    if not hold.tokens:
        return f"if {loss} would go, it may be held; the status of {hold.resource} then has the token"
    annotation = f"{names.DISCARD_ANNOTATION}={','.join(hold.tokens)}"
    until = f"it is held until {hold.resource} has {annotation}"
    return until if hold.cost else f"if {loss} would go, {until}"
