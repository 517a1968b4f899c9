"""An override's live value that the brokers will not run stalls that override alone."""

from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.api.cluster import BrokerState, BrokerStatus
from brokerconfig.api.status import Reason
from brokerconfig.engines.live import Slot
from brokerconfig.planning.concerns import Concern
from brokerconfig.planning.desired import Desired


def refused_slots(concerns: Sequence[Concern], desired: Desired | None) -> frozenset[Slot]:
    refusals = (concern for concern in concerns if concern.reason is Reason.REJECTED or concern.contained)
    return frozenset(
        slot
        for refusal in refusals
        if desired and refusal.slots and _is_due_to_overrides(refusal.slots, desired)
        for slot in (*refusal.slots, *waiting_for(refusal.slots, desired))
    )


def cluster_concerns(concerns: Sequence[Concern], refused: frozenset[Slot]) -> list[Concern]:
    """Without the refusals, and without the work that waits for nothing else."""
    return [
        replace(concern, slots=concern.slots - refused) if concern.slots else concern
        for concern in concerns
        if not (concern.slots and concern.slots <= refused)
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
    """The same key from the same layer on the other brokers, which wait while one broker tries it."""
    refused = [
        (key, desired.brokers[name].sources.get(key)) for name, key in slots if name in desired.brokers
    ]
    return [
        (name, key)
        for key, layer in refused
        for name, wanted in desired.brokers.items()
        if layer and wanted.sources.get(key) == layer
    ]
