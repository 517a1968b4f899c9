"""The plan of a change: from the objects as they are, and those to apply, to each cluster's outlook."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.api import names
from brokerconfig.engines.wording import some_of
from brokerconfig.manifests.objects import CLUSTER, OUR_KINDS, STATEFUL_SET, Identity, Object
from brokerconfig.manifests.problems import Problem
from brokerconfig.preview.facts import Facts
from brokerconfig.preview.forecasting import Forecast
from brokerconfig.preview.judging import judge, stalls
from brokerconfig.preview.outlook import Outlook
from brokerconfig.preview.rehearsal import Brokers, boot, resume
from brokerconfig.preview.validating import repetitions
from brokerconfig.preview.worlds import Scene, World, applied, cluster_of, is_touched_by, scenes_of, world_of


@dataclass(frozen=True, slots=True)
class Baseline:
    world: World
    facts: Mapping[Identity, Facts] | None = None
    """By cluster. None if the world is only files."""


@dataclass(slots=True)
class Comparison:
    outlooks: list[Outlook] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def pruned(baseline: Baseline, objects: Sequence[Object]) -> set[Identity]:
    """What the objects lack of each BrokerCluster among them; of files, also each cluster that is gone.

    Overrides or policies with no cluster beside them are an addition, and delete nothing.
    """
    whole = baseline.facts is None and (not objects or any(one.kind == CLUSTER for one in objects))
    given = world_of(objects)
    mentioned = {cluster_of(one) for one in objects}
    # In a cluster, other namespaces' policies may come from other teams' repositories.
    namespaces = {one.namespace for one in (baseline.world if baseline.facts is None else given)}
    return {
        identity
        for identity, one in baseline.world.items()
        if one.kind in OUR_KINDS and identity not in given and identity.namespace in namespaces
        if cluster_of(one) in given or (whole and cluster_of(one) not in mentioned)
    }


def compare(
    baseline: Baseline, objects: Sequence[Object], deleted: Collection[Identity], now: datetime
) -> Comparison:
    offline = baseline.facts is None
    given = world_of(applied(one, baseline.world.get(one.identity)) for one in objects)
    world = {
        identity: one for identity, one in {**baseline.world, **given}.items() if identity not in deleted
    }
    earlier, later = scenes_of(baseline.world, offline), scenes_of(world, offline)
    touched = {cluster_of(one) for one in given.values()}
    touched |= {cluster_of(baseline.world[identity]) for identity in deleted if identity in baseline.world}

    result = Comparison(problems=list(repetitions(objects)))
    for identity in sorted({*earlier, *later}):
        before = earlier.get(identity) or Scene(identity, baseline.world, (), offline)
        after = later.get(identity) or Scene(identity, world, (), offline)
        if identity in touched or any(is_touched_by(after, one) for one in given):
            facts = (baseline.facts or {}).get(identity, Facts())
            _compare_one(result, _as_it_runs(before, after), after, given, facts, now)
    return result


def _as_it_runs(before: Scene, after: Scene) -> Scene:
    """Files that did not have a pool's StatefulSet are no proof that it is new."""
    known = {one.identity: one for name, one in after.workloads.items() if name in before.assumed}
    return replace(before, world={**before.world, **known}) if known else before


def _compare_one(
    result: Comparison, before: Scene, after: Scene, given: World, facts: Facts, now: datetime
) -> None:
    identity = after.identity
    base = before if before.source else _before_adoption(before, after)
    brokers = boot(base, now) if after.offline else resume(base, facts, now)
    # What is only assumed of brokers that we never saw cannot deny anything.
    ledger = brokers.ledger if before.source or facts.ledger else Brokers().ledger
    own = [one for one in given.values() if cluster_of(one) == identity]
    verdict = judge(after, own, before.world, ledger, now)
    # The pods of a cluster that is denied would change for a spec that never comes.
    unplanned = [
        one.identity
        for one in (after.workloads.values() if identity in verdict.denied else ())
        if _is_edited(one, before.world)
    ]
    if left_out := {*verdict.denied, *unplanned}:
        world = {name: one for name, one in after.world.items() if name not in left_out}
        world |= {name: before.world[name] for name in left_out if name in before.world}
        after = scenes_of(world, after.offline).get(identity) or Scene(identity, world, (), after.offline)
    edited = {one.identity for one in own if _is_edited(one, before.world)} - verdict.denied
    result.problems += [*verdict.problems, *stalls(after, ledger, now, judged=edited)]

    cluster = after.cluster or before.cluster
    if cluster is None:
        return
    outlook = Outlook(identity, cluster.engine.name, notes=[*after.assumptions(), *facts.gaps])
    result.outlooks.append(outlook)
    if unplanned:
        outlook.notes.append(
            f"since it would be denied, the edit of StatefulSet {some_of(one.name for one in unplanned)} is "
            "not planned; applied all the same, that may restart pods"
        )
    if after.cluster is None:
        outlook.action = "delete"
        outlook.notes.append("its brokers keep running on the files that they have, and its queues stay")
        return
    for line in (*verdict.queue_lines, *_deleted_queues(before, after)):
        kind, _, rest = line.partition(": ")
        if kind != "restart":
            (outlook.discards if kind == "discards data" else outlook.queues).append(rest)
        elif "only if" in rest:  # the forecast takes a new queue not to exist
            outlook.notes.append(line)
    if not before.source:
        outlook.action = "adopt" if brokers.pods else "create"
    if base.cluster and brokers.ledger.brokers:
        result.problems += Forecast(base, after, brokers, facts, now).fill(outlook)
    elif before.source:
        outlook.notes.append("no broker runs on its present spec, so they start on the new one")
    if outlook.action == "adopt" and not facts.ledger:
        outlook.notes.append("its brokers were not asked, and are taken to run what is declared")


def _before_adoption(before: Scene, after: Scene) -> Scene:
    """A new BrokerCluster whose StatefulSets are there already finds brokers that run."""
    found = [before.sibling(STATEFUL_SET, name) for name in after.workloads]
    if after.source is None or not found or not all(found):
        return before
    world = {**before.world, after.identity: after.source}
    for one in filter(None, found):
        metadata = {
            **one.body["metadata"],
            "labels": {**one.labels, names.CLUSTER_LABEL: after.identity.name},
        }
        world[one.identity] = replace(one, body={**one.body, "metadata": metadata})
    scene = Scene(
        after.identity, world, [one for one in after.children if one.kind != CLUSTER], after.offline
    )
    # One that mounts our ConfigMap has only been waiting for it.
    return before if all(one.mounted for one in scene.stateful_sets.values()) else scene


def _is_edited(one: Object, before: World) -> bool:
    return one.identity not in before or bool(before[one.identity].body["spec"] != one.body["spec"])


def _deleted_queues(before: Scene, after: Scene) -> Iterator[str]:
    kept = {one.id for one in after.policies}
    for policy in (one for one in before.policies if one.id not in kept):
        if policy.is_pattern:
            yield f"live: queues matching {policy.subject} lose its keys, unless that would discard data"
        elif policy.status.get("owner") != policy.id:
            continue
        elif policy.spec.get("deletionPolicy") == "Delete":
            yield f"discards data: queue {policy.subject} is deleted with its messages"
        else:
            yield f"live: queue {policy.subject} is no longer managed, and stays as it is"
