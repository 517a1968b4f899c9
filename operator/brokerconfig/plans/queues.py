"""What an edit of a QueuePolicy will do, judged from the policy alone so that a review stays cheap."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.values import Value, same
from brokerconfig.config.desired import Desired
from brokerconfig.engines.nodes import Values
from brokerconfig.plans.discards import predict_discards, with_unknown_token
from brokerconfig.plans.dry_run import Specs
from brokerconfig.plans.model import Change, ChangeKind, ChangeReason, DiscardHold, Scope
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.policies import Policy, read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.running import Running
from brokerconfig.resources.queues.stalls import predict_stall


def policy_changes(
    context: QueueContext, declared: Policy | None, after: Policy, inherited: Values, running: Running
) -> Iterator[Change]:
    """`declared` is the policy before the edit."""
    before = running.instead_of(declared, after) if declared and running.has_queue else None
    scope, targets = Scope.PATTERN if after.is_pattern else Scope.QUEUE, (after.subject,)

    def change(key: str, was: Value | None, new: Value | None, kind: ChangeKind = ChangeKind.LIVE) -> Change:
        return Change(kind, scope, targets, key, was, new, context.catalog.unit_of(key))

    losses = _discards(context, before, after, inherited, running.adopting)
    if running.is_drifted or (declared and declared.suspended):
        losses = list(map(with_unknown_token, losses))
    is_new = before is None and not after.is_pattern
    if is_new:
        yield Change(ChangeKind.CREATE, scope, targets, hold=losses[0].hold if losses else None)
    if before and before.subject != after.subject:
        yield change("match", before.subject, after.subject)
    if before and before.priority != after.priority:
        yield change("priority", before.priority, after.priority)

    old, at_start = before.values if before else {}, context.restart_defaults(after.subject)
    # If a tenant's queue turns out to need a restart, its policy stalls instead.
    for key, default in () if after.is_tenant else sorted(at_start.items()):
        was, new = (values.get(key, inherited.get(key, default)) for values in (old, after.values))
        if not same(was, new):
            is_free = before is None and context.is_set_by_creation(key)
            reason = ChangeReason.IF_QUEUE_EXISTS if is_free else ChangeReason.EDIT
            yield replace(change(key, was, new, ChangeKind.RESTART), reason=reason)
    if is_new:
        return
    reverted = _reverted(declared, before, after, inherited) if declared and before else []
    yield from (Change(ChangeKind.NONE, scope, targets, key, hidden=True) for key in reverted)
    for key in sorted({*old, *after.values} - {*at_start, *reverted}):
        if not same(old.get(key), after.values.get(key)):
            yield change(key, old.get(key), after.values.get(key))
    if before and after.partitions and after.partitions != before.partitions:
        yield change("partitions", before.partitions, after.partitions)
    if before and after.replicas and after.replicas != before.replicas:
        how = "copied under a throttle" if context.rules.reassignment else "only while it is empty"
        is_more = after.replicas > (before.replicas or 0)
        yield replace(change("replicas", before.replicas, after.replicas), detail=how if is_more else "")
    yield from losses


def stalled_roll(specs: Specs, desired: Desired | None) -> str | None:
    """Why a roll of the cluster would stall with WouldInterrupt, as far as its policies tell."""
    if specs.cluster.spec.rollout.when_unsafe == "Proceed":
        return None
    context = specs.queue_context(desired)
    return predict_stall(context, policies_in_force(context, specs.policies), specs.policies)


def policies_in_force(context: QueueContext, manifests: Sequence[PolicyManifest]) -> PolicySet:
    policy_set = PolicySet()
    for manifest in manifests:
        # No namespace's labels are read for this, so a status must show that a tenant has access.
        access = context.tenants.access(manifest, None)
        if access is Access.UNKNOWN and (manifest.is_pattern or manifest.owns_queue):
            access = Access.FULL
        policy_set.put(manifest.id, read_policy(manifest, context, access))
    return policy_set


def _reverted(declared: Policy, before: Policy, after: Policy, inherited: Values) -> list[str]:
    """The keys whose declared value never ran, and that the edit sets back to the running value."""
    runs, wanted = {**inherited, **before.values}, {**inherited, **after.values}
    return [
        key
        for key in sorted({*declared.values, *before.values})
        if not same(declared.values.get(key), before.values.get(key)) and same(runs.get(key), wanted.get(key))
    ]


def _discards(
    context: QueueContext, before: Policy | None, after: Policy, inherited: Values, adopting: Collection[str]
) -> list[Change]:
    """All under one hold, since this policy's annotation must have every token."""
    # The queues that a pattern newly reaches have had none of its keys.
    governed = [before] if before and before.subject == after.subject else []
    has = {**inherited, **(governed[0].values if governed else {})}
    # This spares most reviews the prediction.
    if not any(context.rules.discards(has, {**inherited, **after.values})):
        return []
    # A queue keeps its keys whatever has stalled its policy.
    old = PolicySet(
        replace(policy, deletes=False, replicas=None, faults=(), forbidden=(), ungranted=())
        for policy in governed
    )
    new = PolicySet([after])
    losses = predict_discards(context, old, new, after.subject, [inherited], {after.id: adopting})
    hold = DiscardHold.of(list(losses), "this QueuePolicy", after.discard_annotation)
    return list(dict.fromkeys(replace(loss, hold=hold) for found in losses.values() for loss in found))
