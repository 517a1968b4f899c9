"""Evens out the preferred leaders. That only reorders a partition's replicas, and copies nothing."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Mapping

from brokerconfig.operations.moves.assignment import Assignment

_Options = Mapping[int, Mapping[int, Mapping[int, None]]]
"""By leader and follower: the partitions that the follower could lead instead."""


def balance_leaders(assignment: Assignment, brokers: Collection[int]) -> None:
    """Ends when no chain of handovers leads from a broker to one with two leaders fewer."""
    led, replicas = Counter(own[0] for own in assignment.replicas), assignment.replicas
    options: dict[int, dict[int, dict[int, None]]] = {broker: defaultdict(dict) for broker in brokers}

    def followers(position: int) -> list[dict[int, None]]:
        leader, *others = replicas[position]
        return [options[leader][other] for other in others if other in options] if leader in options else []

    for position, partition in enumerate(assignment.layout.partitions):
        for partitions in () if partition.is_moving else followers(position):
            partitions[position] = None
    settled: set[int] = set()
    while unsettled := [broker for broker in brokers if broker not in settled]:
        source = max(unsettled, key=led.__getitem__)
        if not (chain := _chain(options, led, source)):
            settled.add(source)
            continue
        for position, leader in [(next(iter(options[old][new])), new) for old, new in chain]:
            for partitions in followers(position):
                del partitions[position]
            led[replicas[position][0]] -= 1
            led[leader] += 1
            replicas[position] = (leader, *(other for other in replicas[position] if other != leader))
            for partitions in followers(position):
                partitions[position] = None


def _chain(options: _Options, led: Mapping[int, int], source: int) -> list[tuple[int, int]]:
    """The shortest chain of handovers, each as the old and the new leader."""
    chains: dict[int, list[tuple[int, int]]] = {source: []}
    waiting = deque([source])
    while waiting:
        old = waiting.popleft()
        reached = [new for new, partitions in options[old].items() if partitions and new not in chains]
        if reached and led[best := min(reached, key=led.__getitem__)] <= led[source] - 2:
            return [*chains[old], (old, best)]
        chains |= {new: [*chains[old], (old, new)] for new in reached}
        waiting += reached
    return []
