"""The phases of one broker's restart, and every legal transition. Nothing else writes a restart.

    NONE --Claim--> CLAIMED --Evict--> EVICTING --PodStopped--> STARTING --Serving--> PROBATION --> NONE

A claim can be cancelled until the old pod has stopped. A failure in STARTING or PROBATION claims a rollback.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto

from brokerconfig.api.problems import Event
from brokerconfig.catalog.values import Value, has_reference
from brokerconfig.engines.queues import as_keys, queues_of
from brokerconfig.members import differences, files
from brokerconfig.members.differences import POD_TEMPLATE
from brokerconfig.members.view import Broker, ComparedBroker, ComparedView
from brokerconfig.operations.restart import batches, safety, signals
from brokerconfig.operations.restart.signals import Command, RestartOutput, Signal, Verb
from brokerconfig.state.ledger import BrokerEntry, Failure, Probation, Purpose, Restart, RevertedLiveKey
from brokerconfig.wording import some_of

_FAILURES_KEPT = 20

Transition = tuple[ComparedView, list[RestartOutput]]


class Phase(Enum):
    NONE = auto()
    CLAIMED = auto()
    """The restart is in the ledger, and the broker's new file is written. The broker hands over its work."""
    EVICTING = auto()
    """An eviction may have been sent."""
    STARTING = auto()
    """The old pod has stopped, and the new one does not serve yet."""
    PROBATION = auto()
    """The broker serves. For `rollout.timeout`, a failure is still rolled back."""

    @classmethod
    def of(cls, broker: Broker) -> "Phase":
        if (restart := broker.entry.restart) is None:
            return cls.PROBATION if broker.entry.probation else cls.NONE
        return cls.STARTING if restart.begun else cls.EVICTING if restart.pod_version else cls.CLAIMED


def step(view: ComparedView, broker: ComparedBroker, signal: Signal) -> Transition:
    entry, restart = broker.entry, broker.entry.restart
    match Phase.of(broker), signal:
        case _, signals.Claim(purpose, keys, file):
            return _claim(files.with_file(view, broker, file), broker.name, purpose, keys, restart), []
        case Phase.NONE | Phase.PROBATION, signals.RevertLiveKeys(reverted):
            return _revert_live_keys(view, broker, reverted)
        case Phase.CLAIMED | Phase.EVICTING, signals.Postpone(held) if restart:
            restart = restart if held is None else replace(restart, held=held, since=view.now)
            return view.with_entry(replace(entry, restart=restart)), _fence(broker)
        case Phase.CLAIMED | Phase.EVICTING, signals.Evict() if restart and broker.pod:
            if safety.rolls_by_itself(view, broker):
                return view, []
            restart = replace(restart, pod_version=broker.pod.resource_version)
            return view.with_entry(replace(entry, restart=restart)), [Command(Verb.EVICT, broker)]
        case Phase.CLAIMED | Phase.EVICTING, signals.Cancel():
            return view.with_entry(cancelled(entry)), _fence(broker)
        case Phase.CLAIMED | Phase.EVICTING, signals.PodStopped() if restart:
            return view.with_entry(replace(entry, restart=replace(restart, begun=True, since=view.now))), []
        case Phase.STARTING, signals.ExcusedDelay() if restart:
            return view.with_entry(replace(entry, restart=replace(restart, since=view.now))), []
        case Phase.STARTING, signals.Serving() if restart:
            return _finish(view, broker, restart)
        case Phase.STARTING, signals.Unwanted() if restart:
            return _roll_back(view, broker, restart)
        case Phase.STARTING, signals.Failed(error) if restart:
            return _fail(view, broker, restart, error)
        case Phase.PROBATION, signals.UpdateProbation(probation):
            return view.with_entry(replace(entry, probation=probation)), []
        case Phase.PROBATION, signals.Failed(error):
            view, revoked = _revoke_probation(view, broker)
            return _fail(view, view.broker(broker.name), revoked, error)
    raise AssertionError(f"{broker.name} cannot take {type(signal).__name__} in {Phase.of(broker)}")


def cancelled(entry: BrokerEntry) -> BrokerEntry:
    """The entry with no restart, and back on its last good file."""
    return replace(entry, restart=None, file=entry.good or entry.file) if entry.restart else entry


def _claim(
    view: ComparedView, name: str, purpose: Purpose, keys: tuple[str, ...], earlier: Restart | None
) -> ComparedView:
    broker = view.broker(name)
    assert broker.pod
    pending = earlier if earlier and not earlier.begun else None
    # A roll claims its broker on every pass, and the same claim keeps its time.
    if pending and purpose is Purpose.ROLL and (pending.revision, pending.keys) == (view.revision, keys):
        return view
    restart = Restart(
        purpose=purpose,
        revision=view.revision,
        keys=keys,
        since=view.now,
        template=broker.template.revision,
        pod_uid=broker.pod.uid,
        pod_restarts=broker.pod.restarts,
        pod_version=pending.pod_version if pending else "",
        held=earlier.held if earlier else {},
    )
    return view.with_entry(replace(broker.entry, restart=restart))


def _fence(broker: Broker) -> list[RestartOutput]:
    return [Command(Verb.FENCE, broker)] if safety.may_be_evicted(broker) else []


def _revert_live_keys(
    view: ComparedView, broker: Broker, reverted: Mapping[str, RevertedLiveKey]
) -> Transition:
    ledger = replace(view.ledger, reverted={**view.ledger.reverted, **reverted})
    view = view.with_ledger(ledger.with_entries([replace(broker.entry, good_live=None)]))
    if not reverted:
        return view, []
    message = f"{broker.name} cannot start; trying without the live change of {some_of(reverted)}"
    view = _claim(view, broker.name, Purpose.REVERT_LIVE_KEYS, tuple(reverted), None)
    return view, [Event("TakingBack", message, warning=True)]


def _finish(view: ComparedView, broker: ComparedBroker, restart: Restart) -> Transition:
    entry, queue_keys = broker.entry, as_keys(broker.entry.queues)
    # If a key was in the file and still differs, another restart would not apply it either.
    not_in_file = {*differences.from_record(view, broker, broker.running_marker), POD_TEMPLATE}
    new_template = POD_TEMPLATE in restart.keys  # which may have brought a flag for any key
    shadowed = dict(entry.shadowed)
    for key, value in broker.differences.items():
        if (key in restart.keys or new_template) and key not in not_in_file:
            shadowed[key] = value
        # A queue's value that was requested while the broker was starting has not been tried yet.
        if key in broker.lacks and queue_keys.get(key) != value:
            shadowed.pop(key, None)
    entry = replace(
        entry,
        restart=None,
        shadowed=shadowed,
        brought={**entry.brought, **{key: queue_keys[key] for key in restart.keys if key in queue_keys}},
        probation=_probation_after(view, broker, restart),
    )
    ledger = replace(view.ledger, last_restart=view.now, canaries=batches.with_canary(view, broker, restart))
    return view.with_ledger(ledger.with_entries([files.as_good(view, broker, entry)])), [
        Command(Verb.RESTORE_LEADERSHIP, broker),
        Event("Restarted", f"{broker.name} is back and has caught up"),
    ]


def _earlier_values(view: ComparedView, broker: Broker, marker: str) -> dict[str, Value | None]:
    """Those of the last good record, where this one differs."""
    old, new = (view.ledger.records[name].values for name in (str(broker.entry.good), marker))
    return {key: old.get(key) for key in sorted({*old, *new}) if old.get(key) != new.get(key)}


def _probation_after(view: ComparedView, broker: Broker, restart: Restart) -> Probation | None:
    entry, marker = broker.entry, broker.running_marker
    if restart.purpose not in (Purpose.ROLL, Purpose.RECOVERY) or not (entry.good and marker and broker.pod):
        return None
    earlier = _earlier_values(view, broker, marker)
    # A replaced secret is deleted once no file needs it, and it must not come back.
    had_secret = any(has_reference(value or "") for value in earlier.values())
    if had_secret or differences.has_new_secrets(view, broker):
        return None
    if not earlier and broker.pod.template == entry.good_template:
        return None
    return Probation(
        revision=restart.revision if broker.pod.template == restart.template else view.revision,
        keys=restart.keys,
        marker=marker,
        earlier=earlier,
        earlier_template=entry.good_template,
        live=differences.digest_of_risky_keys(view, broker),
        until=view.now + view.cluster.timeout,
    )


def _revoke_probation(view: ComparedView, broker: Broker) -> tuple[ComparedView, Restart]:
    """Makes the earlier file the last good one again, and returns the restart that has now failed."""
    pod, probation = broker.pod, broker.entry.probation
    assert pod and probation
    values = {**view.ledger.records[probation.marker].values, **probation.earlier}
    ledger, good = view.ledger.with_record({key: value for key, value in values.items() if value is not None})
    entry = replace(broker.entry, good=good, good_template=probation.earlier_template, probation=None)
    return view.with_ledger(ledger.with_entries([entry])), Restart(
        purpose=Purpose.ROLL,
        revision=probation.revision,
        keys=probation.keys,
        since=view.now,
        template=pod.template,
        pod_uid=pod.uid,
        pod_restarts=pod.restarts,
        begun=True,
    )


def _fail(view: ComparedView, broker: Broker, restart: Restart, error: str) -> Transition:
    reverted, failed = view.ledger.reverted, dict(view.ledger.failed)
    new_template = differences.has_new_template(broker)
    if restart.purpose is Purpose.REVERT_LIVE_KEYS:
        # The broker fails without those keys too, so they were not the cause.
        reverted = {key: record for key, record in reverted.items() if key not in restart.keys}
    if restart.purpose is Purpose.ROLLBACK and not new_template:
        for name, failure in view.ledger.failed.items():
            if (failure.broker, failure.keys) == (broker.name, restart.keys):
                failed[name] = replace(failure, in_doubt=True)
    new_queues = restart.purpose is Purpose.ROLL and broker.entry.good and queues_of(restart.keys)
    new_file = differences.has_new_file(view, broker) or bool(new_queues)
    if restart.keys == (POD_TEMPLATE,) and new_file and not new_template:
        # The restart brought the last good template back, so only the file is new.
        restart = replace(
            restart, keys=tuple(_earlier_values(view, broker, str(broker.entry.file))) or restart.keys
        )
    on_trial = restart.purpose in (Purpose.ROLL, Purpose.RECOVERY) and (new_file or new_template)
    if on_trial and (revision := _revision_tried(view, broker, restart)):
        failed[revision] = Failure(broker=broker.name, error=error, keys=restart.keys)
    ledger = replace(view.ledger, reverted=reverted, failed=dict(list(failed.items())[-_FAILURES_KEPT:]))
    view = view.with_ledger(ledger.with_entries([replace(broker.entry, restart=None)]))
    return _roll_back(view, broker, restart) if new_file else (view, [])


def _revision_tried(view: ComparedView, broker: Broker, restart: Restart) -> str | None:
    """A new pod gets the latest template, which may be newer than the restart's."""
    if broker.pod and broker.pod.template == restart.template:
        return restart.revision
    outdated = broker.template_outdated or differences.from_record(view, broker, broker.entry.file)
    return None if outdated else view.revision


def _roll_back(view: ComparedView, broker: Broker, restart: Restart) -> Transition:
    # Make a new record, so that the rollback also satisfies a restart request.
    ledger, file = view.ledger.with_record(view.ledger.records[str(broker.entry.good)].values)
    view = view.with_ledger(ledger.with_entries([replace(broker.entry, file=file)]))
    message = f"{broker.name} gets its last good file back, without {some_of(restart.keys)}"
    view = _claim(view, broker.name, Purpose.ROLLBACK, restart.keys, restart)
    return view, [Event("RollingBack", message, warning=True)]
