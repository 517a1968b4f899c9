"""What a change of policies would let the brokers delete, by the reconciler's own rules."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from brokerconfig.config.desired import resolve
from brokerconfig.discards.holds import forewarning
from brokerconfig.discards.proposals import Proposal
from brokerconfig.engines.nodes import Values
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.preview.queues import policy_set_of
from brokerconfig.resources.queues import discards, running
from brokerconfig.resources.queues.context import QueueContext, passed_on
from brokerconfig.resources.queues.globs import matches
from brokerconfig.resources.queues.merging import Merged, merge, source_of
from brokerconfig.resources.queues.ownership import choose_owner, handed_to
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.settings import plan_settings
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.queue_ledger import QueueEntry, QueueSetting, Shape
from brokerconfig.wording import some_of


def queue_discards(
    before: ClusterObjects, after: ClusterObjects, ledger: Ledger, now: datetime
) -> Iterator[str]:
    """A pattern's own glob stands for the queues that only patterns reach."""
    cluster = after.cluster
    specs = [
        {policy.id: (policy.subject, policy.spec) for policy in cluster_objects.policies}
        for cluster_objects in (before, after)
    ]
    edited = {
        found[0]
        for side, other in (specs, specs[::-1])
        for id, found in side.items()
        if other.get(id) != found
    }
    if cluster is None or not edited:
        return
    context = QueueContext.of(cluster, after.stateful_sets.nodes(cluster))
    variants = passed_on(cluster, resolve(cluster, after.overrides, context.nodes, ledger, now))
    old, new = policy_set_of(before, context), policy_set_of(after, context)
    adopting: dict[str, frozenset[str]] = {}
    for manifest in before.policies:
        state, was, becomes = running.of(manifest), old.get(manifest.id), new.get(manifest.id)
        if state.values and was and becomes:
            old.put(manifest.id, state.instead_of(was, becomes))
            adopting[manifest.id] = state.adopting
    globs = {pattern.subject for pattern in (*old.patterns, *new.patterns)}
    edited_globs = globs & edited

    places: dict[tuple[str, str], list[str]] = {}
    for name in sorted({*old.queues, *globs}):
        if variants and (name in edited or any(matches(name, glob) for glob in edited_globs)):
            for proposal, line in _losses(context, old, new, name, variants, adopting):
                policy = new.get(proposal.reporter)
                resource = (
                    f"queuepolicy/{policy.id.partition('/')[2]}"
                    if policy
                    else f"brokercluster/{cluster.name}"
                )
                given = cluster.manifest.discard_annotation
                held = forewarning([proposal], resource, policy.discard_annotation if policy else given)
                where = f"queues matching {name}" if name in globs else f"queue {name}"
                places.setdefault((line, held), []).append(where)
    yield from (f"{line} ({some_of(queues, 3)}); {held}" for (line, held), queues in places.items())


def _losses(
    context: QueueContext,
    old: PolicySet,
    new: PolicySet,
    name: str,
    variants: list[Values],
    adopting: Mapping[str, frozenset[str]],
) -> Iterator[tuple[Proposal, str]]:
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
                yield proposal, finding.message


def _merged(
    context: QueueContext, policy_set: PolicySet, name: str, owner: Policy | None, entry: QueueEntry
) -> Merged:
    policies = [*filter(None, [owner]), *policy_set.patterns_on(name, owner)]
    return merge(context, name, policies, entry.settings, owner.replicas if owner else None)
