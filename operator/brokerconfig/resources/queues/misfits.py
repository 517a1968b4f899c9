"""Finds the declared queues that brokers with some configuration could not keep."""

from collections.abc import Iterable, Iterator

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.policies import read_policy


def misfits(context: QueueContext, policies: Iterable[PolicyManifest]) -> Iterator[tuple[str, Finding]]:
    """Yields the id of each policy whose queue conflicts with `context.inherited`, with the reason."""
    # Most of a cluster's policies differ only in their queue's name.
    objections: dict[str, Finding | None] = {}
    for manifest in policies:
        running = manifest.status.get("replicas")
        settings = repr((running, {**manifest.spec, "queue": None}))
        if settings not in objections:
            policy = read_policy(manifest, context, Access.FULL)
            objections[settings] = context.objection(policy.values, policy.replicas or running)
        if objection := objections[settings]:
            yield manifest.id, objection
