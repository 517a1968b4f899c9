"""For `rollout.timeout` after a restart, a broker that fails is still rolled back."""

from brokerconfig.brokers.live import live_secrets
from brokerconfig.brokers.live.trials.changes import digest_of_risky_keys
from brokerconfig.catalog.values import has_reference
from brokerconfig.engines.observations import HealthState
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.operations.restart import lifecycle, reachability
from brokerconfig.state.ledger import Probation, Purpose, Restart


def begin(draft: Draft, broker: Broker, restart: Restart) -> None:
    """Call before the new file is marked as good."""
    entry, marker = broker.entry, broker.running_marker
    entry.probation = None
    if restart.purpose not in (Purpose.ROLL, Purpose.RECOVERY) or not (entry.good and marker and broker.pod):
        return
    old, new = (draft.ledger.records[name].values for name in (entry.good, marker))
    earlier = {key: old.get(key) for key in sorted({*old, *new}) if old.get(key) != new.get(key)}
    # A replaced secret is deleted once no file needs it, and it must not come back.
    old_secrets = any(has_reference(value or "") for value in earlier.values())
    if old_secrets or live_secrets.differ_from_good(draft, broker):
        return
    if earlier or broker.pod.template != entry.good_template:
        entry.probation = Probation(
            revision=restart.revision if broker.pod.template == restart.template else draft.revision,
            keys=restart.keys,
            marker=marker,
            earlier=earlier,
            earlier_template=entry.good_template,
            live=digest_of_risky_keys(draft, broker),
            until=draft.now + draft.cluster.timeout,
        )


def failure(draft: Draft, broker: Broker) -> str:
    """Why a broker with no restart in flight has failed its probation, or "" if it has not."""
    entry, pod, health = broker.entry, broker.pod, broker.health
    if (probation := entry.probation) is None or pod is None or pod.terminating:
        return ""
    # A value on trial is not yet among the wanted ones.
    is_on_trial = any(not trial.reverted for trial in entry.trials.values())
    if is_on_trial or (probation.marker, probation.live) != (entry.good, digest_of_risky_keys(draft, broker)):
        entry.probation = None
        return ""
    if pod.template != entry.good_template:
        return ""
    # An expired probation stays in the ledger: clearing it would be a write in a steady state.
    if (probation.down_since or entry.unreached_since or draft.now) > probation.until:
        return ""
    is_down = pod.running and broker.has_state(HealthState.DOWN) and not broker.log.is_excused
    is_down &= not _has_lasted_elsewhere(draft, broker, probation)
    probation.down_since = max(probation.down_since or draft.now, pod.created) if is_down else None
    if pod.crashing:
        return lifecycle.crash_error(draft, broker) or "it keeps crashing"
    is_overdue = probation.down_since is not None and draft.now - probation.down_since > draft.cluster.timeout
    return f"it {health.detail}" if health and (is_overdue or reachability.has_failed(draft, broker)) else ""


def _has_lasted_elsewhere(draft: Draft, broker: Broker, probation: Probation) -> bool:
    """A broker that restarted earlier still serves on the same change, so the change is not the cause."""
    return any(
        other.serving
        and other.entry.probation is not None
        and other.entry.probation.until < probation.until
        and (other.entry.good, other.entry.good_template) == (probation.marker, broker.entry.good_template)
        for other in draft.brokers
    )


def revoke(draft: Draft, broker: Broker) -> Restart:
    """Makes the earlier file the last good one again, and returns the restart that has now failed."""
    entry, pod, probation = broker.entry, broker.pod, broker.entry.probation
    assert pod and probation
    values = {**draft.ledger.records[probation.marker].values, **probation.earlier}
    entry.good = draft.ledger.remember({key: value for key, value in values.items() if value is not None})
    entry.good_template, entry.probation = probation.earlier_template, None
    return Restart(
        purpose=Purpose.ROLL,
        revision=probation.revision,
        keys=probation.keys,
        since=draft.now,
        template=pod.template,
        pod_uid=pod.uid,
        pod_restarts=pod.restarts,
        begun=True,
    )
