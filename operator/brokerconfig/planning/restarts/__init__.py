"""Who restarts, when, and what follows if it goes wrong.

A restart is a turn in the ledger: it is claimed, then its file is written, then its pod is evicted.
Every later step is decided from what is observed, so a turn survives the operator.
"""

from brokerconfig.planning.draft import Draft
from brokerconfig.planning.restarts import following, mending, reachability, rolling


def plan_restarts(draft: Draft) -> None:
    if draft.ledger.has_turn() and not draft.looked_thoroughly():
        return
    for broker in draft.brokers:
        reachability.note(draft, broker)
        following.follow_turn(draft, broker)
    for broker in draft.brokers:
        mending.mend(draft, broker)
    rolling.roll(draft)
    rolling.update_stopping_broker(draft)
