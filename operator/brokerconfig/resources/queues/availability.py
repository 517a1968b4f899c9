"""Finds the queues that need every replica for writes, and so hold up every roll."""

from collections.abc import Sequence

from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.nodes import Values
from brokerconfig.resources.queues.context import QueueContext


def interruption(
    context: QueueContext, values: Values, replicas: int | None, inherited: Sequence[Values] = ()
) -> Finding | None:
    """Why such a queue can never spare a broker. By default the queue inherits `context.inherited`."""
    # A single broker restarts regardless of its queues.
    if context.rules.most_replicas(context.nodes) == 1:
        return None
    variants = inherited or context.inherited or [{}]
    findings = (context.rules.interruption({**variant, **values}, replicas) for variant in variants)
    return next(filter(None, findings), None)
