"""A key moves in three stages, so that no node passes through a value that is not meant for it.

The nodes that differ are pinned, the default moves, and the pins that are no longer needed go.
"""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka.live.situation import Situation, is_empty
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange


class Move:
    def __init__(self, key: Situation) -> None:
        self._key = key
        self._default = _wanted_default(key)

    def next_round(self) -> list[ConfigChange]:
        key = self._key
        if key.goal.not_serving and not key.is_cluster_only and key.demands_more_replicas():
            return []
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
        value = next_step(key.running(node), target) if key.is_stepped else target
        return ConfigChange(node, key.name, value)


def _wanted_default(key: Situation) -> Value | None:
    """The key's cluster default. None means that there should be none."""
    if (
        key.name in key.goal.on_trial
        or not key.targets
        or any(node not in key.pins for node in key.left_alone)
    ):
        return key.default
    if key.is_cluster_only:
        return _for_cluster_only(key)
    declared = key.unanimous if key.unanimous is not None else key.goal.common.get(key.name)
    if declared is None and key.default is not None and not key.default_is_ours:
        return key.default
    base = _shared_fallback(key) if declared is None else declared
    if key.is_broker_only or is_empty(base) or _springs_trap(key, base):
        return None
    needed = any(target == base != key.from_file(node) for node, target in key.targets.items())
    someone_unseen = len(key.goal.reports) < len(key.goal.wanted)
    worth_keeping = key.default is not None and (declared is not None or someone_unseen)
    return base if needed or worth_keeping else None


def _for_cluster_only(key: Situation) -> Value | None:
    """Never removed, since Kafka refuses that; never rewritten, since each write resets leader state."""
    if key.goal.not_serving and key.demands_more_replicas():
        return key.default
    target = next(iter(key.targets.values()))
    if key.default is None and all(key.from_file(node) == target for node in key.targets):
        return None
    return target


def _shared_fallback(key: Situation) -> Value | None:
    """What all the nodes go back to for which the key is not declared."""
    fallbacks = {target for node, target in key.targets.items() if node not in key.declared}
    return fallbacks.pop() if len(fallbacks) == 1 and (key.default is not None or not key.declared) else None


def _springs_trap(key: Situation, default: Value | None) -> bool:
    """At its start a node may apply the default first: 17 can go down to 8, but not back up."""
    sizes = key.declared.values() if key.is_stepped else ()
    return any(within_one_step(size, default) and not within_one_step(default, size) for size in sizes)


def within_one_step(size: Value | None, goal: Value | None) -> bool:
    """Kafka resizes a thread pool by at most a factor of two at a time."""
    if not isinstance(size, int) or not isinstance(goal, int) or size < 1:
        return True
    return size // 2 <= goal <= size * 2


def next_step(size: Value | None, goal: Value | None) -> Value | None:
    """Rounds a half up, so that each step is legal backwards too, as a restart may need it to be."""
    if not isinstance(size, int) or not isinstance(goal, int) or size < 1:
        return goal
    return max(-(-size // 2), min(goal, size * 2))
