"""Kafka resizes a thread pool by at most a factor of two at a time."""

from brokerconfig.catalog.values import Value


def within_one_step(size: Value | None, goal: Value | None) -> bool:
    if not isinstance(size, int) or not isinstance(goal, int) or size < 1:
        return True
    return size // 2 <= goal <= size * 2


def next_step(size: Value | None, goal: Value | None) -> Value | None:
    """Rounds a half up, so that each step is legal backwards too, as a restart may need it to be."""
    if not isinstance(size, int) or not isinstance(goal, int) or size < 1:
        return goal
    return max(-(-size // 2), min(goal, size * 2))
