"""Finds discards caused by a queue's keys: which changes must wait, and which object reports each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import same
from brokerconfig.discards import holds, proposals
from brokerconfig.discards.proposals import CLUSTER, Answer, Cause, KeyChange, Proposal, keeping
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.nodes import Values
from brokerconfig.resources.queues import starts
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry, QueueSetting
from brokerconfig.resources.queues.merging import Merged, SettingsPlan, source_of
from brokerconfig.resources.queues.overlay import Overlay
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.resource_ledger import OWNER

Answers = Sequence[tuple[Transition, Answer]]


@dataclass(slots=True)
class QueueDiscardReview:
    settings: SettingsPlan
    """The settings, with each held key at its running value."""
    held: set[str] = field(default_factory=set)
    unanswered: set[str] = field(default_factory=set)
    """The keys that are held only because the brokers have not counted their losses."""
    problems: list[tuple[str, Problem]] = field(default_factory=list)
    """Each problem with the id of the policy or override that reports it, or with CLUSTER."""
    keys: list[set[str]] = field(default_factory=list)
    """Those of each problem."""
    question: Transition | None = None
    """The change whose losses the brokers must count before the plan is valid."""


@dataclass(frozen=True, slots=True)
class QueueState:
    name: str
    own: Values
    inherited: Values
    entry: QueueEntry
    overlay: Overlay = field(default_factory=Overlay)


def review(
    context: QueueContext,
    policy_set: PolicySet,
    queue: QueueState,
    merged: Merged,
    wanted: SettingsPlan,
    answers: Answers,
) -> QueueDiscardReview:
    if wanted.target == queue.own:
        return QueueDiscardReview(wanted)
    change = transition(context, queue, wanted.target, [*context.inherited, *context.declared_defaults])
    before, after = change.before, change.after
    proposed = proposals_for(context, policy_set, queue, merged, change)
    causes = {found.key: found.cause for proposal in proposed for found in proposal.changes}
    result = QueueDiscardReview(wanted, set(causes))

    # Judge each proposal on top of those that have passed: two harmless changes can do harm together.
    for proposal in proposed:
        resource, annotation = reporter_of(policy_set, proposal) or (
            "the BrokerCluster",
            context.discard_annotation,
        )
        asked = Transition(before, keeping(result.held - proposal.keys, before, after))
        answer = next((found for about, found in answers if about == asked), None)
        if proposal.token in proposals.tokens_in(annotation):
            answer = ()
        elif answer is None:
            result.question, answer = result.question or asked, "they have not been asked yet"
        if isinstance(answer, str):
            result.unanswered |= proposal.keys
            waits = f"waits until the brokers tell what it would delete from {queue.name}: {answer}"
            problem = Problem(Reason.APPLYING, f"{holds.describe(proposal.changes)} {waits}", frozenset())
        elif losses := proposals.needed(proposal, answer):
            problem = holds.hold(proposal, losses, resource, annotation, frozenset())
        else:
            result.held -= proposal.keys
            continue
        result.problems.append((proposal.reporter, problem))
        result.keys.append(proposal.keys)

    if result.held:
        result.settings = _holding(queue, merged, wanted, {key: causes[key] for key in result.held})
    return result


def reporter_of(policy_set: PolicySet, proposal: Proposal) -> tuple[str, str] | None:
    """The object to annotate, and the annotation that it has. None for the BrokerCluster."""
    if policy := policy_set.get(proposal.reporter):
        return f"queuepolicy/{policy.id.partition('/')[2]}", policy.discard_annotation
    override = Overlay(policy_set.overrides).find(proposal.reporter)
    return (f"brokeroverride/{override.name}", override.discard_annotation) if override else None


def keys_that_discard(context: QueueContext, before: Values, after: Values) -> set[str]:
    def discards(old: Values, new: Values) -> Iterator[str]:
        findings = context.rules.discards(old, new) if old != new else ()
        return (key for finding in findings for key in finding.keys)

    return proposals.tightening_keys(discards, before, after)


def transition(
    context: QueueContext, queue: QueueState, target: Values, defaults: Iterable[Values]
) -> Transition:
    """A removed key gets the tightest of these defaults, because brokers differ and may soon change."""
    after, removed = {**queue.inherited, **target}, queue.own.keys() - target.keys()
    for variant in defaults if removed else ():
        other = keeping(removed & variant.keys(), variant, after)
        after = keeping(removed & keys_that_discard(context, after, other), other, after)
    return Transition({**queue.inherited, **queue.own}, after)


def proposals_for(
    context: QueueContext, policy_set: PolicySet, queue: QueueState, merged: Merged, change: Transition
) -> list[Proposal]:
    changes = []
    for key in sorted(keys_that_discard(context, change.before, change.after)):
        reporter, cause, source = _origin(policy_set, queue, merged, key)
        if (
            cause is Cause.EDIT
            and key not in queue.overlay.keys
            and _undoes_drift(context, queue, change, key)
        ):
            cause = Cause.DRIFT
        old, new, unit = change.before.get(key), change.after.get(key), context.catalog.unit_of(key)
        changes.append((reporter, KeyChange(key, old, new, cause, source, unit)))

    def covered(id: str) -> Values:
        if override := queue.overlay.find(id):
            return {"": tuple(sorted(override.queues)), **starts.can_discard(context, override.values)}
        return covered_by_token(context, policy_set.get(id))

    return proposals.propose(changes, covered)


def covered_by_token(context: QueueContext, policy: Policy | None) -> Values:
    """All of the policy's retention keys, so that a pattern has one token whatever each queue had."""
    return {"": policy.subject, **starts.can_discard(context, policy.values)} if policy else {}


def _origin(policy_set: PolicySet, queue: QueueState, merged: Merged, key: str) -> tuple[str, Cause, str]:
    """The object that reports the change, the cause, and the policy that has ended, if any."""
    if key in queue.overlay.keys:
        return queue.overlay.origin(key, queue.name)
    policy, last = merged.sources.get(key), queue.entry.settings.get(key)
    if policy and last and last.seen and same(last.value, merged.values[key]):
        return policy.id, Cause.DRIFT, ""
    if last and (policy is None or (last.seen and policy.is_pattern and policy.id != last.source)):
        earlier = policy_set.get(queue.entry.owner if last.source == OWNER else last.source)
        if earlier is None or source_of(earlier) != last.source:
            if last.source == OWNER:
                return CLUSTER, Cause.DELETED, f"the QueuePolicy of {queue.name}"
            return CLUSTER, Cause.DELETED, f"QueuePolicy {last.source}"
        if policy is None or earlier not in merged.in_force or key not in earlier.values:
            return earlier.id, Cause.DROPPED, ""
    if policy is None:
        return CLUSTER, Cause.DROPPED, ""
    if _is_established(policy, queue, key):
        return policy.id, Cause.EDIT, ""
    return policy.id, Cause.NEW_MATCH if policy.is_pattern else Cause.ADOPTION, ""


def _undoes_drift(context: QueueContext, queue: QueueState, change: Transition, key: str) -> bool:
    """Whether the edit keeps more than was declared, and less only than what somebody has set by hand."""
    last = queue.entry.settings.get(key)
    if last is None or not last.seen or same(last.value, queue.own.get(key)):
        return False
    declared = {**change.before, key: last.value}
    return key not in keys_that_discard(context, declared, change.after)


def _is_established(policy: Policy, queue: QueueState, key: str) -> bool:
    """Whether the policy governed the queue before this change of the key."""
    entry, last = queue.entry, queue.entry.settings.get(key)
    if last and not last.seen:
        return False
    if not policy.is_pattern:
        return entry.shape is not None
    if last is None and key in queue.own:
        return False
    settings = [last] if last else entry.settings.values()
    return any(setting.seen and setting.source == policy.id for setting in settings)


def _holding(
    queue: QueueState, merged: Merged, wanted: SettingsPlan, held: Mapping[str, Cause]
) -> SettingsPlan:
    """Keeps each held key's origin in the ledger, so that the next pass judges the key the same way."""
    settings = {key: setting for key, setting in wanted.settings.items() if key not in held}
    for key, cause in held.items():
        if cause in (Cause.ADOPTION, Cause.NEW_MATCH):
            settings[key] = QueueSetting(source_of(merged.sources[key]), merged.values[key], seen=False)
        elif key in queue.entry.settings:
            settings[key] = queue.entry.settings[key]
    drifted = {key: action for key, action in wanted.drifted.items() if key not in held}
    return SettingsPlan(keeping(held, queue.own, wanted.target), settings, drifted)
