"""Keeps the ledger in step with the specs, and no larger than it has to be."""

from brokerconfig.api import names
from brokerconfig.config import secret_versions
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.ledger import BrokerEntry, Failure, Ledger


def sync(cluster: Cluster, desired: Desired, ledger: Ledger) -> None:
    ledger.bootstrap, ledger.valid_spec = desired.bootstrap, dict(cluster.manifest.spec)
    # Keep the last good spec of an override that is left out: the fault may be the cluster's.
    ledger.overrides = {
        name: dict(outcome.in_force.spec) if outcome.in_force else ledger.overrides[name]
        for name, outcome in desired.overrides.items()
        if outcome.in_force or name in ledger.overrides
    }
    ledger.brokers = {
        name: entry
        for name, entry in ledger.brokers.items()
        if name in desired.brokers or _may_return(cluster, desired, entry)
    }
    for name, entry in ledger.brokers.items():
        if name not in desired.brokers and entry.restart:
            entry.restart, entry.file = None, entry.good or entry.file

    # Only a new annotation value is a request. Removing the annotation is not.
    annotations = cluster.manifest.annotations
    ledger.restart_token = annotations.get(names.RESTART_ANNOTATION) or ledger.restart_token
    if (retry := annotations.get(names.RETRY_ANNOTATION)) and retry != ledger.retry_token:
        ledger.retry_token, ledger.failed, ledger.reverted = retry, {}, {}
        for entry in ledger.brokers.values():
            entry.shadowed, entry.brought = {}, {}


def release_reverted_keys(draft: Draft) -> None:
    if not draft.settled:
        return
    ledger = draft.ledger
    still_wanted = {
        key
        for key, taken in ledger.reverted.items()
        if any(broker.wanted.live.get(key) == taken.value for broker in draft.brokers)
    }
    # It is unknown which of the reverted keys caused the crash, so editing one retries them all.
    ledger.reverted = {
        key: taken for key, taken in ledger.reverted.items() if still_wanted.issuperset(taken.keys)
    }


def forget_what_is_over(draft: Draft) -> None:
    ledger = draft.ledger
    for broker in draft.brokers:
        if broker.report:
            unchanged = (item for item in broker.entry.shadowed.items() if item in broker.differences.items())
            broker.entry.shadowed = dict(unchanged)
    if not draft.settled:
        return
    failure = ledger.failed.get(draft.revision)
    if failure and _is_refuted(draft, failure):
        del ledger.failed[draft.revision]


def drop_unused_records(draft: Draft) -> None:
    ledger = draft.ledger
    used = {marker for entry in ledger.brokers.values() for marker in (entry.file, entry.good)}
    used |= {broker.running_marker for broker in draft.brokers}
    ledger.records = {marker: record for marker, record in sorted(ledger.records.items()) if marker in used}
    for entry in ledger.brokers.values():
        entry.aliases = {old: new for old, new in entry.aliases.items() if new in used and old != new}


def drop_unused_secrets(draft: Draft) -> None:
    for broker in draft.brokers if draft.ledger.secret_versions else ():
        # A wanted secret is delivered before its use. A broker rereads a stored one at every live change.
        secret_versions.record_needs(
            draft.ledger, broker.entry, [broker.wanted.values, broker.report and broker.report.own]
        )
    secret_versions.drop_unneeded(draft.ledger)


def _is_refuted(draft: Draft, failure: Failure) -> bool:
    """Whether the broker now runs the failed revision, or has recovered from an unrelated failure."""
    witnesses = [broker for broker in draft.brokers if broker.name == failure.broker] or draft.brokers
    return all(
        witness.serving
        and not witness.entry.restart
        and (failure.in_doubt or _has_stayed_up_on_it(draft, witness))
        for witness in witnesses
    )


def _has_stayed_up_on_it(draft: Draft, broker: Broker) -> bool:
    """A broker that runs out of memory may serve for a while between its crashes."""
    restarted_at = broker.pod.restarted_at if broker.pod else None
    return not broker.differences and (not restarted_at or draft.now - restarted_at > draft.cluster.timeout)


def _may_return(cluster: Cluster, desired: Desired, entry: BrokerEntry) -> bool:
    """A pool that is stopped, or whose StatefulSet is being replaced, starts again on its old files."""
    if entry.node.pool not in {pool.name for pool in cluster.spec.pools}:
        return False
    pool_is_empty = all(wanted.node.pool != entry.node.pool for wanted in desired.brokers.values())
    return pool_is_empty or entry.node.name in desired.bootstrap.members
