"""Holds a roll if the brokers could not keep a declared queue after restarting on the new keys."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.desired import Desired
from brokerconfig.members.draft import Draft
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.wording import some_of


def misfits(context: QueueContext, policies: Iterable[PolicyManifest]) -> Iterator[tuple[str, str]]:
    """Yields the id of each policy whose queue conflicts with `context.inherited`, with the reason."""
    # Most of a cluster's policies differ only in their queue's name.
    objections: dict[str, str | None] = {}
    for manifest in policies:
        running = manifest.status.get("replicas")
        settings = repr((running, {**manifest.spec, "queue": None}))
        if settings not in objections:
            policy = read_policy(manifest, context, Access.FULL)
            objections[settings] = context.objection(policy.values, policy.replicas or running)
        if objection := objections[settings]:
            yield manifest.id, objection


def roll_hold(draft: Draft, declared: Desired) -> Problem | None:
    """Why no broker may restart: a queue that the brokers hold now would not fit the declared keys."""
    cluster = draft.cluster
    rules, version = cluster.engine.queues, cluster.catalog.version
    # An engine whose brokers report their queues checks them with its own keys, by `QueueRules.constraints`.
    if rules.per_broker:
        return None
    checked = []
    for broker in draft.brokers:
        if not (broker.report and broker.differences):
            continue
        wanted = declared.brokers[broker.name]
        now, later = (
            rules.inherited(version, keys)
            for keys in (broker.report.effective, {**wanted.identity, **wanted.values})
        )
        if now == later or (now, later) in checked:
            continue
        checked.append((now, later))
        context = QueueContext.of(cluster, [other.wanted.node for other in draft.brokers])
        in_use = [policy for policy in draft.seen.policies if _has_queues(policy)]
        harmed = dict(misfits(replace(context, inherited=[later]), in_use))
        for id, _ in misfits(replace(context, inherited=[now]), in_use):
            harmed.pop(id, None)
        if harmed:
            reason = next(iter(harmed.values()))
            return Problem(
                Reason.INVALID_CONFIG, f"the new keys do not go with QueuePolicy {some_of(harmed)}: {reason}"
            )
    return None


def _has_queues(policy: PolicyManifest) -> bool:
    status = policy.status
    return bool(
        status.get("matchedQueues") or (status.get("partitions") and status.get("owner") == policy.id)
    )
