"""Advances each trial, from its broker's report and the probes."""

from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.problems import Event
from brokerconfig.brokers.live.trials import changes
from brokerconfig.catalog.keys import Key
from brokerconfig.catalog.values import same, show
from brokerconfig.config import secret_versions
from brokerconfig.discards.proposals import keeping
from brokerconfig.engines.observations import HealthState
from brokerconfig.members import differences
from brokerconfig.members.view import Broker, ClusterView, Notice
from brokerconfig.operations.restart.progress import crash_error
from brokerconfig.state.ledger import BrokerEntry, LiveTrial, TrialState

# A broker reports a value a moment before it acts on it, and its peers take seconds to miss it.
QUIET_PERIOD = timedelta(seconds=4)
# A value that has not arrived after this long was probably refused, and no longer delays other work.
ARRIVAL_PATIENCE = timedelta(seconds=15)
_MOST_FAILED_PROBES = 3
_PROBE_INTERVAL = timedelta(seconds=0.5)


def follow_trial(view: ClusterView, broker: Broker, key: Key) -> tuple[BrokerEntry, list[Notice]]:
    entry, trial, notices = broker.entry, broker.entry.trials[key.name], list[Notice]()
    if _is_obsolete(view, broker, key, trial):
        if trial.state is TrialState.PASSED:
            return accepted(entry, key.name), []
        trial = replace(trial, state=TrialState.WITHDRAWN)
    if trial.state is TrialState.TRYING and not view.cluster.spec.suspend:
        trial, notices = _judge(view, broker, key, trial)
    elif trial.needs_reverting and broker.report and (is_up(broker) or not trial.was_up):
        trial = replace(trial, reverted=not changes.runs(view, broker, key, trial.value))
    if trial.state is not TrialState.WITHDRAWN or not trial.reverted:
        return with_trial(entry, key.name, trial), notices
    if entry.live.get(key.name) == trial.value:
        # An engine that reads live keys from the file had the value in its file.
        entry = replace(entry, live=keeping([key.name], {key.name: trial.before}, entry.live))
    return with_trial(entry, key.name, None), notices


def with_trial(entry: BrokerEntry, name: str, trial: LiveTrial | None) -> BrokerEntry:
    trials = {**entry.trials, name: trial}
    return replace(entry, trials={key: kept for key, kept in trials.items() if kept})


def accepted(entry: BrokerEntry, name: str) -> BrokerEntry:
    """Ends a trial that has passed. Its value may now enter the file."""
    return replace(with_trial(entry, name, None), applied={**entry.applied, name: entry.trials[name].value})


def is_up(broker: Broker) -> bool:
    return broker.report is not None and broker.health is not None and not broker.has_state(HealthState.DOWN)


def _is_obsolete(view: ClusterView, broker: Broker, key: Key, trial: LiveTrial) -> bool:
    if not same(changes.wanted_value(view, broker, key), trial.value):
        return True
    if trial.state is TrialState.FAILED:
        is_retried = trial.retry_token != view.ledger.retry_token
        return is_retried or trial.failed_among != differences.digest_of_risky_keys(view, broker)
    # A live value cannot replace a pod, so a new pod does not fail the trial.
    pod = broker.active_pod
    return trial.state is TrialState.TRYING and (pod is None or pod.uid != trial.pod_uid)


def _judge(view: ClusterView, broker: Broker, key: Key, trial: LiveTrial) -> tuple[LiveTrial, list[Notice]]:
    has_arrived = broker.report is not None and changes.runs(view, broker, key, trial.value)
    # A broker may store a value and then fail to apply it. Until the value arrives, it may be the fix.
    is_overdue = view.now - trial.since > ARRIVAL_PATIENCE
    if (pod := broker.pod) and (pod.restarts > trial.pod_restarts or not pod.running):
        # As in a restart, one exit with no sign of its cause proves nothing. The value gets one more try.
        if not (trial.pod_restarts or broker.log.error or pod.last_exit.startswith("OOMKilled")):
            return replace(trial, state=TrialState.WITHDRAWN), []
        return _fail(view, broker, key, trial, f"it crashed: {crash_error(view, broker) or 'see its log'}")
    if broker.report and not has_arrived and not (is_overdue and view.seen.probes.get(broker.name)):
        trial = replace(trial, quiet_since=None)
    elif trouble := _trouble(view, broker, trial):
        if broker.report and not view.seen.probes.get(broker.name) and _has_another_stopped(view, trial):
            # That outage may have cost the quorum. The value is tried again once the other broker is back.
            return replace(trial, state=TrialState.WITHDRAWN), []
        trial = replace(trial, quiet_since=None, failed_probes=trial.failed_probes + 1)
        if trial.failed_probes >= _MOST_FAILED_PROBES:
            return _fail(view, broker, key, trial, trouble)
    elif broker.name in view.seen.probes:
        if trial.quiet_since and view.now - trial.quiet_since >= QUIET_PERIOD:
            return replace(trial, state=TrialState.PASSED), []
        trial = replace(trial, quiet_since=trial.quiet_since or view.now)
    return trial, [view.now + _PROBE_INTERVAL] if has_arrived or broker.report is None else []


def _has_another_stopped(view: ClusterView, trial: LiveTrial) -> bool:
    """A value on one broker cannot silence another. Only a new or crashing one was down at the start."""
    return any(
        not changes.is_new_or_crashing(other)
        or (other.entry.good and other.pod and (other.pod.unready_since or view.now) > trial.since)
        for other in view.brokers
        if other.report is None
    )


def _trouble(view: ClusterView, broker: Broker, trial: LiveTrial) -> str:
    if broker.report is None:
        return view.seen.silences.get(broker.name, "it does not answer")
    if probed := view.seen.probes.get(broker.name):
        return probed
    if trial.was_up and not is_up(broker):
        return f"it {broker.health.detail}" if broker.health else view.seen.health.problem
    return ""


def _fail(
    view: ClusterView, broker: Broker, key: Key, trial: LiveTrial, error: str
) -> tuple[LiveTrial, list[Notice]]:
    trial = replace(
        trial,
        state=TrialState.FAILED,
        error=secret_versions.redact(view.ledger, error),
        retry_token=view.ledger.retry_token,
        failed_among=differences.digest_of_risky_keys(view, broker),
    )
    message = f"{broker.name} does not serve with {key.name}={show(trial.value)}, so that is taken back"
    return trial, [Event("TakingBack", f"{message}: {trial.error}", warning=True)]
