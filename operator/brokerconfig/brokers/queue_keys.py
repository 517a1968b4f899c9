"""Queue keys that a broker reads only at its start, and then stores on its own disk.

Removing such a key does not restart the brokers, so these keys are in no record. Deleting a policy, or losing
the ledger, thus causes no restart.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import QueueRules, as_keys, queue_key, queues_of
from brokerconfig.members.observation import Observation
from brokerconfig.members.view import Broker, ClusterView, ComparedBroker, ComparedView, Notice
from brokerconfig.operations.restart.planning import RestartPlan
from brokerconfig.state.ledger import BrokerEntry, Ledger, Purpose, digest
from brokerconfig.wording import some_of

UNREAD = Problem(Reason.APPLYING, "reading the QueuePolicies")

# The share of a ConfigMap that queues may use, then upper bounds for the overhead of a queue and a key.
_MOST_BYTES = 400 * 1024
_BYTES_PER_QUEUE = 150
_BYTES_PER_KEY = 80
_LONGEST_WAIT = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class LackingQueueKeys:
    view: ClusterView
    by_broker: Mapping[str, Values]
    revision: str
    """The revision of the specs, together with the queues that the roll is for."""
    awaited: Sequence[Problem]


def take_in(rules: QueueRules, ledger: Ledger, seen: Observation) -> Ledger:
    """Keeps the last known values until the policies have been read, and until a broker has answered."""
    found = map(rules.restart_keys.constraints, seen.reports.values()) if rules.restart_keys else ()
    constraints = {key: value for of_broker in found for key, value in of_broker.items()}
    return replace(
        ledger,
        queues=ledger.queues if seen.queues is None else dict(sorted(seen.queues.items())),
        constraints=constraints if seen.reports else ledger.constraints,
    )


def find_lacking(view: ClusterView, revision: str) -> LackingQueueKeys:
    ledger, by_broker = view.ledger, {broker.name: _lacking(view, broker) for broker in view.brokers}
    lacking = queues_of(key for keys in by_broker.values() for key in keys)
    # A queue stays in the revision until the roll is over, so that one approval covers the whole roll.
    under_way = lacking or any(broker.entry.restart or broker.report is None for broker in view.brokers)
    due = tuple(sorted(lacking.union(ledger.queues_due) & ledger.queues.keys()) if under_way else ())
    entries = (_with_undone(view, broker, by_broker[broker.name]) for broker in view.brokers)
    return LackingQueueKeys(
        view.with_ledger(replace(ledger, queues_due=due).with_entries(entries)),
        by_broker,
        digest([revision, {name: ledger.queues[name] for name in due}]) if due else revision,
        [UNREAD] if lacking and view.seen.queues is None else [],
    )


def await_policies(view: ComparedView) -> tuple[ComparedView, list[Notice]]:
    """A policy that was edited together with the cluster belongs in the same roll."""
    not_begun = (broker for broker in view.brokers if broker.pending_restart or not broker.entry.restart)
    due = [broker for broker in not_begun if broker.differences]
    is_unread = view.seen.queues is None and view.cluster.engine.queues.restart_keys
    since = (view.ledger.queues_awaited or (view.now if due else None)) if is_unread else None
    until = [since + _LONGEST_WAIT] if due and since and since + _LONGEST_WAIT > view.now else []
    awaited = [*(UNREAD for _ in until), *islice(_without_room(view, due), 1)]
    view = replace(view, ledger=replace(view.ledger, queues_awaited=since), awaited=[*view.awaited, *awaited])
    return view, [*until, *awaited]


def file_queues(restarts: RestartPlan) -> tuple[dict[str, Mapping[str, Values]], list[Problem]]:
    """The queues for each broker's file. A key that a broker lacks enters only with its restart."""
    view, filed, omitted = restarts.view, dict[str, Mapping[str, Values]](), set[str]()
    restart_keys = view.cluster.engine.queues.restart_keys
    implied = restart_keys.implied if restart_keys else {}
    for broker in view.brokers:
        entry, lacking = broker.entry, queues_of(broker.lacks)
        in_restart = queues_of(entry.restart.keys if entry.restart else ())
        undone = entry.restart is not None and entry.restart.purpose is Purpose.ROLLBACK
        fit = {
            name: values
            for name, values in view.ledger.queues.items()
            if (not undone if name in in_restart else values != implied)
            if name in in_restart
            or entry.good is None
            or (name not in lacking if broker.report else entry.queues.get(name) == values)
        }
        unstored = _unstored(broker, fit)
        # While a broker is down, its file keeps the queues that were chosen for its start.
        first = _exposed(view, broker) if broker.report else entry.queues
        filed[broker.name] = _within(view, fit, first, in_restart, unstored)
        omitted |= unstored - filed[broker.name].keys()
    message = (
        f"the brokers' files have no room for the keys of {some_of(sorted(omitted))} that take a "
        "restart, so those need a further one, which `brokerconfig restart` gives; or set such keys in "
        "fewer policies"
    )
    return filed, [Problem(Reason.INVALID_CONFIG, message, frozenset())] if omitted else []


def _without_room(view: ClusterView, due: Iterable[ComparedBroker]) -> Iterator[Problem]:
    for broker in due:
        exposed = {name: view.ledger.queues[name] for name in _exposed(view, broker)}
        if omitted := exposed.keys() - _within(view, exposed).keys():
            message = (
                f"a restart would change {some_of(sorted(omitted))}, whose declared keys {broker.name} only "
                "inherits and has no room for in its file; take back the edit of what they inherit, run "
                "`brokerconfig restart`, which stores as many as fit, and then edit again"
            )
            yield Problem(Reason.INVALID_CONFIG, message)


def _lacking(view: ClusterView, broker: Broker) -> dict[str, Value]:
    restart_keys, report = view.cluster.engine.queues.restart_keys, broker.report
    if restart_keys is None or report is None:
        return {}
    return {
        queue_key(name, key): wanted[key]
        for name, wanted in view.ledger.queues.items()
        for key in restart_keys.lacking(report, name, wanted)
    }


def _with_undone(view: ClusterView, broker: Broker, lacks: Values) -> BrokerEntry:
    """A client may undo what a restart applied, and would undo it again after every further restart."""
    entry, report = broker.entry, broker.report
    if not entry.brought:
        return entry
    queues = view.ledger.queues
    wanted = as_keys({name: queues[name] for name in queues if report is None or name in report.queues})
    brought = {key: value for key, value in entry.brought.items() if wanted.get(key) == value}
    undone = {key: value for key, value in lacks.items() if key in brought}
    return replace(entry, brought=brought, shadowed={**entry.shadowed, **undone})


def _exposed(view: ClusterView, broker: ComparedBroker) -> set[str]:
    """The queues that have a declared value only by inheriting it, and would lose it at the next start."""
    restart_keys, report = view.cluster.engine.queues.restart_keys, broker.report
    if restart_keys is None or report is None or report.marker is None:
        return set()
    restarted = replace(report, started=broker.wanted.values)
    return {
        name
        for name, wanted in view.ledger.queues.items()
        for key in restart_keys.lacking(restarted, name, wanted)
        if queue_key(name, key) not in broker.lacks
    }


def _unstored(broker: Broker, queues: Mapping[str, Values]) -> set[str]:
    held = broker.report.queues if broker.report and broker.report.marker else {}
    return {
        name
        for name in queues.keys() & held.keys()
        if not all(same(held[name].get(key), value) for key, value in queues[name].items())
    }


def _within(
    view: ClusterView, queues: Mapping[str, Values], *first: Collection[str]
) -> dict[str, dict[str, Value]]:
    """As many queues as fit in one file. Those in `first` have priority, in that order."""
    room, kept = _MOST_BYTES // len(view.brokers), {}
    for name in sorted(queues, key=lambda name: ([name not in names for names in first], name)):
        room -= _BYTES_PER_QUEUE + 2 * len(name)
        for value in queues[name].values():
            room -= _BYTES_PER_KEY + len(name) + 3 * len(json.dumps(value))
        if room < 0:
            break
        kept[name] = dict(queues[name])
    return dict(sorted(kept.items()))
