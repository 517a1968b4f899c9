"""The status of a QueuePolicy."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from brokerconfig.api.conditions import conditions, is_applied
from brokerconfig.api.policy import PendingKey, PolicyManifest, PolicyStatus
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import same
from brokerconfig.discards.holds import Hold, discard_status
from brokerconfig.discards.proposals import Cause
from brokerconfig.engines.queues import Queue
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.plan import QueuePlan
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.resources.queues.temporary_overrides import without_temporary
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.wording import counted, some_of

_MOST_PER_REASON = 5


def named_status(
    manifest: PolicyManifest, policy: Policy, plan: QueuePlan, problems: Sequence[Problem], now: datetime
) -> PolicyStatus:
    # A namespace with no access learns nothing about the queue.
    informed = policy.access is not Access.NONE or policy is plan.owner
    queue = plan.found if isinstance(plan.found, Queue) and policy is plan.owner else None
    if policy.access is Access.NONE:
        queue = None
    unread = policy is plan.owner and isinstance(plan.found, Problem)
    earlier = manifest.status if unread else {}
    doubt = f", but {queue.unconfirmed}" if queue and queue.unconfirmed else ""
    return PolicyStatus(
        observed_generation=manifest.generation,
        conditions=conditions(
            manifest,
            problems,
            now,
            applied=f"the brokers report {plan.name} as declared{doubt}",
            restart_pending=f"{some_of(plan.awaiting)} of {plan.name}" if queue and plan.awaiting else "",
        ),
        queue=plan.name,
        owner=plan.owner.id if plan.owner and informed else None,
        partitions=queue.partitions if queue else earlier.get("partitions"),
        replicas=min(queue.replicas, default=None) if queue else earlier.get("replicas"),
        unmanaged_keys=(list(plan.unmanaged) or None) if queue else None,
        pending_keys=(list(_pending_keys(policy, plan, queue)) or None) if queue and problems else None,
        discard=discard_status(problems),
    )


def pattern_status(
    manifest: PolicyManifest, problems: Sequence[Problem], matched: int | None, now: datetime
) -> PolicyStatus:
    applied = f"applied to {counted(matched or 0, 'queue')}"
    return PolicyStatus(
        observed_generation=manifest.generation,
        conditions=conditions(manifest, _abridged(problems), now, applied=applied),
        queue=manifest.subject,
        matched_queues=matched,
        pending_keys=list(_held_everywhere(problems, matched)) or None,
        discard=discard_status(problems),
    )


def blocked_status(manifest: PolicyManifest, problem: Problem, now: datetime) -> PolicyStatus:
    """The status when nothing can be planned. It keeps the owner, because the ledger may be lost."""
    return PolicyStatus(
        observed_generation=manifest.generation,
        conditions=conditions(manifest, [problem], now, applied=""),
        queue=manifest.subject,
        owner=manifest.status.get("owner"),
    )


def stands_while_unreachable(manifest: PolicyManifest, problems: Sequence[Problem]) -> bool:
    """An applied policy stays applied during an outage. The BrokerCluster reports the outage instead."""
    return {problem.reason for problem in problems} == {Reason.BROKER_UNREACHABLE} and is_applied(manifest)


def _pending_keys(policy: Policy, plan: QueuePlan, queue: Queue) -> Iterator[PendingKey]:
    own, settings = without_temporary(queue.own, plan.entry.temporary), plan.entry.settings
    dropped = (key for key, setting in settings.items() if setting.source == OWNER and key in own)
    for key in sorted({*policy.values, *dropped}):
        if not same(own.get(key, queue.implicit.get(key)), policy.values.get(key)):
            adopting = key in settings and not settings[key].seen
            yield PendingKey(key=key, running=own.get(key), adopting=adopting or None)


def _held_everywhere(problems: Sequence[Problem], matched: int | None) -> Iterator[PendingKey]:
    """Yields a held key only if all of a pattern's queues run the same value for it."""
    for held in (problem for problem in problems if isinstance(problem, Hold)):
        changes = held.proposal.changes
        if len({loss.queue for loss in held.losses}) == matched and len(changes) == len(held.proposal.keys):
            for change in changes:
                adopting = change.cause in (Cause.ADOPTION, Cause.NEW_MATCH)
                yield PendingKey(key=change.key, running=change.old, adopting=adopting or None)


def _abridged(problems: Iterable[Problem]) -> list[Problem]:
    messages: dict[Reason, set[str]] = {}
    for problem in problems:
        messages.setdefault(problem.reason, set()).add(problem.message)
    abridged = []
    for reason, texts in messages.items():
        abridged += [Problem(reason, text) for text in sorted(texts)[:_MOST_PER_REASON]]
        if len(texts) > _MOST_PER_REASON:
            abridged.append(Problem(reason, f"and {len(texts) - _MOST_PER_REASON} more"))
    return abridged
