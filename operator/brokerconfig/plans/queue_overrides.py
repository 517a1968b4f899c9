"""What an edit of BrokerOverrides will do to queues, as far as their policies tell what they run."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from brokerconfig.catalog.values import same
from brokerconfig.config.desired import Desired
from brokerconfig.config.queue_overrides import QueueOverride, overridden_queues, queue_overrides
from brokerconfig.engines.queues import Queue
from brokerconfig.plans.discards import as_changes, with_builtin_defaults
from brokerconfig.plans.dry_run import Specs
from brokerconfig.plans.model import Change, ChangeKind, DiscardHold, Plan, Scope, Stall
from brokerconfig.plans.queues import policies_in_force
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.queues import discards
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.merging import Merged, merge
from brokerconfig.resources.queues.overlay import Overlay
from brokerconfig.resources.queues.policy_set import PolicySet


def plan_queue_overrides(plan: Plan, specs: Specs, before: Desired, after: Desired, now: datetime) -> None:
    old, new = queue_overrides(before, now), queue_overrides(after, now)
    edited = (found for found in (*old, *new) if (found in old) != (found in new))
    if not (queues := set(overridden_queues(edited))):
        return
    cluster, context = specs.cluster, specs.queue_context(after)
    inherited = with_builtin_defaults(cluster, context.inherited or [{}])
    context = replace(context, inherited=inherited, discard_annotation=cluster.manifest.discard_annotation)
    reaching = [policy for policy in specs.policies if policy.is_pattern or policy.subject in queues]
    policies = policies_in_force(context, reaching)
    policies.overrides = new
    for queue in sorted(queues):
        changes, overlay = _on_queue(context, cluster.name, policies, old, queue)
        plan.changes += changes
        plan.stalls += (
            Stall(problem.reason, f"{id}: {problem.message}", True) for id, problem in overlay.problems
        )


def _on_queue(
    context: QueueContext, cluster: str, policies: PolicySet, old: Sequence[QueueOverride], name: str
) -> tuple[list[Change], Overlay]:
    """From the `old` overrides to those of `policies`."""
    owner = choose_owner(policies.claimants(name), "")
    replicas, inherited = owner.replicas if owner else None, context.inherited

    def merged() -> Merged:
        return merge(
            context, name, [*filter(None, [owner]), *policies.patterns_on(name, owner)], {}, replicas
        )

    queue, ran = Queue(1, (), merged().values, inherited[0]), Overlay(old)
    ran.choose(context, name, queue, merged(), replicas)
    running = replace(queue, own={**queue.own, **ran.values})
    records = ran.records(queue, running.own, ()) or {}
    overlay = Overlay(policies.overrides, {key: found._replace(seen=True) for key, found in records.items()})
    overlay.choose(context, name, running, after := merged(), replicas)

    target = {**queue.own, **overlay.values}
    changes = [
        Change(ChangeKind.LIVE, Scope.QUEUE, (name,), key, was, new, context.catalog.unit_of(key))
        for key in sorted(overlay.keys)
        if not same(was := running.own.get(key), new := target.get(key))
    ]
    state = discards.QueueState(name, running.own, inherited[0], QueueEntry(), overlay)
    transition = discards.transition(context, state, target, inherited)
    for proposal in discards.proposals_for(context, policies, state, after, transition):
        reporter = discards.reporter_of(policies, proposal)
        hold = DiscardHold.of(
            [proposal], *reporter or (f"brokercluster/{cluster}", context.discard_annotation)
        )
        losses = as_changes(context, Scope.QUEUE, state, target, transition, proposal)
        changes += (replace(loss, hold=hold) for loss in losses)
    return changes, overlay
