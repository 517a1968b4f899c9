"""A key moves in three stages, so that no node passes through a value that is not meant for it.

The nodes that differ are pinned, the default moves, and the pins that are no longer needed go.
"""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka.live.defaults import wanted_default
from brokerconfig.engines.kafka.live.situation import Situation, is_empty
from brokerconfig.engines.kafka.steps import next_step, within_one_step
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange


class Move:
    def __init__(self, key: Situation) -> None:
        self._key = key
        self._default = wanted_default(key)

    def next_round(self) -> list[ConfigChange]:
        return self._pin() or self._move_default() or self._unpin()

    def repairs(self) -> list[ConfigChange]:
        """Bring a stored size within one step of what its node runs, which makes the node apply it."""
        key = self._key
        return [self._step(node) for node in key.targets if not self._can_reach(node, key.stored(node))]

    def _pin(self) -> list[ConfigChange]:
        key = self._key
        return [
            self._step(node)
            for node, target in key.targets.items()
            if self._needs_pin(node) and key.pins.get(node) != target
        ]

    def _move_default(self) -> list[ConfigChange]:
        key, step = self._key, self._default
        if step == key.default:
            return []
        followers = [node for node in key.goal.reports if node not in key.pins]
        if key.is_stepped and followers:
            goal = self._inherited(followers[0])
            first = next_step(key.running(followers[0]), goal)
            step = self._default if first == goal else first
            ahead = {node: key.from_file(node) if step is None else step for node in followers}
            if apart := [
                node for node in followers if node in key.targets and not self._can_reach(node, ahead[node])
            ]:
                return [self._step(node) for node in apart]
        return [ConfigChange(ALL_BROKERS, key.name, step)]

    def _unpin(self) -> list[ConfigChange]:
        key = self._key
        return [
            ConfigChange(node, key.name, None)
            if self._can_reach(node, self._inherited(node))
            else self._step(node)
            for node in key.targets
            if node in key.pins and not self._needs_pin(node)
        ]

    def _needs_pin(self, node: str) -> bool:
        target = self._key.targets[node]
        return not is_empty(target) and target != self._inherited(node) and not self._key.is_cluster_only

    def _inherited(self, node: str) -> Value | None:
        return self._key.from_file(node) if self._default is None else self._default

    def _can_reach(self, node: str, value: Value | None) -> bool:
        return not self._key.is_stepped or within_one_step(self._key.running(node), value)

    def _step(self, node: str) -> ConfigChange:
        key, target = self._key, self._key.targets[node]
        return ConfigChange(
            node, key.name, next_step(key.running(node), target) if key.is_stepped else target
        )
