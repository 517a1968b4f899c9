"""The limit on the queues that policies own in one cluster."""

from collections import defaultdict
from collections.abc import Mapping

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.policies import Policy

MOST_QUEUES = 50_000
# A namespace may always have this many, so that another cannot shut it out by filling the cluster.
_ASSURED = 1_000


class Capacity:
    """Made from the ledger for one batch, of at most `more` queues."""

    def __init__(self, entries: Mapping[str, QueueEntry], more: int) -> None:
        self._owned = defaultdict[str, set[str]](set)
        """By namespace. Only counted near the limit."""
        for name, entry in entries.items() if len(entries) + more > MOST_QUEUES else ():
            if entry.owner:
                self._owned[entry.owner.partition("/")[0]].add(name)

    def take(self, policy: Policy) -> Problem | None:
        """Counts the queue of a new owner, or says why there is no room."""
        own = self._owned[policy.namespace]
        is_full = len(own) >= _ASSURED and sum(map(len, self._owned.values())) >= MOST_QUEUES
        if policy.subject in own or not is_full:
            own.add(policy.subject)
            return None
        message = (
            f"the cluster has reached its limit of {MOST_QUEUES:,} queues with a QueuePolicy; delete another "
            "policy, or use a pattern in place of many"
        )
        return Problem(Reason.DOES_NOT_FIT, message)
