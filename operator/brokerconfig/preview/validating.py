"""Runs admission on each object with all its siblings in place, and finds what would then stall."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement, ReviewCache, Siblings
from brokerconfig.admission.limits import Neighbours
from brokerconfig.admission.overrides import Resolution, judge_override
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.admission.users import UserSiblings, judge_user
from brokerconfig.admission.warnings import NO_EFFECT, AdmissionWarning, WarningKind, advise
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.user import UserManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.reading import MAX_SEARCHES
from brokerconfig.catalog.suggestions import is_mistake
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import Level
from brokerconfig.config.overrides import read_override
from brokerconfig.manifests import schemas
from brokerconfig.manifests.objects import CLUSTER, OUR_KINDS, OVERRIDE, POLICY, USER, Identity, Object
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.plans.model import Change, ChangeKind
from brokerconfig.platforms.declared import WorkloadReader
from brokerconfig.preview.object_sets import (
    ClusterObjects,
    ObjectSet,
    applied,
    cluster_of,
    object_set_of,
    objects_by_cluster,
)
from brokerconfig.preview.users import user_stalls
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.grants import prefix_of
from brokerconfig.resources.queues.capacity import Capacity
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.merging import merge
from brokerconfig.state.ledger import Ledger

_Stall = tuple[Object, Severity, Finding]
_PUNCTUATION = re.compile(r"[\W_]")


@dataclass(slots=True)
class OfflineReview:
    problems: list[InputProblem] = field(default_factory=list)
    denied: set[Identity] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)
    """What the edits of policies will do."""


def validate(
    objects: Sequence[Object], platform: WorkloadReader, now: datetime
) -> tuple[list[InputProblem], list[str]]:
    """Validates files alone. Returns the problems, and what was assumed."""
    objects = [applied(obj, None) for obj in objects]
    object_set = object_set_of(objects)
    objects = [obj for obj in objects if not obj.is_stand_in]
    problems, notes = list(repetitions(objects)), []
    given: dict[Identity | None, list[Object]] = {}
    for obj in objects:
        given.setdefault(cluster_of(obj), []).append(obj)

    denied: set[Identity] = set()
    clusters = objects_by_cluster(object_set, platform, offline=True)
    for identity, cluster in clusters.items():
        review = judge(cluster, given[identity], {}, Ledger(), now, with_changes=False)
        problems += review.problems
        denied |= review.denied
        notes += [stand_in_note(cluster)] if cluster.is_stand_in else cluster.workloads.assumptions()
    admitted = {identity: obj for identity, obj in object_set.items() if identity not in denied}
    for cluster in (objects_by_cluster(admitted, platform, offline=True) if denied else clusters).values():
        problems += stalls(cluster, Ledger(), now, judged=admitted)
    return list(dict.fromkeys(problems)), notes


def stand_in_note(objects: ClusterObjects) -> str:
    assert objects.cluster
    engine = f"{objects.cluster.engine.name} {objects.cluster.catalog.version}"
    return (
        f"BrokerCluster {objects.identity.namespace}/{objects.identity.name} is taken to run {engine}, "
        "and to grant everything"
    )


def repetitions(objects: Sequence[Object]) -> Iterator[InputProblem]:
    last = object_set_of(objects)
    for obj in objects:
        if obj.kind in OUR_KINDS and (later := last[obj.identity]).body["spec"] != obj.body["spec"]:
            place = later.problem(Severity.WARNING, Finding("", ""))
            message = f"is declared again at {place.file}:{place.line}, which would replace it"
            yield obj.problem(Severity.WARNING, Finding("", message))


def judge(
    objects: ClusterObjects,
    given: Sequence[Object],
    before: ObjectSet,
    ledger: Ledger,
    now: datetime,
    with_changes: bool = True,
) -> OfflineReview:
    """`given` has the cluster's objects that are applied."""
    review, admission = OfflineReview(), _OfflineAdmission(objects, ledger, now)
    for obj in given:
        old = before.get(obj.identity)
        if old and old.body["spec"] == obj.body["spec"]:
            continue
        faults = schemas.admit({**obj.body, "metadata": {"name": "x"}}, old.body)[1] if old else []
        judgement = Judgement(faults) if faults else admission.judge(obj, old, with_changes)
        review.problems += (obj.problem(Severity.DENIED, fault) for fault in judgement.faults)
        if judgement.faults:
            review.denied.add(obj.identity)
        # Any other warning is part of the plan, or is a stall that `stalls` finds with its object and field.
        for warning in judgement.warnings:
            if warning.kind is WarningKind.ADVICE:
                subject = objects.sibling(*warning.subject) if warning.subject else None
                review.problems.append((subject or obj).problem(Severity.WARNING, warning.finding))
            elif warning.kind in (WarningKind.UNCHECKED, WarningKind.NO_LABELS):
                review.problems.append(_not_checked(objects, obj, warning))
        if obj.kind == POLICY:
            review.problems += (obj.problem(Severity.STALLS, stall) for stall in _policy_stalls(judgement))
        for change in judgement.changes:
            if change.kind is ChangeKind.RESTART and objects.specs.seal(PolicyManifest.of(obj.body)):
                message = f"no restart can change {change.key} of a replicated queue; declare a new queue"
                review.problems.append(obj.problem(Severity.STALLS, Finding("", message)))
            else:
                review.changes.append(change)
    return review


def _not_checked(objects: ClusterObjects, obj: Object, warning: AdmissionWarning) -> InputProblem:
    """Files can make up for what is missing, so they get another fix than the webhook gives."""
    finding, lacks_cluster = warning.finding, warning.kind is WarningKind.UNCHECKED
    if objects.offline and lacks_cluster:
        name = objects.identity.name
        lack = (
            f"BrokerCluster {name} has faults"
            if objects.source
            else f"there is no BrokerCluster {name} in the input"
        )
        finding = replace(finding, message=f"{lack}, so this is not checked")
    elif objects.offline:
        fix = f"add the Namespace {obj.identity.namespace}, with its labels, to the input"
        finding = replace(finding, message=f"{finding.message}; to have that checked, {fix}")
    return replace(obj.problem(Severity.WARNING, finding), unchecked=lacks_cluster)


def stalls(
    objects: ClusterObjects, ledger: Ledger, now: datetime, judged: Collection[Identity]
) -> list[InputProblem]:
    """The stalls among objects that admission has accepted. Those in `judged` have just passed it."""
    if objects.cluster is None or objects.source is None:
        return list(_second_claims(objects))
    admission = _OfflineAdmission(objects, ledger, now)
    found = [] if objects.is_stand_in else list(_broker_stalls(objects, admission.siblings))
    found += _queue_stalls(objects, admission, judged)
    found += ((obj, Severity.STALLS, finding) for obj, finding in user_stalls(objects, ledger, now))
    cautions = () if objects.is_stand_in else objects.workloads.warnings(objects.source)
    found += ((obj, Severity.WARNING, finding) for obj, finding in cautions)
    # This change did not cause the stall of an object that was stalled before and is in no file.
    earlier = {obj for obj, _, _ in found if not obj.file and Manifest.of(obj.body).is_true("Stalled")}
    return [
        obj.problem(Severity.WARNING if obj in earlier else severity, finding)
        for obj, severity, finding in dict.fromkeys(found)
    ]


def _second_claims(objects: ClusterObjects) -> Iterator[InputProblem]:
    """Two policies in files for one queue. That is wrong whatever the cluster is."""
    owners: dict[str, str] = {}
    for obj in (obj for obj in objects.children if obj.kind == POLICY and obj.file):
        policy = PolicyManifest.of(obj.body)
        if not policy.is_pattern and (owner := owners.setdefault(policy.subject, policy.id)) != policy.id:
            message = f"{NO_EFFECT} while QueuePolicy {owner} owns the queue {policy.subject}; keep one"
            yield obj.problem(Severity.STALLS, Finding("", message))


class _OfflineAdmission:
    def __init__(self, objects: ClusterObjects, ledger: Ledger, now: datetime) -> None:
        self._objects, topology = objects, objects.workloads.topology
        self.siblings = Siblings(
            now,
            topology,
            objects.manifest,
            objects.overrides,
            ledger,
            objects.policies,
            cache=ReviewCache(objects.cluster),
            is_stand_in=objects.is_stand_in,
        )
        self._overrides = {obj for obj in objects.children if obj.kind == OVERRIDE}
        cluster = objects.cluster
        self._resolution = Resolution(cluster, objects.overrides, self.siblings) if cluster else None
        self._of_policies = replace(self.siblings, topology=objects.workloads.certain_topology())
        # A pattern that comes with the same apply will be in force too.
        self._patterns = [
            (prefix_of(policy.subject), replace(policy, status={"matchedQueues": 0, **policy.status}))
            for policy in objects.policies
            if policy.is_pattern
        ]
        self._namesakes: dict[str, list[PolicyManifest]] = {}
        named: dict[str, list[PolicyManifest]] = {}
        for policy in objects.policies:
            self._namesakes.setdefault(_letters(policy.subject), []).append(policy)
            if not policy.is_pattern:
                named.setdefault(policy.namespace, []).append(policy)
        patterns = [policy for policy in objects.policies if policy.is_pattern]
        self._neighbours = cache(
            lambda namespace: Neighbours.of(
                namespace, [*patterns, *named.get(namespace, ())], objects.read_policy
            )
        )

    def judge(self, obj: Object, old: Object | None, with_changes: bool) -> Judgement:
        """What it does to brokers, users and other policies is left out: that is found for all together.

        A policy that is its own `old` is not applied, and is only searched for stalls.
        """
        if obj.kind == CLUSTER:
            earlier = Manifest.of(old.body) if old else None
            return judge_cluster(Manifest.of(obj.body), earlier, self.siblings, with_plan=False)
        if obj.kind == OVERRIDE and self._objects.is_stand_in:
            assert self._objects.cluster
            return _judge_keys(Manifest.of(obj.body), self._objects.cluster)
        if obj.kind == OVERRIDE:
            # An object that is declared again later, or that is not applied, is not among its siblings.
            shared = self._resolution if obj in self._overrides else None
            return judge_override(Manifest.of(obj.body), self.siblings, with_plan=False, resolution=shared)
        if obj.kind == USER:
            labels = UserSiblings(labels=self._objects.labels_of(obj.identity.namespace))
            return judge_user(UserManifest.of(obj.body), None, self.siblings, labels, with_plan=False)
        new = self._objects.policy_of.get(obj) or PolicyManifest.of(obj.body)
        subject, is_pattern = new.subject, new.is_pattern
        # Of policies that are all new, the first to be applied claims the queue.
        namesakes = self._namesakes.get(_letters(subject), [])
        ids = [other.id for other in namesakes]
        position = ids.index(new.id) if new.id in ids else len(ids)
        rivals = [
            other for index, other in enumerate(namesakes) if index < position or other.status.get("owner")
        ]
        others = [pattern for prefix, pattern in self._patterns if is_pattern or subject.startswith(prefix)]
        others += (other for other in rivals if not other.is_pattern)
        neighbours = self._neighbours(new.namespace)
        peers = PolicySiblings(others, self._objects.labels_for(new), neighbours, self._objects.read_policy)
        before = new if old is obj else PolicyManifest.of(old.body) if old else None
        return judge_policy(new, before, self._of_policies, peers, with_changes, with_advice=old is not obj)


def _judge_keys(override: Manifest, stand_in: Cluster) -> Judgement:
    """The real cluster may have pools, and may allow a plugin's keys."""
    cluster = replace(stand_in, spec=stand_in.spec.model_copy(update={"external": None}))
    layer, catalog = read_override(override.name, override.spec, cluster).layer, cluster.catalog
    is_for_brokers = layer.level not in (Level.CLIENT, Level.QUEUE)
    unknown = [fault for fault in layer.faults if len(fault.keys) == 1 and not catalog.find(fault.keys[0])]
    searched = unknown[:MAX_SEARCHES] if is_for_brokers else ()
    plugins = [fault for fault in searched if not is_mistake(catalog, fault.keys[0])]
    faults = [fault for fault in layer.faults if fault not in plugins]
    return Judgement(faults, advise(*layer.warnings, *plugins))


def _policy_stalls(judgement: Judgement) -> list[Finding]:
    stalling = WarningKind.STALL, WarningKind.NO_EFFECT
    return [warning.finding for warning in judgement.warnings if warning.kind in stalling]


def _broker_stalls(objects: ClusterObjects, siblings: Siblings) -> Iterator[_Stall]:
    assert objects.cluster and objects.source
    desired = siblings.resolve(objects.cluster, siblings.nodes(objects.cluster))
    yield from ((objects.source, Severity.STALLS, fault) for fault in desired.faults)
    for name, outcome in desired.overrides.items():
        override = objects.sibling(OVERRIDE, name)
        assert override
        yield from ((override, Severity.STALLS, fault) for fault in outcome.faults)
        if outcome.written.has_expired(siblings.now):
            continue
        for missing in outcome.missing_targets:
            guessed = objects.workloads.assumed and missing.path == "spec.target.brokers"
            yield override, Severity.WARNING if guessed else Severity.STALLS, missing
        for tie in sorted(outcome.ties, key=lambda tie: (tie.key, tie.winner)):
            message = (
                f"{tie.winner} sets it otherwise at the same priority, and wins by name; change a priority"
            )
            yield override, Severity.STALLS, Finding(outcome.written.layer.paths.get(tie.key, ""), message)


def _queue_stalls(
    objects: ClusterObjects, admission: _OfflineAdmission, judged: Collection[Identity]
) -> Iterator[_Stall]:
    assert objects.cluster
    context = admission.siblings.queue_context(objects.cluster)
    policy_set, sources = objects.all_policies, {}
    for obj, manifest in objects.policy_of.items():
        sources[manifest.id] = obj
        if obj.identity not in judged:
            judgement = admission.judge(obj, obj, with_changes=False)
            for fault in judgement.faults + _policy_stalls(judgement):
                yield obj, Severity.STALLS, fault
    owners = list(filter(None, (choose_owner(policy_set.claimants(queue), "") for queue in policy_set.names)))
    owned = {owner.subject: QueueEntry(owner.id) for owner in owners if owner.was_owner}
    capacity = Capacity(owned, more=len(owners) - len(owned))
    for owner in owners:
        queue = owner.subject
        if not owner.was_owner and (no_room := capacity.take(owner)):
            yield sources[owner.id], Severity.STALLS, Finding("", f"{no_room.reason}: {no_room.message}")
        elif patterns := policy_set.patterns_on(queue, owner):
            for policy, problem in merge(context, queue, [owner, *patterns], {}, owner.replicas).problems:
                yield sources[policy.id], Severity.STALLS, Finding("", problem.message)


def _letters(name: str) -> str:
    """Names that may collide differ only in punctuation."""
    return _PUNCTUATION.sub("", name)
