"""Who restarts, when, and what follows if it goes wrong.

A restart is a turn in the ledger: it is claimed, then its file is written, then its pod is evicted.
Every later step is decided from what is observed, so a turn survives the operator.
"""

from brokerconfig.planning.draft import Draft
from brokerconfig.planning.restarts import progress, reachability, recovery, rolling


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
