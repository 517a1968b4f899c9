"""A queue's restart keys. Only the queue's owner can set them."""

from collections.abc import Iterable, Sequence

from brokerconfig.api.problems import ANY_KEY, Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import same
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import queue_key
from brokerconfig.resources.controller.drift import is_left, on_difference
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.state.resource_ledger import OWNER


def wanted(context: QueueContext, queue: str, values: Values, ours: Iterable[str]) -> Values:
    """A key that is ours, but no longer among the values, goes back to its default."""
    defaults = context.restart_defaults(queue)
    return {key: values.get(key, defaults[key]) for key in sorted(ours) if key in defaults}


def while_unread(context: QueueContext, queue: str, owner: Policy, entry: QueueEntry) -> Values:
    """The restart keys of an unreadable queue, so that a first boot has them and a roll can continue."""
    if context.objection(owner.values, owner.replicas):
        return {}
    recorded = entry.keys_from(OWNER)
    seen = {key: entry.settings[key].value for key in recorded if entry.settings[key].seen}
    applied = (key for key, value in seen.items() if same(value, owner.values.get(key)))
    left_alone = {
        key
        for key in applied
        if not on_difference(
            context.drift, key, was_applied=True, is_contested=is_left(entry.contests, key)
        ).writes
    }
    values = wanted(context, queue, owner.values, {*owner.values, *recorded} - left_alone)
    if not context.has_booted and entry.shape is None:
        return values
    # The losses cannot be counted while the queue is unreadable.
    uncleared = can_discard(context, values).keys() - cleared(values, entry).keys()
    return {key: value for key, value in values.items() if key not in uncleared}


def can_discard(context: QueueContext, values: Values) -> Values:
    find = context.catalog.find
    return {name: value for name, value in values.items() if (key := find(name)) and key.protects_data}


def cleared(values: Values, entry: QueueEntry) -> Values:
    """The values that an earlier pass cleared. They let a roll continue while a broker is down."""
    return {key: value for key, value in values.items() if same((entry.cleared or {}).get(key), value)}


def holding_up(queue: str, keys: Sequence[str], of_cluster: Sequence[Problem]) -> list[Problem]:
    """The cluster's problems that delay the restarts which these keys need."""
    names = {queue_key(queue, key) for key in keys}
    said: dict[Reason, list[str]] = {}
    for problem in of_cluster:
        # A restart in flight is reported for a whole broker, and its message covers the rest of the roll.
        wanted = names | {ANY_KEY} if problem.reason is Reason.RESTARTING else names
        if problem.slots is None or any(key in wanted for _, key in problem.slots):
            said.setdefault(problem.reason, []).extend(filter(None, [problem.message]))
    found = [
        Problem(reason, f"its BrokerCluster reports: {'; '.join(messages)}" if messages else "")
        for reason, messages in said.items()
    ]
    return found or [Problem(Reason.RESTARTING, "waiting for the brokers to restart")]
