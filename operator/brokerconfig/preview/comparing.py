"""Previews a change for each cluster, from the present objects and the objects to apply."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.api import names
from brokerconfig.manifests.objects import CLUSTER, POLICY, STATEFUL_SET, Identity, Object
from brokerconfig.manifests.problems import InputProblem
from brokerconfig.preview import removals
from brokerconfig.preview.cluster_preview import ClusterPreview
from brokerconfig.preview.discards import queue_discards
from brokerconfig.preview.dry_run import AssumedBrokers, boot, resume
from brokerconfig.preview.facts import Facts
from brokerconfig.preview.forecasting import Forecast
from brokerconfig.preview.judging import judge, stalls
from brokerconfig.preview.object_sets import (
    ClusterObjects,
    ObjectSet,
    applied,
    cluster_of,
    is_touched_by,
    object_set_of,
    objects_by_cluster,
)
from brokerconfig.preview.validating import repetitions
from brokerconfig.wording import some_of


@dataclass(frozen=True, slots=True)
class Baseline:
    object_set: ObjectSet
    facts: Mapping[Identity, Facts] | None = None
    """By cluster. None if the objects come only from files."""


@dataclass(slots=True)
class Comparison:
    previews: list[ClusterPreview] = field(default_factory=list)
    problems: list[InputProblem] = field(default_factory=list)


def compare(
    baseline: Baseline,
    objects: Sequence[Object],
    deleted: Collection[Identity],
    now: datetime,
    in_doubt: bool = False,
) -> Comparison:
    """`in_doubt`: nobody has said whether what the objects lack is deleted."""
    offline = baseline.facts is None
    given = object_set_of(applied(obj, baseline.object_set.get(obj.identity)) for obj in objects)
    object_set = {
        identity: obj for identity, obj in {**baseline.object_set, **given}.items() if identity not in deleted
    }
    earlier, later = objects_by_cluster(baseline.object_set, offline), objects_by_cluster(object_set, offline)
    touched = {cluster_of(obj) for obj in given.values()}
    touched |= {
        cluster_of(baseline.object_set[identity]) for identity in deleted if identity in baseline.object_set
    }

    result = Comparison(problems=list(repetitions(objects)))
    for identity in sorted({*earlier, *later}):
        before = earlier.get(identity) or ClusterObjects(identity, baseline.object_set, (), offline)
        after = later.get(identity) or ClusterObjects(identity, object_set, (), offline)
        if is_touched := identity in touched or any(is_touched_by(after, identity) for identity in given):
            facts = (baseline.facts or {}).get(identity, Facts())
            preview = _compare_one(result, _as_it_runs(before, after), after, given, facts, now)
        else:
            preview = ClusterPreview(identity, after.cluster.engine.name if after.cluster else "")
        preview.unknown += removals.doubts(before, given, deleted) if in_doubt else ()
        if not preview.is_empty or (is_touched and preview.engine):
            result.previews.append(preview)
    return result


def _as_it_runs(before: ClusterObjects, after: ClusterObjects) -> ClusterObjects:
    """Files that did not have a pool's StatefulSet are no proof that it is new."""
    known = {
        workload.identity: workload for name, workload in after.workloads.items() if name in before.assumed
    }
    return replace(before, object_set={**before.object_set, **known}) if known else before


def _compare_one(
    result: Comparison,
    before: ClusterObjects,
    after: ClusterObjects,
    given: ObjectSet,
    facts: Facts,
    now: datetime,
) -> ClusterPreview:
    identity = after.identity
    base = before if before.source else _before_adoption(before, after)
    brokers = boot(base, now) if after.offline else resume(base, facts, now)
    # An assumption about brokers that were never observed must not deny anything.
    ledger = brokers.ledger if before.source or facts.ledger else AssumedBrokers().ledger
    own = [obj for obj in given.values() if cluster_of(obj) == identity]
    review = judge(after, own, before.object_set, ledger, now)
    # If the cluster is denied, its pods would change for a spec that is never applied.
    unplanned = [
        workload.identity
        for workload in (after.workloads.values() if identity in review.denied else ())
        if _is_edited(workload, before.object_set)
    ]
    if left_out := {*review.denied, *unplanned}:
        object_set = {name: obj for name, obj in after.object_set.items() if name not in left_out}
        object_set |= {name: before.object_set[name] for name in left_out if name in before.object_set}
        after = objects_by_cluster(object_set, after.offline).get(identity) or ClusterObjects(
            identity, object_set, (), after.offline
        )
    edited = {obj.identity for obj in own if _is_edited(obj, before.object_set)} - review.denied
    result.problems += [*review.problems, *stalls(after, ledger, now, judged=edited)]

    cluster = after.cluster or before.cluster
    if cluster is None:
        return _without_cluster(before, after, edited)
    preview = ClusterPreview(identity, cluster.engine.name, notes=[*after.assumptions(), *facts.gaps])
    removals.note_workloads(preview, before, after)
    if unplanned:
        preview.notes.append(
            f"since it would be denied, the edit of StatefulSet {some_of(obj.name for obj in unplanned)} is "
            "not planned; applied all the same, that may restart pods"
        )
    if after.cluster is None:
        preview.action = "delete"
        removals.note_cluster(preview, before, after)
        return preview
    for line in review.queue_lines:
        kind, _, rest = line.partition(": ")
        if kind == "live":
            preview.queues.append(rest)
        elif kind == "no change" or (kind == "restart" and "only if" in rest):
            preview.notes.append(line)
    removals.note_policies(preview, before, after)
    # Admission sees one policy at a time, and so misses what they do to each other.
    preview.discards += queue_discards(before, after, ledger, now) if before.source else ()
    if not before.source:
        preview.action = "adopt" if brokers.pods else "create"
    if base.cluster and brokers.ledger.brokers:
        result.problems += Forecast(base, after, brokers, facts, now).fill(preview)
    elif before.source:
        preview.notes.append("no broker runs on its present spec, so they start on the new one")
    if preview.action == "adopt" and not facts.ledger:
        preview.notes.append("its brokers were not asked, and are taken to run what is declared")
    return preview


def _without_cluster(
    before: ClusterObjects, after: ClusterObjects, edited: Collection[Identity]
) -> ClusterPreview:
    """A team's own repository has policies, and no BrokerCluster to say what their keys mean."""
    preview = ClusterPreview(after.identity)
    removals.note_policies(preview, before, after)
    gone = [found for found in before.children if found.identity not in after.object_set]
    shared = (found.identity for found in gone if found.kind != POLICY or found.body["spec"].get("match"))
    if unjudged := some_of(f"{found.kind} {found.name}" for found in sorted({*edited, *shared})):
        preview.unknown.append(
            f"the effect of {unjudged} cannot be told without the BrokerCluster; add that to both sides"
        )
    return preview


def _before_adoption(before: ClusterObjects, after: ClusterObjects) -> ClusterObjects:
    """A new BrokerCluster whose StatefulSets are there already finds brokers that run."""
    found = [before.sibling(STATEFUL_SET, name) for name in after.workloads]
    if after.source is None or not found or not all(found):
        return before
    object_set = {**before.object_set, after.identity: after.source}
    for obj in filter(None, found):
        metadata = {
            **obj.body["metadata"],
            "labels": {**obj.labels, names.CLUSTER_LABEL: after.identity.name},
        }
        object_set[obj.identity] = replace(obj, body={**obj.body, "metadata": metadata})
    cluster_objects = ClusterObjects(
        after.identity, object_set, [obj for obj in after.children if obj.kind != CLUSTER], after.offline
    )
    # A StatefulSet that mounts our ConfigMap has no running brokers: it has been waiting for that file.
    return (
        before
        if all(stateful_set.mounted for stateful_set in cluster_objects.stateful_sets.values())
        else cluster_objects
    )


def _is_edited(obj: Object, before: ObjectSet) -> bool:
    return obj.identity not in before or bool(before[obj.identity].body["spec"] != obj.body["spec"])
