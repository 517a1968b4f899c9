"""The problems of each pattern on each queue that it matches, gathered over many batches."""

from collections.abc import Sequence

from brokerconfig.api.problems import Problem
from brokerconfig.resources.queues.policies import Policy


class PatternStatus:
    def __init__(self) -> None:
        self._by_pattern: dict[str, dict[str, Sequence[Problem]]] = {}

    @property
    def queues(self) -> list[str]:
        return [queue for queues in self._by_pattern.values() for queue in queues]

    def keep_only(self, patterns: Sequence[Policy]) -> None:
        self._by_pattern = {pattern.id: self._by_pattern.get(pattern.id, {}) for pattern in patterns}

    def record(self, queue: str, problems: dict[str, Sequence[Problem]]) -> None:
        """`problems` has an item for every pattern that matches the queue."""
        for id, queues in self._by_pattern.items():
            if id in problems:
                queues[queue] = problems[id] or ()
            else:
                queues.pop(queue, None)

    def matched(self, id: str) -> int:
        return len(self._by_pattern.get(id, ()))

    def problems(self, id: str) -> list[Problem]:
        return [problem for problems in self._by_pattern.get(id, {}).values() for problem in problems]
