"""Describes a held discard, as a message and as `status.discard`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from brokerconfig.api import names
from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Discard, Reason
from brokerconfig.discards.proposals import KeyChange, Proposal, tokens_in
from brokerconfig.engines.discards import Loss
from brokerconfig.wording import some_of

_MOST_NAMES = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Hold(Problem):
    """A problem with the reason WouldDiscard."""

    proposal: Proposal
    losses: tuple[Loss, ...]
    resource: str
    """The object to annotate."""
    annotation: str


def hold(
    proposal: Proposal,
    losses: Iterable[Loss],
    resource: str,
    annotation: str,
    slots: frozenset[Slot] | None = None,
) -> Hold:
    ordered = tuple(sorted(losses, key=lambda loss: (-loss.messages, loss.queue)))
    wanted = f"{names.DISCARD_ANNOTATION}={proposal.token}"
    given = some_of(token[:16] for token in tokens_in(annotation))
    message = (
        f"{describe(proposal.changes)} is held, since it would delete {cost(ordered)}; "
        f"to keep them, declare the old value; to delete them, annotate {resource} with {wanted}"
        f"{f' (it has {given}, which is not for this change)' if given else ''}"
    )
    return Hold(
        Reason.WOULD_DISCARD,
        message,
        slots,
        proposal=proposal,
        losses=ordered,
        resource=resource,
        annotation=annotation,
    )


def describe(changes: Iterable[KeyChange]) -> str:
    def one_change(change: KeyChange) -> str:
        cause = change.cause.value.format(source=change.source)
        return f"{change}{f' ({cause})' if cause else ''}"

    return some_of(map(one_change, changes), 3)


def merged(problems: Iterable[Problem]) -> list[Problem]:
    """Merges the holds that share a token, however many queues they cover."""
    others: list[Problem] = []
    by_token: dict[str, list[Hold]] = {}
    for problem in problems:
        if isinstance(problem, Hold):
            by_token.setdefault(problem.proposal.token, []).append(problem)
        else:
            others.append(problem)
    return [*others, *(_as_one(by_token[token]) for token in sorted(by_token))]


def discard_status(problems: Iterable[Problem]) -> Discard | None:
    """Describes the first hold. The next one appears once the first has ended."""
    first = next((problem for problem in problems if isinstance(problem, Hold)), None)
    if first is None:
        return None
    return Discard(
        token=first.proposal.token,
        messages=sum(loss.messages for loss in first.losses),
        unread=sum(loss.unread for loss in first.losses),
        groups=_groups(first.losses)[:_MOST_NAMES],
        queues=list(dict.fromkeys(loss.queue for loss in first.losses))[:_MOST_NAMES],
    )


def _as_one(holds: Sequence[Hold]) -> Hold:
    first = holds[0]
    changes = sorted({change for held in holds for change in held.proposal.changes}, key=repr)
    losses = (loss for held in holds for loss in held.losses)
    proposal = replace(first.proposal, changes=tuple(changes))
    return hold(proposal, losses, first.resource, first.annotation, first.slots)


def _groups(losses: Iterable[Loss]) -> list[str]:
    return sorted({group for loss in losses for group in loss.groups})


def cost(losses: Sequence[Loss]) -> str:
    messages = [loss for loss in losses if not loss.of_offsets]
    costs = [_cost_in_messages(messages)] if messages else []
    if offsets := [loss for loss in losses if loss.of_offsets]:
        groups, queues = some_of(_groups(offsets), 3), some_of((loss.queue for loss in offsets), 3)
        costs.append(f"the offsets of {groups} in {queues} ({offsets[0].uncounted})")
    return ", and ".join(costs)


def _cost_in_messages(losses: Sequence[Loss]) -> str:
    messages, stored = sum(loss.messages for loss in losses), sum(loss.stored for loss in losses)
    share = f" of the {stored:,}" if all(loss.stored for loss in losses) else ""
    count = f"up to {messages:,}{share} " if messages else ""
    cost = f"{count}messages of {some_of((loss.queue for loss in losses), 3)}"
    if groups := _groups(losses):
        unread = sum(loss.unread for loss in losses)
        cost += f", {f'{unread:,} of them ' if unread else ''}unread by {some_of(groups, 3)}"
    if doubt := some_of((loss.uncounted for loss in losses if loss.uncounted), 1):
        cost += f" ({doubt})"
    return cost
