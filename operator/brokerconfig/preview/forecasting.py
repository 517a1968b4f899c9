"""From one cluster as it runs, and its objects after a change, to what would happen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from brokerconfig.admission.context import Siblings
from brokerconfig.api import names
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import STALLING, Reason
from brokerconfig.brokers.plan import Plan
from brokerconfig.brokers.preview import TRIAL, describe_edit
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value
from brokerconfig.config import windows
from brokerconfig.config.desired import resolve
from brokerconfig.config.layers import mode_of
from brokerconfig.config.placeholders import expand, generalise
from brokerconfig.config.running import as_running, edited_keys
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import split_queue_key
from brokerconfig.manifests.objects import SECRET
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.members.differences import POD_TEMPLATE, RESTART_REQUEST
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.preview.cluster_preview import ClusterPreview, PlannedChange, PlannedRestart, Wait
from brokerconfig.preview.dry_run import AssumedBrokers, plan_dry_run
from brokerconfig.preview.facts import Facts
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.preview.secrets import content_of, unknown_sources
from brokerconfig.preview.templates import template_changes
from brokerconfig.state.ledger import Purpose
from brokerconfig.wording import some_of

_NEW_TEMPLATE = "not stored yet"


class Forecast:
    """Fills in a ClusterPreview. `before` and `after` have a cluster, and `after` has passed admission."""

    def __init__(
        self,
        before: ClusterObjects,
        after: ClusterObjects,
        brokers: AssumedBrokers,
        facts: Facts,
        now: datetime,
    ) -> None:
        assert before.cluster and after.cluster
        self._before, self._after, self._cluster = before, after, after.cluster
        self._brokers, self._facts, self._now = brokers, facts, now
        self._edited = {name: self._template_changes(name) for name in after.workloads}
        self._stateful_sets = StatefulSets(
            {name: self._with_template(stateful_set) for name, stateful_set in after.stateful_sets.items()}
        )
        self._nodes = self._stateful_sets.nodes(after.cluster)
        nodes = before.stateful_sets.nodes(before.cluster)
        self._earlier = resolve(before.cluster, before.overrides, nodes, brokers.ledger, now)

    def fill(self, preview: ClusterPreview) -> list[InputProblem]:
        """Returns what would stall the cluster, other than its specs."""
        planned = first = plan_dry_run(self._after, self._stateful_sets, self._brokers, self._now)
        if replaced := list(self._replaced_by_kubernetes()):
            preview.restarts += (
                PlannedRestart(node.name, [POD_TEMPLATE], by_kubernetes=True) for node in replaced
            )
            planned = self._after_replacing(replaced, first)
        if planned.desired and not planned.desired.faults:
            self._plan_restarts(preview, planned)
            preview.live = _grouped(self._live_changes(planned))
            preview.at_restart = _grouped(self._restart_changes(preview, planned))
            lines = describe_edit(
                self._cluster, self._earlier, planned.desired, self._brokers.ledger, self._now
            )
            preview.discards += (line for line in lines if line.startswith("may discard"))
            preview.notes += (
                line.removeprefix(TRIAL)
                for line in lines
                if line.startswith(("no restart", "no change", TRIAL))
            )
        earlier, later = self._earlier.brokers.keys(), [node.name for node in self._nodes]
        preview.added = [name for name in later if name not in earlier]
        preview.removed = [name for name in earlier if name not in later]
        preview.notes += self._notes(preview)
        preview.waits += self._waits(preview, planned)
        stalled = [
            problem for problem in planned.problems if problem.reason in STALLING - {Reason.INVALID_CONFIG}
        ]
        stalled += self._stalled_roll(preview)
        assert self._after.source
        return [
            self._after.source.problem(Severity.STALLS, Finding("", f"{problem.reason}: {problem.message}"))
            for problem in stalled
        ]

    def _stalled_roll(self, preview: ClusterPreview) -> Iterator[Problem]:
        if all(restart.by_kubernetes or restart.is_recovery for restart in preview.restarts):
            return
        cluster_objects, ledger = self._after, self._brokers.ledger
        siblings = Siblings(
            self._now,
            self._stateful_sets,
            cluster_objects.manifest,
            cluster_objects.overrides,
            ledger,
            cluster_objects.policies,
        )
        if stall := siblings.stalled_roll(self._cluster):
            yield Problem(Reason.WOULD_INTERRUPT, stall)

    def _template_changes(self, name: str) -> list[str]:
        old = self._before.sibling("StatefulSet", name)
        new = self._after.workloads[name].body["spec"]["template"]
        return template_changes(old.body["spec"]["template"], new) if old else []

    def _with_template(self, stateful_set: StatefulSet) -> StatefulSet:
        name = stateful_set.name
        if self._edited.get(name):
            # Kubernetes takes up an old revision again, and the pods that still have it are up to date.
            template = self._after.workloads[name].body["spec"]["template"]
            known = (
                name for name, old in self._facts.templates.items() if not template_changes(old, template)
            )
            return replace(stateful_set, template=next(known, _NEW_TEMPLATE))
        earlier = self._before.stateful_sets.get(name)
        if earlier and name in self._after.assumed and earlier.template_hash != stateful_set.template_hash:
            return replace(stateful_set, template=_NEW_TEMPLATE)
        return stateful_set

    def _stateful_set(self, node: Node) -> StatefulSet:
        return self._stateful_sets[self._cluster.pool(node.pool).stateful_set]

    def _replaced_by_kubernetes(self) -> Iterator[Node]:
        for pool in self._cluster.spec.pools:
            for node in reversed([other for other in self._nodes if other.pool == pool.name]):
                stateful_set, pod = self._stateful_set(node), self._brokers.pods.get(node.name)
                if stateful_set.rolls_itself and pod and pod.template != stateful_set.template:
                    strategy = (
                        self._after.workloads[stateful_set.name].body["spec"].get("updateStrategy") or {}
                    )
                    spared = (strategy.get("rollingUpdate") or {}).get("partition", 0)
                    yield from [node] if node.ordinal - stateful_set.ordinals.start >= spared else []

    def _after_replacing(self, nodes: Sequence[Node], first: Plan) -> Plan:
        """Replaced pods start on their present files, so a restart key then needs another restart."""
        if first.actions is None or first.desired is None or first.desired.faults:
            return first
        brokers = replace(
            self._brokers,
            ledger=first.actions.ledger,
            pods=dict(self._brokers.pods),
            unknown=dict(self._brokers.unknown),
        )
        for node in nodes:
            if brokers.ledger.brokers[node.name].file is None:
                return first
        for node in nodes:
            brokers.start(node.name, self._stateful_set(node), self._now)
            if self._brokers.ledger.brokers[node.name].foreign:
                brokers.unknown.pop(node.name, None)
        return plan_dry_run(self._after, self._stateful_sets, brokers, self._now)

    def _plan_restarts(self, preview: ClusterPreview, planned: Plan) -> None:
        assert planned.actions
        ledger, cluster = planned.actions.ledger, self._cluster
        failed = planned.revision in ledger.failed
        due, recovering = [], []
        for node in sorted(self._nodes, key=self._cluster.engine.roles.usual_rank):
            entry, stateful_set = ledger.brokers[node.name], self._stateful_set(node)
            keys = sorted(key for name, key in planned.pending_restarts if name == node.name)
            if stateful_set.rolls_itself and POD_TEMPLATE in keys:
                keys.remove(POD_TEMPLATE)
            mounts = stateful_set.mounted == names.config_map_name(cluster.name, node.pool)
            if not keys:
                continue
            if entry.restart and entry.restart.purpose is not Purpose.ROLL and not cluster.spec.suspend:
                recovering.append(PlannedRestart(node.name, keys, is_recovery=True))
            elif mounts and entry.file and not failed and not cluster.spec.suspend:
                due.append(PlannedRestart(node.name, keys))
            else:
                preview.held_back.append(PlannedRestart(node.name, keys))
        preview.restarts += [*recovering, *due]
        if len(due) > 1:
            racks = " or ".join(f"[{some_of(pods)}]" for pods in self._racks(due, ledger.queues))
            preview.order = (
                f"{cluster.engine.name} picks the order at the time, by who leads and who can be spared; "
            ) + (
                f"one goes alone first, and then a step may take several of {racks}"
                if racks and len(due) > 2
                else "among equals it is this one"
            )
        new_secrets = ledger.secret_versions.keys() - self._brokers.ledger.secret_versions.keys()
        new_templates = any(
            stateful_set.template == _NEW_TEMPLATE for stateful_set in self._stateful_sets.values()
        )
        if self._facts.ledger and not new_secrets and not new_templates:
            preview.revision = planned.revision

    def _racks(self, due: Sequence[PlannedRestart], queues: Mapping[str, Values]) -> list[list[str]]:
        """The pods that may restart together."""
        key, racks = self._cluster.engine.rack_key, defaultdict(list)
        if key and self._cluster.spec.rollout.by == "Rack":
            reports = self._brokers.reports(self._cluster, queues)
            for restart in due:
                if restart.pod in reports and (rack := reports[restart.pod].effective.get(key)):
                    racks[rack].append(restart.pod)
        return [pods for pods in racks.values() if len(pods) > 1]

    def _live_changes(self, planned: Plan) -> Iterator[PlannedChange]:
        assert planned.desired
        catalog, before, after = self._cluster.catalog, self._earlier, planned.desired
        runs = as_running(catalog, before, self._brokers.ledger)
        refusals = (problem for problem in planned.problems if problem.reason is Reason.REJECTED)
        not_live = planned.pending_restarts.union(*(refusal.slots or () for refusal in refusals))
        for name in (name for name in after.brokers if name in before.brokers):
            old, new, node = before.brokers[name].values, after.brokers[name].values, after.brokers[name].node
            for key in edited_keys(catalog, old, new):
                if mode_of(catalog, key) is Mode.LIVE and (name, key) not in not_live:
                    values = catalog.effective(key, runs.brokers[name].values), catalog.effective(key, new)
                    yield from [_change(catalog, node, key, *values)] if values[0] != values[1] else []
        for slot in sorted({*before.quotas, *after.quotas}):
            if before.quotas.get(slot) != after.quotas.get(slot):
                yield PlannedChange(slot[1], before.quotas.get(slot), after.quotas.get(slot), [slot[0]])

    def _restart_changes(self, preview: ClusterPreview, planned: Plan) -> Iterator[PlannedChange]:
        assert planned.desired and planned.actions
        catalog, after, queues = self._cluster.catalog, planned.desired, planned.actions.ledger.queues
        reports = self._brokers.reports(self._cluster, queues)
        queue_catalog = self._cluster.engine.queues.catalog(catalog.version)
        for restart in (*preview.restarts, *preview.held_back):
            wanted, earlier = after.brokers[restart.pod], self._earlier.brokers.get(restart.pod)
            stateful_set = self._stateful_set(wanted.node)
            for key in restart.keys:
                if key == POD_TEMPLATE:
                    fields = self._edited.get(stateful_set.name, [])
                    is_old = not fields and stateful_set.template != _NEW_TEMPLATE
                    yield PlannedChange(key, None, None, [restart.pod], True, is_old, some_of(fields, 3))
                elif key == RESTART_REQUEST:
                    asked = self._cluster.manifest.annotations.get(names.RESTART_ANNOTATION)
                    is_old = not asked or asked == self._brokers.ledger.restart_token
                    yield PlannedChange(key, None, None, [restart.pod], True, is_old)
                elif parts := split_queue_key(key):
                    old, value = reports[restart.pod].queues[parts[0]][parts[1]], queues[parts[0]][parts[1]]
                    is_old = self._brokers.queues.get(parts[0], {}).get(parts[1]) == value
                    yield PlannedChange(
                        key,
                        None if old == "" else old,
                        None if value == "" else value,
                        [restart.pod],
                        earlier=is_old,
                        unit=queue_catalog.retention_unit(parts[1]),
                    )
                else:
                    runs = self._started_with(restart.pod, reports)
                    new = catalog.effective(key, wanted.values)
                    change = _change(catalog, wanted.node, key, catalog.effective(key, runs), new)
                    change.earlier = earlier is not None and catalog.effective(key, earlier.values) == new
                    yield change

    def _started_with(self, pod: str, reports: Mapping[str, Report]) -> Mapping[str, Value]:
        if pod in reports:
            return reports[pod].started
        entry = self._brokers.ledger.brokers.get(pod)
        if entry and entry.file:
            return expand(self._brokers.ledger.records[entry.file].values, entry.node)
        # A pod that is yet to come starts on what its siblings run.
        return next((report.started for report in reports.values()), {})

    def _notes(self, preview: ClusterPreview) -> Iterator[str]:
        if preview.added:
            yield f"new brokers: {some_of(preview.added)}"
        if preview.removed:
            yield f"no longer in any pool: {some_of(preview.removed)}"
        for name, entry in self._facts.ledger.brokers.items() if self._facts.ledger else ():
            if entry.restart and entry.restart.begun:
                yield f"{name} {entry.restart.cause()} already, which is not counted here"
        for source in unknown_sources(self._after, self._brokers.ledger):
            yield f"the Secret {source.name} is not in the input, and is taken to have a new {source.key}"
        for name in self._cluster.spec.reload_on:
            old, new = self._before.sibling(SECRET, name), self._after.sibling(SECRET, name)
            if old and new and content_of(old) != content_of(new):
                yield f"the brokers read Secret {name} again, with no restart"

    def _waits(self, preview: ClusterPreview, planned: Plan) -> Iterator[Wait]:
        cluster, reasons = self._cluster, {problem.reason for problem in planned.problems}
        if cluster.spec.suspend:
            if preview.held_back or not preview.is_empty:
                yield Wait(Reason.SUSPENDED, "the operator changes nothing while spec.suspend is true")
            return
        if all(restart.by_kubernetes or restart.is_recovery for restart in preview.restarts):
            return
        if Reason.WAITING_FOR_STATEFUL_SET in reasons:
            yield Wait(
                Reason.WAITING_FOR_STATEFUL_SET, "no restart begins until each pool's StatefulSet is there"
            )
        approved = cluster.manifest.annotations.get(names.APPROVE_ANNOTATION, "").strip() == planned.revision
        if cluster.spec.rollout.approval == "Manual" and not approved:
            revision = f" of revision {preview.revision}" if preview.revision else ""
            command = f"brokerconfig approve {cluster.name} -n {cluster.manifest.namespace}"
            yield Wait(Reason.AWAITING_APPROVAL, f"the restarts wait for approval{revision}: {command}")
        if (opening := windows.next_opening(cluster.spec.rollout.windows, self._now)) > self._now:
            message = f"the restarts wait for the next window, at {opening:%Y-%m-%dT%H:%M:%SZ}"
            yield Wait(Reason.AWAITING_WINDOW, message)


def _change(catalog: Catalog, node: Node, name: str, old: Value | None, new: Value | None) -> PlannedChange:
    key = catalog.find(name)
    # A key that we do not know may hold a secret.
    if key is None or key.sensitive:
        return PlannedChange(name, None, None, [node.name], hidden=True)
    shown = generalise(
        {side: value for side, value in (("old", old), ("new", new)) if value is not None}, node
    )
    return PlannedChange(
        name, shown.get("old"), shown.get("new"), [node.name], unit=catalog.retention_unit(name)
    )


def _grouped(changes: Iterable[PlannedChange]) -> list[PlannedChange]:
    groups: dict[object, PlannedChange] = {}
    for change in changes:
        group = groups.setdefault((change.key, change.old, change.new, change.earlier, change.detail), change)
        group.targets += [name for name in change.targets if name not in group.targets]
    return sorted(groups.values(), key=lambda change: change.key)
