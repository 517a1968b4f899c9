"""Queues that another operator manages. They are never changed, whatever our policies say."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.other_operators import Reservations
from brokerconfig.engines.queues import Queue
from brokerconfig.resources.grants import matches
from brokerconfig.resources.queues.context import QueueContext


@dataclass(frozen=True, slots=True, kw_only=True)
class Reserved(Problem):
    """Stands in for what was read of such a queue."""

    found: Queue | Problem | None


def marked(
    reservations: Reservations, claimants: Mapping[str, str], name: str, found: Queue | Problem | None
) -> Queue | Problem | None:
    found = found.found if isinstance(found, Reserved) else found
    if name not in claimants:
        return found
    return Reserved(Reason.CONFLICT, reservations.conflict(name, claimants[name]), found=found)


def obstacle(context: QueueContext, name: str, doubt: Problem | None) -> Problem | None:
    """What keeps a queue from being changed while the other operator's claims are in doubt."""
    if doubt is None:
        return None
    is_vouched_for = any(matches(name, glob) for glob in context.assumed_unmanaged)
    # A passing failure is waited out, since the answer will soon be known.
    if is_vouched_for and doubt.reason is not Reason.APPLYING:
        return None
    return replace(doubt, message=f"nothing is written: {doubt.message}")
