"""The changes in the reconciler's plans, where those were made on what real brokers report."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import STALLING
from brokerconfig.brokers.bootstrap.mismatches import may_be_secret
from brokerconfig.brokers.live.trials.changes import is_harmless, is_tried
from brokerconfig.brokers.plan import PassPlan
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value, same, show
from brokerconfig.discards import holds
from brokerconfig.discards.holds import Hold
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import Queue
from brokerconfig.plans.model import Change, ChangeKind, ChangeReason, DiscardCost, DiscardHold, Scope
from brokerconfig.resources.queues.plan import QueuePlan
from brokerconfig.resources.quotas.plan import QuotaPlan
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.wording import counted


def problems_in(planned: PassPlan) -> list[Problem]:
    """Also those that only an override reports."""
    of_overrides = (problem for found in planned.override_problems.values() for problem in found)
    return list(dict.fromkeys([*planned.problems, *of_overrides]))


def held_slots(planned: PassPlan) -> set[Slot]:
    """The keys that are held as discards, or that wait for a count of their losses."""
    return {slot for found in planned.override_problems.values() for one in found for slot in one.slots or ()}


def broker_changes(
    catalog: Catalog, planned: PassPlan, reports: Mapping[str, Report], harmless: Collection[Slot]
) -> Iterator[Change]:
    """Without the keys that would stall. `harmless` has those that keep less, and delete nothing today."""
    assert planned.desired
    stalled = (problem.slots or () for problem in planned.problems if problem.reason in STALLING)
    left_out = held_slots(planned).union(*stalled)
    for status in (status for status in planned.brokers if status.name in reports):
        name, report = status.name, reports[status.name]
        for key_name in (key for key in status.pending_keys if (name, key) not in left_out):
            is_live, key = (name, key_name) not in planned.pending_restarts, catalog.find(key_name)
            running = report.effective if is_live else {**report.effective, **report.started}
            wanted = planned.desired.brokers[name].values
            old, new = catalog.effective(key_name, running), wanted.get(key_name)
            if new is None or same(old, new):
                continue
            reason = ChangeReason.EDIT if is_live else ChangeReason.EXTERNAL
            if is_live and (name, key_name) in harmless:
                reason = ChangeReason.DELETES_NOTHING
            elif is_live and key and is_tried(key) and not is_harmless(key, old, new):
                each, one = ChangeReason.TRIED_ON_EACH_BROKER, ChangeReason.TRIED_ON_ONE_BROKER
                reason = each if key.each_broker_tries else one
            kind = ChangeKind.LIVE if is_live else ChangeKind.RESTART
            yield _of_key(catalog, Change(kind, Scope.BROKER, (name,), key_name, reason=reason), old, new)


def quota_changes(catalog: Catalog, planned: QuotaPlan) -> Iterator[Change]:
    running = planned.found if isinstance(planned.found, Mapping) else {}
    for key, new in planned.change.items():
        rate = float(running.get(key, math.nan))
        old = None if math.isnan(rate) else int(rate) if rate.is_integer() else rate
        yield Change(ChangeKind.LIVE, Scope.CLIENT, (planned.name,), key, old, new, catalog.unit_of(key))


def queue_changes(catalog: Catalog, planned: QueuePlan, harmless: Collection[str]) -> Iterator[Change]:
    change, queue, targets = planned.change, planned.found, (planned.name,)
    if change.create:
        counts = ((change.partitions, "partition"), (change.replicas, "replica"))
        parts = [counted(count, noun) for count, noun in counts if count]
        parts += (f"{key}={show(value, catalog.unit_of(key))}" for key, value in change.values.items())
        detail = ", ".join(parts) or "the brokers' defaults"
        yield Change(ChangeKind.CREATE, Scope.QUEUE, targets, reason=ChangeReason.MISSING, detail=detail)
    if not isinstance(queue, Queue):
        return
    live = Change(ChangeKind.LIVE, Scope.QUEUE, targets)
    for key, new in change.values.items():
        setting, remarks = planned.entry.settings.get(key), []
        # A move's own keys are gone once it is over.
        if planned.moving and key in (planned.entry.temporary or ()):
            if setting is None or setting.seen:
                continue
            new = setting.value
        if (old := queue.own.get(key)) is None and not same(queue.inherited.get(key, new), new):
            old, remarks = queue.inherited[key], ["inherited until now"]
        if override := planned.overlay.winners.get(key):
            remarks.append(f"by BrokerOverride {override.name}")
        elif setting and setting.source != OWNER:
            remarks.append(
                f"by the pattern {next(p.subject for p in planned.patterns if p.id == setting.source)}"
            )
        reason = ChangeReason.DELETES_NOTHING if key in harmless else ChangeReason.EDIT
        yield _of_key(catalog, replace(live, key=key, reason=reason, detail=", ".join(remarks)), old, new)
    if change.partitions:
        moved = "keys move to other partitions"
        yield replace(live, key="partitions", old=queue.partitions, new=change.partitions, detail=moved)
    if planned.moving and planned.owner and (replicas := planned.owner.replicas):
        for before in sorted(set(queue.replicas) - {replicas}):
            detail = "copied under a throttle" if replicas > before else ""
            yield replace(live, key="replicas", old=before, new=replicas, detail=detail)
    if change.spread:
        yield replace(live, detail=queue.patchy)


def discards(found: Sequence[tuple[str, Hold]], scope: Scope, approved: bool) -> Iterator[Change]:
    """Takes each hold with its queue, or with "" for the brokers. One token has one cost, as in a status."""
    merged = (held for held in holds.merged(held for _, held in found) if isinstance(held, Hold))
    by_token = {held.proposal.token: _counted(held, approved) for held in merged}
    for queue, held in found:
        for change in held.proposal.changes:
            brokers = sorted(name for name, key in held.slots or () if key == change.key)
            values = change.key, change.old, change.new, change.unit
            targets = (queue,) if queue else tuple(brokers)
            yield Change(ChangeKind.DISCARD, scope, targets, *values, hold=by_token[held.proposal.token])


def _counted(held: Hold, approved: bool) -> DiscardHold:
    status = holds.discard_status([held])
    assert status
    cost = DiscardCost(
        status.messages, status.unread, tuple(status.groups), tuple(status.queues), holds.cost(held.losses)
    )
    return replace(DiscardHold.of([held.proposal], held.resource, ""), approved=approved, cost=cost)


def _of_key(catalog: Catalog, change: Change, old: Value | None, new: Value | None) -> Change:
    if any(may_be_secret(catalog, change.key, value) for value in (old, new) if value is not None):
        return replace(change, hidden=True)
    return replace(change, old=old, new=new, unit=catalog.unit_of(change.key))
