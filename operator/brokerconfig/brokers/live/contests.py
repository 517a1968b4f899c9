"""Applies the drift rule's count of repairs to the brokers' live keys."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.brokers.bootstrap.mismatches import may_be_secret
from brokerconfig.catalog.values import Value, show
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange
from brokerconfig.engines.observations import HealthState
from brokerconfig.members.observation import Observation
from brokerconfig.members.view import Broker, ClusterView
from brokerconfig.resources.controller import drift
from brokerconfig.resources.controller.drift import Action, Difference, RepairCounter
from brokerconfig.state.ledger import BrokerEntry, Ledger
from brokerconfig.wording import brokers_named

_LONGEST_LAG = timedelta(seconds=20)


class AcceptedRepairs:
    """A repair that somebody undoes at once is never seen. Losing this memory only delays its count."""

    def __init__(self) -> None:
        self._since: dict[Slot, datetime] = {}

    def unseen(self, now: datetime) -> frozenset[Slot]:
        return frozenset(slot for slot, since in self._since.items() if now - since >= _LONGEST_LAG)

    def note(self, drift: frozenset[Slot], altered: Sequence[ConfigChange], now: datetime) -> None:
        """`drift` is what the pass at `now` set out to repair."""
        accepted, counted = {(change.scope, change.key) for change in altered}, self.unseen(now)
        self._since = {
            slot: now if slot in counted else self._since.get(slot, now)
            for slot in drift
            if slot in accepted or (ALL_BROKERS, slot[1]) in accepted
        }


def with_drains(desired: Desired, ledger: Ledger) -> Desired:
    """The repairs of a value that a drain imposes are counted like those of a declared one."""
    if not ledger.group_drains:
        return desired
    brokers = {
        name: replace(wanted, live={**wanted.live, **ledger.closed_with(name)})
        for name, wanted in desired.brokers.items()
    }
    return replace(desired, brokers=brokers)


def count_unseen(cluster: Cluster, desired: Desired, ledger: Ledger, seen: Observation) -> Ledger:
    desired = with_drains(desired, ledger)
    for name, key in seen.unseen_repairs:
        entry, health = ledger.brokers.get(name), seen.health.members.get(name)
        # A broker that is cut off keeps showing the old value.
        is_current = name in seen.reports and health and health.state is HealthState.SERVING
        if entry and is_current and name in desired.brokers and key in desired.brokers[name].live:
            counter = RepairCounter(entry.contests, seen.now)
            counter.was_undone(_difference(cluster, desired, seen, name, key))
            ledger = ledger.with_entries([replace(entry, contests=counter.contests(entry.contests))])
    return ledger


def contested_slots(cluster: Cluster, desired: Desired, ledger: Ledger, seen: Observation) -> set[Slot]:
    """Where drift is not to be repaired again."""
    slots = {
        (name, key)
        for name, entry in ledger.brokers.items()
        if entry.contests and name in desired.brokers and name in seen.reports
        for key in entry.contests.keys() & desired.brokers[name].live.keys()
        if RepairCounter(entry.contests, seen.now).is_contested(
            _difference(cluster, desired, seen, name, key)
        )
    }

    def follows_default(name: str, key: str) -> bool:
        return key in seen.reports[name].dynamic_defaults and key not in seen.reports[name].dynamic

    # A value for all brokers is one fight, though a broker that was away has missed some of its rounds.
    shared = {key for name, key in slots if follows_default(name, key)}
    return slots | {(name, key) for name in seen.reports for key in shared if follows_default(name, key)}


def on_drift(cluster: Cluster, key: str, is_contested: bool) -> Action:
    # `drift.ignore` may name a broker key by any of its spellings.
    if cluster.ignores_drift(key):
        return Action.IGNORE
    return drift.on_difference(cluster.spec.drift, key, was_applied=True, is_contested=is_contested)


def count(
    view: ClusterView,
    desired: Desired,
    actions: Mapping[Slot, Action],
    runs: Callable[[Broker, str, Value], bool],
) -> Iterator[BrokerEntry]:
    """The entries whose counts may change. `actions` has what this pass does about each drift."""
    for broker in view.brokers:
        wanted = desired.brokers[broker.name].live
        drifted = {key for name, key in actions if name == broker.name}
        if not (drifted or broker.entry.contests):
            continue
        keys = drifted.union(broker.entry.contests) & wanted.keys()
        counter = RepairCounter(broker.entry.contests, view.now)
        for key in sorted(keys) if broker.report else ():
            if key not in drifted and runs(broker, key, wanted[key]):
                counter.matches(key, wanted[key])
            else:
                difference = _difference(view.cluster, desired, view.seen, broker.name, key)
                counter.differs(difference, actions.get((broker.name, key), Action.APPLY))
        yield replace(broker.entry, contests=counter.contests(keys))


def problems(view: ClusterView, slots: frozenset[Slot]) -> Iterator[Problem]:
    brokers: dict[tuple[str, str], list[str]] = {}
    for name, key in sorted(slots):
        running = view.seen.reports[name].effective.get(key)
        is_hidden = running is not None and may_be_secret(view.cluster.catalog, key, running)
        brokers.setdefault((key, "another value" if is_hidden else show(running)), []).append(name)
    for (key, running), names in brokers.items():
        message = drift.contested(f"{key} on {brokers_named(names)} is {running}")
        yield Problem(Reason.CONTESTED, message, frozenset((name, key) for name in names))


def _difference(cluster: Cluster, desired: Desired, seen: Observation, name: str, key: str) -> Difference:
    wanted = desired.brokers[name]
    override = desired.overrides.get(wanted.sources[key].override) if key in wanted.sources else None
    retries = cluster.manifest.retry_request, override.retry_request if override else ""
    return Difference(key, wanted.live[key], seen.reports[name].effective.get(key), retries)
