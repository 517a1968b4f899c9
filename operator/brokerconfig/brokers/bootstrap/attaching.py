"""The ledger of an external cluster, and its change when a spec moves between `pools` and `external`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.brokers.bootstrap import mismatches
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.live import ALL_BROKERS
from brokerconfig.engines.nodes import Bootstrap, Node
from brokerconfig.members.view import Broker, ClusterView
from brokerconfig.state.ledger import BrokerEntry, Ledger


def attach(ledger: Ledger, cluster_id: str, nodes: Sequence[Node]) -> Ledger:
    """The platform has checked that this is the cluster which the spec means."""
    if ledger.external and ledger.cluster_id == cluster_id:
        return ledger
    carried = _carried_over(ledger, nodes if (ledger.cluster_id or ledger.moved_from) == cluster_id else ())
    return replace(carried, bootstrap=Bootstrap(cluster_id, (), {}), booted=True, external=True)


def detach(ledger: Ledger, nodes: Sequence[Node]) -> Ledger:
    """The pools are then adopted, or booted, like those of a new BrokerCluster."""
    return replace(_carried_over(ledger, nodes), moved_from=ledger.cluster_id) if ledger.external else ledger


def end_move(ledger: Ledger) -> Ledger:
    """Once the pools' cluster is known: our keys are not on it unless it is the one that was attached to."""
    if ledger.moved_from is None or ledger.cluster_id is None:
        return ledger
    if ledger.cluster_id != ledger.moved_from:
        ledger = replace(ledger, owned=(), displaced=(), quotas=(), moves=None)
    return replace(ledger, moved_from=None)


def _carried_over(ledger: Ledger, nodes: Sequence[Node]) -> Ledger:
    """Keeps the live keys that we set on these nodes, under their new names. No file's record still holds."""
    by_id = {(node.group, node.id): node.name for node in reversed(nodes)}
    names: Mapping[str, str | None] = {
        ALL_BROKERS: ALL_BROKERS if nodes else None,
        **{name: by_id.get((entry.node.group, entry.node.id)) for name, entry in ledger.brokers.items()},
    }
    return Ledger(
        owned=tuple(sorted({(new, key) for old, key in ledger.owned if (new := names.get(old)) is not None})),
        displaced=tuple(
            (new, key, value) for old, key, value in ledger.displaced if (new := names.get(old)) is not None
        ),
        overrides=ledger.overrides,
        quotas=ledger.quotas if nodes else (),
        moves=ledger.moves if nodes else None,
        restart_token=ledger.restart_token,
        retry_token=ledger.retry_token,
    )


def learn(view: ClusterView) -> ClusterView:
    """Records what each broker runs. A preview has no other source for the keys that no spec declares."""
    return view.with_entries(_with_running_values(view, broker) for broker in view.brokers)


def _with_running_values(view: ClusterView, broker: Broker) -> BrokerEntry:
    entry, report, catalog = replace(broker.entry, foreign=True), broker.report, view.cluster.catalog
    if view.seen.is_dry_run and entry.foreign_keys is None:
        return replace(
            entry, foreign_keys=expand(broker.wanted.at_start, broker.node), reported=broker.wanted.live
        )
    if view.seen.is_dry_run or report is None:
        return entry
    started, effective = (
        {key: value for key, value in values.items() if not mismatches.may_be_secret(catalog, key, value)}
        for values in (report.started, report.effective)
    )
    reported = {key: value for key, value in effective.items() if value != catalog.effective(key, started)}
    if report.process and entry.process not in (None, report.process):
        entry = replace(entry, applied={})  # what a restart has lost is no drift, and nobody contests it
    process = None if report.unproven else report.process or None
    return replace(entry, foreign_keys=started, reported=reported, process=process)
