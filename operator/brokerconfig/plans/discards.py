"""What a change of policies would let the brokers delete from one queue."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from brokerconfig.catalog.values import show
from brokerconfig.config.clusters import Cluster
from brokerconfig.discards.proposals import Proposal
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.nodes import Values
from brokerconfig.plans.model import Change, ChangeKind, Scope
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.controller.drift import RepairCounter
from brokerconfig.resources.queues import discards
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry, QueueSetting, Shape
from brokerconfig.resources.queues.merging import Merged, merge, plan_settings, source_of
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.resources.queues.policy_set import PolicySet

_UNKNOWN = "(what the brokers have)"


def with_builtin_defaults(cluster: Cluster, inherited: Sequence[Values]) -> list[Values]:
    """An external cluster's own files are unknown, and a limit deletes nothing without a cleanup policy."""
    builtin = cluster.engine.queues.inherited(cluster.catalog.version, {}) if cluster.is_external else {}
    return [{**builtin, **variant} for variant in inherited]


def predict_discards(
    context: QueueContext,
    old: PolicySet,
    new: PolicySet,
    name: str,
    inherited: Sequence[Values],
    adopting: Mapping[str, Collection[str]],
) -> dict[Proposal, list[Change]]:
    """Takes the reconciler's steps from `merge` to `proposals_for`, on a queue that runs the `old` policies.

    A pattern's glob, as the `name`, stands for the queues that only patterns reach. `adopting` has the keys
    that each policy has yet to take over.
    """

    def merged_by(policy_set: PolicySet, owner: Policy | None, entry: QueueEntry) -> Merged:
        policies = [*filter(None, [owner]), *policy_set.patterns_on(name, owner)]
        return merge(context, name, policies, entry.settings, owner.replicas if owner else None)

    owner = choose_owner(old.claimants(name), "")
    if owner and owner.deletes and not new.claimants(name):
        return {}
    ran = merged_by(old, owner, QueueEntry())
    settings = {
        key: QueueSetting(source_of(ran.sources[key]), value, seen=True) for key, value in ran.values.items()
    }
    for policy in ran.in_force:
        for key in adopting.get(policy.id, ()):
            settings[key] = QueueSetting(source_of(policy), ran.values.get(key, ""), seen=False)
    entry = QueueEntry(owner.id, settings, Shape()) if owner else QueueEntry("", settings)

    heir = choose_owner(new.claimants(name), entry.owner)
    queue = discards.QueueState(name, ran.values, inherited[0], entry.handed_to(heir.id if heir else ""))
    merged = merged_by(new, heir, queue.entry)
    target = plan_settings(context, merged, queue.entry.settings, queue.own, RepairCounter()).target
    change = discards.transition(context, queue, target, inherited)
    is_glob = any(pattern.subject == name for pattern in (*old.patterns, *new.patterns))
    scope = Scope.PATTERN if is_glob else Scope.QUEUE
    return {
        proposal: as_changes(context, scope, queue, target, change, proposal)
        for proposal in discards.proposals_for(context, new, queue, merged, change)
    }


def as_changes(
    context: QueueContext,
    scope: Scope,
    queue: discards.QueueState,
    target: Values,
    change: Transition,
    proposal: Proposal,
) -> list[Change]:
    def as_change(key: str, detail: str) -> Change:
        values = change.before.get(key), change.after.get(key), context.catalog.unit_of(key)
        if context.is_external and not (key in queue.own and key in target):
            old, new = (show(own[key], values[2]) if key in own else _UNKNOWN for own in (queue.own, target))
            detail = f"{key} {old} -> {new}, if that keeps less"
        return Change(ChangeKind.DISCARD, scope, (queue.name,), key, *values, detail=detail)

    losses = context.rules.discards(change.before, change.after)
    return [as_change(loss.keys[0], loss.message) for loss in losses if proposal.keys.intersection(loss.keys)]


def with_unknown_token(loss: Change) -> Change:
    """For a resumed or drifted policy. Only the ledger tells an edit from drift, whose tokens differ."""
    return replace(loss, hold=loss.hold and replace(loss.hold, tokens=(), approved=False, protects="all"))
