"""A queue as its plan must see it while the broker reconciler moves replicas."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from brokerconfig.api.problems import Problem
from brokerconfig.engines.queues import Queue
from brokerconfig.state.moves import MovePurpose, Moves


class MovesInView:
    def __init__(
        self, records: Iterable[Moves | None], counts: Mapping[str, int], problems: Mapping[str, Problem]
    ) -> None:
        """`records` are those from before and after the queues were read."""
        self._records = [record for record in records if record]
        self._counts, self._problems = counts, problems
        self._same_count: dict[str, dict[int, int]] = {}
        for change, purpose, *_ in (transfer for record in self._records for transfer in record.batch):
            if purpose in (MovePurpose.DRAIN, MovePurpose.REBALANCE):
                self._same_count.setdefault(change.queue, {})[change.partition] = len(change.target)

    def applied_to(self, name: str, queue: Queue) -> Queue:
        for record in self._records:
            if (own := record.keys.without_ours(name, queue.own)) is not queue.own:
                queue = replace(queue, own=own, moving=True)
        # As a move begins or ends, a broker may show both the old and the new replicas.
        if counts := self._same_count.get(name):
            replicas = tuple(counts.get(partition, count) for partition, count in enumerate(queue.replicas))
            queue = replace(queue, moving=True, replicas=replicas)
        if name in self._counts:
            queue = replace(
                queue, requested_replicas=self._counts[name], move_problem=self._problems.get(name)
            )
        return queue
