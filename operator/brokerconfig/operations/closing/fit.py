"""Whether the cluster can do without the writes of some groups, or a group without some of its brokers."""

from collections.abc import Sequence

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.closing import Closing
from brokerconfig.engines.observations import Feature
from brokerconfig.members.view import ComparedView
from brokerconfig.operations.closing.groups import Group, problem
from brokerconfig.wording import counted, some_of

_MOST_QUEUES = 20


def why_not_close(
    view: ComparedView, closing: Closing, leaving: Sequence[Group], staying: Sequence[Group]
) -> Problem | None:
    names = some_of(group.name for group in leaving)
    if silent := next((group for group in leaving if group.state is None), None):
        return silent.silence()
    for broker in (broker for group in leaving for broker in group.members):
        if why := broker.report and broker.report.limits.get(Feature.BROKER_KEYS):
            return problem(Reason.UNSUPPORTED, f"{broker.name} cannot be closed to writes: {why}")

    homeless = {queue for group in leaving if group.state for queue in group.state.queues}
    awaited = []
    for group in staying:
        if group.state and not _why_no_writes(group):
            homeless -= group.state.queues
        elif group.state is None or _may_take_writes_soon(view, closing, group):
            awaited.append(group)
    if not homeless:
        return None
    if silent := next((group for group in awaited if group.state is None), None):
        return silent.silence()
    hosts = [group for group in staying if group.state and homeless & group.state.queues]
    causes = some_of((f"group {group.name} {_why_no_writes(group)}" for group in hosts), 2)
    lasting = homeless.difference(*(group.state.queues for group in awaited if group.state))
    if not lasting:
        message = f"group {names} stays open for {some_of(sorted(homeless))} while {causes}"
        return problem(Reason.WAITING_FOR_SAFETY, message)
    if hosts:
        fix = f"{causes}, so fix that, or add another group"
    else:
        fix = "declare a QueuePolicy for each, which brings it to every group" if staying else "add a group"
    message = (
        f"closing group {names} would leave {some_of(sorted(lasting), _MOST_QUEUES)} with no writable "
        f"queue, so it stays open; {fix}, or change spec.drain"
    )
    return problem(Reason.DOES_NOT_FIT, message)


def why_needed(group: Group) -> Problem | None:
    """Why a group that stays open cannot do without its named brokers."""
    state, names = group.state, some_of(group.named)
    if state is None:
        return group.silence()
    if state.master in group.named:
        message = (
            f"{state.master} is the elected master of group {group.name}; have another broker elected, or "
            "put all of the group's brokers in spec.drain to close it"
        )
        return problem(Reason.DOES_NOT_FIT, message)
    staying = [broker for broker in group.members if broker.name not in group.named]
    needs = f"writes to group {group.name} wait for {counted(state.copies, 'broker')}"
    if len(staying) < state.copies:
        message = f"{needs}, and so for {names}; lower that number, or drain {state.master} too"
        return problem(Reason.DOES_NOT_FIT, message)
    if sum(broker.serving for broker in staying) < state.copies:
        away = some_of(broker.name for broker in staying if not broker.serving)
        return problem(Reason.WAITING_FOR_SAFETY, f"{needs}, and so for {names} while {away} is not serving")
    return None


def _why_no_writes(group: Group) -> str:
    assert group.state is not None
    if group.state.is_full:
        return "has a full disk"
    if not group.state.is_open:
        return "is closed to writes"
    serving = sum(broker.serving for broker in group.members)
    return f"has {serving} of the {group.state.copies} brokers that a write needs" * (
        serving < group.state.copies
    )


def _may_take_writes_soon(view: ComparedView, closing: Closing, group: Group) -> bool:
    """Whether it only lacks a broker that is down, or has yet to open after a restart or a drain."""
    state = group.state
    if state is None or state.is_full or state.copies > len(group.members):
        return False
    wanted = view.broker(state.master).wanted.live
    return state.is_open or any(
        (state.master, key) in view.ledger.owned and wanted.get(key) != value
        for key, value in closing.values.items()
    )
