"""One cluster's policies, indexed by the queues that they target."""

from collections.abc import Collection, Sequence

from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.globs import matches
from brokerconfig.resources.queues.policies import Policy


class PolicySet:
    def __init__(self) -> None:
        self._policies: dict[str, Policy] = {}
        self._claims: dict[str, list[Policy]] = {}
        self._names: dict[str, tuple[str, ...]] = {}
        """The claimed names, by their collision key."""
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
                if rest := [name for name in self._names.pop(before.collision_key) if name != before.subject]:
                    self._names[before.collision_key] = tuple(rest)
        if policy is None:
            return
        self._policies[id] = policy
        if policy.is_pattern:
            self._patterns.append(policy)
            self._patterns.sort(key=_rank)
        else:
            if policy.subject not in self._claims:
                self._names[policy.collision_key] = (
                    *self._names.get(policy.collision_key, ()),
                    policy.subject,
                )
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
        return [pattern for pattern in self._patterns if matches(queue, pattern.subject)]

    def patterns_on(self, queue: str, owner: Policy | None) -> Sequence[Policy]:
        """The patterns that may set this queue's keys. A tenant's pattern skips other namespaces' queues."""
        # An invalid policy owns nothing yet, but others must not change its queue.
        claims = (
            [owner]
            if owner
            else [claim for claim in self.claimants(queue) if claim.access is not Access.NONE]
        )
        return [
            pattern
            for pattern in self.patterns_for(queue)
            if not pattern.is_tenant or all(claim.namespace == pattern.namespace for claim in claims)
        ]

    def lookalikes(self, policy: Policy) -> Sequence[Policy]:
        """The policies whose queues' names collide with this one's."""
        names = (name for name in self._names.get(policy.collision_key, ()) if name != policy.subject)
        return [other for name in names for other in self._claims[name]]


def _rank(pattern: Policy) -> tuple[bool, int, str, str]:
    return pattern.is_tenant, -pattern.priority, pattern.id.partition("/")[2], pattern.id
