"""Advances each trial, from its broker's report and the probes."""

from datetime import timedelta

from brokerconfig.api.problems import Event
from brokerconfig.brokers.live.trials import changes
from brokerconfig.catalog.keys import Key
from brokerconfig.catalog.values import same, show
from brokerconfig.config import secret_versions
from brokerconfig.engines.observations import HealthState
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.live_trial_records import LiveTrial, TrialState

# A broker reports a value a moment before it acts on it, and its peers take seconds to miss it.
QUIET_PERIOD = timedelta(seconds=4)
# A value that has not arrived after this long was probably refused, and no longer delays other work.
ARRIVAL_PATIENCE = timedelta(seconds=15)
_MOST_FAILED_PROBES = 3
_PROBE_INTERVAL = timedelta(seconds=0.5)


def follow_trial(draft: Draft, broker: Broker, key: Key) -> None:
    trial = broker.entry.trials.get(key.name)
    if trial is None:
        return None
    if _is_obsolete(draft, broker, key, trial):
        if trial.state is TrialState.PASSED:
            return accept(broker, key)
        trial.state = TrialState.WITHDRAWN
    if trial.state is TrialState.TRYING and not draft.cluster.spec.suspend:
        _judge(draft, broker, key, trial)
    elif trial.needs_reverting and broker.report and (is_up(broker) or not trial.was_up):
        trial.reverted = not changes.runs(draft, broker, key, trial.value)
    if trial.state is TrialState.WITHDRAWN and trial.reverted:
        _close(broker, key, trial, keep_value=False)
    return None


def accept(broker: Broker, key: Key) -> None:
    """Ends a trial that has passed. Its value may now enter the file."""
    _close(broker, key, broker.entry.trials[key.name], keep_value=True)


def is_up(broker: Broker) -> bool:
    return broker.report is not None and broker.health is not None and not broker.has_state(HealthState.DOWN)


def _close(broker: Broker, key: Key, trial: LiveTrial, keep_value: bool) -> None:
    entry = broker.entry
    del entry.trials[key.name]
    if keep_value:
        entry.applied[key.name] = trial.value
    elif entry.live.get(key.name) == trial.value:
        # An engine that reads live keys from the file had the value in its file.
        del entry.live[key.name]
        entry.live |= {} if trial.before is None else {key.name: trial.before}


def _is_obsolete(draft: Draft, broker: Broker, key: Key, trial: LiveTrial) -> bool:
    if not same(changes.wanted_value(draft, broker, key), trial.value):
        return True
    if trial.state is TrialState.FAILED:
        is_retried = trial.retry_token != draft.ledger.retry_token
        return is_retried or trial.failed_among != changes.digest_of_risky_keys(draft, broker)
    # A live value cannot replace a pod, so a new pod does not fail the trial.
    pod = broker.pod
    return trial.state is TrialState.TRYING and (pod is None or pod.terminating or pod.uid != trial.pod_uid)


def _judge(draft: Draft, broker: Broker, key: Key, trial: LiveTrial) -> None:
    has_arrived = broker.report is not None and changes.runs(draft, broker, key, trial.value)
    # A broker may store a value and then fail to apply it. Until the value arrives, it may be the fix.
    is_overdue = draft.now - trial.since > ARRIVAL_PATIENCE
    if broker.pod and broker.pod.restarts > trial.pod_restarts:
        _fail(draft, broker, key, trial, f"it crashed: {broker.log.error or 'see its log'}")
    elif broker.report and not has_arrived and not (is_overdue and draft.seen.probes.get(broker.name)):
        trial.quiet_since = None
    elif trouble := _trouble(draft, broker, trial):
        trial.quiet_since, trial.failed_probes = None, trial.failed_probes + 1
        if trial.failed_probes >= _MOST_FAILED_PROBES:
            _fail(draft, broker, key, trial, trouble)
    elif broker.name in draft.seen.probes:
        trial.quiet_since = trial.quiet_since or draft.now
        if draft.now - trial.quiet_since >= QUIET_PERIOD:
            trial.state = TrialState.PASSED
    if trial.state is TrialState.TRYING and (has_arrived or broker.report is None):
        draft.wake_times.append(draft.now + _PROBE_INTERVAL)


def _trouble(draft: Draft, broker: Broker, trial: LiveTrial) -> str:
    if broker.report is None:
        return draft.seen.silences.get(broker.name, "it does not answer")
    if probed := draft.seen.probes.get(broker.name):
        return probed
    if trial.was_up and not is_up(broker):
        return f"it {broker.health.detail}" if broker.health else draft.seen.health.problem
    return ""


def _fail(draft: Draft, broker: Broker, key: Key, trial: LiveTrial, error: str) -> None:
    trial.state, trial.error = TrialState.FAILED, secret_versions.redact(draft.ledger, error)
    trial.retry_token = draft.ledger.retry_token
    trial.failed_among = changes.digest_of_risky_keys(draft, broker)
    message = f"{broker.name} does not serve with {key.name}={show(trial.value)}, so that is taken back"
    draft.events.append(Event("TakingBack", f"{message}: {trial.error}", warning=True))
