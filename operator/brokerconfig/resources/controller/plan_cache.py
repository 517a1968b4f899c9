"""Remembers the queues whose last plan was empty.

A sweep still reads each of these queues, but plans one again only if an input of its plan has changed.
"""

from collections.abc import Iterable

from brokerconfig.engines.queues import Queue
from brokerconfig.resources.queues.plan import Found, QueuePlan
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.queue_store import QueueLedgerStore


class PlanCache:
    def __init__(self, policy_set: PolicySet, store: QueueLedgerStore) -> None:
        self._policy_set = policy_set
        self._store = store
        self._inputs: dict[str, tuple[object, ...]] = {}

    def reset(self) -> None:
        """Call after a change that affects every queue."""
        self._inputs.clear()

    def still_holds(self, name: str, found: Found) -> bool:
        if name in self._inputs and self._inputs[name] != self._inputs_of(name, found):
            del self._inputs[name]
        return name in self._inputs

    def note(self, plan: QueuePlan) -> None:
        """Call once the plan's statuses have been written."""
        needs_more = (
            plan.change
            or plan.problems
            or plan.left_behind
            or plan.finalizers
            or plan.moving
            or plan.awaiting
        )
        is_recorded = plan.entry == self._store.entries.get(plan.name)
        if isinstance(plan.found, Queue) and plan.in_force and is_recorded and not needs_more:
            self._inputs[plan.name] = self._inputs_of(plan.name, plan.found)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._inputs.pop(name, None)

    def _inputs_of(self, name: str, found: Found) -> tuple[object, ...]:
        policies = (*self._policy_set.claimants(name), *self._policy_set.patterns_for(name))
        return found, self._store.entries.get(name), *policies
