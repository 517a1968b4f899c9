"""Plans a change for each cluster, from the present objects and the objects to apply."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from brokerconfig.api import names
from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.queue_overrides import queue_overrides
from brokerconfig.engines.layouts import Layout
from brokerconfig.manifests.objects import OVERRIDE, POLICY, SECRET, Identity, Object
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.plans.brokers import plan_edit
from brokerconfig.plans.dry_run import AssumedBrokers, resume
from brokerconfig.plans.model import Change, ChangeKind, ChangeReason, Plan
from brokerconfig.plans.moves import (
    NOT_DRAINED,
    add_moves,
    asks_for_moves,
    needs_layout,
    stranded,
    undrained_removals,
)
from brokerconfig.plans.upgrades import planned_upgrades
from brokerconfig.platforms.declared import WorkloadReader
from brokerconfig.platforms.topology import Pod
from brokerconfig.preview import removals
from brokerconfig.preview.discards import queue_discards
from brokerconfig.preview.object_sets import (
    ClusterObjects,
    ObjectSet,
    applied,
    cluster_of,
    content_of,
    object_set_of,
    objects_by_cluster,
)
from brokerconfig.preview.users import user_changes
from brokerconfig.preview.validating import judge, repetitions, stalls, stand_in_note
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.users.ledger import UserEntry
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of


@dataclass(slots=True)
class Facts:
    """What the commands read from Kubernetes of one cluster, besides objects."""

    ledger: Ledger | None = None
    queues: Mapping[str, QueueEntry] = field(default_factory=dict)
    """The ledger of the queues."""
    users: Mapping[str, UserEntry] | None = None
    """The ledger of the users, if there is one and it could be read."""
    pods: dict[str, Pod] = field(default_factory=dict)
    templates: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    """Earlier pod templates, by the name of their revision."""
    gaps: list[str] = field(default_factory=list)
    """What could not be read, and what follows from that."""


@dataclass(frozen=True, slots=True)
class Baseline:
    object_set: ObjectSet
    platform: WorkloadReader
    facts: Mapping[Identity, Facts] | None = None
    """By cluster. None if the objects come only from files."""


@dataclass(slots=True)
class Comparison:
    plans: list[Plan] = field(default_factory=list)
    problems: list[InputProblem] = field(default_factory=list)
    notes: Sequence[str] = ()
    is_made: bool = True
    """False if faults in the input kept the brokers from being asked."""
    edited: dict[Identity, ClusterObjects] = field(default_factory=dict)
    """The running clusters as they would be, without what admission denies."""

    def awaiting_layout(self) -> list[Plan]:
        """The plans whose moves only the brokers can tell."""
        running = (plan for plan in self.plans if plan.identity in self.edited and plan.moves is None)
        return [plan for plan in running if needs_layout(plan, self.edited[plan.identity].specs.cluster)]

    def add_layout(self, plan: Plan, layout: Layout | str) -> None:
        """A text is why there is none."""
        objects = self.edited[plan.identity]
        if isinstance(layout, str):
            unknown = "the moves are not listed" if asks_for_moves(plan) else "the scale-down is not checked"
            plan.notes.append(f"{unknown}: {layout}")
            return
        assert objects.source
        facts = plan, objects.specs.cluster, objects.specs.topology, layout
        if stranding := stranded(*facts):
            # The stall says the same, and is certain.
            plan.notes = [note for note in plan.notes if not note.startswith(NOT_DRAINED)]
        for stall in (*stranding, *(add_moves(*facts) if asks_for_moves(plan) else ())):
            plan.stalls.append(stall)
            finding = Finding("", f"{stall.reason}: {stall.message}")
            self.problems.append(objects.source.problem(Severity.STALLS, finding))
        if not (plan.roll or plan.votes or plan.upgrades or plan.moves_replicas):
            plan.waits = {reason: end for reason, end in plan.waits.items() if reason is Reason.SUSPENDED}


def compare(
    baseline: Baseline,
    objects: Sequence[Object],
    deleted: Collection[Identity],
    now: datetime,
    in_doubt: bool = False,
) -> Comparison:
    """`in_doubt`: nobody has said whether what the objects lack is deleted."""
    present, platform, offline = baseline.object_set, baseline.platform, baseline.facts is None
    given = object_set_of(applied(obj, present.get(obj.identity)) for obj in objects)
    object_set = {identity: obj for identity, obj in {**present, **given}.items() if identity not in deleted}
    earlier, later = (objects_by_cluster(side, platform, offline) for side in (present, object_set))
    touched = set(map(cluster_of, [*given.values(), *filter(None, map(present.get, deleted))]))

    result = Comparison(problems=list(repetitions(objects)))
    for identity in sorted({*earlier, *later}):
        before = earlier.get(identity) or ClusterObjects(identity, present, (), platform, offline)
        after = later.get(identity) or ClusterObjects(identity, object_set, (), platform, offline)
        before = replace(before, read_policy=after.read_policy)
        if is_touched := identity in touched or any(map(after.uses, given)):
            facts = (baseline.facts or {}).get(identity, Facts())
            plan = _compare_one(result, _as_it_runs(before, after), after, given, facts, now)
        else:
            plan = Plan(identity, after.cluster.engine.name if after.cluster else "")
        plan.unknown += removals.doubts(before, given, deleted) if in_doubt else ()
        if not plan.is_empty or (is_touched and plan.engine):
            result.plans.append(plan)
    return result


def _as_it_runs(before: ClusterObjects, after: ClusterObjects) -> ClusterObjects:
    """Files that did not have a pool's workload are no proof that it is new."""
    known = object_set_of(obj for obj in after.workload_objects if obj.identity in before.workloads.assumed)
    return replace(before, object_set={**before.object_set, **known}) if known else before


def _compare_one(
    result: Comparison,
    before: ClusterObjects,
    after: ClusterObjects,
    given: ObjectSet,
    facts: Facts,
    now: datetime,
) -> Plan:
    identity, present = after.identity, before.object_set
    base = before if before.source else _before_adoption(before, after)
    if base.cluster:
        running = base.specs
        if base.cluster.is_external and after.cluster and after.cluster.is_external:
            # A broker that only the edit names is there already.
            running = replace(running, topology=after.workloads.after_edit(base.workloads, {}))
        brokers = resume(running, facts.ledger, facts.pods, now)
    else:
        brokers = AssumedBrokers(facts.ledger or Ledger())
    brokers.queue_entries = facts.queues
    # An assumption about brokers that were never observed must not deny anything.
    ledger = brokers.ledger if before.source or facts.ledger else Ledger()
    own = [obj for obj in given.values() if cluster_of(obj) == identity]
    review = judge(after, own, present, ledger, now)
    for workload, fault in after.workloads.refused_edits(present):
        review.problems.append(workload.problem(Severity.DENIED, fault))
        review.denied.add(workload.identity)
    # If the cluster is denied, its pods would change for a spec that is never applied.
    unplanned = [
        obj for obj in after.workload_objects if identity in review.denied and _is_edited(obj, present)
    ]
    if left_out := {*review.denied, *(obj.identity for obj in unplanned)}:
        object_set = {name: obj for name, obj in after.object_set.items() if name not in left_out}
        after = after.within(object_set | {name: present[name] for name in left_out if name in present})
    edited = {obj.identity for obj in own if _is_edited(obj, present)} - review.denied
    result.problems += [*review.problems, *stalls(after, ledger, now, judged=edited)]

    cluster = after.cluster or before.cluster
    if cluster is None:
        return _without_cluster(before, after, edited)
    if after.is_stand_in:
        return _by_engine_alone(before, after, edited, review.changes, facts, now)
    plan = Plan(identity, cluster.engine.name, is_external=cluster.is_external)
    notes = [*after.workloads.assumptions(), *facts.gaps]
    if unplanned:
        workloads = f"{unplanned[0].kind} {some_of(obj.identity.name for obj in unplanned)}"
        notes.append(
            f"since it would be denied, the edit of {workloads} is not planned; applied all the same, that "
            "may restart pods"
        )
    if after.source is None or after.cluster is None:
        return _deleted(replace(plan, action="delete", notes=notes), before, after)
    if base.cluster and base.cluster.is_external != after.cluster.is_external:
        plan.unknown.append("it moves between pools and external; what its brokers' keys do is not planned")
    elif base.cluster and brokers.ledger.brokers:
        specs = replace(after.specs, topology=after.workloads.after_edit(base.workloads, facts.templates))
        plan = plan_edit(running, specs, brokers, now)
        result.edited[identity] = after
        notes += _notes(base, after, facts, brokers.ledger)
        notes += undrained_removals(base.cluster, plan.brokers(ChangeKind.RELEASE))
    elif before.source:
        notes.append("no broker runs on its present spec, so they start on the new one")
    if not before.source:
        plan.action = "adopt" if brokers.pods or after.cluster.is_external else "create"
    if plan.action == "adopt" and not facts.ledger:
        plan.upgrades = list(planned_upgrades(after.cluster, {}))
        unasked = "its brokers were not asked, and are taken to run what is declared"
        notes.append(f"{unasked}; --bootstrap asks them" if after.cluster.is_external else unasked)

    # Admission sees one policy at a time, and so misses what they do to each other. So their discards come
    # from `queue_discards`, and their restarts from the planner.
    overridden = _overridden_keys([before, after], ledger, now)
    plan.changes += (
        change
        for change in review.changes
        if change.kind not in (ChangeKind.DISCARD, ChangeKind.RESTART)
        or change.reason is ChangeReason.IF_QUEUE_EXISTS
        if (change.targets, change.key) not in overridden
    )
    plan.changes += [*removals.deleted_workloads(before, after), *removals.deleted_policies(before, after)]
    discards = queue_discards(before, after, ledger, now) if before.source else ()
    plan.changes += (change for change in discards if (change.targets, change.key) not in overridden)
    plan.changes += user_changes(before, after, ledger, facts.users, now)
    stalled = (Finding("", f"{stall.reason}: {stall.message}") for stall in plan.stalls)
    result.problems += (after.source.problem(Severity.STALLS, finding) for finding in stalled)
    revision = plan.revision if facts.ledger else None
    return replace(plan, revision=revision, notes=notes, waits={} if plan.is_empty else plan.waits)


def _overridden_keys(
    sides: Iterable[ClusterObjects], ledger: Ledger, now: datetime
) -> set[tuple[tuple[str], str]]:
    """With the targets of a queue's changes. These keys change only as their overrides begin and end."""
    resolved = (side.specs.resolve(ledger, now) for side in sides if side.cluster and side.overrides)
    overrides = (override for desired in resolved for override in queue_overrides(desired, now))
    return {((queue,), key) for override in overrides for queue in override.queues for key in override.values}


def _notes(before: ClusterObjects, after: ClusterObjects, facts: Facts, ledger: Ledger) -> Iterator[str]:
    for name, entry in facts.ledger.brokers.items() if facts.ledger else ():
        if entry.restart and entry.restart.begun:
            yield f"{name} {entry.restart.cause()} already, which is not counted here"
    for source in after.specs.secret_sources(ledger):
        if str(source) not in ledger.bindings and not after.sibling(SECRET, source.name):
            yield f"the Secret {source.name} is not in the input, and is taken to have a new {source.key}"
    for name in after.specs.cluster.spec.reload_on:
        old, new = before.sibling(SECRET, name), after.sibling(SECRET, name)
        if old and new and content_of(old) != content_of(new):
            yield f"the brokers read Secret {name} again, with no restart"


def _deleted(plan: Plan, before: ClusterObjects, after: ClusterObjects) -> Plan:
    plan.changes += removals.deleted_workloads(before, after)
    if plan.is_external:
        plan.notes.append("its brokers keep running, with their keys, queues and quotas")
    elif not plan.stops:
        plan.notes.append("its brokers keep running on the files that they have")
    if before.users:
        plan.notes.append("its users keep their logins and ACLs, unless their BrokerUsers are deleted first")
    plan.changes += (
        replace(change, reason=ChangeReason.IF_POLICY_GOES_FIRST)
        for change in removals.deleted_policies(before, after)
        if change.kind is ChangeKind.DELETE
    )
    return plan


def _without_cluster(before: ClusterObjects, after: ClusterObjects, edited: Collection[Identity]) -> Plan:
    """A team's own repository has policies, and no BrokerCluster to say what their keys mean."""
    plan = Plan(after.identity, changes=list(removals.deleted_policies(before, after)))
    gone = [found for found in before.children if found.identity not in after.object_set]
    shared = (found.identity for found in gone if found.kind != POLICY or found.body["spec"].get("match"))
    if unjudged := some_of(f"{found.kind} {found.name}" for found in sorted({*edited, *shared})):
        plan.unknown.append(
            f"the effect of {unjudged} cannot be told without the BrokerCluster; add that to both sides, "
            "or give --engine and --version"
        )
    return plan


def _by_engine_alone(
    before: ClusterObjects,
    after: ClusterObjects,
    edited: Collection[Identity],
    reviewed: Sequence[Change],
    facts: Facts,
    now: datetime,
) -> Plan:
    """Queues and users can be planned with a stand-in for the BrokerCluster. Brokers cannot."""
    assert after.cluster
    plan = Plan(after.identity, after.cluster.engine.name, notes=[*facts.gaps, stand_in_note(after)])
    plan.changes += (change for change in reviewed if change.kind is not ChangeKind.DISCARD)
    plan.changes += removals.deleted_policies(before, after)
    plan.changes += queue_discards(before, after, Ledger(), now)
    plan.changes += user_changes(before, after, Ledger(), None, now)
    gone = (found.identity for found in before.children if found.identity not in after.object_set)
    if overrides := some_of(sorted(found.name for found in (*edited, *gone) if found.kind == OVERRIDE)):
        plan.unknown.append(f"the effect of {OVERRIDE} {overrides} cannot be told without the BrokerCluster")
    restarts = (change for change in reviewed if change.kind is ChangeKind.RESTART)
    if keys := some_of(change.key for change in restarts if change.reason is ChangeReason.EDIT):
        plan.unknown.append(f"{keys} may restart brokers, which cannot be told without the BrokerCluster")
    return plan


def _before_adoption(before: ClusterObjects, after: ClusterObjects) -> ClusterObjects:
    """A new BrokerCluster whose workloads are there already finds brokers that run."""
    found = [before.object_set.get(obj.identity) for obj in after.workload_objects]
    if after.source is None or not found or not all(found):
        return before
    object_set = {**before.object_set, after.identity: after.source}
    for obj in filter(None, found):
        labels = {**obj.labels, names.CLUSTER_LABEL: after.identity.name}
        metadata = {**obj.body["metadata"], "labels": labels}
        object_set[obj.identity] = replace(obj, body={**obj.body, "metadata": metadata})
    adopted = replace(after, object_set=object_set)
    # A workload that mounts our ConfigMap has no running brokers: it has been waiting for that file.
    return before if adopted.workloads.all_mount_our_file() else adopted


def _is_edited(obj: Object, before: ObjectSet) -> bool:
    return obj.identity not in before or bool(before[obj.identity].body["spec"] != obj.body["spec"])
