"""What an edit of a QueuePolicy will do, in the lines that `kubectl apply` shows."""

from collections.abc import Collection, Iterator

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.values import same, show
from brokerconfig.discards.holds import forewarning
from brokerconfig.discards.proposals import Cause, KeyChange, propose
from brokerconfig.engines.nodes import Values
from brokerconfig.resources.queues import discards
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.resources.queues.running import Running


def preview(
    context: QueueContext, declared: Policy | None, after: Policy, inherited: Values, running: Running
) -> Iterator[str]:
    """`declared` is the policy before the edit."""
    before = running.instead_of(declared, after) if declared and running.has_queue else None
    where = f"queues matching {after.subject}" if after.is_pattern else f"queue {after.subject}"
    losses, held = _discards(context, before, after, inherited, running.adopting)
    if before is None and not after.is_pattern:
        yield f"live: {where} is created, or adopted if it exists{f'; then, {held}' if losses else ''}"
    if before and before.subject != after.subject:
        yield f"live: match {before.subject} -> {after.subject}"
    if before and before.priority != after.priority:
        yield f"live: priority {before.priority} -> {after.priority} ({where})"

    old = before.values if before else {}
    at_start = context.restart_defaults(after.subject)
    yield from _restarts(context, before, after, inherited, where)
    reverted = _reverted(declared, before, after, inherited) if declared and before else []
    yield from (f"no change: {key} goes back to the value that is running ({where})" for key in reverted)
    if before or after.is_pattern:
        for key in sorted({*old, *after.values} - {*at_start, *reverted}):
            if not same(old.get(key), after.values.get(key)):
                change = context.catalog.show_change(key, old.get(key), after.values.get(key))
                yield f"live: {change} ({where})"
    if before:
        yield from _reshaping(context, before, after, where)

    if before or after.is_pattern:
        yield from (f"discards data: {loss} ({where}); {held}" for loss in losses)
    if after.deletes and not (before and before.deletes):
        yield f"deleting this QueuePolicy will delete {where} with its messages"


def _reverted(declared: Policy, before: Policy, after: Policy, inherited: Values) -> list[str]:
    """The keys whose declared value never ran, and that the edit sets back to the running value."""
    runs, wanted = {**inherited, **before.values}, {**inherited, **after.values}
    return [
        key
        for key in sorted({*declared.values, *before.values})
        if not same(declared.values.get(key), before.values.get(key)) and same(runs.get(key), wanted.get(key))
    ]


def _discards(
    context: QueueContext, before: Policy | None, after: Policy, inherited: Values, adopting: Collection[str]
) -> tuple[list[Finding], str]:
    """How the edit lets messages go, and what would hold it."""
    # The queues that a pattern newly reaches have had none of its keys.
    governed = before if before and before.subject == after.subject else None
    old, new = {**inherited, **(governed.values if governed else {})}, {**inherited, **after.values}
    if not (keys := discards.keys_that_discard(context, old, new)):
        return [], ""

    def cause(key: str) -> Cause:
        if key not in after.values:
            return Cause.DROPPED
        return Cause.EDIT if governed and key not in adopting else Cause.ADOPTION

    changes = ((after.id, KeyChange(key, old.get(key), new.get(key), cause(key))) for key in sorted(keys))
    proposals = propose(changes, lambda _: discards.covered_by_token(context, after))
    return context.rules.discards(old, new), forewarning(
        proposals, "this QueuePolicy", after.discard_annotation
    )


def _restarts(
    context: QueueContext, before: Policy | None, after: Policy, inherited: Values, where: str
) -> Iterator[str]:
    old = before.values if before else {}
    for key, default in sorted(context.restart_defaults(after.subject).items()):
        was, new = (values.get(key, inherited.get(key, default)) for values in (old, after.values))
        if not same(was, new):
            is_free = before is None and context.is_set_by_creation(key)
            caveat = ", only if it exists already" if is_free else ""
            yield f"restart: {context.catalog.show_change(key, was, new)} ({where}{caveat})"


def _reshaping(context: QueueContext, before: Policy, after: Policy, where: str) -> Iterator[str]:
    if after.partitions and after.partitions != before.partitions:
        yield f"live: partitions {show(before.partitions)} -> {after.partitions} ({where})"
        if after.partitions > (before.partitions or after.partitions):
            yield "more partitions move keys: a key's new messages may be read before its old ones"
    if after.replicas and after.replicas != before.replicas:
        how = "copied under a throttle" if context.rules.reassignment else "only while it is empty"
        copies = f", {how}" if after.replicas > (before.replicas or 0) else ""
        yield f"live: replicas {show(before.replicas)} -> {after.replicas} ({where}{copies})"
