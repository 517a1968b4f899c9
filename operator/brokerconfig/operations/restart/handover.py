"""A broker that is chosen for a restart hands over its work before it is evicted."""

from brokerconfig.members.view import ComparedBroker, ComparedView
from brokerconfig.operations.restart.signals import Command, Evict, HandingOver, Postpone, RuleResult, Verb
from brokerconfig.wording import some_of


def hand_over(view: ComparedView, broker: ComparedBroker) -> list[RuleResult]:
    restart = broker.entry.restart
    handover = broker.health.handover if broker.health else None
    if restart is None or handover is None or not broker.serving:
        return [Evict()]
    held = {**restart.held, **handover.held}
    # This pass has already chosen the files, and the broker's next pod must start on the held values.
    if held != restart.held or _lack_held_values(view):
        keys = some_of(key for values in held.values() for key in values)
        return [Postpone(held), HandingOver(broker, f"is handing over its work: setting {keys}")]
    out_of_patience = handover.patience is not None and view.now - restart.since > handover.patience
    if handover.awaited and not out_of_patience:
        return [Postpone(), HandingOver(broker, f"is handing over its work: {handover.awaited}")]
    if handover.asks:
        awaited = "is handing over its work to another broker"
        return [Postpone(), Command(Verb.HAND_OVER, broker), HandingOver(broker, awaited)]
    return [Evict()]


def _lack_held_values(view: ComparedView) -> bool:
    return any(
        broker.report is None or broker.report.effective.get(key) != value
        for broker in view.brokers
        for key, value in view.ledger.held_for(broker.name).items()
    )
