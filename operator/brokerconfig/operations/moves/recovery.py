"""Finds our throttles and cordons again when the ledger does not have them, so that they are lifted."""

from collections.abc import Mapping
from dataclasses import replace

from brokerconfig.api.cluster import IN_DRAIN, BrokerState
from brokerconfig.catalog.values import to_text
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.moves import Change, Moving
from brokerconfig.engines.observations import Report
from brokerconfig.members.view import ComparedView
from brokerconfig.state.moves import MovePurpose, Moves, Replaced, TemporaryKeys, Transfer, items_of


def may_have_unrecorded(cluster: Cluster, moving: Moving, reports: Mapping[str, Report]) -> bool:
    """For a ledger with no moves."""
    rates = (report.dynamic.get(key) for report in reports.values() for key in moving.rate_keys)
    is_shown = cluster.manifest.status.get("moves") or still_cordoned(cluster, moving, reports)
    return bool(is_shown) or moving.unrecorded_rate in map(str, rates)


def still_cordoned(cluster: Cluster, moving: Moving, reports: Mapping[str, Report]) -> list[str]:
    """The brokers that the status shows as drained, and that have our cordon."""
    key, value = moving.cordon
    stored = {name: reports[name].dynamic for name in _shown_as_drained(cluster) if name in reports}
    return [name for name, own in stored.items() if key in own and to_text(own[key]) == value]


def recover(view: ComparedView, moving: Moving, layout: Layout, rate: int) -> Moves:
    """The status outlasts the ledger, and tells whether we were moving replicas, and whom we drained."""
    purpose = (view.cluster.manifest.status.get("moves") or {}).get("purpose")
    rates = (moving.unrecorded_rate, str(rate)) if purpose else (moving.unrecorded_rate,)
    drained = _shown_as_drained(view.cluster)
    brokers: dict[int, dict[str, tuple[str, ...]]] = {}
    for broker in (broker for broker in view.brokers if moving.role in broker.node.roles):
        ours = {(key, value) for key in moving.rate_keys for value in rates}
        ours |= {moving.cordon} if broker.name in drained else set()
        if broker.report:
            ours &= {(key, to_text(value)) for key, value in broker.report.dynamic.items()}
        else:
            # It may have them. That shows only when it is back, and the status has moved on by then.
            ours -= {(key, moving.unrecorded_rate) for key in moving.rate_keys}
        if ours:
            brokers[broker.node.id] = {key: (value,) for key, value in sorted(ours)}
    record = Moves(keys=TemporaryKeys(brokers=brokers))
    # A batch has no rates of ours where somebody else's are in force.
    if not (purpose or any(key in moving.rate_keys for keys in brokers.values() for key in keys)):
        return record

    batch = tuple(
        Transfer(Change(*found[:2], found.settled, found.replicas), MovePurpose.UNKNOWN, found.copying.left)
        for found in layout.partitions
        if found.copying
    )
    items: dict[str, dict[str, tuple[str, ...]]] = {}
    for change in (transfer.change for transfer in batch if purpose):
        lists, own = items.setdefault(change.queue, {}), layout.queue_keys.get(change.queue, {})
        for key, listed in moving.throttled(change).items():
            lists[key] = (*lists.get(key, ()), *(item for item in listed if item in items_of(own, key)))
    replaced = {
        queue: {key: Replaced(own[key], value) for key, value in before.items()}
        for queue, own in layout.queue_keys.items()
        if purpose in (MovePurpose.DRAIN, MovePurpose.REBALANCE)
        and (before := moving.reassignment.before_move(own))
    }
    return replace(record, batch=batch, keys=TemporaryKeys(brokers=brokers, items=items, replaced=replaced))


def _shown_as_drained(cluster: Cluster) -> list[str]:
    return sorted(cluster.manifest.brokers_in(*IN_DRAIN, BrokerState.DRAINED))
