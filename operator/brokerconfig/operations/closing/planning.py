"""One pass of the drains: cancel, follow the groups that are closed, and close those that may be."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.closing import Closing
from brokerconfig.members.view import ComparedView, NeedsUncached, Notice
from brokerconfig.operations import gates
from brokerconfig.operations.closing import fit, reading
from brokerconfig.operations.closing.groups import Group, groups_of, problem
from brokerconfig.operations.restart import rolling
from brokerconfig.operations.steps import Step
from brokerconfig.state.group_drains import GroupDrain, Phase
from brokerconfig.wording import some_of


def plan_closing(view: ComparedView, held_by: Problem | None) -> Step:
    closing, stored = view.cluster.engine.closing, view.ledger.group_drains
    if closing is None or not (view.cluster.drain or stored):
        return Step(view)
    groups = groups_of(view)
    drained = {name: False for group in groups.values() for name in group.named}
    if view.seen.is_dry_run:
        return Step(view, drained=drained)

    closed = {name: drain for name, drain in stored.items() if drain.held}
    drains = {name: drain for name, drain in closed.items() if _is_still_asked_for(view, drain)}
    notices: list[Notice] = [*_unknown_names(view, drained.keys())]
    for name in sorted((closed.keys() - drains.keys()) & groups.keys()):
        # The brokers get their value back in the next pass.
        notices.append(problem(Reason.MOVING, f"opening group {name} to writes"))
        notices.append(Event("DrainCancelled", f"group {name} opens to writes again"))

    for name in drains.keys() - groups.keys():
        # Nobody is left to close, and this phase would hold up every other operation.
        if drains[name].phase is Phase.CLOSING:
            drains[name] = replace(drains[name], phase=Phase.CLOSED, since=view.now)

    others = [group for group in groups.values() if group.name not in drains]
    leaving = [group for group in others if group.closed_by]
    staying = [group for group in others if not group.closed_by]
    for group in (group for group in groups.values() if group.name in drains):
        drains[group.name], found = reading.follow(view, closing, group, drains[group.name], staying)
        drained |= dict.fromkeys(group.named, drains[group.name].phase is Phase.DRAINED)
        notices += found
    for group in (group for group in staying if group.named):
        need = fit.why_needed(group)
        drained |= dict.fromkeys(group.named, need is None)
        notices += [need] if need else []
    if leaving:
        begun, found = _close(view, closing, leaving, staying, held_by)
        drains |= begun
        notices += found

    if view.cluster.spec.suspend:
        notices = list(map(_when_suspended, notices))
    return Step(view.with_ledger(replace(view.ledger, group_drains=drains)), notices, drained=drained)


def _unknown_names(view: ComparedView, brokers: Set[str]) -> Iterator[Problem]:
    """A name may stay after its broker has been removed."""
    cluster, nodes = view.cluster, {broker.name for broker in view.brokers}
    closed = {name for drain in view.ledger.group_drains.values() for name in drain.held}
    unknown = [
        name
        for name in sorted(cluster.drain - brokers - closed)
        if name in nodes or view.seen.topology.id_of(cluster, name) is None
    ]
    if unknown:
        message = f"spec.drain names {some_of(unknown)}, which is no broker of this cluster; take it out"
        yield problem(Reason.TARGET_NOT_FOUND, message)


def _is_still_asked_for(view: ComparedView, drain: GroupDrain) -> bool:
    """The name of a broker that has been removed may go without opening the rest of its group."""
    taken_out = set(drain.named) - view.cluster.drain
    return len(taken_out) < len(drain.named) and taken_out.isdisjoint(broker.name for broker in view.brokers)


def _close(
    view: ComparedView,
    closing: Closing,
    leaving: Sequence[Group],
    staying: Sequence[Group],
    held_by: Problem | None,
) -> tuple[Mapping[str, GroupDrain], list[Notice]]:
    """Closes all of these groups or none."""
    names = some_of(group.name for group in leaving)
    # A roll closes groups itself, and may find none to take their writes once these are closed.
    if view.ledger.has_restart() or rolling.awaits_its_turn(view, held_by):
        return {}, [problem(Reason.RESTARTING, f"group {names} is closed to writes after the restarts")]
    if misfit := fit.why_not_close(view, closing, leaving, staying):
        return {}, [misfit]

    stored = view.ledger.group_drains
    fitting = {
        group.name: GroupDrain(
            named=group.closed_by,
            phase=Phase.FITS,
            since=own.since if (own := stored.get(group.name)) and own.phase is Phase.FITS else view.now,
        )
        for group in leaving
    }
    if wait := gates.held_operation(view, held_by, f"close group {names} to writes"):
        return fitting, wait.notices()
    # A group or a queue that is new, perhaps from the same commit, is not in the clients' routes yet.
    if view.now < (known_at := max(drain.since for drain in fitting.values()) + closing.route_refresh):
        message = f"group {names} is closed to writes once clients have had time to learn the other routes"
        return fitting, [problem(Reason.MOVING, message), known_at]
    begun = {
        group.name: replace(
            fitting[group.name],
            phase=Phase.CLOSING,
            held={broker.name: closing.values for broker in group.members},
        )
        for group in leaving
    }
    return begun, [NeedsUncached(), problem(Reason.MOVING, f"closing group {names} to writes")]


def _when_suspended(notice: Notice) -> Notice:
    if isinstance(notice, Problem) and notice.reason is Reason.MOVING:
        return problem(Reason.SUSPENDED, "spec.suspend holds back the change of spec.drain")
    return notice
