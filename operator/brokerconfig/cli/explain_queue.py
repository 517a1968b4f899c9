"""What `brokerconfig explain --queue` shows of the queue's own settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from brokerconfig.catalog.values import same
from brokerconfig.cli.keys import shown
from brokerconfig.cli.options import give_up
from brokerconfig.cli.printing import Line, printable, table
from brokerconfig.preview.explaining import Explanation
from brokerconfig.preview.explaining_queues import DeclaredQueue, QueueValue, RunningQueue
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import counted


def check_name(queue: str) -> None:
    """A queue that no policy may have, such as an internal one, can still be asked about."""
    if "*" in queue or not queue:
        give_up("--queue takes the name of one queue, with no *")


def of_key(
    objects: ClusterObjects, ledger: Ledger | None, queue: str, found: Sequence[Explanation]
) -> tuple[list[Explanation], RunningQueue]:
    """Of what was found for a key: the queue's key, with the layers that reach this queue."""
    check_name(queue)
    key = next((each for each in found if each.subject == "queue"), None)
    if key is None:
        cluster, name = objects.specs.cluster, found[0].name
        advice = cluster.engine.queues.catalog(cluster.catalog.version).advice(name)
        give_up(printable(f"{name} is no key of a queue; {advice or 'leave out --queue'}"))
    declared = DeclaredQueue(objects, ledger, queue, datetime.now(UTC))
    if key.name in ("partitions", "replicas"):
        layers = [layer for layer in key.layers if layer.scope == f"queue {queue}"]
        return [replace(key, layers=layers)], declared.only([])
    running = declared.only([key.name])
    return [replace(key, layers=list(running.values[0].layers))], running


def as_json(queue: RunningQueue) -> dict[str, object]:
    return {
        "queue": queue.name,
        "owner": queue.owner or None,
        "partitions": queue.partitions,
        "replicas": queue.replicas,
        "config": list(map(_value_as_json, queue.values)),
    }


def _value_as_json(value: QueueValue) -> dict[str, object]:
    found = {"key": value.name, "wanted": value.wanted, "source": value.source, "state": value.state or None}
    return found | ({"running": value.running} if value.known else {})


def as_text(queue: RunningQueue) -> Iterator[Line]:
    counts = ((queue.partitions, "partition"), (queue.replicas, "replica"))
    shape = " and ".join(counted(count, noun) for count, noun in counts if count)
    yield [
        (queue.name, "bold"),
        ", a queue",
        f" with {shape}" if shape else "" if queue.owner else ", if it exists",
    ]
    if queue.meant:
        yield [("  No QueuePolicy names it", "yellow"), f"; did you mean {queue.meant}?"]
    if queue.owner:
        yield [f"  Owner: {queue.owner}, ", (queue.state, "green" if queue.state == "Applied" else "yellow")]
    if queue.values:
        yield from (
            [],
            *table(("KEY", "RUNS", "WANTED", "SET BY", "STATE"), list(map(_row, queue.values)), "  "),
        )


def _row(value: QueueValue) -> Line:
    differs = value.wanted is not None and not (value.known and same(value.running, value.wanted))
    return [
        value.name,
        (shown(value.key, value.running), "bold") if value.known else "unknown",
        shown(value.key, value.wanted) if differs else "",
        value.source,
        (value.state, "yellow" if differs or not value.known else "green"),
    ]
