"""One cluster's policies, found by the queues that they reach."""

from collections.abc import Collection, Sequence

from brokerconfig.planning.queues.globs import matches
from brokerconfig.planning.queues.policies import Policy


class Roster:
    def __init__(self) -> None:
        self._policies: dict[str, Policy] = {}
        self._claims: dict[str, list[Policy]] = {}
        self._patterns: list[Policy] = []

    def get(self, id: str) -> Policy | None:
        return self._policies.get(id)

    def put(self, id: str, policy: Policy | None) -> None:
        before = self._policies.pop(id, None)
        if before and before.is_pattern:
            self._patterns.remove(before)
        elif before:
            self._claims[before.subject].remove(before)
            if not self._claims[before.subject]:
                del self._claims[before.subject]
        if policy is None:
            return
        self._policies[id] = policy
        if policy.is_pattern:
            self._patterns.append(policy)
            self._patterns.sort(key=_rank)
        else:
            self._claims.setdefault(policy.subject, []).append(policy)

    @property
    def queues(self) -> Collection[str]:
        return self._claims.keys()

    @property
    def patterns(self) -> Sequence[Policy]:
        """The strongest first."""
        return self._patterns

    def claimants(self, queue: str) -> Sequence[Policy]:
        return tuple(self._claims.get(queue, ()))

    def patterns_for(self, queue: str) -> Sequence[Policy]:
        return [one for one in self._patterns if matches(queue, one.subject)]


def _rank(pattern: Policy) -> tuple[int, str, str]:
    return -pattern.priority, pattern.id.partition("/")[2], pattern.id
