"""The plan for one queue."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.values import same, show
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Change, Queue
from brokerconfig.engines.wording import some_of
from brokerconfig.planning.concerns import Concern
from brokerconfig.planning.queues import discards, loans, ownership, starts, tenants
from brokerconfig.planning.queues.ledger import OWNER, Entry, Setting, Shape
from brokerconfig.planning.queues.merging import Merged, merge, source_of
from brokerconfig.planning.queues.policies import Policy, not_permitted
from brokerconfig.planning.queues.roster import Roster
from brokerconfig.planning.queues.settings import plan_settings
from brokerconfig.planning.queues.terms import Terms

Found = Queue | Concern | None
"""A queue, why it could not be read, or None if it does not exist."""


@dataclass(slots=True)
class QueuePlan:
    name: str
    found: Found
    owner: Policy | None
    claimants: Sequence[Policy]
    patterns: Sequence[Policy]
    entry: Entry
    """To be stored before the change is made."""
    change: Change
    in_force: Sequence[Policy] = ()
    concerns: list[tuple[Policy, Concern]] = field(default_factory=list)
    guards: list[tuple[Policy, bool]] = field(default_factory=list)
    """The finalizers to add or remove, also before the change."""
    repairs: list[str] = field(default_factory=list)
    """The drift that the change undoes."""
    moving: bool = False
    unmanaged: Sequence[str] = ()
    at_start: Values = field(default_factory=dict)
    """The owner's keys that take a restart, for the cluster's reconciler to bring about."""
    awaiting: Sequence[str] = ()
    """Those of them that the queue does not have yet."""
    left_behind: Sequence[tuple[str, Concern]] = ()
    """Discards whose policy no longer reaches the queue, by the id of the object that reports each."""
    question: Transition | None = None
    """If set, this plan is void: ask the brokers what that would delete, and plan again."""

    def parts(self) -> dict[str, Change]:
        """The change by source, so that one policy's refused key need not hold up another's."""
        sources = {key: self._source(key) for key in self.change.values}

        def part(source: str) -> Change:
            values = {key: value for key, value in self.change.values.items() if sources[key] == source}
            return (
                replace(self.change, values=values) if source == OWNER else Change(self.name, values=values)
            )

        return {source: one for source in (OWNER, *sorted(set(sources.values()))) if (one := part(source))}

    def _source(self, key: str) -> str:
        return self.entry.settings[key].source if key in self.entry.settings else OWNER


def plan_queue(
    terms: Terms, roster: Roster, name: str, entry: Entry, found: Found, answers: discards.Answers = ()
) -> QueuePlan:
    claimants = roster.claimants(name)
    owner = ownership.choose_owner(claimants, entry.owner)
    patterns = roster.patterns_on(name, owner)
    plan = QueuePlan(name, found, owner, claimants, patterns, ownership.handed_to(owner, entry), Change(name))
    plan.guards = [(one, False) for one in claimants if one.guarded and ownership.is_guard_void(one, owner)]
    for one in claimants:
        if concern := one.obstacle or _rivalry(one, owner):
            plan.concerns.append((one, concern))

    if isinstance(found, Concern):
        waiting = [one for one in (owner, *patterns) if one and not one.obstacle]
        plan.concerns += ((one, found) for one in waiting)
        if owner in waiting and owner and not owner.deleting:
            plan.at_start = starts.while_unread(terms, name, owner, plan.entry)
    elif owner and owner.deleting:
        if ownership.may_delete(owner):
            plan.change, plan.in_force = Change(name, delete=True), [owner]
    elif found is None:
        _plan_creation(terms, plan, roster)
    else:
        _plan_update(terms, roster, plan, found, answers)

    if owner and owner.is_tenant:
        plan.at_start = tenants.kept_at_start(terms, plan.at_start, plan.entry)
    if (cleared := starts.can_discard(terms, plan.at_start) or None) != plan.entry.cleared:
        plan.entry = plan.entry._replace(cleared=cleared)
    if terms.silent:
        unseen = Concern(Reason.BROKER_UNREACHABLE, f"{name} cannot be read on {some_of(terms.silent)}")
        plan.concerns += ((one, unseen) for one in plan.in_force)
    if owner and owner in plan.in_force and owner.deletes and not owner.guarded and not terms.suspended:
        plan.guards.append((owner, True))
    return plan


def _rivalry(policy: Policy, owner: Policy | None) -> Concern | None:
    if owner is None or policy is owner:
        return None
    message = (
        f"QueuePolicy {owner.id} owns the queue {owner.subject}; delete this policy, or name another queue"
    )
    return Concern(Reason.CONFLICT, message)


def _merge(terms: Terms, plan: QueuePlan, owner: Policy | None, replicas: int | None) -> Merged:
    policies = [owner, *plan.patterns] if owner else plan.patterns
    merged = merge(terms, plan.name, policies, plan.entry.settings, replicas)
    plan.in_force = merged.in_force
    plan.concerns += merged.concerns
    return merged


def _plan_creation(terms: Terms, plan: QueuePlan, roster: Roster) -> None:
    owner, existed = plan.owner, plan.entry.shape is not None
    if owner is None:
        plan.entry = Entry()
    elif owner.obstacle:
        plan.entry = plan.entry._replace(loans=None)
    elif existed and terms.drift.policy == "Report":
        plan.entry = plan.entry._replace(loans=None)
        plan.concerns.append((owner, Concern(Reason.DRIFTED, f"someone has deleted the queue {plan.name}")))
    elif objection := terms.too_many(owner.replicas) or terms.objection(owner.values, owner.replicas):
        plan.entry = plan.entry._replace(loans=None)
        plan.concerns.append((owner, Concern(Reason.INVALID_CONFIG, objection)))
    elif refusals := tenants.check_creation(terms, owner, plan.patterns, roster.lookalikes(owner)):
        plan.entry = plan.entry._replace(loans=None)
        plan.concerns.append((owner, not_permitted(refusals)))
    else:
        merged = _merge(terms, plan, owner, owner.replicas)
        settings = {
            key: Setting(source_of(merged.sources[key]), value, seen=False)
            for key, value in merged.values.items()
        }
        plan.entry = Entry(owner.id, settings)
        plan.change = Change(
            plan.name, create=True, partitions=owner.partitions, replicas=owner.replicas, values=merged.values
        )
        plan.repairs = ["the queue"] if existed else []
        plan.at_start = starts.wanted(terms, plan.name, merged.values, settings)


def _plan_update(
    terms: Terms, roster: Roster, plan: QueuePlan, queue: Queue, answers: discards.Answers
) -> None:
    owner = plan.owner
    if owner and not owner.obstacle and (objection := _misfit(terms, owner, queue)):
        plan.concerns.append((owner, Concern(Reason.INVALID_CONFIG, objection)))
        owner = replace(owner, faults=[Finding("", objection)])
    if (
        owner
        and not owner.obstacle
        and (refusals := tenants.check_update(terms, owner, plan.patterns, queue, plan.entry))
    ):
        plan.concerns.append((owner, not_permitted(refusals)))
        owner = replace(owner, forbidden=refusals)
    asked = owner.replicas if owner and not owner.obstacle else None
    merged = _merge(terms, plan, owner, asked or min(queue.replicas, default=None))

    if queue.unseen:
        plan.concerns += ((one, Concern(Reason.BROKER_UNREACHABLE, queue.unseen)) for one in merged.in_force)
    as_wanted = {key: one for key, one in queue.implicit.items() if same(merged.values.get(key), one)}
    queue = replace(queue, own={**as_wanted, **queue.own}) if as_wanted else queue

    if plan.entry.loans is None and (
        unrecorded := loans.recovered(terms.rules.before_move(queue.own), queue.own)
    ):
        plan.entry = plan.entry._replace(loans=unrecorded)
    own = loans.without_loans(queue.own, plan.entry.loans)
    state = discards.QueueState(plan.name, own, queue.inherited, plan.entry)
    review = discards.review(
        terms, roster, state, merged, plan_settings(terms, merged, plan.entry.settings, own), answers
    )
    _take_review(plan, review)
    keys = review.settings
    for key in keys.drifted:
        _drift(terms, plan, merged.sources[key], key, show(own.get(key)), show(merged.values[key]))
    plan.unmanaged = sorted(own.keys() - keys.settings.keys())
    due = _plan_shape(terms, plan, owner, queue) if owner and owner in merged.in_force else Shape()

    target = keys.target
    plan.moving = bool(due.replicas) or (queue.moving and plan.entry.loans is not None)
    if plan.moving:
        lent = loans.borrow(terms.rules.while_moving(queue, target), own, plan.entry.loans)
        target = target | {key: loan.value for key, loan in lent.items()}
        plan.entry = plan.entry._replace(settings=keys.settings, loans=lent)
    else:
        owed = loans.outstanding(queue.own, target, plan.entry.loans)
        plan.entry = plan.entry._replace(settings=keys.settings, loans=owed)

    differing = (
        key for key in sorted({*target, *queue.own}) if not same(target.get(key), queue.own.get(key))
    )
    values = {key: target.get(key) for key in differing}
    if owner in merged.in_force:
        pursued = (
            key for key in keys.settings.keys() - review.held if same(target.get(key), merged.values.get(key))
        )
        unanswered = starts.wanted(terms, plan.name, merged.values, review.unanswered)
        plan.at_start = {
            **starts.wanted(terms, plan.name, merged.values, pursued),
            **starts.cleared(unanswered, plan.entry),
        }
    plan.awaiting = [key for key in values if key in plan.at_start]
    if owner and plan.awaiting and queue.sealed:
        message = f"{some_of(plan.awaiting)} of {plan.name} cannot change: {queue.sealed}"
        plan.concerns.append((owner, Concern(Reason.REJECTED, message)))
        plan.at_start, plan.awaiting = {}, []
    elif owner and plan.awaiting:
        plan.concerns += ((owner, one) for one in starts.holding_up(plan.name, plan.awaiting, terms.holds))
    values = {key: one for key, one in values.items() if key not in terms.rules.start_defaults(plan.name)}
    # A move starts only once the brokers show the keys that it needs, and covers the new partitions too.
    partitions = None if queue.moving else due.partitions
    replicas = None if queue.moving or values or partitions or plan.awaiting else due.replicas
    spread = bool(queue.patchy) and owner in merged.in_force
    plan.change = Change(plan.name, partitions=partitions, replicas=replicas, values=values, spread=spread)
    if owner and queue.moving and due.partitions:
        plan.concerns.append((owner, Concern(Reason.APPLYING, "it grows once its replicas have moved")))


def _take_review(plan: QueuePlan, review: discards.Review) -> None:
    reaching = {policy.id: policy for policy in (*plan.claimants, *plan.patterns)} if review.concerns else {}
    plan.concerns += ((reaching[id], concern) for id, concern in review.concerns if id in reaching)
    plan.left_behind = [(id, concern) for id, concern in review.concerns if id not in reaching]
    plan.question = review.question


def _misfit(terms: Terms, owner: Policy, queue: Queue) -> str | None:
    if owner.partitions and owner.partitions < queue.partitions:
        return (
            f"spec.partitions: {owner.subject} has {queue.partitions}, and partitions cannot be taken away; "
            f"write {queue.partitions} or more"
        )
    too_many = terms.too_many(owner.replicas) if set(queue.replicas) != {owner.replicas} else None
    return too_many or terms.objection(owner.values, owner.replicas or min(queue.replicas, default=None))


def _plan_shape(terms: Terms, plan: QueuePlan, owner: Policy, queue: Queue) -> Shape:
    """Returns the counts that are to be changed."""
    had = plan.entry.shape or Shape()
    seen, due = [], []
    for name, wanted, before, running in (
        ("partitions", owner.partitions, had.partitions, {queue.partitions}),
        ("replicas", owner.replicas, had.replicas, set(queue.replicas)),
    ):
        differs = wanted is not None and running != {wanted}
        has_drifted = differs and before == wanted
        if has_drifted and not terms.drift.ignores(name):
            _drift(terms, plan, owner, name, " or ".join(map(str, sorted(running))), str(wanted))
        left_alone = has_drifted and name not in plan.repairs
        seen.append(wanted if not differs or left_alone else None)
        due.append(wanted if differs and not left_alone else None)
    plan.entry = plan.entry._replace(shape=Shape(*seen))
    return Shape(*due)


def _drift(terms: Terms, plan: QueuePlan, policy: Policy, what: str, running: str, wanted: str) -> None:
    if terms.drift.policy == "Repair":
        plan.repairs.append(what)
    else:
        message = f"{what} of {plan.name} is {running}, not {wanted}"
        plan.concerns.append((policy, Concern(Reason.DRIFTED, message)))
