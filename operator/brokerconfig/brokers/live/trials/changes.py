"""Which brokers are due a live value that they have not run yet, and that could stop them from serving."""

from dataclasses import dataclass

from brokerconfig.catalog.keys import Direction, Key
from brokerconfig.catalog.values import Value, has_reference, same
from brokerconfig.members.view import Broker, ClusterView


@dataclass(frozen=True, slots=True)
class RiskyChange:
    broker: Broker
    value: Value
    before: Value | None
    """The value that the broker keeps until its trial. None if the key was not set."""


def keys_to_try(view: ClusterView) -> list[Key]:
    """The keys that some broker has or will get, and whose change may need a trial."""
    names = {
        name
        for broker in view.brokers
        for name in (*broker.wanted.live, *broker.entry.applied, *broker.entry.trials)
    }
    keys = filter(None, map(view.cluster.catalog.find, sorted(names)))
    return [key for key in keys if is_tried(key)]


def is_tried(key: Key) -> bool:
    return key.needs_canary and not key.sensitive and not key.volatile


def risky_changes(view: ClusterView, key: Key) -> list[RiskyChange]:
    starting = [broker for broker in view.brokers if _is_yet_to_start(broker, key)]
    started = (broker for broker in view.brokers if broker not in starting)
    found = [change for broker in started if (change := _change(view, broker, key))]
    # A start needs no trial. But no broker starts on a value that a running broker still waits for.
    waiting = {change.value: change.before for change in found}
    for broker in starting:
        change = _change(view, broker, key)
        if change and change.value in waiting:
            before = change.before if broker.entry.file else waiting[change.value]
            found.append(RiskyChange(broker, change.value, before))
    return found


def wanted_value(view: ClusterView, broker: Broker, key: Key) -> Value | None:
    # On an external broker, a key that is no longer declared goes back to the value that we found.
    displaced = view.ledger.displaced if view.cluster.is_external else ()
    found = {name: value for scope, name, value in displaced if scope == broker.name}
    return view.cluster.catalog.effective(key.name, {**found, **broker.wanted.live})


def running_value(view: ClusterView, broker: Broker, key: Key) -> Value | None:
    return view.cluster.catalog.effective(key.name, broker.report.effective) if broker.report else None


def runs(view: ClusterView, broker: Broker, key: Key, value: Value) -> bool:
    report = broker.report
    # A broker shows what a reference resolved to; only the stored value keeps the text.
    if report and has_reference(value):
        return report.dynamic.get(key.name) == value
    return same(running_value(view, broker, key), value)


def is_new_or_crashing(broker: Broker) -> bool:
    is_new = broker.entry.good is None and not broker.entry.foreign
    return broker.report is None and (is_new or broker.crashing)


def _is_yet_to_start(broker: Broker, key: Key) -> bool:
    return is_new_or_crashing(broker) and key.name not in broker.entry.trials


def _change(view: ClusterView, broker: Broker, key: Key) -> RiskyChange | None:
    entry, value = broker.entry, wanted_value(view, broker, key)
    if value is None or _takes_another_way(view, broker, key, value):
        return None
    if trial := entry.trials.get(key.name):
        before = trial.before
        running = key.default if before is None else before
    else:
        before = entry.applied.get(key.name, entry.live.get(key.name))
        running = running_value(view, broker, key) if broker.report else before
        running = key.default if running is None else running
        if before is None and key.name not in broker.wanted.declared(broker.wanted.live):
            return None
    if same(value, before) or same(value, running) or is_harmless(key, running, value):
        return None
    return RiskyChange(broker, value, before)


def _takes_another_way(view: ClusterView, broker: Broker, key: Key, value: Value) -> bool:
    """Whether the value skips the trial.

    A restart has its own rollback. A value that kept a broker from starting is not sent at all.
    """
    reverted = view.ledger.reverted.get(key.name)
    needs_restart = broker.report is not None and key.name in broker.report.needs_restart
    return needs_restart or (reverted is not None and reverted.value == value)


def is_harmless(key: Key, old: Value | None, new: Value) -> bool:
    if key.harmless is None or not (isinstance(old, int | float) and isinstance(new, int | float)):
        # An empty list disables a feature. That may need a restart, so a trial could never apply it.
        return same(new, key.default) or new == ()
    return new > old if key.harmless is Direction.RAISING else new < old
