"""One pass over the voters.

    none --a change is due, safe and allowed--> in flight --the leader has committed it--> none

A change in flight holds the cluster's one slot. Its call is repeated until it shows, or until it is given up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.quorums import Membership, QuorumRules
from brokerconfig.members import differences
from brokerconfig.members.view import ComparedView, NeedsUncached, Notice
from brokerconfig.operations import gates
from brokerconfig.operations.quorum import changes
from brokerconfig.operations.quorum.changes import Change
from brokerconfig.operations.restart import rolling
from brokerconfig.operations.steps import Step
from brokerconfig.state.ledger import VoterChange
from brokerconfig.wording import some_of

_SENDING = timedelta(seconds=10)
# A call that got no answer may still take effect, so the slot stays taken for a while after the last one.
_HOLDING = timedelta(seconds=30)


def plan_quorum(view: ComparedView, held_by: Problem | None) -> Step:
    rules, bootstrap = view.cluster.engine.quorum, view.bootstrap
    if rules is None or view.cluster.is_external:
        return Step(view)
    nodes = [broker.node for broker in view.brokers]
    leaving = [name for name in bootstrap.members if name in view.cluster.drain]
    # A broker that knows too few of the other voters still needs those that have left.
    is_needed = any(differences.from_quorum(view, broker) for broker in view.brokers) or any(
        broker.entry.restart and not set(broker.entry.restart.keys).isdisjoint(broker.wanted.identity)
        for broker in view.brokers
    )
    drained = {
        node.name: node.name not in leaving and not is_needed
        for node in nodes
        if node.name in view.cluster.drain and rules.can_vote(node, bootstrap)
    }
    wanted = changes.wanted_voters(view.cluster, nodes, bootstrap, view.ledger)
    refusals = list(_refusals(view, rules, wanted, leaving))
    if view.seen.is_dry_run or view.ledger.cluster_id is None or not rules.is_dynamic(bootstrap):
        return Step(view, refusals, drained=drained)
    step = _step(view, wanted, held_by, may_remove=not refusals)
    return replace(step, notices=[*refusals, *_strays(view), *step.notices], drained=drained)


def forget_joined(view: ComparedView) -> ComparedView:
    """Changes the revision, so it is only for a cluster in which no work is left for an approval to cover."""
    have_joined = view.ledger.voters.keys() >= set(view.ledger.joining) and not view.seen.is_dry_run
    return view.with_ledger(replace(view.ledger, joining=())) if have_joined else view


def _refusals(
    view: ComparedView, rules: QuorumRules, wanted: Sequence[Node], leaving: Sequence[str]
) -> Iterator[Problem]:
    if not leaving:
        return
    if not wanted and not view.awaited:
        message = (
            f"spec.drain would leave the quorum no voter; take {leaving[0]} out of it, or add a pool of "
            "controllers first"
        )
        yield Problem(Reason.DOES_NOT_FIT, message, frozenset())
    elif not rules.is_dynamic(view.bootstrap) and not rules.is_asked_for(view.cluster.features):
        message = (
            f"a static quorum cannot let {some_of(leaving)} go; {rules.how_to_ask}, or take it out of "
            "spec.drain"
        )
        yield Problem(Reason.UNSUPPORTED, message, frozenset())
    for broker in view.brokers:
        if broker.name in leaving and broker.report and (key := rules.rejoins_by(broker.report.effective)):
            message = f"{broker.name} would rejoin the quorum by itself; remove {key}"
            yield Problem(Reason.UNSUPPORTED, message, frozenset())


def _strays(view: ComparedView) -> Iterator[Problem]:
    membership, known = view.seen.health.membership, {entry.node.id for entry in view.ledger.brokers.values()}
    known |= {voter.node.id for voter in view.ledger.voters.values()}
    voters = membership.voters.values() if membership and not view.awaited else ()
    if strays := sorted(voter.id for voter in voters if not voter.in_step and voter.id not in known):
        message = (
            f"controller {some_of(strays)} is a voter, but is in no pool and does not follow; scale its pool "
            "back up, and name it in spec.drain"
        )
        yield Problem(Reason.BROKER_REMOVED, message, frozenset())


def _step(view: ComparedView, wanted: Sequence[Node], held_by: Problem | None, may_remove: bool) -> Step:
    membership, begun = view.seen.health.membership, view.ledger.voter_change
    if membership is None:
        return Step(view, [_working(f"the quorum's answer about {begun.name} is awaited")] if begun else [])
    due = [change for change in changes.due(view, wanted, membership) if change.adds or may_remove]
    if begun:
        return _go_on(view, begun, due, membership, held_by)
    if not due:
        # The ledger takes only a committed set of voters, and nothing else would ask for another pass.
        is_behind = {voter.node.id for voter in view.ledger.voters.values()} - membership.voters.keys()
        return Step(view, [view.now + timedelta(seconds=1)] if is_behind or not view.ledger.voters else [])
    obstacles = [changes.obstacle(view, change, membership) for change in due]
    change, obstacle = min(zip(due, obstacles, strict=True), key=lambda pair: bool(pair[1]))
    # Between its old vote and its new one, a node needs no second approval.
    is_half_done = change.is_repair and change.adds and change.node.id not in membership.voters
    # A repair takes nothing away, and a batch of moves may last for hours.
    beside = Reason.MOVING if change.is_repair else None
    wait = gates.held_operation(view, held_by, change.action(), beside, is_repair=change.is_repair)
    if wait and not (is_half_done and wait.reason in (Reason.AWAITING_APPROVAL, Reason.AWAITING_WINDOW)):
        # The node's own state leads the status, and would hide what it waits for.
        leading = [Problem(Reason.RECOVERING, wait.message, frozenset())] * (change.is_repair and change.adds)
        return Step(view, [*wait.notices(), *leading])
    return Step(view, [_waiting(change, obstacle)]) if obstacle else _send(view, change, membership, None)


def _go_on(
    view: ComparedView,
    begun: VoterChange,
    due: Sequence[Change],
    membership: Membership,
    held_by: Problem | None,
) -> Step:
    change = next((one for one in due if (one.node.name, one.adds) == (begun.name, begun.adds)), None)
    voter = view.ledger.voters.get(begun.name)
    over = view.with_ledger(replace(view.ledger, voter_change=None))
    is_done = (voter is not None and not voter.lost) if begun.adds else voter is None
    said = f"{begun.name} {'is now a voter' if begun.adds else 'is no longer a voter'}"
    if is_done and change is None:
        event = Event("VoterAdded" if begun.adds else "VoterRemoved", said)
        # The pass that follows gives a roll the first claim on the slot.
        return Step(over, [event, _working(said)])
    obstacle, age = changes.obstacle(view, change, membership) if change else "", view.now - begun.since
    # A call that keeps failing makes way for a roll, which may be what fixes it.
    if change and not obstacle and (age < _SENDING or not rolling.awaits_its_turn(view, held_by)):
        return _send(view, change, membership, begun if age < _SENDING else None)
    problem = _waiting(change, obstacle) if change and obstacle else _working(_doing(begun.name, begun.adds))
    return Step(over if age > _HOLDING else view, [problem])


def _send(view: ComparedView, change: Change, membership: Membership, begun: VoterChange | None) -> Step:
    name = change.node.name
    notices: list[Notice] = [NeedsUncached(), _working(_doing(name, change.adds))]
    if not membership.is_committed or change.command is None:
        return Step(view, notices)
    bootstrap = view.bootstrap
    if change.adds and name not in bootstrap.members:
        # From now on a scale-down would strand a voter.
        bootstrap = replace(bootstrap, members=(*bootstrap.members, name))
    begun = begun or VoterChange(name=name, adds=change.adds, since=view.now)
    ledger = replace(view.ledger, bootstrap=bootstrap, voter_change=begun)
    return Step(view.with_ledger(ledger), notices, [change.command])


def _doing(name: str, adds: bool) -> str:
    return f"{name} is joining the quorum" if adds else f"{name} is leaving the quorum"


def _working(message: str) -> Problem:
    return Problem(Reason.CHANGING_QUORUM, message, frozenset())


def _waiting(change: Change, obstacle: str) -> Problem:
    return Problem(Reason.WAITING_FOR_SAFETY, f"cannot {change.action()} yet: {obstacle}", frozenset())
