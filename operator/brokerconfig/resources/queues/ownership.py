"""Which policy owns a named queue, and which may delete it."""

from collections.abc import Sequence

from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.state.queue_ledger import OWNER, QueueEntry


def choose_owner(claimants: Sequence[Policy], recorded: str) -> Policy | None:
    """The first claimant. An invalid owner keeps the queue, but one without access loses it to a rival."""
    present = sorted(
        (claimant for claimant in claimants if claimant.has_finalizer or not claimant.deleting),
        key=lambda claimant: claimant.created,
    )
    # A deleted policy hands its queue to a remaining claimant, whatever its deletionPolicy.
    if not all(claimant.deleting for claimant in present):
        present = [claimant for claimant in present if not claimant.deleting]
    holder = next(
        (claimant for claimant in present if (claimant.id == recorded if recorded else claimant.was_owner)),
        None,
    )
    if holder and holder.access is not Access.NONE:
        return holder
    return next((claimant for claimant in present if not claimant.obstacle and not claimant.deleting), holder)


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
