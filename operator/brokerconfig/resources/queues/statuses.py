"""What a plan means for each QueuePolicy: its status, its problems and its Events."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from brokerconfig.api.conditions import conditions
from brokerconfig.api.policy import PendingKey, PolicyManifest, PolicyStatus
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import same, show
from brokerconfig.config.queue_overrides import override_name
from brokerconfig.discards.holds import Hold, discard_status
from brokerconfig.discards.proposals import Cause
from brokerconfig.engines.queues import Queue, QueueChange
from brokerconfig.resources.controller.drift import undone
from brokerconfig.resources.queues.merging import source_of
from brokerconfig.resources.queues.plan import QueuePlan
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.wording import counted, some_of

_MOST_PER_REASON = 5


def named_status(
    manifest: PolicyManifest, policy: Policy, plan: QueuePlan, problems: Sequence[Problem], now: datetime
) -> PolicyStatus:
    # A namespace with no access learns nothing about the queue.
    informed = policy.is_granted or policy is plan.owner
    found = plan.found if policy is plan.owner else None
    queue = found if isinstance(found, Queue) and policy.is_granted and not plan.lacks_room else None
    earlier = manifest.status if isinstance(found, Problem) else {}
    doubt = f", but {queue.unconfirmed}" if queue and queue.unconfirmed else ""
    applied = f"the brokers report {plan.name} as declared{doubt}{_overridden(plan) if queue else ''}"
    restart_pending = f"{some_of(plan.awaiting)} of {plan.name}" if queue and plan.awaiting else ""
    return PolicyStatus(
        observed_generation=manifest.generation,
        conditions=conditions(manifest, problems, now, applied=applied, restart_pending=restart_pending),
        queue=plan.name,
        owner=plan.owner.id if plan.owner and informed else None,
        partitions=queue.partitions if queue else earlier.get("partitions"),
        replicas=min(queue.replicas, default=None) if queue else earlier.get("replicas"),
        unmanaged_keys=(list(plan.unmanaged) or None) if queue else None,
        pending_keys=(list(_pending_keys(policy, plan, queue)) or None) if queue and problems else None,
        discard=discard_status(problems),
    )


def pattern_status(
    manifest: PolicyManifest,
    problems: Sequence[Problem],
    matched: int | None,
    now: datetime,
    skipped: Collection[str] = (),
) -> PolicyStatus:
    applied = f"applied to {counted(matched or 0, 'queue')}"
    if skipped:
        applied += f"; skips {len(skipped)} that another operator manages: {some_of(sorted(skipped))}"
    return PolicyStatus(
        observed_generation=manifest.generation,
        conditions=conditions(manifest, _abridged(problems), now, applied=applied),
        queue=manifest.subject,
        matched_queues=matched,
        skipped_queues=len(skipped) or None,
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


def _overridden(plan: QueuePlan) -> str:
    keys: dict[str, list[str]] = {}
    for key, record in sorted((plan.entry.overridden or {}).items()):
        end = f" until {record.expiry}" if record.expiry else ""
        if plan.overlay.declared is not None and key not in plan.overlay.winners:
            end = ", which has ended; the BrokerCluster's status says what keeps it from falling back"
        keys.setdefault(record.name + end, []).append(key)
    return "".join(f", but for {some_of(own)}, by BrokerOverride {name}" for name, own in keys.items())


def _pending_keys(policy: Policy, plan: QueuePlan, queue: Queue) -> Iterator[PendingKey]:
    own, settings = plan.entry.without_temporary(queue.own), plan.entry.settings
    for key in sorted({*policy.values, *(plan.entry.keys_from(OWNER) & own.keys())} - plan.overlay.keys):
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


def problems_of(
    policy: Policy, plan: QueuePlan, failures: Mapping[str, Problem], suspended: bool
) -> list[Problem]:
    """`plan` is from the latest reading. `failures` says, by source, why a part of the change failed."""
    problems = [problem for subject, problem in plan.problems if subject.id == policy.id]
    if policy not in plan.in_force:
        return problems
    parts = plan.parts() if plan.change else {}
    source = source_of(policy)
    # A pattern must not wait for a queue to be created or moved, or for the keys that a move needs.
    if policy.is_pattern and (plan.moving or not plan.change.values):
        parts.pop(OWNER, None)
    waiting = [part for other, part in parts.items() if other not in failures and not override_name(other)]
    if source in parts and source in failures:
        problems.append(failures[source])
    elif waiting and suspended:
        problems.append(
            Problem(Reason.SUSPENDED, f"the cluster's spec.suspend holds back {describe(waiting[0])}")
        )
    elif plan.moving and not policy.is_pattern and isinstance(plan.found, Queue):
        problems.append(Problem(Reason.APPLYING, _progress(policy, plan.found)))
    elif waiting and waiting[0].spread and isinstance(plan.found, Queue):
        problems.append(Problem(Reason.APPLYING, f"{plan.name} {plan.found.patchy}"))
    elif waiting:
        problems.append(Problem(Reason.APPLYING, f"the brokers do not show {describe(waiting[0])} yet"))
    return problems


def events_of(catalog: Catalog, plan: QueuePlan, source: str, change: QueueChange) -> Iterator[Event]:
    """The Events for the part of `plan` that the brokers have accepted from this source."""
    if change.delete:
        yield Event("QueueDeleted", f"the queue {plan.name} was deleted")
    elif change.create and plan.repairs:
        yield Event("DriftRepaired", f"someone had deleted the queue {plan.name}; it is back, empty", True)
    elif change.create:
        yield Event("QueueCreated", f"the queue {plan.name} was created")
    else:
        steps = {
            key: f"{key} was unset"
            if value is None
            else f"{key} was set to {show(value, catalog.unit_of(key))}"
            for key, value in change.values.items()
        }
        if change.partitions:
            steps["partitions"] = f"partitions were raised to {change.partitions}"
        if change.replicas:
            steps["replicas"] = f"a move to {counted(change.replicas, 'replica')} was started"
        if repaired := [
            undone(text, plan.repairs[what]) for what, text in steps.items() if what in plan.repairs
        ]:
            yield Event("DriftRepaired", f"on {plan.name}, {'; '.join(repaired)}", warning=True)
        # A pattern may change thousands of queues, so it reports them together in its status.
        rest = [text for what, text in steps.items() if what not in plan.repairs]
        if rest and (source == OWNER or override_name(source)):
            yield Event("QueueChanged", f"on {plan.name}, {', '.join(rest)}")


def describe(change: QueueChange) -> str:
    if change.create or change.delete:
        return f"the {'creation' if change.create else 'deletion'} of {change.queue}"
    counts = [name for name in ("partitions", "replicas") if getattr(change, name)]
    if changed := some_of([*counts, *change.values]):
        return f"the change of {changed} on {change.queue}"
    return f"the spreading of {change.queue} to every broker"


def _progress(policy: Policy, queue: Queue) -> str:
    if policy.replicas is None or set(queue.replicas) == {policy.replicas}:
        return "an earlier change of replicas is still under way"
    return (
        f"copying: {queue.replicas.count(policy.replicas)} of {counted(queue.partitions, 'partition')} "
        f"at {counted(policy.replicas, 'replica')}"
    )
