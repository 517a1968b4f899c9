"""For `rollout.timeout` after a restart, a broker that fails is still rolled back."""

from collections.abc import Iterator
from dataclasses import replace

from brokerconfig.engines.observations import HealthState
from brokerconfig.members.differences import digest_of_risky_keys
from brokerconfig.members.view import ComparedBroker, ComparedView, NeedsUncached
from brokerconfig.operations.restart import progress, reachability
from brokerconfig.operations.restart.signals import Failed, RuleResult, UpdateProbation
from brokerconfig.state.ledger import Probation


def watch(view: ComparedView, broker: ComparedBroker) -> Iterator[RuleResult]:
    entry, pod, health, probation = broker.entry, broker.active_pod, broker.health, broker.entry.probation
    if probation is None or entry.restart or pod is None:
        return
    # A value on trial is not yet among the wanted ones.
    is_on_trial = any(not trial.reverted for trial in entry.trials.values())
    if is_on_trial or probation.marker != entry.good or probation.live != digest_of_risky_keys(view, broker):
        yield UpdateProbation(None)
        return
    # An expired probation stays in the ledger: clearing it would be a write in a steady state.
    has_expired = (probation.down_since or entry.unreached_since or view.now) > probation.until
    if has_expired or pod.template != entry.good_template:
        return
    is_down = pod.running and broker.has_state(HealthState.DOWN) and not broker.log.is_excused
    is_down &= not _has_lasted_elsewhere(view, broker, probation)
    down_since = max(probation.down_since or view.now, pod.created) if is_down else None
    yield UpdateProbation(replace(probation, down_since=down_since))
    is_overdue = down_since is not None and view.now - down_since > view.cluster.timeout
    if pod.crashing:
        yield from (NeedsUncached(), Failed(progress.crash_error(view, broker) or "it keeps crashing"))
    elif health and (is_overdue or reachability.has_failed(view, broker)):
        yield from (NeedsUncached(), Failed(f"it {health.detail}"))


def _has_lasted_elsewhere(view: ComparedView, broker: ComparedBroker, probation: Probation) -> bool:
    """A broker that restarted earlier still serves on the same change, so the change is not the cause."""
    return any(
        other.serving
        and other.entry.probation is not None
        and other.entry.probation.until < probation.until
        and (other.entry.good, other.entry.good_template) == (probation.marker, broker.entry.good_template)
        for other in view.brokers
    )
