"""A broker that is chosen for a restart hands over its work before it is evicted."""

from brokerconfig.members.draft import Broker, Draft
from brokerconfig.wording import some_of


def hand_over(draft: Draft, broker: Broker) -> str:
    """Takes the next step, and says what the eviction still waits for."""
    restart = broker.entry.restart
    handover = broker.health.handover if broker.health else None
    if restart is None or handover is None or not broker.serving:
        return ""
    earlier = restart.held
    restart.held = earlier | {name: dict(values) for name, values in handover.held.items()}
    # This pass has already chosen the files, and the broker's next pod must start on the held values.
    if restart.held != earlier or _lack_held_values(draft):
        restart.since = draft.now
        keys = (key for values in restart.held.values() for key in values)
        return f"is handing over its work: setting {some_of(keys)}"
    out_of_patience = handover.patience is not None and draft.now - restart.since > handover.patience
    if handover.awaited and not out_of_patience:
        return f"is handing over its work: {handover.awaited}"
    if handover.asks:
        draft.to_drain.append(broker.node)
        return "is handing over its work to another broker"
    return ""


def _lack_held_values(draft: Draft) -> bool:
    return any(
        broker.report is None or broker.report.effective.get(key) != value
        for broker in draft.brokers
        for key, value in draft.held_for(broker).items()
    )
