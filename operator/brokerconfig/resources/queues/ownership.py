"""What follows when a queue changes its owner, or its owner is deleted."""

from brokerconfig.api.problems import Event
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.state.queue_ledger import QueueEntry
from brokerconfig.state.resource_ledger import OWNER


def may_delete(owner: Policy) -> bool:
    return owner.deletes and owner.access is Access.FULL


def is_finalizer_void(policy: Policy, owner: Policy | None) -> bool:
    """Whether a finalizer on the policy would wait for a queue deletion that never comes."""
    return policy is not owner or not policy.deletes or policy.access in (Access.NONE, Access.NO_DELETE)


def handed_to(owner: Policy | None, entry: QueueEntry) -> QueueEntry:
    """The keys of an earlier owner stay on the queue, but are no longer managed."""
    if entry.owner == (owner.id if owner else ""):
        return entry
    # Without a successor, remember the owner's keys, so that a pattern cannot replace them and discard data.
    kept = {
        key: setting for key, setting in entry.settings.items() if setting.source != OWNER or owner is None
    }
    return QueueEntry(owner.id if owner else "", kept, None, entry.temporary)


def handover_events(owner: Policy | None, stored: QueueEntry) -> list[Event]:
    """The Events for an existing queue, once the ledger names this owner in place of `stored`."""
    if owner is None or owner.id == stored.owner:
        return []
    # If an owner was deleted before its successor came, only its keys are remembered.
    if not (stored.owner or any(setting.source == OWNER for setting in stored.settings.values())):
        return []
    earlier = f"QueuePolicy {stored.owner}" if stored.owner else "a deleted QueuePolicy"
    message = f"the queue {owner.subject} was taken over from {earlier}, with its messages"
    return [Event("QueueHandedOver", message)]
