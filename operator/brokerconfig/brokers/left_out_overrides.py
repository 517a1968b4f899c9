"""Holds the roll if an override in force becomes invalid, as it can after a stricter release."""

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.desired import Desired
from brokerconfig.config.overrides import read_override
from brokerconfig.members.draft import Draft
from brokerconfig.wording import some_of


def roll_hold(draft: Draft, desired: Desired) -> Problem | None:
    """Call once the differences are known."""
    for name, outcome in desired.overrides.items():
        if outcome.in_force or outcome.is_over(draft.now) or name not in draft.ledger.overrides:
            continue
        layer = read_override(name, draft.ledger.overrides[name], draft.cluster).layer
        keys = {*layer.values, *(key for fault in layer.faults for key in fault.keys)}
        reached = (broker for broker in draft.brokers if layer.reaches(broker.node))
        if lost := sorted({key for broker in reached for key in keys & broker.differences.keys()}):
            message = (
                f"BrokerOverride {name} is left out, and a restart would drop its {some_of(lost)}; "
                "correct it, or delete it"
            )
            return Problem(Reason.INVALID_CONFIG, message, frozenset())
    return None
