"""Which changes of the voters are due, and which of them the quorum can bear now."""

from collections.abc import Sequence
from dataclasses import dataclass

from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.nodes import Bootstrap, Node
from brokerconfig.engines.quorums import AddVoter, Membership, RemoveVoter
from brokerconfig.members.view import ClusterView
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of


@dataclass(frozen=True, slots=True)
class Change:
    node: Node
    adds: bool
    """The node is to have a vote in the end. A replacement first removes the vote of its old volume."""
    is_repair: bool
    """The change is for a vote that is not being cast, so it does not wait for a healthy quorum."""
    command: AddVoter | RemoveVoter | None
    """The next call. None until the node follows the quorum's log."""

    def action(self) -> str:
        if self.adds and self.is_repair:
            return f"give {self.node.name} its vote back"
        verb, place = ("add", "to") if self.adds else ("remove", "from")
        return f"{verb} {self.node.name} {place} the quorum"


def wanted_voters(
    cluster: Cluster, nodes: Sequence[Node], bootstrap: Bootstrap, ledger: Ledger
) -> list[Node]:
    """An observer that runs on somebody else's file is left as it is."""
    rules, foreign = cluster.engine.quorum, {name for name, own in ledger.brokers.items() if own.foreign}
    return [
        node
        for node in nodes
        if rules and rules.can_vote(node, bootstrap) and node.name not in cluster.drain
        if node.name in bootstrap.members or node.name not in foreign
    ]


def due(view: ClusterView, wanted: Sequence[Node], membership: Membership) -> list[Change]:
    """Repairs come first, and the quorum grows before it shrinks."""
    repairs, additions, removals = list[Change](), list[Change](), list[Change]()
    live = _live(view, membership)
    for node in wanted:
        if membership.is_displaced(node.id):
            repairs.append(Change(node, True, True, RemoveVoter(node, membership.voters[node.id].directory)))
        elif node.id not in membership.voters:
            observer, is_repair = membership.observers.get(node.id), view.broker(node.name).entry.recovering
            command = AddVoter(node, observer.directory) if observer else None
            # A node that is between its two votes gets the new one before another loses its old one.
            (repairs if is_repair else additions).append(Change(node, True, is_repair, command))
    repairs.sort(key=lambda change: isinstance(change.command, RemoveVoter))
    for name, voter in view.ledger.voters.items():
        if name in view.cluster.drain and (replica := membership.voters.get(voter.node.id)):
            change = Change(
                voter.node, False, replica.id not in live, RemoveVoter(voter.node, replica.directory)
            )
            # A vote that is not being cast would hold up the additions, and a displaced one never returns.
            is_in_the_way = change.is_repair and (additions or membership.is_displaced(replica.id))
            if is_in_the_way or not _may_hold_replicas(view, voter.node):
                (repairs if change.is_repair else removals).append(change)
    # The leader goes last, so that there is at most one election.
    removals.sort(key=lambda change: change.node.id == membership.leader)
    return [*repairs, *(additions or removals)]


def obstacle(view: ClusterView, change: Change, membership: Membership) -> str:
    """Why the change must wait; "" if it need not."""
    node, live, voters = change.node, _live(view, membership), set(membership.voters)
    if change.adds and (change.command is None or not _answers(view, node.name)):
        return f"{node.name} has not caught up with the quorum's log"
    if isinstance(change.command, AddVoter):
        voters, live = voters | {node.id}, live | {node.id}
    else:
        voters, live = voters - {node.id}, live - {node.id}
    if 2 * len(live) > len(voters) and (change.is_repair or live == voters):
        return ""
    names = {voter.node.id: name for name, voter in view.ledger.voters.items()}
    lagging = [names.get(other, f"controller {other}") for other in sorted(voters - live)]
    return f"{some_of(lagging)} is not in step with the quorum" if lagging else "it is the last voter"


def _may_hold_replicas(view: ClusterView, node: Node) -> bool:
    """A broker's vote goes last, so that a drain that stalls or is cancelled leaves the quorum whole."""
    moving, layout = view.cluster.engine.moving, view.seen.layout
    if moving is None or moving.role not in node.roles or not _is_in_a_pool(view, node.name):
        return False
    if not isinstance(layout, Layout) or layout.hidden:
        return True
    return any(node.id in partition.holders for partition in layout.partitions)


def _live(view: ClusterView, membership: Membership) -> set[int]:
    """The leader notices a voter that stops only seconds later."""
    stopping = {broker.node.id for broker in view.brokers if not broker.active_pod or broker.crashing}
    stopping |= {voter.node.id for name, voter in view.ledger.voters.items() if not _is_in_a_pool(view, name)}
    return {voter.id for voter in membership.voters.values() if voter.in_step} - stopping


def _is_in_a_pool(view: ClusterView, name: str) -> bool:
    return any(broker.name == name for broker in view.brokers)


def _answers(view: ClusterView, name: str) -> bool:
    broker = view.broker(name)
    return bool(broker.report and broker.active_pod)
