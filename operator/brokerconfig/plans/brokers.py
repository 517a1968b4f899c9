"""Makes the plan of an edit from one pass of the reconciler's planner."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from brokerconfig.api import names
from brokerconfig.api.problems import Slot
from brokerconfig.api.status import STALLING, Reason
from brokerconfig.brokers.discards import reporter_of
from brokerconfig.brokers.live.trials.changes import is_harmless, is_tried
from brokerconfig.brokers.plan import PassPlan
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value
from brokerconfig.config import windows
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import mode_of
from brokerconfig.config.placeholders import expand, generalise
from brokerconfig.config.running import as_running, edited_keys
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import split_queue_key
from brokerconfig.manifests.objects import CLUSTER, Identity
from brokerconfig.members.differences import POD_TEMPLATE, RESTART_REQUEST
from brokerconfig.operations import gates
from brokerconfig.operations.restart.rolling import why_never_spared
from brokerconfig.plans import queues
from brokerconfig.plans.closing import closed_brokers, closing_changes
from brokerconfig.plans.dry_run import AssumedBrokers, Specs, after_replacing, dry_run
from brokerconfig.plans.model import (
    Change,
    ChangeKind,
    ChangeReason,
    DiscardHold,
    Plan,
    PlannedRestart,
    Scope,
    Stall,
)
from brokerconfig.plans.moves import move_requests
from brokerconfig.plans.queue_overrides import plan_queue_overrides
from brokerconfig.plans.upgrades import planned_upgrades
from brokerconfig.platforms.topology import NEW_TEMPLATE
from brokerconfig.resources.users.context import UserContext
from brokerconfig.state.ledger import Ledger, Purpose


def plan_edit(before: Specs, after: Specs, brokers: AssumedBrokers, now: datetime) -> Plan:
    """`brokers` run `before`, and `after` has passed admission."""
    cluster, earlier = after.cluster, before.resolve(brokers.ledger, now)
    identity = Identity(CLUSTER, cluster.manifest.namespace, cluster.name)
    plan = Plan(identity, cluster.engine.name, after.topology.workload_kind, cluster.is_external)
    first, reports = dry_run(after, brokers, now)
    replaced = after.topology.replaced_by_platform(cluster, brokers.pods)
    planned = after_replacing(replaced, after, brokers, first, now) if replaced else first
    plan.restarts += (PlannedRestart(node.name, [POD_TEMPLATE], by_platform=True) for node in replaced)

    edited: Iterable[Slot] = ()
    if planned.desired and planned.actions and not planned.desired.faults:
        edit = _Edit(after, earlier, planned.desired, planned, brokers, reports, planned.actions.ledger)
        edit.add_restarts(plan)
        plan.changes += grouped(edit.discards(first))
        for changes in (edit.live_changes(), edit.restart_changes([*plan.restarts, *plan.held_back])):
            plan.changes += sorted(grouped(changes), key=lambda change: change.key)
        plan.changes += grouped(
            closing_changes(cluster, edit.desired, closed_brokers(before.cluster, earlier))
        )
        plan.changes += edit.votes()
        plan_queue_overrides(plan, after, earlier, planned.desired, now)
        # Helm scales a workload before it edits the BrokerCluster, so `earlier` may have the new nodes too.
        served = (name for name, entry in brokers.ledger.brokers.items() if entry.good or entry.foreign)
        ran = earlier.brokers.keys() if cluster.is_external else earlier.brokers.keys() & served
        plan.move_requests += move_requests(before.cluster, cluster, after.nodes, ran)
        plan.revision, edited = edit.revision(), edit.slots
        asked, in_force = before.cluster.features, edit.ledger.feature_levels
        plan.upgrades += planned_upgrades(cluster, in_force, planned.problems, asked)
        edited = [
            *edited,
            *(("", name) for name, level in cluster.features.items() if level != asked.get(name)),
        ]
    later = [node.name for node in after.nodes]
    for kind, targets in (
        (ChangeKind.CREATE, tuple(name for name in later if name not in earlier.brokers)),
        (ChangeKind.RELEASE, tuple(name for name in earlier.brokers if name not in later)),
    ):
        plan.changes += [Change(kind, Scope.BROKER, targets)] if targets else []

    # Admission names an invalid spec, with its field.
    plan.stalls += (
        Stall(problem.reason, problem.message, bool(problem.slots and problem.slots.intersection(edited)))
        for problem in planned.problems
        if problem.reason in STALLING - {Reason.INVALID_CONFIG}
    )
    if cluster.spec.suspend:
        plan.waits[Reason.SUSPENDED] = None
    elif plan.roll:
        plan.waits |= _waits(after, planned, now)
        if stall := queues.stalled_roll(after, planned.desired) or _unsafe_roll(
            plan, after, planned, reports
        ):
            by_edit = not all(change.was_pending for change in plan.at_restart)
            plan.stalls.append(Stall(Reason.WOULD_INTERRUPT, stall, by_edit))
    elif plan.upgrades or plan.votes or plan.moves_replicas:
        plan.waits |= _waits(after, planned, now)
    return plan


def _unsafe_roll(plan: Plan, after: Specs, planned: PassPlan, reports: Mapping[str, Report]) -> str | None:
    """Why the engine would never spare one of the brokers, whatever queues are declared."""
    cluster, desired = after.cluster, planned.desired
    if desired is None or len(desired.brokers) == 1 or cluster.spec.rollout.when_unsafe == "Proceed":
        return None
    # The live keys change before the roll, and the others only by it.
    live = [change.key for change in plan.live if change.scope is Scope.BROKER]
    running = {
        wanted.node: {
            **(reports[name].effective if name in reports else wanted.values),
            **{key: cluster.catalog.effective(key, wanted.values) or "" for key in live},
        }
        for name, wanted in desired.brokers.items()
    }
    for node in (desired.brokers[restart.pod].node for restart in plan.roll):
        if obstacle := cluster.engine.roll_obstacle(desired.bootstrap, running, node):
            return why_never_spared(node.name, obstacle)
    return None


def _waits(after: Specs, planned: PassPlan, now: datetime) -> Iterator[tuple[Reason, datetime | None]]:
    """All of them, where a pass names only the first."""
    if after.topology.awaited(after.cluster):
        yield Reason.WAITING_FOR_STATEFUL_SET, None
    if not gates.is_approved(after.cluster, planned.revision):
        yield Reason.AWAITING_APPROVAL, None
    if (opening := windows.next_opening(after.cluster.spec.rollout.windows, now)) > now:
        yield Reason.AWAITING_WINDOW, opening


@dataclass(frozen=True)
class _Edit:
    """A valid edit, and what the planner made of it."""

    specs: Specs
    earlier: Desired
    desired: Desired
    planned: PassPlan
    brokers: AssumedBrokers
    reports: Mapping[str, Report]
    ledger: Ledger
    """As the pass would leave it."""

    @cached_property
    def slots(self) -> list[Slot]:
        """The brokers and keys whose declared value changes."""
        catalog, earlier = self.specs.cluster.catalog, self.earlier.brokers
        if self.specs.cluster.is_external:
            # A key that is not declared need not be at its default.
            return [
                (name, key)
                for name, wanted in self.desired.brokers.items()
                if name in earlier
                for key in sorted({*earlier[name].values, *wanted.values})
                if earlier[name].values.get(key) != wanted.values.get(key)
            ]
        return [
            (name, key)
            for name, wanted in self.desired.brokers.items()
            if name in earlier
            for key in edited_keys(catalog, earlier[name].values, wanted.values)
        ]

    def revision(self) -> str | None:
        """Unknown with a new secret or pod template: Kubernetes names those once they are stored."""
        new_secrets = self.ledger.secret_versions.keys() - self.brokers.ledger.secret_versions.keys()
        new_templates = any(self.specs.template(node).revision == NEW_TEMPLATE for node in self.specs.nodes)
        return None if new_secrets or new_templates else self.planned.revision

    def add_restarts(self, plan: Plan) -> None:
        cluster, due = self.specs.cluster, []
        may_roll = not cluster.spec.suspend and self.planned.restart_revision not in self.ledger.failed
        may_roll &= all(problem.reason is not Reason.IMAGE_TOO_OLD for problem in self.planned.problems)
        for node in sorted(self.specs.nodes, key=cluster.engine.roles.usual_rank):
            entry = self.ledger.brokers[node.name]
            keys = {key for name, key in self.planned.pending_restarts if name == node.name}
            if not (keys := keys - {POD_TEMPLATE} if self.specs.template(node).rolls_itself else keys):
                continue
            restart = PlannedRestart(node.name, sorted(keys))
            if entry.restart and entry.restart.purpose is not Purpose.ROLL and not cluster.spec.suspend:
                plan.restarts.append(replace(restart, is_recovery=True))
            elif may_roll and entry.file and self.specs.mounts(node):
                due.append(restart)
            else:
                plan.held_back.append(restart)
        plan.restarts += due
        racks: dict[Value, list[str]] = {}
        if (rack_key := cluster.engine.rack_key) and cluster.spec.rollout.by == "Rack":
            for pod in (restart.pod for restart in due if restart.pod in self.reports):
                if rack := self.reports[pod].effective.get(rack_key):
                    racks.setdefault(rack, []).append(pod)
        plan.racks = [pods for pods in racks.values() if len(pods) > 1]

    def votes(self) -> Iterator[Change]:
        before, after = self.earlier.bootstrap.members, self.desired.bootstrap.members
        if self.brokers.ledger.cluster_id is None:
            return
        if joining := tuple(name for name in after if name not in before):
            yield Change(ChangeKind.VOTE, Scope.BROKER, joining, reason=ChangeReason.JOINS)
        if leaving := tuple(name for name in before if name not in after):
            detail = "; a quorum of two can spare neither for a restart" if len(after) == 2 else ""
            yield Change(ChangeKind.VOTE, Scope.BROKER, leaving, reason=ChangeReason.LEAVES, detail=detail)

    def discards(self, first: PassPlan) -> Iterator[Change]:
        """Leaves out what was held before the edit, unless the edit changes it."""
        edited = {key for _, key in self.slots}
        for proposal, name, change in first.discards:
            if not proposal.keys.isdisjoint(edited):
                hold = DiscardHold.of([proposal], *reporter_of(self.specs.cluster, self.desired, proposal))
                values = change.key, change.old, change.new, change.unit
                is_of_offsets = change.key in self.specs.cluster.engine.retention.of_offsets
                reason = ChangeReason.EXPIRES_OFFSETS if is_of_offsets else ChangeReason.EDIT
                yield Change(ChangeKind.DISCARD, Scope.BROKER, (name,), *values, reason=reason, hold=hold)

    def live_changes(self) -> Iterator[Change]:
        """Also the edits that change nothing, because the earlier value never ran."""
        catalog = self.specs.cluster.catalog
        runs = as_running(catalog, self.earlier, self.brokers.ledger).brokers
        refused = (
            found.slots or ()
            for found in self.planned.problems
            if found.reason in (Reason.REJECTED, Reason.UNSUPPORTED)
        )
        not_live = self.planned.pending_restarts.union(*refused)
        for pod, name in (slot for slot in self.slots if slot not in not_live):
            is_live, key = mode_of(catalog, name) is Mode.LIVE, catalog.find(name)
            old = catalog.effective(name, runs[pod].values if is_live else self._started_with(pod))
            new, reason = catalog.effective(name, self.desired.brokers[pod].values), ChangeReason.EDIT
            if self.specs.cluster.is_external:
                old, new = self._on_external(pod, name)
                if old == new:
                    continue
            if old == new:
                reason = reason if is_live else ChangeReason.CANCELS_RESTART
                yield Change(ChangeKind.NONE, Scope.BROKER, (pod,), name, hidden=True, reason=reason)
            elif is_live:
                if key and new is not None and is_tried(key) and not is_harmless(key, old, new):
                    each, one = ChangeReason.TRIED_ON_EACH_BROKER, ChangeReason.TRIED_ON_ONE_BROKER
                    reason = each if key.each_broker_tries else one
                yield replace(self._of_key(ChangeKind.LIVE, pod, name, old, new), reason=reason)
        before, after = self.earlier.quotas, self.desired.quotas
        quotas = UserContext.of(self.specs.cluster).quota_catalog
        for slot in sorted({*before, *after}):
            if before.get(slot) != after.get(slot):
                values = before.get(slot), after.get(slot), quotas.unit_of(slot[1])
                yield Change(ChangeKind.LIVE, Scope.CLIENT, (slot[0],), slot[1], *values)

    def _on_external(self, broker: str, key: str) -> tuple[Value | None, Value | None]:
        """The running value, and the next one. A key that is no longer declared falls back."""
        catalog, report = self.specs.cluster.catalog, self.reports[broker]
        displaced = self.brokers.ledger.displaced_on(broker)
        later = {**report.started, **displaced, **self.desired.brokers[broker].values}
        return catalog.effective(key, report.effective), catalog.effective(key, later)

    def restart_changes(self, restarts: Iterable[PlannedRestart]) -> Iterator[Change]:
        for restart in restarts:
            mounts = restart.by_platform or self.specs.mounts(self.desired.brokers[restart.pod].node)
            reason = ChangeReason.EDIT if mounts else ChangeReason.NOT_MOUNTED
            reason = ChangeReason.EXTERNAL if self.specs.cluster.is_external else reason
            for key in restart.keys:
                change, was_pending = self._restart_change(restart.pod, key)
                change = replace(change, reason=ChangeReason.ALREADY_PENDING if was_pending else reason)
                node = self.desired.brokers[restart.pod].node
                edited = self.specs.template(node).edited if key == POD_TEMPLATE else ()
                for field, old, new, hidden in edited:
                    yield replace(change, detail=field, old=old, new=new, hidden=hidden)
                yield from () if edited else [change]

    def _restart_change(self, pod: str, key: str) -> tuple[Change, bool]:
        """Also whether the key waited for a restart before the edit."""
        cluster, wanted = self.specs.cluster, self.desired.brokers[pod]
        catalog, change = cluster.catalog, Change(ChangeKind.RESTART, Scope.BROKER, (pod,), key, hidden=True)
        if key == POD_TEMPLATE:
            template = self.specs.template(wanted.node)
            return change, not template.edited and template.revision != NEW_TEMPLATE
        if key == RESTART_REQUEST:
            asked = cluster.manifest.annotations.get(names.RESTART_ANNOTATION)
            return change, not asked or asked == self.brokers.ledger.restart_token
        if parts := split_queue_key(key):
            queue, name = parts
            has, gets = self.reports[pod].queues[queue][name], self.ledger.queues[queue][name]
            old, new = (None if value == "" else value for value in (has, gets))
            unit = cluster.engine.queues.catalog(catalog.version).unit_of(name)
            change = replace(change, old=old, new=new, unit=unit, hidden=False)
            return change, self.brokers.queues.get(queue, {}).get(name) == gets
        old, new = catalog.effective(key, self._started_with(pod)), catalog.effective(key, wanted.values)
        earlier = self.earlier.brokers.get(pod)
        was_pending = earlier is not None and catalog.effective(key, earlier.values) == new
        was_pending &= not cluster.is_external or (pod, key) not in self.slots
        return self._of_key(ChangeKind.RESTART, pod, key, old, new), was_pending

    def _started_with(self, pod: str) -> Values:
        if pod in self.reports:
            return self.reports[pod].started
        entry = self.brokers.ledger.brokers.get(pod)
        if entry and entry.file:
            return expand(self.brokers.ledger.records[entry.file].values, entry.node)
        # A pod that is yet to come starts on what its siblings run.
        return next((report.started for report in self.reports.values()), {})

    def _of_key(self, kind: ChangeKind, pod: str, name: str, old: Value | None, new: Value | None) -> Change:
        catalog = self.specs.cluster.catalog
        # A key that we do not know may hold a secret.
        if (key := catalog.find(name)) is None or key.sensitive:
            return Change(kind, Scope.BROKER, (pod,), name, hidden=True)
        sides = {side: value for side, value in (("old", old), ("new", new)) if value is not None}
        shown, unit = generalise(sides, self.desired.brokers[pod].node), catalog.unit_of(name)
        return Change(kind, Scope.BROKER, (pod,), name, shown.get("old"), shown.get("new"), unit)


def grouped(changes: Iterable[Change]) -> list[Change]:
    """Joins the changes that differ only in their targets."""
    groups: dict[Change, list[str]] = {}
    for change in changes:
        groups.setdefault(replace(change, targets=()), []).extend(change.targets)
    return [replace(change, targets=tuple(dict.fromkeys(targets))) for change, targets in groups.items()]
