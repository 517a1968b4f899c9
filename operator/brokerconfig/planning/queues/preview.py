"""What an edit of a QueuePolicy will do, in the lines that `kubectl apply` shows."""

from collections.abc import Iterator

from brokerconfig.catalog.values import same, show
from brokerconfig.engines.nodes import Values
from brokerconfig.planning.queues.policies import Policy
from brokerconfig.planning.queues.terms import Terms


def preview(terms: Terms, before: Policy | None, after: Policy, inherited: Values) -> Iterator[str]:
    where = f"queues matching {after.subject}" if after.is_pattern else f"queue {after.subject}"
    if before is None and not after.is_pattern:
        yield f"live: {where} is created, or adopted if it exists"
    if before and before.subject != after.subject:
        yield f"live: match {before.subject} -> {after.subject}"
    old = before.values if before else {}
    if before or after.is_pattern:
        for key in sorted({*old, *after.values}):
            if not same(old.get(key), after.values.get(key)):
                yield f"live: {key} {show(old.get(key))} -> {show(after.values.get(key))} ({where})"
    if before:
        yield from _reshaping(before, after, where)

    # The queues that a pattern newly reaches have had none of its keys.
    reached = old if before and before.subject == after.subject else {}
    caveat = "" if before or after.is_pattern else ", if the queue exists already"
    for loss in terms.rules.discards({**inherited, **reached}, {**inherited, **after.values}):
        yield f"discards data: {loss}{caveat}"
    if after.deletes and not (before and before.deletes):
        yield f"deleting this QueuePolicy will delete {where} with its messages"


def _reshaping(before: Policy, after: Policy, where: str) -> Iterator[str]:
    if after.partitions and after.partitions != before.partitions:
        yield f"live: partitions {show(before.partitions)} -> {after.partitions} ({where})"
        if after.partitions > (before.partitions or after.partitions):
            yield "more partitions move keys: a key's new messages may be read before its old ones"
    if after.replicas and after.replicas != before.replicas:
        copies = ", copied under a throttle" if after.replicas > (before.replicas or 0) else ""
        yield f"live: replicas {show(before.replicas)} -> {after.replicas} ({where}{copies})"
