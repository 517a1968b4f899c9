"""If the brokers refuse an override's live value, only that override stalls."""

from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.api.cluster import BrokerState, BrokerStatus
from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.config.desired import Desired


def refused_slots(problems: Sequence[Problem], desired: Desired | None) -> frozenset[Slot]:
    refusals = (problem for problem in problems if problem.reason is Reason.REJECTED or problem.contained)
    return frozenset(
        slot
        for refusal in refusals
        if desired and refusal.slots and _is_due_to_overrides(refusal.slots, desired)
        for slot in (*refusal.slots, *waiting_for(refusal.slots, desired))
    )


def cluster_problems(problems: Sequence[Problem], refused: frozenset[Slot]) -> list[Problem]:
    """The problems without the refusals, and without the work that waits only for those."""
    return [
        replace(problem, slots=problem.slots - refused) if problem.slots else problem
        for problem in problems
        if not (problem.slots and problem.slots <= refused)
    ]


def broker_status(status: BrokerStatus, refused: frozenset[Slot]) -> BrokerStatus:
    pending = [key for key in status.pending_keys if (status.name, key) not in refused]
    if pending == status.pending_keys:
        return status
    is_done = status.state is BrokerState.APPLYING and not pending
    state = BrokerState.APPLIED if is_done else status.state
    return status.model_copy(update={"pending_keys": pending, "state": state})


def _is_due_to_overrides(slots: frozenset[Slot], desired: Desired) -> bool:
    if slots <= desired.quotas.keys():
        return True
    layers = [desired.brokers[name].sources.get(key) for name, key in slots if name in desired.brokers]
    return any(layers) and all(layer.override for layer in layers if layer)


def waiting_for(slots: frozenset[Slot], desired: Desired) -> list[Slot]:
    """The slots on other brokers that wait while one broker tries the same key from the same layer."""
    refused = [
        (key, desired.brokers[name].sources.get(key)) for name, key in slots if name in desired.brokers
    ]
    return [
        (name, key)
        for key, layer in refused
        for name, wanted in desired.brokers.items()
        if layer and wanted.sources.get(key) == layer
    ]
