"""Planned moves and their progress, in words and as tables."""

from collections.abc import Sequence
from datetime import timedelta

from pydantic import ByteSize

from brokerconfig.api.cluster import MovesStatus
from brokerconfig.plans.model import PlannedMoves
from brokerconfig.wording import counted

Table = tuple[Sequence[str], list[list[str]]]

_MOST_PARTITIONS = 20


def summary(moves: PlannedMoves) -> str:
    if not moves.partitions:
        return "no replica moves"
    copies = sum(set(move.after) != set(move.before) for move in moves.partitions)
    parts = [f"{counted(copies, 'partition')} to move, {_size(moves.bytes)} to copy"] if copies else []
    if reordered := len(moves.partitions) - copies:
        parts.append(f"{counted(reordered, 'preferred leader')} to change")
    return ", ".join(parts) + (f", in about {timedelta(seconds=moves.seconds)}" if moves.seconds else "")


def tables(moves: PlannedMoves) -> list[Table]:
    largest = sorted(moves.partitions, key=lambda move: -move.bytes)[:_MOST_PARTITIONS]
    partitions = [
        [f"{move.queue}-{move.partition}", _ids(move.before), _ids(move.after), _size(move.bytes)]
        for move in largest
    ]
    if more := len(moves.partitions) - len(largest):
        partitions.append([f"and {more:,} more", "", "", ""])
    brokers = [
        [
            broker.name,
            "" if broker.name == str(broker.id) else str(broker.id),
            broker.rack,
            _step(f"{broker.before.replicas:,}", f"{broker.after.replicas:,}"),
            _step(f"{broker.before.leaders:,}", f"{broker.after.leaders:,}"),
            _step(_size(broker.before.bytes), _size(broker.after.bytes)),
        ]
        for broker in moves.brokers
    ]
    found: list[Table] = [
        (("PARTITION", "FROM", "TO", "COPIES"), partitions),
        (("BROKER", "ID", "RACK", "REPLICAS", "LEADERS", "SIZE"), brokers),
    ]
    return [table for table in found if table[1]]


def progress(status: MovesStatus) -> str:
    purpose = "Change of replicas" if status.purpose == "Replicas" else status.purpose
    if not status.partitions:
        return f"{purpose}: no partition is moving"
    partitions = f"{status.partitions_done:,} of {counted(status.partitions, 'partition')}"
    left = f", about {timedelta(seconds=status.seconds_left)} left" if status.seconds_left else ""
    return f"{purpose}: {_size(status.bytes_done)} of {_size(status.bytes)}, {partitions}{left}"


def _size(size: int) -> str:
    return ByteSize(size).human_readable()


def _ids(brokers: Sequence[int]) -> str:
    return ",".join(map(str, brokers))


def _step(before: str, after: str) -> str:
    return before if before == after else f"{before} -> {after}"
