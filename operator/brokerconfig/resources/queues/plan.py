"""The plan for one queue."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.values import Value, same, show
from brokerconfig.config.queue_overrides import QueueOverride
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Queue, QueueChange
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.controller.drift import NEVER, WHOLE, Action, RepairCounter, contested
from brokerconfig.resources.kind import ResourcePlan
from brokerconfig.resources.queues import discards, starts, tenants
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.capacity import Capacity
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry, QueueSetting, Shape, TemporaryOverride
from brokerconfig.resources.queues.limiting import LimitCheck
from brokerconfig.resources.queues.merging import Merged, merge, plan_settings, source_of
from brokerconfig.resources.queues.overlay import Overlay
from brokerconfig.resources.queues.policies import Policy, not_permitted
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.reserved import Reserved
from brokerconfig.resources.queues.totals import Totals
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.wording import some_of

Found = Queue | Problem | None
"""A queue, why it could not be read, or None if it does not exist."""


@dataclass(slots=True, kw_only=True)
class QueuePlan(ResourcePlan[Policy]):
    found: Found
    entry: QueueEntry
    change: QueueChange
    claimants: Sequence[Policy]
    patterns: Sequence[Policy]
    in_force: Sequence[Policy] = ()
    overlay: Overlay = field(default_factory=Overlay)
    repairs: dict[str, str] = field(default_factory=dict)
    """The drift that the change undoes, each with the value that was found."""
    moving: bool = False
    replica_count: int | None = None
    """The number of replicas that the queue is ready to be moved to, or back to."""
    unmanaged: Sequence[str] = ()
    at_start: Values = field(default_factory=dict)
    """The owner's restart keys, which the broker reconciler applies."""
    awaiting: Sequence[str] = ()
    """The keys of `at_start` that the queue does not have yet."""
    left_behind: Sequence[tuple[str, Problem]] = ()
    """Discards whose policy no longer reaches the queue, by the id of the object that reports each."""
    lacks_room: bool = False
    """The queue exists, and its owner may not adopt it, since that would go past a limit."""
    question: Transition | None = None
    """The brokers must say what this change would delete."""

    @property
    def is_void(self) -> bool:
        return self.question is not None

    @property
    def is_final(self) -> bool:
        is_open = (
            self.left_behind or self.moving or self.awaiting or self.overlay.keys or self.overlay.problems
        )
        return isinstance(self.found, Queue) and bool(self.in_force) and not is_open

    def parts(self) -> dict[str, QueueChange]:
        values: dict[str, dict[str, Value | None]] = {}
        for key, value in self.change.values.items():
            setting = self.entry.settings.get(key)
            source = self.overlay.source_of(key) or (setting.source if setting else OWNER)
            values.setdefault(source, {})[key] = value
        of_owner = replace(self.change, values=values.pop(OWNER, {}))
        others = {source: QueueChange(self.name, values=values[source]) for source in sorted(values)}
        return {OWNER: of_owner, **others} if of_owner else others


def plan_queue(
    context: QueueContext,
    policy_set: PolicySet,
    name: str,
    entry: QueueEntry,
    found: Found,
    answers: discards.Answers = (),
    now: datetime = NEVER,
    totals: Totals | None = None,
    capacity: Capacity | None = None,
) -> QueuePlan:
    """With `totals`, the plan keeps to the namespaces' limits, and is posted there."""
    claimants = policy_set.claimants(name)
    owner = choose_owner(claimants, entry.owner)
    refused = []
    if capacity and owner and not (entry.owner or owner.was_owner) and (no_room := capacity.take(owner)):
        refused, owner = [(owner, no_room)], None
    room = LimitCheck(context, totals, name, entry, owner) if totals else None
    patterns = policy_set.patterns_on(name, owner)
    plan = QueuePlan(
        name=name,
        found=found,
        owner=owner,
        entry=entry.handed_to(owner.id if owner else ""),
        handover_events=_handover_events(owner, entry) if found and owner else (),
        change=QueueChange(name),
        claimants=claimants,
        problems=refused,
        patterns=patterns,
        overlay=Overlay(policy_set.overrides, entry.overridden or {}),
    )
    if isinstance(found, Reserved):
        return _charged(_leave_to_other_operator(plan, found, entry), room, None)
    for claimant in claimants:
        if claimant.has_finalizer and _is_finalizer_void(claimant, owner):
            plan.finalizers.append((claimant, False))
        if problem := claimant.obstacle or _rivalry(claimant, owner):
            plan.problems.append((claimant, problem))

    if isinstance(found, Problem):
        waiting = [policy for policy in (owner, *patterns) if policy and not policy.obstacle]
        plan.problems += ((policy, found) for policy in waiting)
        if owner in waiting and owner and not owner.deleting:
            plan.at_start = starts.while_unread(context, name, owner, plan.entry)
    elif owner and owner.deleting and not owner.suspended:
        if owner.deletes and owner.access is Access.FULL:
            plan.change, plan.deletes, plan.in_force = QueueChange(name, delete=True), True, [owner]
    else:
        counter = RepairCounter(plan.entry.contests, now)
        if found is None:
            _plan_creation(context, plan, policy_set, counter, room)
        else:
            _plan_update(context, policy_set, plan, found, answers, counter, room)
        _take_counts(plan, counter)

    if owner and owner.is_tenant:
        plan.at_start = tenants.kept_at_start(context, plan.at_start, plan.entry)
    if (cleared := starts.can_discard(context, plan.at_start) or None) != plan.entry.cleared:
        plan.entry = plan.entry._replace(cleared=cleared)
    if context.silent:
        unseen = Problem(Reason.BROKER_UNREACHABLE, f"{name} cannot be read on {some_of(context.silent)}")
        plan.problems += ((policy, unseen) for policy in plan.in_force)
    if owner and owner.deletes and owner in plan.in_force and not (owner.has_finalizer or context.suspended):
        plan.finalizers.append((owner, True))
    return _charged(plan, room, plan.overlay.beneath(found) if isinstance(found, Queue) else found)


def _charged(plan: QueuePlan, room: LimitCheck | None, found: Found) -> QueuePlan:
    if (charge := room.charge(found, plan.change) if room else None) != plan.entry.charge:
        plan.entry = plan.entry._replace(charge=charge)
    if room:
        room.totals.post(plan.name, charge)
    return plan


def _leave_to_other_operator(plan: QueuePlan, conflict: Reserved, stored: QueueEntry) -> QueuePlan:
    """Forgets the keys that we set, so that none falls back after a handover. No policy keeps a finalizer."""
    # An earlier owner is the first in line once the queue is handed back.
    plan.entry = QueueEntry(stored.owner if plan.owner and plan.owner.id == stored.owner else "")
    plan.owner, plan.handover_events = None, ()
    plan.finalizers = [(claimant, False) for claimant in plan.claimants if claimant.has_finalizer]
    plan.problems = [
        (claimant, claimant.obstacle or conflict) for claimant in plan.claimants if not claimant.deleting
    ]
    return plan


def _take_counts(plan: QueuePlan, counter: RepairCounter) -> None:
    if counter or plan.entry.contests:
        keys = {*plan.entry.settings, *plan.overlay.winners, *((WHOLE, *Shape._fields) if plan.owner else ())}
        plan.entry = plan.entry._replace(contests=counter.contests(keys) or None)


def _is_finalizer_void(policy: Policy, owner: Policy | None) -> bool:
    """Whether a finalizer on the policy would wait for a queue deletion that never comes."""
    return policy is not owner or not policy.deletes or policy.access in (Access.NONE, Access.NO_DELETE)


def _handover_events(owner: Policy, stored: QueueEntry) -> list[Event]:
    """The Events for an existing queue, once the ledger names this owner in place of `stored`."""
    # If an owner was deleted before its successor came, only its keys are remembered.
    if owner.id == stored.owner or not (stored.owner or stored.keys_from(OWNER)):
        return []
    earlier = f"QueuePolicy {stored.owner}" if stored.owner else "a deleted QueuePolicy"
    message = f"the queue {owner.subject} was taken over from {earlier}, with its messages"
    return [Event("QueueHandedOver", message)]


def _rivalry(policy: Policy, owner: Policy | None) -> Problem | None:
    if owner is None or policy is owner:
        return None
    fix = "delete this policy, or name another queue"
    return Problem(Reason.CONFLICT, f"QueuePolicy {owner.id} owns the queue {owner.subject}; {fix}")


def _merge(context: QueueContext, plan: QueuePlan, owner: Policy | None, replicas: int | None) -> Merged:
    policies = [owner, *plan.patterns] if owner else plan.patterns
    merged = merge(context, plan.name, policies, plan.entry.settings, replicas)
    plan.in_force = merged.in_force
    plan.problems += merged.problems
    return merged


def _plan_creation(
    context: QueueContext,
    plan: QueuePlan,
    policy_set: PolicySet,
    counter: RepairCounter,
    room: LimitCheck | None,
) -> None:
    owner, existed = plan.owner, plan.entry.shape is not None
    plan.entry = plan.entry._replace(temporary=None, overridden=None) if owner else QueueEntry()
    plan.overlay.recorded = {}
    if owner is None or owner.obstacle:
        return
    missing = context.difference(WHOLE, _declaration(owner), None, owner.retry_request)
    action = counter.judge(context.drift, missing, was_applied=existed)
    if action is Action.LEAVE:
        message = contested(f"the queue {plan.name} is deleted", "delete this policy")
        plan.problems.append((owner, Problem(Reason.CONTESTED, message)))
    elif not action.writes:
        plan.problems.append((owner, Problem(Reason.DRIFTED, f"someone has deleted the queue {plan.name}")))
    elif objection := context.misfit(owner.values, owner.replicas):
        plan.problems.append((owner, Problem(Reason.INVALID_CONFIG, str(objection))))
    elif refusals := tenants.check_creation(context, owner, plan.patterns, policy_set.lookalikes(owner)):
        plan.problems.append((owner, not_permitted(refusals)))
    elif room and (problem := room.check_creation(plan.patterns)):
        plan.problems.append((owner, problem))
    else:
        merged = _merge(context, plan, owner, owner.replicas)
        settings = {
            key: QueueSetting(source_of(merged.sources[key]), value, seen=False)
            for key, value in merged.values.items()
        }
        plan.entry = QueueEntry(owner.id, settings)
        plan.change = QueueChange(
            plan.name, create=True, partitions=owner.partitions, replicas=owner.replicas, values=merged.values
        )
        plan.creates, plan.repairs = True, {WHOLE: "missing"} if existed else {}
        plan.at_start = starts.wanted(context, plan.name, merged.values, settings)
    if not plan.creates:
        counter.call_off(WHOLE)


def _declaration(owner: Policy) -> object:
    return owner.partitions, owner.replicas, owner.values


def _plan_update(
    context: QueueContext,
    policy_set: PolicySet,
    plan: QueuePlan,
    queue: Queue,
    answers: discards.Answers,
    counter: RepairCounter,
    room: LimitCheck | None,
) -> None:
    owner, overlay = plan.owner, plan.overlay
    beneath = overlay.beneath(queue)
    if owner and not owner.obstacle:
        counter.matches(WHOLE, _declaration(owner))
        if objection := _misfit(context, owner, queue):
            plan.problems.append((owner, Problem(Reason.INVALID_CONFIG, str(objection))))
            owner = replace(owner, faults=[objection])
        elif refusals := tenants.check_update(context, owner, plan.patterns, beneath, plan.entry):
            plan.problems.append((owner, not_permitted(refusals)))
            owner = replace(owner, forbidden=refusals)
        elif problem := overlay.clash(context, owner, queue):
            plan.problems.append((owner, problem))
            owner = replace(owner, faults=[Finding("", problem.message)])
        elif room and (problem := room.check_adoption(plan.patterns, beneath, plan.entry)):
            plan.problems.append((owner, problem))
            owner, plan.lacks_room = replace(owner, forbidden=[Finding("", problem.message)]), True
    asked = owner.replicas if owner and not owner.obstacle else None
    fewest = asked or min(queue.replicas, default=None)
    merged = _merge(context, plan, owner, fewest)

    if queue.unseen:
        unseen = Problem(Reason.BROKER_UNREACHABLE, queue.unseen)
        plan.problems += ((policy, unseen) for policy in merged.in_force)
    as_wanted = {key: value for key, value in queue.implicit.items() if same(merged.values.get(key), value)}
    queue = replace(queue, own={**as_wanted, **queue.own}) if as_wanted else queue

    if room:
        plan.problems += room.hold_keys(merged, overlay.beneath(queue), plan.entry)

    reassignment = context.rules.reassignment
    if reassignment and plan.entry.temporary is None and (before := reassignment.before_move(queue.own)):
        # Rebuild the overrides of a move that the ledger does not know.
        unrecorded = {key: TemporaryOverride(queue.own[key], value) for key, value in before.items()}
        plan.entry = plan.entry._replace(temporary=unrecorded)
    own = plan.entry.without_temporary(queue.own)
    at_rest = queue if own is queue.own else replace(queue, own=own)
    overlay.choose(context, plan.name, at_rest, merged, fewest)
    state = discards.QueueState(plan.name, own, queue.inherited, plan.entry, overlay)
    wanted = plan_settings(context, merged, plan.entry.settings, overlay.beneath(at_rest).own, counter)
    wanted = overlay.lay_over(context, at_rest, wanted, counter)
    review = discards.review(context, policy_set, state, merged, wanted, answers)
    _take_review(plan, review)
    for key in review.held:
        counter.call_off(key)
    keys = review.settings
    for key, action in keys.drifted.items():
        source = overlay.winners.get(key) or merged.sources[key]
        unit = context.catalog.unit_of(key)
        _drift(action, plan, source, key, show(own.get(key), unit), show(source.values[key], unit))
    if overlay.keys:
        plan.entry = plan.entry._replace(overridden=overlay.records(at_rest, keys.target, review.held))
    plan.unmanaged = sorted(own.keys() - keys.settings.keys() - overlay.keys)
    due = _plan_shape(context, plan, owner, queue, counter) if owner and owner in merged.in_force else Shape()
    if owner and due.replicas and queue.immovable:
        message = f"the replicas of {plan.name} cannot be changed to {due.replicas}: {queue.immovable}"
        plan.problems.append((owner, Problem(Reason.UNSUPPORTED, message)))
        due = due._replace(replicas=None)
        counter.call_off("replicas")
    if (
        owner
        and room
        and due.partitions
        and (problem := room.check_partitions(due.partitions, beneath, keys.target))
    ):
        plan.problems.append((owner, problem))
        due = due._replace(partitions=None)

    target = keys.target
    plan.moving = bool(due.replicas) or (queue.moving and plan.entry.temporary is not None)
    if plan.moving:
        needed = reassignment.while_moving(queue, target) if reassignment else {}
        temporary = {key: TemporaryOverride(value, own.get(key)) for key, value in needed.items()}
        # A value that someone else has put in the place of ours stays, if the move can do with it.
        ours = needed.keys() | plan.entry.overrides_in(queue.own).keys()
        temporary.update(item for item in (plan.entry.temporary or {}).items() if item[0] in ours)
        target = target | {key: override.value for key, override in temporary.items()}
        plan.entry = plan.entry._replace(settings=keys.settings, temporary=temporary)
    else:
        in_force = plan.entry.overrides_in(queue.own)
        to_undo = {key: found for key, found in in_force.items() if not same(target.get(key), found.value)}
        plan.entry = plan.entry._replace(settings=keys.settings, temporary=to_undo or None)

    present = sorted({*target, *queue.own})
    values = {key: target.get(key) for key in present if not same(target.get(key), queue.own.get(key))}
    if owner in merged.in_force:
        free = keys.settings.keys() - review.held
        pursued = (key for key in free if same(target.get(key), merged.values.get(key)))
        unanswered = starts.wanted(context, plan.name, merged.values, review.unanswered)
        cleared = starts.cleared(unanswered, plan.entry)
        plan.at_start = {**starts.wanted(context, plan.name, merged.values, pursued), **cleared}
    plan.awaiting = [key for key in values if key in plan.at_start]
    if owner and plan.awaiting and queue.sealed:
        message = f"{some_of(plan.awaiting)} of {plan.name} cannot change: {queue.sealed}"
        plan.problems.append((owner, Problem(Reason.REJECTED, message)))
        plan.at_start, plan.awaiting = {}, []
    elif owner and plan.awaiting:
        delays = starts.holding_up(plan.name, plan.awaiting, context.holds)
        plan.problems += ((owner, problem) for problem in delays)
    values = {key: value for key, value in values.items() if key not in context.restart_defaults(plan.name)}
    # A move starts only once the brokers show the keys that it needs, and covers the new partitions too.
    partitions = None if queue.moving else due.partitions
    if not (values or partitions or plan.awaiting):
        is_taken_back = queue.moving and set(queue.replicas) == {asked}
        plan.replica_count = asked if is_taken_back and reassignment else due.replicas
    is_under_way = queue.moving or queue.requested_replicas == plan.replica_count
    replicas = None if is_under_way else plan.replica_count
    if owner and due.replicas and queue.move_problem:
        plan.problems.append((owner, queue.move_problem))
    spread = bool(queue.patchy) and owner in merged.in_force
    plan.change = QueueChange(
        plan.name, partitions=partitions, replicas=replicas, values=values, spread=spread
    )
    if owner and queue.moving and due.partitions:
        plan.problems.append((owner, Problem(Reason.APPLYING, "it grows once its replicas have moved")))


def _take_review(plan: QueuePlan, review: discards.QueueDiscardReview) -> None:
    reaching = {policy.id: policy for policy in (*plan.claimants, *plan.patterns)} if review.problems else {}
    plan.problems += ((reaching[id], problem) for id, problem in review.problems if id in reaching)
    plan.left_behind = [(id, problem) for id, problem in review.problems if id not in reaching]
    # An override also tells why its keys have not fallen back, though the BrokerCluster has the token.
    for (reporter, problem), keys in zip(review.problems, review.keys, strict=True):
        for id in filter(None, set(map(plan.overlay.source_of, keys))):
            plan.overlay.problems.append(
                (id, problem if id == reporter else Problem(problem.reason, problem.message))
            )
    plan.question = review.question


def check_partitions(queue: str, running: int, wanted: int | None) -> Finding | None:
    message = f"{queue} has {running}, and partitions cannot be taken away; write {running} or more"
    return Finding("spec.partitions", message) if wanted and wanted < running else None


def _misfit(context: QueueContext, owner: Policy, queue: Queue) -> Finding | None:
    shrinking = check_partitions(owner.subject, queue.partitions, owner.partitions)
    asked = owner.replicas if set(queue.replicas) != {owner.replicas} else None
    return shrinking or context.misfit(owner.values, asked, min(queue.replicas, default=None))


def _plan_shape(
    context: QueueContext, plan: QueuePlan, owner: Policy, queue: Queue, counter: RepairCounter
) -> Shape:
    """Returns the counts that are to be changed."""
    had = plan.entry.shape or Shape()
    seen, due = [], []
    for name, wanted, before, running in (
        ("partitions", owner.partitions, had.partitions, {queue.partitions}),
        ("replicas", owner.replicas, had.replicas, set(queue.replicas)),
    ):
        differs = wanted is not None and running != {wanted}
        action = Action.APPLY
        if differs:
            difference = context.difference(name, wanted, sorted(running), owner.retry_request)
            action = counter.judge(context.drift, difference, was_applied=before == wanted)
        else:
            counter.matches(name, wanted)
        if action.is_drift:
            _drift(action, plan, owner, name, " or ".join(map(str, sorted(running))), str(wanted))
        seen.append(wanted if not differs or not action.writes else None)
        due.append(wanted if differs and action.writes else None)
    plan.entry = plan.entry._replace(shape=Shape(*seen))
    return Shape(*due)


def _drift(
    action: Action, plan: QueuePlan, source: Policy | QueueOverride, what: str, running: str, wanted: str
) -> None:
    if action is Action.REPAIR:
        plan.repairs[what] = running
        return
    fact = f"{what} of {plan.name} is {running}, not {wanted}"
    problem = (
        Problem(Reason.CONTESTED, contested(fact))
        if action is Action.LEAVE
        else Problem(Reason.DRIFTED, fact)
    )
    if isinstance(source, Policy):
        plan.problems.append((source, problem))
    else:
        plan.overlay.problems.append((source.id, problem))
