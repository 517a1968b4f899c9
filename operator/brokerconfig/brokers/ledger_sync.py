"""Keeps the ledger in step with the specs, and no larger than it has to be."""

from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.config import secret_versions
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.members.view import ClusterView, ComparedBroker, ComparedView
from brokerconfig.operations.restart import machine
from brokerconfig.state.ledger import BrokerEntry, Failure, Ledger


def sync(cluster: Cluster, desired: Desired, ledger: Ledger) -> Ledger:
    # Keep the last good spec of an override that is left out: the fault may be the cluster's.
    overrides = {
        name: outcome.in_force.spec if outcome.in_force else ledger.overrides[name]
        for name, outcome in desired.overrides.items()
        if outcome.in_force or name in ledger.overrides
    }
    brokers = {
        name: entry if name in desired.brokers else machine.cancelled(entry)
        for name, entry in ledger.brokers.items()
        if name in desired.brokers or _may_return(cluster, desired, entry)
    }
    # Only a new annotation value is a request. Removing the annotation is not.
    annotations = cluster.manifest.annotations
    if (retry := annotations.get(names.RETRY_ANNOTATION)) and retry != ledger.retry_token:
        ledger = replace(ledger, retry_token=retry, failed={}, reverted={})
        brokers = {name: replace(entry, shadowed={}, brought={}) for name, entry in brokers.items()}
    return replace(
        ledger,
        bootstrap=desired.bootstrap,
        valid_spec=cluster.manifest.spec,
        overrides=overrides,
        brokers=brokers,
        restart_token=annotations.get(names.RESTART_ANNOTATION) or ledger.restart_token,
    )


def release_reverted_keys(view: ClusterView) -> ClusterView:
    reverted = view.ledger.reverted.items()
    wanted = [broker.wanted.live for broker in view.brokers]
    still_wanted = {key for key, record in reverted if any(live.get(key) == record.value for live in wanted)}
    # It is unknown which of the reverted keys caused the crash, so editing one retries them all.
    kept = {key: record for key, record in reverted if still_wanted.issuperset(record.keys)}
    return view.with_ledger(replace(view.ledger, reverted=kept))


def forget_what_is_over(view: ComparedView) -> ComparedView:
    for broker in view.brokers:
        if broker.entry.shadowed and broker.report:
            still = dict(item for item in broker.entry.shadowed.items() if item in broker.differences.items())
            view = view.with_entry(replace(broker.entry, shadowed=still))
    failure = view.ledger.failed.get(view.revision)
    if view.awaited or failure is None or not _is_refuted(view, failure):
        return view
    failed = {revision: other for revision, other in view.ledger.failed.items() if revision != view.revision}
    return view.with_ledger(replace(view.ledger, failed=failed))


def without_unused(view: ClusterView) -> Ledger:
    """The ledger without the records and secret values that no file or process refers to."""
    ledger = view.ledger
    used = {marker for entry in ledger.brokers.values() for marker in (entry.file, entry.good)}
    used |= {broker.running_marker for broker in view.brokers}
    # A wanted secret is delivered before its use. A broker rereads a stored one at every live change.
    ledger = ledger.with_entries(
        secret_versions.with_needs(
            ledger, broker.entry, [broker.wanted.values, broker.report and broker.report.dynamic]
        )
        for broker in view.brokers
        if ledger.secret_versions
    )
    ledger = ledger.with_entries(
        replace(entry, aliases={old: new for old, new in entry.aliases.items() if new in used and old != new})
        for entry in ledger.brokers.values()
        if entry.aliases
    )
    records = {marker: record for marker, record in sorted(ledger.records.items()) if marker in used}
    return secret_versions.without_unneeded(replace(ledger, records=records))


def _is_refuted(view: ComparedView, failure: Failure) -> bool:
    """Whether the broker now runs the failed revision, or has recovered from an unrelated failure."""
    witnesses = [broker for broker in view.brokers if broker.name == failure.broker] or view.brokers
    if not all(witness.serving and not witness.entry.restart for witness in witnesses):
        return False
    return failure.in_doubt or all(_has_stayed_up_on_it(view, witness) for witness in witnesses)


def _has_stayed_up_on_it(view: ClusterView, broker: ComparedBroker) -> bool:
    """A broker that runs out of memory may serve for a while between its crashes."""
    restarted_at = broker.pod.restarted_at if broker.pod else None
    return not broker.differences and (not restarted_at or view.now - restarted_at > view.cluster.timeout)


def _may_return(cluster: Cluster, desired: Desired, entry: BrokerEntry) -> bool:
    """A pool that is stopped, or whose workload is being replaced, starts again on its old files."""
    if entry.node.pool not in {pool.name for pool in cluster.spec.pools}:
        return False
    pool_is_empty = all(wanted.node.pool != entry.node.pool for wanted in desired.brokers.values())
    return pool_is_empty or entry.node.name in desired.bootstrap.members
