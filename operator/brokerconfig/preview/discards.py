"""What a change of policies would let the brokers delete, on each of a cluster's queues."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from brokerconfig.plans.discards import predict_discards, with_builtin_defaults, with_unknown_token
from brokerconfig.plans.model import Change, DiscardHold
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.resources.grants import matches
from brokerconfig.resources.queues import running
from brokerconfig.resources.queues.context import QueueContext, passed_on
from brokerconfig.resources.queues.discards import reporter_of
from brokerconfig.state.ledger import Ledger


def queue_discards(
    before: ClusterObjects, after: ClusterObjects, ledger: Ledger, now: datetime
) -> Iterator[Change]:
    cluster = after.cluster
    old_specs, new_specs = ({policy.id: policy.spec for policy in side.policies} for side in (before, after))
    edited = {
        policy.subject
        for policy in (*before.policies, *after.policies)
        if old_specs.get(policy.id) != new_specs.get(policy.id)
    }
    if cluster is None or not edited:
        return
    context = QueueContext.of(cluster, after.specs.nodes)
    variants = with_builtin_defaults(cluster, passed_on(cluster, after.specs.resolve(ledger, now)))
    globs = {policy.subject for policy in (*before.policies, *after.policies) if policy.is_pattern}
    edited_globs = globs & edited

    def is_reached(name: str) -> bool:
        return name in edited or any(matches(name, glob) for glob in edited_globs)

    old, new = (
        side.policy_set(
            context, (found for found in side.policies if found.subject in globs or is_reached(found.subject))
        )
        for side in (before, after)
    )
    adopting: dict[str, frozenset[str]] = {}
    in_doubt = set[str]()
    for manifest in before.policies:
        was, becomes = old.get(manifest.id), new.get(manifest.id)
        if was and becomes and ((state := running.of(manifest)).values or was.suspended):
            old.put(manifest.id, state.instead_of(was, becomes))
            adopting[manifest.id] = state.adopting
            in_doubt.update([manifest.id] if was.suspended or state.is_drifted else ())

    for name in sorted({*old.names, *globs}):
        if variants and is_reached(name):
            for proposal, losses in predict_discards(context, old, new, name, variants, adopting).items():
                of_cluster = f"brokercluster/{cluster.name}", cluster.manifest.discard_annotation
                hold = DiscardHold.of([proposal], *reporter_of(new, proposal) or of_cluster)
                held = (replace(loss, hold=hold) for loss in losses)
                yield from map(with_unknown_token, held) if proposal.reporter in in_doubt else held
