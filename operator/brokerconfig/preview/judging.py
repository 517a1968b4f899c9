"""Runs admission on each object with all its siblings in place, and finds what would then stall."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement, Siblings
from brokerconfig.admission.overrides import judge_override
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.desired import resolve
from brokerconfig.manifests import schemas
from brokerconfig.manifests.objects import CLUSTER, OVERRIDE, POLICY, Identity, Object
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.platforms.statefulset.topology import ASSUMED_PODS, StatefulSets
from brokerconfig.preview.object_sets import ClusterObjects, ObjectSet
from brokerconfig.preview.queues import labels_for, policy_set_of, seal_of
from brokerconfig.resources.queues.merging import merge
from brokerconfig.resources.queues.ownership import choose_owner
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import counted

# Admission's warnings are sentences. These tell a plan, or a stall that is found again with its field.
_PLAN = re.compile(
    r"(live|trial|restart|no restart|no change|needs our file mounted|discards data): "
    r"|may discard |pool \S+ ch"
)
_FOUND_AGAIN = re.compile(
    r"(QueuePolicy \S+ )?will stall: |(BrokerOverride \S+ )?will be left out: |\S+ beats \S+ on "
)
_OF_AN_OVERRIDE = re.compile(r"BrokerOverride (\S+): (.*)", re.DOTALL)
_POLICY_STALLS = re.compile(r"will stall: |will have no effect")
_FIELD = re.compile(r"(?:will stall: )?(spec\.\S+|metadata\.name): (.*)", re.DOTALL)


@dataclass(slots=True)
class OfflineReview:
    problems: list[InputProblem] = field(default_factory=list)
    denied: set[Identity] = field(default_factory=set)
    queue_lines: list[str] = field(default_factory=list)
    """What the edits of policies will do."""


def judge(
    cluster_objects: ClusterObjects, given: Sequence[Object], before: ObjectSet, ledger: Ledger, now: datetime
) -> OfflineReview:
    """`given` has the cluster's objects that are applied."""
    review, admission = OfflineReview(), OfflineAdmission(cluster_objects, ledger, now)
    for obj in given:
        old = before.get(obj.identity)
        if old and old.body["spec"] == obj.body["spec"]:
            continue
        faults = schemas.admit({**obj.body, "metadata": {"name": "x"}}, old.body)[1] if old else []
        judgement = Judgement(faults) if faults else admission.judge(obj, old)
        review.problems += (obj.problem(Severity.DENIED, fault) for fault in judgement.faults)
        if judgement.faults:
            review.denied.add(obj.identity)
        for warning in judgement.warnings:
            _take(review, cluster_objects, obj, warning)
    return review


def stalls(
    cluster_objects: ClusterObjects, ledger: Ledger, now: datetime, judged: Collection[Identity]
) -> list[InputProblem]:
    """The stalls among objects that admission has accepted. Those in `judged` have just passed it."""
    if cluster_objects.cluster is None or cluster_objects.source is None:
        return []
    admission = OfflineAdmission(cluster_objects, ledger, now)
    found = [
        *_broker_stalls(cluster_objects, admission.siblings),
        *_queue_stalls(cluster_objects, admission, judged),
    ]
    # This change did not cause the stall of an object that was stalled before and is in no file.
    return [
        obj.problem(Severity.WARNING if not obj.file and _is_stalled(obj) else severity, finding)
        for obj, severity, finding in dict.fromkeys([*found, *_workload_warnings(cluster_objects)])
    ]


class OfflineAdmission:
    def __init__(self, cluster_objects: ClusterObjects, ledger: Ledger, now: datetime) -> None:
        self._cluster_objects = cluster_objects
        self.siblings = Siblings(
            now,
            cluster_objects.stateful_sets,
            cluster_objects.manifest,
            cluster_objects.overrides,
            ledger,
            cluster_objects.policies,
        )
        # A pattern that comes with the same apply will be in force too.
        self._patterns = [
            replace(policy, status={"matchedQueues": 0, **policy.status})
            for policy in cluster_objects.policies
            if policy.is_pattern
        ]
        self._namesakes: dict[str, list[PolicyManifest]] = {}
        for policy in cluster_objects.policies:
            self._namesakes.setdefault(_letters(policy.subject), []).append(policy)

    def judge(self, obj: Object, old: Object | None) -> Judgement:
        if obj.kind == CLUSTER:
            return judge_cluster(Manifest.of(obj.body), Manifest.of(old.body) if old else None, self.siblings)
        if obj.kind == OVERRIDE:
            return judge_override(Manifest.of(obj.body), self.siblings)
        new = PolicyManifest.of(obj.body)
        # Of policies that are all new, the first to be applied claims the queue.
        namesakes = self._namesakes.get(_letters(new.subject), [])
        ids = [other.id for other in namesakes]
        position = ids.index(new.id) if new.id in ids else len(ids)
        rivals = [
            other for index, other in enumerate(namesakes) if index < position or other.status.get("owner")
        ]
        peers = PolicySiblings(
            [*self._patterns, *(other for other in rivals if not other.is_pattern)],
            labels_for(self._cluster_objects, new),
        )
        siblings = replace(self.siblings, topology=self._known_stateful_sets())
        return judge_policy(new, PolicyManifest.of(old.body) if old else None, siblings, peers)

    def _known_stateful_sets(self) -> StatefulSets:
        """Leaves out assumed StatefulSets: a guess cannot tell how many replicas fit."""
        return StatefulSets() if self._cluster_objects.assumed else self._cluster_objects.stateful_sets


def _take(
    review: OfflineReview, cluster_objects: ClusterObjects, obj: Object, warning: Finding | str
) -> None:
    if isinstance(warning, Finding):
        if not warning.path.startswith("spec.target."):
            review.problems.append(obj.problem(Severity.WARNING, warning))
    elif (
        obj.kind == POLICY
        and warning.startswith("restart: ")
        and seal_of(cluster_objects, PolicyManifest.of(obj.body))
    ):
        message = f"no restart can change {warning.split()[1]} of a replicated queue; declare a new queue"
        review.problems.append(obj.problem(Severity.STALLS, Finding("", message)))
    elif (found := _OF_AN_OVERRIDE.fullmatch(warning)) and (
        override := cluster_objects.sibling(OVERRIDE, found[1])
    ):
        _take(review, cluster_objects, override, _as_finding(found[2]))
    elif _PLAN.match(warning):
        review.queue_lines += [warning] if obj.kind == POLICY else []
    elif obj.kind == POLICY and _POLICY_STALLS.match(warning):
        review.problems.append(obj.problem(Severity.STALLS, _as_finding(warning)))
    elif not _FOUND_AGAIN.match(warning):
        review.problems.append(obj.problem(Severity.WARNING, _as_finding(warning)))


def _as_finding(warning: str) -> Finding:
    found = _FIELD.fullmatch(warning)
    return Finding(found[1], found[2]) if found else Finding("", warning.removeprefix("will stall: "))


_Stall = tuple[Object, Severity, Finding]


def _broker_stalls(cluster_objects: ClusterObjects, siblings: Siblings) -> Iterator[_Stall]:
    assert cluster_objects.cluster and cluster_objects.source
    desired = resolve(
        cluster_objects.cluster,
        cluster_objects.overrides,
        siblings.nodes(cluster_objects.cluster),
        siblings.ledger,
        siblings.now,
    )
    yield from ((cluster_objects.source, Severity.STALLS, fault) for fault in desired.faults)
    for name, outcome in desired.overrides.items():
        override = cluster_objects.sibling(OVERRIDE, name)
        assert override
        yield from ((override, Severity.STALLS, fault) for fault in outcome.faults)
        if outcome.written.has_expired(siblings.now):
            continue
        for missing in outcome.missing_targets:
            guessed = cluster_objects.assumed and missing.path == "spec.target.brokers"
            yield override, Severity.WARNING if guessed else Severity.STALLS, missing
        for tie in sorted(outcome.ties, key=lambda tie: (tie.key, tie.winner)):
            message = (
                f"{tie.winner} sets it otherwise at the same priority, and wins by name; change a priority"
            )
            yield override, Severity.STALLS, Finding(outcome.written.layer.paths.get(tie.key, ""), message)


def _queue_stalls(
    cluster_objects: ClusterObjects, admission: OfflineAdmission, judged: Collection[Identity]
) -> Iterator[_Stall]:
    assert cluster_objects.cluster
    context = admission.siblings.queue_context(cluster_objects.cluster)
    policy_set, sources = policy_set_of(cluster_objects, context), {}
    for obj in (obj for obj in cluster_objects.children if obj.kind == POLICY):
        sources[PolicyManifest.of(obj.body).id] = obj
        if obj.identity not in judged:
            judgement = admission.judge(obj, obj)
            said = (
                warning
                for warning in judgement.warnings
                if isinstance(warning, str) and _POLICY_STALLS.match(warning)
            )
            yield from (
                (obj, Severity.STALLS, fault) for fault in (*judgement.faults, *map(_as_finding, said))
            )
    for queue in policy_set.queues:
        owner = choose_owner(policy_set.claimants(queue), "")
        if owner and (patterns := policy_set.patterns_on(queue, owner)):
            for policy, problem in merge(context, queue, [owner, *patterns], {}, owner.replicas).problems:
                yield sources[policy.id], Severity.STALLS, Finding("", problem.message)


def _workload_warnings(cluster_objects: ClusterObjects) -> Iterator[_Stall]:
    assert cluster_objects.cluster and cluster_objects.source
    for problem in cluster_objects.stateful_sets.awaited(cluster_objects.cluster):
        yield cluster_objects.source, Severity.WARNING, Finding("spec.pools", problem.message)
    for index, pool in enumerate(cluster_objects.cluster.spec.pools):
        if (pods := cluster_objects.assumed_pods.get(pool.stateful_set, ASSUMED_PODS)) < ASSUMED_PODS:
            message = (
                f"leaves room for only {counted(pods, 'pod')} before another pool's ids; "
                f"give the StatefulSet {pool.stateful_set} too, to have that checked"
            )
            yield cluster_objects.source, Severity.WARNING, Finding(f"spec.pools[{index}].firstId", message)
        workload, found = (
            cluster_objects.workloads.get(pool.stateful_set),
            cluster_objects.stateful_sets.get(pool.stateful_set),
        )
        if workload is None or found is None or not workload.file:
            continue
        if found.cluster != cluster_objects.identity.name:
            label = f"{names.CLUSTER_LABEL}: {cluster_objects.identity.name}"
            message = f"the operator waits until it has the label {label}"
            yield workload, Severity.WARNING, Finding("metadata.labels", message)
        if found.mounted != (config_map := names.config_map_name(cluster_objects.identity.name, pool.name)):
            message = (
                f"does not mount the ConfigMap {config_map} at {names.CONFIG_DIRECTORY}, so it gets live "
                "keys alone"
            )
            yield workload, Severity.WARNING, Finding("spec.template", message)


def _is_stalled(obj: Object) -> bool:
    conditions = (obj.body.get("status") or {}).get("conditions") or ()
    return any(
        (condition["type"], condition.get("status")) == ("Stalled", "True") for condition in conditions
    )


def _letters(name: str) -> str:
    """Names that may collide differ only in punctuation."""
    return re.sub(r"[\W_]", "", name)
