"""A queue's keys that take a restart. Only its owner has any."""

from collections.abc import Iterable, Sequence

from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import same
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import queue_key
from brokerconfig.planning.problems import ANY_KEY, Problem
from brokerconfig.planning.queues.context import QueueContext
from brokerconfig.planning.queues.ledger import OWNER, Entry
from brokerconfig.planning.queues.policies import Policy


def wanted(context: QueueContext, queue: str, values: Values, ours: Iterable[str]) -> Values:
    """A key that is ours, but no longer among the values, goes back to its default."""
    defaults = context.rules.start_defaults(queue)
    return {key: values.get(key, defaults[key]) for key in sorted(ours) if key in defaults}


def while_unread(context: QueueContext, queue: str, owner: Policy, entry: Entry) -> Values:
    """So that a first boot has them, and a roll goes on while its broker is away."""
    if context.objection(owner.values, owner.replicas):
        return {}
    recorded = {key: one for key, one in entry.settings.items() if one.source == OWNER}
    left_alone = {
        key
        for key, one in recorded.items()
        if one.seen and same(one.value, owner.values.get(key))
        if context.drift.policy == "Report" or context.drift.ignores(key)
    }
    values = wanted(context, queue, owner.values, {*owner.values, *recorded} - left_alone)
    if not context.has_booted and entry.shape is None:
        return values
    # Nobody can say now what a key would discard.
    uncleared = can_discard(context, values).keys() - cleared(values, entry).keys()
    return {key: value for key, value in values.items() if key not in uncleared}


def can_discard(context: QueueContext, values: Values) -> Values:
    return {
        name: value
        for name, value in values.items()
        if (key := context.catalog.find(name)) and key.protects_data
    }


def cleared(values: Values, entry: Entry) -> Values:
    """Those that an earlier pass let through, so that a roll goes on while its broker cannot be asked."""
    return {key: value for key, value in values.items() if same((entry.cleared or {}).get(key), value)}


def holding_up(queue: str, keys: Sequence[str], of_cluster: Sequence[Problem]) -> list[Problem]:
    """What the cluster says of the restarts that these keys wait for."""
    names = {queue_key(queue, key) for key in keys}
    said: dict[Reason, list[str]] = {}
    for one in of_cluster:
        # The restart under way is about a whole broker, and the rest of the roll is told as its sequel.
        wanted = names | {ANY_KEY} if one.reason is Reason.RESTARTING else names
        if one.slots is None or any(key in wanted for _, key in one.slots):
            said.setdefault(one.reason, []).extend(filter(None, [one.message]))
    found = [
        Problem(reason, f"its BrokerCluster reports: {'; '.join(messages)}" if messages else "")
        for reason, messages in said.items()
    ]
    return found or [Problem(Reason.RESTARTING, "waiting for the brokers to restart")]
