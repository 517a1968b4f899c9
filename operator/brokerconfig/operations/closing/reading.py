"""Follows a group from its closing until nobody needs its messages. It looks again at every pass."""

from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.discards.holds import Hold
from brokerconfig.discards.proposals import CLUSTER, Proposal, tokens_in
from brokerconfig.engines.closing import Backlog, Closing, Outlook, Unread
from brokerconfig.engines.discards import Loss
from brokerconfig.members.view import ComparedView, NeedsUncached, Notice
from brokerconfig.operations.closing.groups import Group, problem
from brokerconfig.state.group_drains import GroupDrain, Phase
from brokerconfig.state.ledger import digest
from brokerconfig.wording import some_of

Followed = tuple[GroupDrain, list[Notice]]


def follow(
    view: ComparedView, closing: Closing, group: Group, drain: GroupDrain, staying: Sequence[Group]
) -> Followed:
    drain = replace(drain, held={broker.name: closing.values for broker in group.members})
    if group.state is None or group.state.backlog is None:
        # A group that is drained gets stopped, and takes nothing while it is down.
        if drain.phase is Phase.DRAINED:
            return drain, []
        return replace(drain, idle=None), [group.silence()]
    if still_open := [
        broker.name
        for broker in group.members
        if broker.report and not closing.values.items() <= broker.report.effective.items()
    ]:
        phase = Phase.CLOSING if drain.phase is Phase.CLOSING else Phase.CLOSED
        message = f"group {group.name} is drained only once {some_of(still_open)} is closed to writes"
        return replace(drain, phase=phase, idle=None), [problem(Reason.MOVING, message)]
    events: list[Notice] = []
    if drain.phase is Phase.CLOSING:
        drain = replace(drain, phase=Phase.CLOSED, since=view.now)
        events.append(Event("GroupClosed", f"group {group.name} is closed to writes"))
    drain, notices = _await_readers(view, closing, group.name, group.state.backlog, drain, staying)
    return drain, [*events, *notices]


def _await_readers(
    view: ComparedView,
    closing: Closing,
    name: str,
    backlog: Backlog,
    drain: GroupDrain,
    staying: Sequence[Group],
) -> Followed:
    subject, waiting = f"group {name} is closed to writes", replace(drain, phase=Phase.CLOSED)
    unread = [part for part in backlog.unread if _key(part) not in drain.given_up or _is_progressing(part)]
    # A consumer that is only restarting needs no person.
    patience_ends = drain.since + view.cluster.timeout
    is_patient = view.now < patience_ends
    if any(_is_progressing(part) or (is_patient and part.outlook is Outlook.READER_AWAY) for part in unread):
        message = f"{subject}, and still has {_describe(unread)}"
        return replace(waiting, idle=None), [problem(Reason.MOVING, message), patience_ends]

    # A client with an old route may still write, and a message may be between two of the broker's queues.
    is_idle = drain.idle is not None and drain.idle[0] == backlog.position
    idle = drain.idle if drain.idle and is_idle else (backlog.position, view.now)
    waiting = replace(waiting, idle=idle)
    if view.now < (quiet_at := idle[1] + closing.route_refresh):
        message = f"{subject}, and must get no message for {closing.route_refresh.seconds} seconds"
        return waiting, [problem(Reason.MOVING, message), quiet_at]
    # The other groups know of readers that have yet to come to this one.
    silent = next((group for group in staying if group.state is None), None)
    if silent and drain.phase is not Phase.DRAINED:
        return waiting, [silent.silence()]

    keys = sorted(map(_key, unread))
    token = digest([name, drain.since.isoformat(), keys])[:8]
    if unread and token not in tokens_in(view.cluster.manifest.discard_annotation):
        return waiting, [_hold(view, name, unread, token)]
    drained = replace(waiting, phase=Phase.DRAINED, given_up=tuple(sorted({*drain.given_up, *keys})))
    if drain.phase is Phase.DRAINED:
        return drained, []
    rest = f", except for {_describe(backlog.unread)}" if backlog.unread else ""
    return drained, [NeedsUncached(), Event("Drained", f"the messages of group {name} have been read{rest}")]


def _hold(view: ComparedView, name: str, unread: Sequence[Unread], token: str) -> Problem:
    resource = f"brokercluster/{view.cluster.name}"
    message = (
        f"group {name} is closed to writes, but removing it would delete {_describe(unread)}; have them "
        f"read, or to give them up, annotate {resource} with {names.DISCARD_ANNOTATION}={token}"
    )
    by_queue: dict[str, list[Unread]] = {}
    for part in _largest_first(unread):
        by_queue.setdefault(part.queue, []).append(part)
    losses = tuple(
        Loss(
            queue,
            parts[0].messages,
            unread=max((part.messages for part in parts if part.reader), default=0),
            groups=tuple(part.reader for part in parts if part.reader),
        )
        for queue, parts in by_queue.items()
    )
    return Hold(
        Reason.WOULD_DISCARD,
        message,
        frozenset(),
        proposal=Proposal(CLUSTER, (), token),
        losses=losses,
        resource=resource,
        annotation=view.cluster.manifest.discard_annotation,
    )


def _describe(unread: Sequence[Unread]) -> str:
    def one(part: Unread) -> str:
        messages = f"{part.messages:,} message{'s' * (part.messages != 1)}"
        match part.outlook:
            case Outlook.UNCOUNTED:
                return f"any unread messages of {part.queue} ({part.detail})"
            case Outlook.NO_READER:
                return f"{messages} of {part.queue} that no consumer group reads"
            case Outlook.READER_AWAY:
                return f"{messages} of {part.queue} unread by {part.reader} (not connected)"
            case Outlook.PROGRESSING:
                return f"{messages} {part.detail or f'of {part.queue} unread by {part.reader}'}"

    return some_of(map(one, _largest_first(unread)))


def _largest_first(unread: Sequence[Unread]) -> list[Unread]:
    return sorted(unread, key=lambda part: (-part.messages, _key(part)))


def _key(part: Unread) -> tuple[str, str]:
    return part.queue, part.reader


def _is_progressing(part: Unread) -> bool:
    return part.outlook is Outlook.PROGRESSING
