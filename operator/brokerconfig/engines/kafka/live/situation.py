"""One key across all nodes: what each runs, and should run."""

from brokerconfig.catalog.keys import Key
from brokerconfig.catalog.values import Value, has_reference
from brokerconfig.engines.kafka.config.definitions import KafkaKey
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC, THROTTLE_RATES
from brokerconfig.engines.live import ALL_BROKERS, LiveGoal


class Situation:
    def __init__(self, goal: LiveGoal, key: Key) -> None:
        name, reports = key.name, goal.reports
        self.goal, self.name, self.builtin = goal, name, key.default
        self.is_stepped = isinstance(key, KafkaKey) and key.stepped
        self.is_cluster_only = key.cluster_wide
        self.is_broker_only = isinstance(key, KafkaKey) and key.per_broker
        # A node reports a rate that is in its file as in force, but throttles only by a stored one.
        self._ignores_file = name in THROTTLE_RATES

        self.declared = {node: values[name] for node, values in goal.wanted.items() if name in values}
        alike = len(self.declared) == len(goal.wanted) and len(set(self.declared.values())) == 1
        self.unanimous = next(iter(self.declared.values())) if alike else None

        self.pins = {node: seen.dynamic[name] for node, seen in reports.items() if name in seen.dynamic}
        defaults = [seen.dynamic_defaults.get(name) for seen in reports.values()]
        self.default = max(defaults, key=defaults.count, default=None)
        self.default_is_spreading = len(set(defaults)) > 1
        self.default_is_ours = (ALL_BROKERS, name) in goal.owned
        # An external broker may join at any time, and must not inherit what overrides give the others.
        # A default of ours stays while every broker wants it, as during a held discard.
        shared = goal.common.get(name), self.default if self.default_is_ours else None
        if goal.is_external and not key.cluster_wide and self.unanimous not in shared:
            self.unanimous = None

        self.left_alone = {node for node in reports if (node, name) in goal.left_alone}
        if self.left_alone - self.pins.keys():
            # Somebody else's default reaches the nodes one by one. A pin would undo it on the later ones.
            followers = (reports.keys() & self.declared.keys()) - self.pins.keys()
            self.left_alone |= {node for node in followers if self.running(node) == self.declared[node]}
        self.failing = [
            node
            for node, names in goal.failing.items()
            if name in names and node not in reports and (node, name) in goal.owned
        ]
        """The nodes that cannot start, and whose pin is to go."""
        self.targets = self._targets()
        """What each node should run, if it answers and the key is ours to manage on it."""

    def stored(self, node: str) -> Value | None:
        return self.pins.get(node, self.goal.reports[node].dynamic_defaults.get(self.name))

    def from_file(self, node: str) -> Value | None:
        started = {} if self._ignores_file else self.goal.reports[node].started
        return self.goal.catalog.effective(self.name, started)

    def running(self, node: str) -> Value | None:
        stored = self.stored(node)
        if stored is None and self._ignores_file:
            return self.builtin
        # A node shows what a ${...} resolved to; only the dynamic layers keep the text.
        if stored is not None and has_reference(stored):
            return stored
        return self.goal.reports[node].effective.get(self.name, self.from_file(node))

    def runs_as_declared(self) -> bool:
        return all(
            node in self.declared and self.running(node) == self.declared[node] for node in self.targets
        )

    def demands_more_replicas(self) -> bool:
        """Min ISR is to go up."""
        if self.name != MIN_IN_SYNC or not self.targets:
            return False
        pairs = [(self.running(node), target) for node, target in self.targets.items()]
        if self.is_cluster_only:
            pairs = [(pairs[0][0] if self.default is None else self.default, pairs[0][1])]
        return any(isinstance(new, int) and isinstance(now, int) and new > now for now, new in pairs)

    def needs_restart(self, node: str) -> bool:
        """Kafka takes no empty dynamic value, so only a new file can undo what the old one said."""
        return is_empty(self.targets[node]) and not is_empty(self.from_file(node))

    def _targets(self) -> dict[str, Value | None]:
        targets = {node: self._target(node) for node in self.goal.reports if self._is_managed(node)}
        if not self.is_cluster_only or not targets:
            return targets
        if self.unanimous is None and (self.declared or not self.default_is_ours):
            return {}
        return dict.fromkeys(targets, next(iter(targets.values())))

    def _is_managed(self, node: str) -> bool:
        if node in self.left_alone:
            return False
        if node in self.declared:
            return True
        if node in self.pins:
            return (node, self.name) in self.goal.owned
        if self.default is not None:
            return self.default_is_ours or self.name in self.goal.common
        return self.goal.reports[node].marker is not None

    def _target(self, node: str) -> Value | None:
        if node in self.declared:
            return self.declared[node]
        if self.default is not None and not self.default_is_ours:
            return self.default
        seen = self.goal.reports[node]
        if seen.marker is None:
            return self.from_file(node)
        # Our own file has dropped the key, though the process still has it.
        others = {name: value for name, value in seen.started.items() if name != self.name}
        return self.goal.catalog.effective(self.name, others)


def is_empty(value: Value | None) -> bool:
    return value is None or value in ("", ())
