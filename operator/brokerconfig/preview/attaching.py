"""What an operator would do on attaching to a cluster: its own planners, on what the brokers report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import STALLING, Reason
from brokerconfig.brokers.plan import PassPlan
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.overrides import read_override
from brokerconfig.discards.holds import Hold
from brokerconfig.engines.observations import Feature
from brokerconfig.manifests.objects import OVERRIDE, Object
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.plans import observed
from brokerconfig.plans.brokers import grouped
from brokerconfig.plans.closing import closing_changes
from brokerconfig.plans.model import ACCESS, Plan, Scope, Stall
from brokerconfig.plans.moves import move_requests
from brokerconfig.plans.upgrades import planned_upgrades
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.preview.attaching_queues import QueueComparison
from brokerconfig.preview.attaching_users import compare_users
from brokerconfig.preview.comparing import Comparison
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.preview.validating import judge, stalls
from brokerconfig.resources.quotas.plan import QuotaEntry, plan_quotas
from brokerconfig.resources.registry import DeclaredQuotas
from brokerconfig.resources.users.context import UserContext
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import counted, some_of

_BESIDE_ANOTHER = (
    "another operator runs this cluster, and only Kubernetes can tell which queues are left to it"
)
_ON_ATTACHING = "tokens are for a first attach; once an operator has the cluster, plan without --bootstrap"


def refusal_of(objects: ClusterObjects) -> list[InputProblem]:
    """Why admission would deny the BrokerCluster. Nothing else would then be applied."""
    assert objects.source
    review = judge(_only(objects, OVERRIDE), [objects.source], {}, Ledger(), datetime.now(UTC))
    return review.problems if review.denied else []


async def compare_with_brokers(running: RunningCluster, objects: ClusterObjects) -> Comparison:
    """`running` has observed the cluster, which admission accepts."""
    objects, problems = _admitted(running, _as_seen(running, objects))
    cluster, source = objects.specs.cluster, objects.object_set[objects.identity]
    plan = Plan(objects.identity, cluster.engine.name, is_external=True)
    problems += stalls(_only(objects, OVERRIDE), Ledger(), running.now, judged=())

    planned = await _plan_brokers(running, cluster, objects.overrides, plan)
    if planned.quotas and planned.quotas.values:
        await _plan_quotas(running, UserContext.of(objects.specs.cluster).quota_catalog, planned.quotas, plan)
    queues = QueueComparison(running, objects, plan, planned.queue_overrides or ())
    problems += await queues.compare()
    problems += await compare_users(running, objects, plan)

    stalled = (Finding("", f"{stall.reason}: {stall.message}") for stall in plan.stalls)
    problems += (source.problem(Severity.STALLS, finding) for finding in stalled)
    access = plan.access
    plan.changes = [*grouped(change for change in plan.changes if change.scope not in ACCESS), *access]
    plan.move_requests += move_requests(None, cluster, objects.specs.nodes, running.seen.pods)
    if cluster.spec.suspend and not plan.is_empty:
        plan.waits[Reason.SUSPENDED] = None
    found = f"{counted(len(running.seen.pods), 'broker')} and {counted(queues.existing, 'queue')}"
    alone = f", {queues.undeclared:,} of them in no policy" if queues.undeclared else ""
    plan.notes.append(f"the cluster {running.seen.topology.cluster_id} has {found}{alone}")
    if running.reservations and (plan.queues or plan.discards):
        plan.unknown.append(_BESIDE_ANOTHER)
    plan.notes += [_ON_ATTACHING] if plan.discards else []
    report = Comparison([plan], problems, edited={objects.identity: objects})
    if report.awaiting_layout():
        report.add_layout(plan, await running.layout(cluster))
    return report


def _only(objects: ClusterObjects, kind: str) -> ClusterObjects:
    return replace(objects, children=[child for child in objects.children if child.kind == kind])


def _as_seen(running: RunningCluster, objects: ClusterObjects) -> ClusterObjects:
    """With the brokers in its status, so that none is assumed."""
    source = objects.object_set[objects.identity]
    status = {"brokers": [{"name": name} for name in running.seen.pods]}
    source = replace(source, body={**source.body, "status": status})
    return replace(objects, object_set={**objects.object_set, objects.identity: source})


def _admitted(running: RunningCluster, objects: ClusterObjects) -> tuple[ClusterObjects, list[InputProblem]]:
    """Without the overrides that admission would deny. A cluster may have thousands of sound quotas."""
    cluster = objects.specs.cluster

    def is_sound_quota(override: Object) -> bool:
        spec = override.body["spec"]
        layer = read_override(override.identity.name, spec, cluster).layer
        return "client" in spec["target"] and not (
            layer.faults or layer.warnings or {"expiresAt", "expiresAfter"} & spec.keys()
        )

    overrides = [child for child in objects.children if child.kind == OVERRIDE and not is_sound_quota(child)]
    judged = [objects.object_set[objects.identity], *overrides]
    review = judge(replace(objects, children=overrides), judged, {}, Ledger(), running.now)
    if review.denied:
        objects = replace(
            objects, children=[obj for obj in objects.children if obj.identity not in review.denied]
        )
    return objects, review.problems


async def _plan_brokers(
    running: RunningCluster, cluster: Cluster, overrides: Sequence[Manifest], plan: Plan
) -> PassPlan:
    planned = unapproved = await running.plan_brokers(cluster, overrides)
    if planned.desired is None or planned.desired.faults:
        return planned  # `stalls` has named the fields
    # The brokers are not asked about a discard that has its token.
    if any(manifest.discard_annotation for manifest in (cluster.manifest, *overrides)):
        bare = replace(cluster, manifest=replace(cluster.manifest, annotations={}))
        unapproved = await running.plan_brokers(bare, [replace(each, annotations={}) for each in overrides])
    harmless = {(name, change.key) for _, name, change in unapproved.discards} - observed.held_slots(
        unapproved
    )
    changes = observed.broker_changes(cluster.catalog, planned, running.seen.reports, harmless)
    plan.changes += sorted(changes, key=lambda change: change.key)
    plan.changes += grouped(closing_changes(cluster, planned.desired, ()))

    plan.upgrades += planned_upgrades(cluster, running.seen.feature_levels or {}, planned.problems)

    held = list(_holds(observed.problems_in(planned)))
    tokens = {hold.proposal.token for _, hold in held}
    approved = [
        pair for pair in _holds(observed.problems_in(unapproved)) if pair[1].proposal.token not in tokens
    ]
    plan.changes += observed.discards(held, Scope.BROKER, approved=False)
    plan.changes += observed.discards(approved, Scope.BROKER, approved=True)
    for problem in planned.problems:
        if problem.reason in STALLING and not isinstance(problem, Hold):
            plan.stalls.append(Stall(problem.reason, problem.message, by_edit=True))
    uncounted = (problem for found in planned.override_problems.values() for problem in found)
    plan.unknown += (problem.message for problem in uncounted if not isinstance(problem, Hold))
    for name, why in running.silences().items():
        if name in planned.desired.brokers and planned.desired.brokers[name].values:
            plan.unknown.append(f"the keys of broker {name} were not compared, since {why}")
    return planned


def _holds(problems: Iterable[Problem]) -> Iterator[tuple[str, Hold]]:
    return (("", problem) for problem in problems if isinstance(problem, Hold))


async def _plan_quotas(
    running: RunningCluster, catalog: Catalog, declared: DeclaredQuotas, plan: Plan
) -> None:
    wanted: dict[str, dict[str, Value]] = {}
    for (client, key), value in declared.values.items():
        wanted.setdefault(client, {})[key] = value
    found = await running.quotas()
    if isinstance(found, str) and running.limit(Feature.QUOTAS):
        plan.stalls.append(Stall(Reason.UNSUPPORTED, f"quotas cannot be read: {found}", by_edit=True))
        return
    if isinstance(found, str):
        plan.unknown.append(f"quotas cannot be read: {found}")
        return
    for client, values in sorted(wanted.items()):
        quotas = plan_quotas(client, values, declared, QuotaEntry(), found.get(client), running.now)
        if quotas.change and (why := running.quota_limit(client)):
            message = f"{some_of(quotas.change)} of {client} cannot be set: {why}"
            plan.stalls.append(Stall(Reason.UNSUPPORTED, message, by_edit=True))
        else:
            plan.changes += observed.quota_changes(catalog, quotas)
