"""Chooses a key's cluster default. None means that there should be none."""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka.live.situation import Situation, is_empty
from brokerconfig.engines.kafka.steps import within_one_step


def wanted_default(key: Situation) -> Value | None:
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
