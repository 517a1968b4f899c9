"""Decides which brokers restart, when, and what happens if a restart fails.

A restart is first claimed in the ledger. Then the broker's file is written, and its pod is evicted. Every
later step is decided from what is observed, so a restart survives a crash of the operator.
"""

from brokerconfig.members.draft import Draft
from brokerconfig.operations.restart import progress, reachability, recovery, rolling


def plan_restarts(draft: Draft) -> None:
    if draft.ledger.has_restart() and not draft.require_uncached():
        return
    for broker in draft.brokers:
        reachability.note(draft, broker)
        progress.follow_restart(draft, broker)
    for broker in draft.brokers:
        recovery.recover(draft, broker)
    rolling.roll(draft)
    rolling.update_stopping_broker(draft)
