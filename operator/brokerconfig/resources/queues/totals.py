"""What each namespace's queues take of its limits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from brokerconfig.resources.queues.ledger import Charge, QueueEntry
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.resources.queues.policy_set import PolicySet


class Total(NamedTuple):
    queues: int = 0
    partitions: int = 0
    size: int = 0
    unbounded: str = ""
    """One of the queues that have no limit by size, and so are not in `size`."""
    is_known: bool = True
    """False while some queue from before the limits, or before the ledger was lost, is still to be read."""


@dataclass(slots=True)
class _Account:
    queues: int = 0
    partitions: int = 0
    size: int = 0
    unbounded: dict[str, None] = field(default_factory=dict)
    uncounted: set[str] = field(default_factory=set)


class Totals:
    """Made from the ledger for one batch. Each plan is posted, so that the next one cannot take its room."""

    def __init__(self, entries: Mapping[str, QueueEntry], limited: Iterable[Policy] = ()) -> None:
        """`limited` has the named policies to which limits apply."""
        self._charges: dict[str, Charge] = {}
        self._totals: dict[str, _Account] = {}
        self.has_released = False
        for name, entry in entries.items():
            if entry.charge:
                self.post(name, entry.charge)
        for policy in limited:
            entry = entries.get(policy.subject, QueueEntry())
            if entry.charge is None and not policy.deleting and is_established(policy, entry):
                self._account(policy.namespace).uncounted.add(policy.subject)

    def in_order(self, names: Iterable[str], policies: PolicySet) -> list[str]:
        """First the queues that count already, then the others by the age of their policies."""
        counting = self._charges.keys() | {
            name for found in self._totals.values() for name in found.uncounted
        }

        def rank(name: str) -> tuple[bool, str, str]:
            return (
                name not in counting,
                min((found.created for found in policies.claimants(name)), default=""),
                name,
            )

        return sorted(names, key=rank)

    def post(self, name: str, charge: Charge | None) -> None:
        if before := self._charges.pop(name, None):
            self._add(name, before, -1)
            self.has_released |= charge is None or before.exceeds(charge)
        if charge:
            self._charges[name] = charge
            self._add(name, charge, 1)
            self._account(charge.namespace).uncounted.discard(name)

    def besides(self, namespace: str, name: str) -> Total:
        """What the namespace's other queues take."""
        account, own = self._account(namespace), self._charges.get(name)
        if own is None or own.namespace != namespace:
            own = Charge(namespace, 0, 0)
        return Total(
            account.queues - bool(own.partitions),
            account.partitions - own.partitions,
            account.size - (own.size or 0),
            next((other for other in account.unbounded if other != name), ""),
            account.uncounted <= {name},
        )

    def _account(self, namespace: str) -> _Account:
        if namespace not in self._totals:
            self._totals[namespace] = _Account()
        return self._totals[namespace]

    def _add(self, name: str, charge: Charge, sign: int) -> None:
        account = self._account(charge.namespace)
        account.queues += sign * bool(charge.partitions)
        account.partitions += sign * charge.partitions
        account.size += sign * (charge.size or 0)
        account.unbounded.pop(name, None)
        if sign > 0 and charge.size is None:
            account.unbounded[name] = None


def is_established(policy: Policy, stored: QueueEntry) -> bool:
    """Whether its namespace has had the queue. The policy's status counts only once the ledger is lost."""
    if stored.charge and stored.charge.partitions and stored.charge.namespace == policy.namespace:
        return True
    return (stored.owner == policy.id and stored.shape is not None) if stored.owner else bool(policy.had)
