"""The drains and rebalances that an edit asks for, and the moves that those take."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from brokerconfig.api.cluster import IN_DRAIN, BrokerState
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.moves import read_throttle
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.nodes import Node
from brokerconfig.operations.moves import progress
from brokerconfig.operations.moves.requests import (
    Requests,
    drained_ids,
    has_new_request,
    with_balanced,
    with_targets,
)
from brokerconfig.operations.moves.work import plan_work
from brokerconfig.plans.model import (
    BrokerLoad,
    ChangeKind,
    Load,
    MoveRequest,
    PartitionMove,
    Plan,
    PlannedMoves,
    Scope,
    Stall,
)
from brokerconfig.platforms.topology import Topology
from brokerconfig.state.moves import Moves
from brokerconfig.wording import counted, some_of

NOT_DRAINED = "not drained: "
_DRAIN_FIRST = "first name it in spec.drain, and wait until it is Drained"


def move_requests(
    before: Cluster | None, after: Cluster, nodes: Sequence[Node], earlier: Collection[str]
) -> Iterator[MoveRequest]:
    """`earlier` names the nodes that ran before the edit."""
    if (moving := after.engine.moving) is None:
        return
    holders = {node.name for node in moving.holders(nodes)}
    others = {node.name for node in nodes} - holders
    named, status = (before.drain, before.manifest.status) if before else (frozenset(), {})
    draining = before.manifest.brokers_in(*IN_DRAIN) if before else set()
    for names, was_pending in ((after.drain - named, False), (after.drain & draining, True)):
        if names - others:
            yield MoveRequest("Drain", tuple(sorted(names - others)), was_pending)
    if kept := sorted((named - after.drain) & holders):
        yield MoveRequest("CancelDrain", tuple(kept))

    # Files have no status, and count as applied.
    was_asked = bool(before and status and has_new_request(before))
    is_new = after.rebalance_request not in (
        "",
        before and before.rebalance_request,
        status.get("rebalanced"),
    )
    is_automatic = after.spec.balance.policy == "Automatic"
    if is_automatic and (joining := sorted(holders - after.drain - set(earlier))):
        yield MoveRequest("RebalanceOnceJoined", tuple(joining))
    elif is_new or (is_automatic and kept):
        yield MoveRequest("Rebalance")
    elif is_automatic and before and before.spec.balance.policy != "Automatic" and not was_asked:
        yield MoveRequest("RebalanceIfEmpty")
    elif was_asked:
        is_withdrawn = not has_new_request(after)
        yield MoveRequest("CancelRebalance" if is_withdrawn else "Rebalance", was_pending=not is_withdrawn)


def undrained_removals(before: Cluster, removed: Collection[str]) -> Iterator[str]:
    """A note on the nodes that an edit removes, for which the guard may refuse it."""
    if before.engine.moving is None or before.is_external:
        return
    # Files have no status, and count as applied.
    drained = before.manifest.brokers_in(BrokerState.DRAINED) if before.manifest.status else before.drain
    if undrained := sorted(set(removed) - drained):
        rule = "removing a node that holds replicas or a vote is refused"
        yield f"{NOT_DRAINED}{some_of(undrained)}; {rule}, so {_DRAIN_FIRST}"


def needs_layout(plan: Plan, cluster: Cluster) -> bool:
    removes_pods = not cluster.is_external and bool(plan.brokers(ChangeKind.RELEASE))
    return cluster.engine.moving is not None and (removes_pods or asks_for_moves(plan))


def asks_for_moves(plan: Plan) -> bool:
    is_asked = any(
        request.action in ("Drain", "Rebalance", "RebalanceIfEmpty") for request in plan.move_requests
    )
    return is_asked or bool(_counts(plan))


def stranded(plan: Plan, cluster: Cluster, topology: Topology, layout: Layout) -> list[Stall]:
    """The guard refuses such a scale-down, and one that is forced stalls the cluster."""
    staying = {node.id for node in topology.nodes(cluster)}
    left = [found for found in layout.partitions if not staying.issuperset(found.holders)]
    if not (left and (removed := plan.brokers(ChangeKind.RELEASE)) and _holders(cluster, topology)):
        return []
    refusal = f"removing {some_of(removed)} would strand replicas of {some_of(left)}, so it is refused"
    message = f"{refusal}; {_DRAIN_FIRST}"
    return [Stall(Reason.BROKER_REMOVED, message, by_edit=True)]


def add_moves(plan: Plan, cluster: Cluster, topology: Topology, layout: Layout) -> list[Stall]:
    """Returns why some do not begin."""
    ids = {node.name: node.id for node in topology.nodes(cluster)}
    drain = drained_ids(cluster, topology)
    names = {id: name for name, id in (ids | drain).items()}
    cancelled = {name for each in plan.move_requests if each.action == "CancelDrain" for name in each.brokers}
    layout = with_targets(layout, ids.values(), {id for id, name in names.items() if name in cancelled})
    brokers = layout.brokers
    if (undecided := MoveRequest("RebalanceIfEmpty")) in plan.move_requests:
        plan.move_requests.remove(undecided)
        settled = {*(with_balanced(cluster, Moves(), layout).balanced or ()), *drain.values()}
        if any(ids[name] not in settled for name in _holders(cluster, topology)):
            plan.move_requests.append(MoveRequest("Rebalance"))
    rebalance = any(request.action == "Rebalance" for request in plan.move_requests)
    work = plan_work(layout, Requests(drain, _counts(plan), rebalance))

    moves = [(purpose, move) for purpose, found in work.moves.items() for move in found]
    targets = {move.partition[:2]: move.target for _, move in moves}
    before = _loads((found.settled, found.size) for found in layout.partitions)
    after = _loads((targets.get(found[:2], found.replicas), found.size) for found in layout.partitions)
    nothing = Load(0, 0, 0)
    plan.moves = PlannedMoves(
        tuple(PartitionMove(*move.change, move.size, purpose.value) for purpose, move in moves),
        sum(move.size for _, move in moves),
        progress.seconds_at(read_throttle(cluster.spec.balance), [move for _, move in moves]),
        tuple(
            BrokerLoad(
                names.get(id, str(id)),
                id,
                brokers[id].rack if id in brokers else "",
                before.get(id, nothing),
                after.get(id, nothing),
            )
            for id in sorted({*brokers, *before})
        ),
    )
    if under_way := sum(found.is_moving for found in layout.partitions):
        plan.notes.append(f"{counted(under_way, 'reassignment')} under way already, and not listed")
    if rebalance and any(id in before for id in drain.values()):
        plan.notes.append("the rebalance is planned once the drain has ended")
    if absent := sorted(name for name in _holders(cluster, topology) if ids[name] not in brokers):
        plan.notes.append(f"the moves leave out {', '.join(absent)}, which the brokers do not list yet")
    problems = filter(None, (work.stall, *work.queue_stalls.values()))
    return [Stall(problem.reason, problem.message, by_edit=True) for problem in problems]


def _holders(cluster: Cluster, topology: Topology) -> list[str]:
    assert cluster.engine.moving
    return [node.name for node in cluster.engine.moving.holders(topology.nodes(cluster))]


def _counts(plan: Plan) -> Mapping[str, int]:
    return {
        queue: change.new
        for change in plan.select([ChangeKind.LIVE], Scope.QUEUE)
        if change.key == "replicas" and isinstance(change.new, int)
        for queue in change.targets
    }


def _loads(partitions: Iterable[tuple[Sequence[int], int]]) -> dict[int, Load]:
    replicas, leaders, sizes = Counter[int](), Counter[int](), Counter[int]()
    for brokers, size in partitions:
        replicas.update(brokers)
        leaders.update(brokers[:1])
        sizes.update(dict.fromkeys(brokers, size))
    return {id: Load(count, leaders[id], sizes[id]) for id, count in replicas.items()}
