"""Follows the drained brokers until they are gone, and then unregisters them."""

from collections.abc import Iterator
from dataclasses import replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.moves import Unregister
from brokerconfig.members.view import ComparedView
from brokerconfig.operations.moves.requests import Requests
from brokerconfig.operations.moves.work import holding
from brokerconfig.state.moves import Moves
from brokerconfig.wording import some_of


def follow(
    view: ComparedView, layout: Layout, record: Moves, requests: Requests
) -> tuple[Moves, list[Unregister]]:
    """One edit may both remove a broker and take its name out of `spec.drain`, so the ledger keeps its id."""
    present = {broker.node.id for broker in view.brokers}
    followed = {name: id for name, id in record.drained.items() if id not in present} | dict(requests.drain)
    ids = frozenset(followed.values())
    # Kafka 3 does not list a broker that is down, so its replicas are the only sign of it.
    registered = {*record.registered, *layout.brokers, *holding(layout, ids)} & ids
    gone = frozenset(
        id for id in registered - present if not (id in layout.brokers and layout.brokers[id].is_up)
    )
    empty = frozenset() if layout.hidden or view.awaited else gone - holding(layout, gone)
    drained = {name: id for name, id in followed.items() if id in registered or name in requests.drain}
    record = replace(record, drained=drained, registered=tuple(sorted(registered - empty)))
    return record, [Unregister(id) for id in sorted(empty)]


def are_being_drained(view: ComparedView) -> bool:
    """Whether `spec.drain` names every broker that has left with replicas on it."""
    layout, moving = view.seen.layout, view.cluster.engine.moving
    if not (moving and isinstance(layout, Layout)):
        return False
    leaving = Requests.of(view.cluster, moving, view.ledger.moves or Moves(), view.seen).leaving
    known = leaving | {broker.node.id for broker in view.brokers}
    return all(known.issuperset(partition.holders) for partition in layout.partitions)


def unknown_names(cluster: Cluster, requests: Requests) -> Iterator[Problem]:
    if unknown := sorted(cluster.drain - requests.drain.keys()):
        message = f"spec.drain names {some_of(unknown)}, which is no broker of this cluster; take it out"
        yield Problem(Reason.TARGET_NOT_FOUND, message, frozenset())
