"""Queue keys that a broker reads only at its start, and then stores on its own disk.

Removing such a key does not restart the brokers, so these keys are in no record. Deleting a policy, or losing
the ledger, thus causes no restart.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import QueueRules, queue_key, split_queue_key
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.members.observation import Observation
from brokerconfig.state.ledger import Ledger, Purpose, digest
from brokerconfig.wording import some_of

UNREAD = Problem(Reason.APPLYING, "reading the QueuePolicies")

# The share of a ConfigMap that queues may use, then upper bounds for the overhead of a queue and a key.
_MOST_BYTES = 400 * 1024
_BYTES_PER_QUEUE = 150
_BYTES_PER_KEY = 80
_LONGEST_WAIT = timedelta(minutes=1)


def take_in(rules: QueueRules, ledger: Ledger, seen: Observation) -> None:
    """Keeps the last known values until the policies have been read, and until a broker has answered."""
    if seen.queues is not None:
        ledger.queues = {name: dict(values) for name, values in sorted(seen.queues.items())}
    if seen.reports:
        found = (item for report in seen.reports.values() for item in rules.constraints(report).items())
        ledger.constraints = dict(found)


def settle(draft: Draft) -> None:
    """Finds the queue keys that each broker lacks, and adds them to the revision."""
    ledger = draft.ledger
    for broker in draft.brokers:
        broker.lacks = _lacking(draft, broker)
        _record_undone(draft, broker)
    lacking = queues_of(key for broker in draft.brokers for key in broker.lacks)
    # A queue stays in the revision until the roll is over, so that one approval covers the whole roll.
    under_way = lacking or any(other.entry.restart or other.report is None for other in draft.brokers)
    ledger.queues_due = sorted((lacking | set(ledger.queues_due)) & ledger.queues.keys()) if under_way else []
    if ledger.queues_due:
        draft.revision = digest([draft.revision, {name: ledger.queues[name] for name in ledger.queues_due}])
    if lacking and draft.seen.queues is None:
        draft.awaited.append(UNREAD)


def hold_roll(draft: Draft) -> None:
    """Call once the differences are known, and before any restart is claimed."""
    due = [
        other
        for other in draft.brokers
        if other.differences and not (other.entry.restart and other.entry.restart.begun)
    ]
    _await_policies(draft, bool(due))
    for broker in due:
        exposed = {name: draft.ledger.queues[name] for name in _exposed(draft, broker)}
        if omitted := exposed.keys() - _within(draft, exposed).keys():
            message = (
                f"a restart would change {some_of(sorted(omitted))}, whose declared keys {broker.name} only "
                "inherits and has no room for in its file; take back the edit of what they inherit, run "
                "`brokerconfig restart`, which stores as many as fit, and then edit again"
            )
            draft.awaited.append(Problem(Reason.INVALID_CONFIG, message))
            draft.problems.append(draft.awaited[-1])
            return


def _await_policies(draft: Draft, is_due: bool) -> None:
    """A policy that was edited together with the cluster belongs in the same roll."""
    ledger = draft.ledger
    if draft.seen.queues is not None or not draft.cluster.engine.queues.per_broker:
        ledger.queues_awaited = None
    elif is_due:
        ledger.queues_awaited = ledger.queues_awaited or draft.now
        if (until := ledger.queues_awaited + _LONGEST_WAIT) > draft.now:
            draft.wake_times.append(until)
            draft.awaited.append(UNREAD)
            draft.problems.append(UNREAD)


def file_queues(draft: Draft) -> None:
    """Call once the restarts of this pass are decided."""
    implied = draft.cluster.engine.queues.implied
    omitted: set[str] = set()
    for broker in draft.brokers:
        entry, lacking = broker.entry, queues_of(broker.lacks)
        in_restart = queues_of(entry.restart.keys if entry.restart else ())
        undone = entry.restart is not None and entry.restart.purpose is Purpose.ROLLBACK
        fit = {
            name: values
            for name, values in draft.ledger.queues.items()
            if (not undone if name in in_restart else values != implied)
            if name in in_restart
            or entry.good is None
            or (name not in lacking if broker.report else entry.queues.get(name) == values)
        }
        unstored = _unstored(broker, fit)
        # While a broker is down, its file keeps the queues that were chosen for its start.
        first = _exposed(draft, broker) if broker.report else entry.queues
        entry.queues = _within(draft, fit, first, in_restart, unstored)
        omitted |= unstored - entry.queues.keys()
    if omitted:
        message = (
            f"the brokers' files have no room for the keys of {some_of(sorted(omitted))} that take a "
            "restart, so those need a further one, which `brokerconfig restart` gives; or set such keys in "
            "fewer policies"
        )
        draft.add_problem(Reason.INVALID_CONFIG, message, frozenset())


def as_keys(queues: Mapping[str, Values]) -> dict[str, Value]:
    return {queue_key(name, key): value for name, values in queues.items() for key, value in values.items()}


def _lacking(draft: Draft, broker: Broker) -> dict[str, Value]:
    rules, report = draft.cluster.engine.queues, broker.report
    if report is None:
        return {}
    return {
        queue_key(name, key): wanted[key]
        for name, wanted in draft.ledger.queues.items()
        for key in rules.lacking(report, name, wanted)
    }


def _record_undone(draft: Draft, broker: Broker) -> None:
    """A client may undo what a restart applied, and would undo it again after every further restart."""
    entry, report = broker.entry, broker.report
    wanted = as_keys(
        {
            name: values
            for name, values in draft.ledger.queues.items()
            if report is None or name in report.queues
        }
    )
    entry.brought = {key: value for key, value in entry.brought.items() if wanted.get(key) == value}
    entry.shadowed |= {key: value for key, value in broker.lacks.items() if key in entry.brought}


def record_applied(draft: Draft, broker: Broker, keys: Iterable[str]) -> None:
    """Call at the end of a restart for these keys."""
    filed = as_keys(broker.entry.queues)
    broker.entry.brought |= {key: filed[key] for key in keys if key in filed}
    # A value that was requested while the broker was starting has not been tried yet.
    for key in broker.lacks:
        if filed.get(key) != broker.lacks[key]:
            broker.entry.shadowed.pop(key, None)


def queues_of(keys: Iterable[str]) -> set[str]:
    return {parts[0] for key in keys if (parts := split_queue_key(key))}


def _exposed(draft: Draft, broker: Broker) -> set[str]:
    """The queues that have a declared value only by inheriting it, and would lose it at the next start."""
    rules, report = draft.cluster.engine.queues, broker.report
    if report is None or report.marker is None:
        return set()
    restarted = replace(report, started=broker.wanted.values)
    return {
        name
        for name, wanted in draft.ledger.queues.items()
        if any(queue_key(name, key) not in broker.lacks for key in rules.lacking(restarted, name, wanted))
    }


def _unstored(broker: Broker, queues: Mapping[str, Values]) -> set[str]:
    held = broker.report.queues if broker.report and broker.report.marker else {}
    return {
        name
        for name in queues.keys() & held.keys()
        if not all(same(held[name].get(key), value) for key, value in queues[name].items())
    }


def _within(
    draft: Draft, queues: Mapping[str, Values], *first: Collection[str]
) -> dict[str, dict[str, Value]]:
    """As many queues as fit in one file. Those in `first` have priority, in that order."""
    room, kept = _MOST_BYTES // len(draft.brokers), {}
    for name in sorted(queues, key=lambda name: ([name not in names for names in first], name)):
        room -= _BYTES_PER_QUEUE + 2 * len(name)
        room -= sum(
            _BYTES_PER_KEY + len(name) + 3 * len(json.dumps(value)) for value in queues[name].values()
        )
        if room < 0:
            break
        kept[name] = dict(queues[name])
    return dict(sorted(kept.items()))
