"""The keys that BrokerOverrides set on one queue, on top of its policies.

The policies are planned on the values that the overrides replaced, and leave an overridden key alone. So at
an override's end the key gets what its policy then says, or else what somebody had set by hand.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, same
from brokerconfig.config.queue_overrides import QueueOverride, override_id
from brokerconfig.discards.proposals import CLUSTER, Cause, keeping
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Queue
from brokerconfig.resources.controller.drift import RepairCounter
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import Overridden, QueueSetting
from brokerconfig.resources.queues.merging import Merged, SettingsPlan, source_of
from brokerconfig.resources.queues.policies import Policy


@dataclass(slots=True)
class Overlay:
    declared: Sequence[QueueOverride] | None = ()
    """All of the cluster's, the strongest first. While they are not known, no overridden key changes."""
    recorded: Mapping[str, Overridden] = field(default_factory=dict)
    winners: dict[str, QueueOverride] = field(default_factory=dict)
    """By key."""
    problems: list[tuple[str, Problem]] = field(default_factory=list)
    """By the override's id."""
    postponed: dict[str, QueueSetting] = field(default_factory=dict)
    """What the policies declare for the overridden keys."""

    @property
    def keys(self) -> set[str]:
        """Those that are overridden, or have yet to fall back."""
        return {*self.winners, *self.recorded}

    @property
    def values(self) -> Values:
        return {key: override.values[key] for key, override in self.winners.items()}

    def find(self, id: str) -> QueueOverride | None:
        return next((override for override in self.declared or () if override.id == id), None)

    def reaching(self, queue: str) -> list[QueueOverride]:
        return [found for found in self.declared or () if found.values and queue in found.queues]

    def source_of(self, key: str) -> str | None:
        """The id of the override that sets the key, or that it falls back from."""
        if key in self.winners:
            return self.winners[key].id
        return override_id(self.recorded[key].name) if key in self.recorded else None

    def beneath(self, queue: Queue) -> Queue:
        """The queue as its policies see it."""
        # What somebody has put in the place of an override's value is theirs.
        before = {
            key: record.before
            for key, record in self.recorded.items()
            if not record.seen or same(record.value, _running(queue, key))
        }
        return replace(queue, own=keeping(before, before, queue.own)) if before else queue

    def clash(self, context: QueueContext, owner: Policy, queue: Queue) -> Problem | None:
        """Why an edit of the queue's policy must wait for the end of an override that the queue runs."""
        rules, replicas = context.rules, owner.replicas or min(queue.replicas, default=None)
        for override in self.reaching(owner.subject):
            values = {**owner.values, **self._running_values(override)}
            faults = list(rules.check(context.catalog, values, replicas))
            is_moved = owner.replicas and set(queue.replicas) != {owner.replicas}
            if owner.is_tenant and is_moved:
                faults += filter(None, [context.interruption(values, replicas)])
            if faults:
                message = f"it is applied when BrokerOverride {override.name} ends, since {faults[0].message}"
                return Problem(Reason.CONFLICT, message)
        return None

    def choose(
        self, context: QueueContext, name: str, queue: Queue, merged: Merged, replicas: int | None
    ) -> None:
        """Takes the overridden keys out of `merged`. An override that does not fit the queue is left out."""
        for override in self.reaching(name):
            base = {**self.beneath(queue).own, **merged.values}
            without, values = {**base, **self.values}, {**base, **override.values, **self.values}
            is_running = override.values.keys() == self._running_values(override).keys()
            if not is_running and (misfit := _misfit(context, queue, without, values, replicas)):
                self.problems.append((override.id, Problem(Reason.INVALID_CONFIG, f"on {name}, {misfit}")))
                continue
            self.winners = dict.fromkeys(override.values, override) | self.winners
        for key in self.recorded if self.declared is None else self.winners:
            merged.frozen.add(key)
            if source := merged.sources.pop(key, None):
                self.postponed[key] = QueueSetting(source_of(source), merged.values.pop(key), seen=False)

    def lay_over(
        self, context: QueueContext, queue: Queue, wanted: SettingsPlan, counter: RepairCounter
    ) -> SettingsPlan:
        """`wanted` is the policies' plan for the queue `beneath`."""
        if not self.keys:
            return wanted
        drifted = {key: action for key, action in wanted.drifted.items() if key not in self.keys}
        target = keeping(self.recorded if self.declared is None else self.winners, queue.own, wanted.target)
        for key, override in self.winners.items():
            value, running = override.values[key], _running(queue, key)
            if same(running, value):
                counter.matches(key, value)
                continue
            difference = context.difference(key, value, running, override.retry_request)
            action = counter.judge(context.drift, difference, self._was_applied(key))
            if action.is_drift:
                drifted[key] = action
            if action.writes:
                target[key] = value
        # A key that a policy has yet to take over stays an adoption, whenever the override ends.
        return SettingsPlan(target, self.postponed | wanted.settings, drifted)

    def records(self, queue: Queue, target: Values, held: Collection[str]) -> Mapping[str, Overridden] | None:
        """For the ledger. A record stays until its key has fallen back."""
        records = {
            key: record
            for key, record in self.recorded.items()
            if self.declared is None or key in held or not same(queue.own.get(key), target.get(key))
        }
        for key, override in self.winners.items():
            if key not in held:
                value, last = override.values[key], self.recorded.get(key)
                seen = self._was_applied(key) or same(_running(queue, key), value)
                before = last.before if last else queue.own.get(key)
                records[key] = Overridden(override.name, override.expiry, value, before, seen)
        return records or None

    def origin(self, key: str, queue: str) -> tuple[str, Cause, str]:
        """Who reports a discard by this key, its cause, and the override that has ended, if any."""
        winner, last = self.winners.get(key), self.recorded.get(key)
        if winner and self._was_applied(key):
            return winner.id, Cause.DRIFT, ""
        earlier = self.find(override_id(last.name)) if last else None
        if winner and (last is None or (earlier in self.reaching(queue) and self._is_beaten(earlier, key))):
            return winner.id, Cause.EDIT, ""
        assert last
        if earlier and not earlier.has_expired:
            return earlier.id, Cause.DROPPED, ""
        # The expiry is in the token, because an override's name may be reused for a later incident.
        source = f"BrokerOverride {last.name}{f' until {last.expiry}' if last.expiry else ''}"
        return CLUSTER, Cause.EXPIRED if earlier else Cause.DELETED, source

    def _is_beaten(self, earlier: QueueOverride | None, key: str) -> bool:
        """Whether the key changes by a new value or a stronger override, and not by falling to a weaker."""
        assert earlier and self.declared
        is_as_strong = self.declared.index(self.winners[key]) <= self.declared.index(earlier)
        return is_as_strong and key in earlier.values

    def _running_values(self, override: QueueOverride) -> Values:
        own = (item for item in self.recorded.items() if item[1].name == override.name and item[1].seen)
        return {key: record.value for key, record in own if same(record.value, override.values.get(key))}

    def _was_applied(self, key: str) -> bool:
        last = self.recorded.get(key)
        return last is not None and last.seen and same(last.value, self.winners[key].values[key])


def _running(queue: Queue, key: str) -> Value | None:
    return queue.own.get(key, queue.implicit.get(key))


def _misfit(context: QueueContext, queue: Queue, before: Values, after: Values, replicas: int | None) -> str:
    rules = context.rules
    known = set(rules.check(context.catalog, before, replicas))
    faults = [fault for fault in rules.check(context.catalog, after, replicas) if fault not in known]
    if not context.objection(before, replicas):
        faults += filter(None, [context.objection(after, replicas)])
    if faults:
        return faults[0].message
    refusals = rules.check_change({**queue.inherited, **after}, {**queue.inherited, **before})
    return next((f"it could not be undone: {refusal.message}" for refusal in refusals), "")
