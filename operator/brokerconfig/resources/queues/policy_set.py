"""One cluster's policies, indexed by the queues that they target."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from brokerconfig.config.queue_overrides import QueueOverride
from brokerconfig.resources.claims import Claims
from brokerconfig.resources.grants import matches, prefix_of
from brokerconfig.resources.queues.policies import Policy


class PolicySet(Claims[Policy]):
    def __init__(self, policies: Iterable[Policy] = ()) -> None:
        super().__init__()
        self._alike: dict[str, tuple[str, ...]] = {}
        """The claimed names, by their collision key."""
        self._patterns: list[Policy] = []
        self._prefixes: list[tuple[str, Policy]] = []
        """Each pattern after the text before its first wildcard, which rules out most queues at once."""
        self.limited: dict[str, Policy] = {}
        """The named policies to which limits apply, by id."""
        self.overrides: Sequence[QueueOverride] | None = ()
        """Those that target queues, the strongest first. None while they are not known."""
        for policy in policies:
            self.put(policy.id, policy)

    def put(self, id: str, claim: Policy | None) -> None:
        before = self.get(id)
        super().put(id, claim)
        self.limited.pop(id, None)
        if claim and claim.limits and not claim.is_pattern:
            self.limited[id] = claim
        if before and before.is_pattern:
            self._patterns.remove(before)
        elif before:
            rest = [name for name in self._alike.pop(before.collision_key) if name in self.names]
            if rest:
                self._alike[before.collision_key] = tuple(rest)
        if claim and claim.is_pattern:
            self._patterns.append(claim)
            self._patterns.sort(key=_rank)
        elif claim and claim.subject not in (alike := self._alike.get(claim.collision_key, ())):
            self._alike[claim.collision_key] = (*alike, claim.subject)
        if (before and before.is_pattern) or (claim and claim.is_pattern):
            self._prefixes = [(prefix_of(p.subject), p) for p in self._patterns]

    @property
    def patterns(self) -> Sequence[Policy]:
        """The strongest first."""
        return self._patterns

    def patterns_for(self, queue: str) -> Sequence[Policy]:
        return [
            pattern
            for prefix, pattern in self._prefixes
            if queue.startswith(prefix) and matches(queue, pattern.subject)
        ]

    def patterns_on(self, queue: str, owner: Policy | None) -> Sequence[Policy]:
        """The patterns that may set this queue's keys. A tenant's pattern skips other namespaces' queues."""
        # An invalid policy owns nothing yet, but others must not change its queue.
        claims = [owner] if owner else [claim for claim in self.claimants(queue) if claim.is_granted]
        patterns = [
            pattern
            for pattern in self.patterns_for(queue)
            if not pattern.is_tenant or all(claim.namespace == pattern.namespace for claim in claims)
        ]
        if not (suspended := [claim for claim in claims if claim.suspended]):
            return patterns
        # A named policy's `suspend` stops the patterns too, but a tenant cannot switch off the cluster's own.
        stops_all = not all(claim.is_tenant for claim in suspended)
        return [
            replace(pattern, suspended=True) if stops_all or pattern.is_tenant else pattern
            for pattern in patterns
        ]

    def lookalikes(self, policy: Policy) -> Sequence[Policy]:
        """The policies whose queues' names collide with this one's."""
        names = (name for name in self._alike.get(policy.collision_key, ()) if name != policy.subject)
        return [other for name in names for other in self.claimants(name)]


def _rank(pattern: Policy) -> tuple[bool, int, str, str]:
    return pattern.is_tenant, -pattern.priority, pattern.id.partition("/")[2], pattern.id
