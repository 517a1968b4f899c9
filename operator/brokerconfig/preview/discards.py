"""What a change of policies would let the brokers delete, by the reconciler's own rules."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from brokerconfig.catalog.findings import Finding
from brokerconfig.discards.proposals import Proposal
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.nodes import Values
from brokerconfig.plans.model import Change, DiscardHold, Scope
from brokerconfig.plans.queues import as_discard
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.queues import discards, running
from brokerconfig.resources.queues.context import QueueContext, passed_on
from brokerconfig.resources.queues.globs import matches
from brokerconfig.resources.queues.merging import Merged, merge, source_of
from brokerconfig.resources.queues.ownership import handed_to
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.settings import plan_settings
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.queue_ledger import QueueEntry, QueueSetting, Shape


def queue_discards(
    before: ClusterObjects, after: ClusterObjects, ledger: Ledger, now: datetime
) -> Iterator[Change]:
    """A pattern's own glob stands for the queues that only patterns reach."""
    cluster = after.cluster
    specs = [
        {policy.id: (policy.subject, policy.spec) for policy in side.policies} for side in (before, after)
    ]
    edited = {
        found[0]
        for side, other in (specs, specs[::-1])
        for id, found in side.items()
        if other.get(id) != found
    }
    if cluster is None or not edited:
        return
    context = QueueContext.of(cluster, after.specs.nodes)
    variants = passed_on(cluster, after.specs.resolve(ledger, now))
    old, new = before.policy_set(context), after.policy_set(context)
    adopting: dict[str, frozenset[str]] = {}
    for manifest in before.policies:
        state, was, becomes = running.of(manifest), old.get(manifest.id), new.get(manifest.id)
        if state.values and was and becomes:
            old.put(manifest.id, state.instead_of(was, becomes))
            adopting[manifest.id] = state.adopting
    globs = {pattern.subject for pattern in (*old.patterns, *new.patterns)}
    edited_globs = globs & edited

    for name in sorted({*old.names, *globs}):
        scope = Scope.PATTERN if name in globs else Scope.QUEUE
        if variants and (name in edited or any(matches(name, glob) for glob in edited_globs)):
            for proposal, loss, change in _losses(context, old, new, name, variants, adopting):
                reporter = f"brokercluster/{cluster.name}", cluster.manifest.discard_annotation
                if policy := new.get(proposal.reporter):
                    reporter = f"queuepolicy/{policy.id.partition('/')[2]}", policy.discard_annotation
                hold = DiscardHold.of([proposal], *reporter)
                yield as_discard(context, scope, name, loss, change.before, change.after, hold)


def _losses(
    context: QueueContext,
    old: PolicySet,
    new: PolicySet,
    name: str,
    variants: list[Values],
    adopting: Mapping[str, frozenset[str]],
) -> Iterator[tuple[Proposal, Finding, Transition]]:
    owner = choose_owner(old.claimants(name), "")
    ran = _merged(context, old, name, owner, QueueEntry())
    settings = {
        key: QueueSetting(source_of(ran.sources[key]), value, seen=True) for key, value in ran.values.items()
    }
    for policy in ran.in_force:
        for key in adopting.get(policy.id, ()):
            settings[key] = QueueSetting(source_of(policy), ran.values.get(key, ""), seen=False)
    entry = QueueEntry(owner.id, settings, Shape()) if owner else QueueEntry("", settings)

    heir = choose_owner(new.claimants(name), entry.owner)
    if owner and owner.deletes and not new.claimants(name):
        return
    entry = handed_to(heir, entry)
    merged = _merged(context, new, name, heir, entry)
    queue = discards.QueueState(name, ran.values, variants[0], entry)
    target = plan_settings(context, merged, entry.settings, ran.values).target
    change = discards.transition(context, queue, target, variants)
    for proposal in discards.proposals_for(context, new, queue, merged, change):
        for finding in context.rules.discards(change.before, change.after):
            if proposal.keys.intersection(finding.keys):
                yield proposal, finding, change


def _merged(
    context: QueueContext, policy_set: PolicySet, name: str, owner: Policy | None, entry: QueueEntry
) -> Merged:
    policies = [*filter(None, [owner]), *policy_set.patterns_on(name, owner)]
    return merge(context, name, policies, entry.settings, owner.replicas if owner else None)
