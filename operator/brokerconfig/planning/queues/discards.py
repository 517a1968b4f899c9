"""Discards by a queue's keys: which changes must wait, and which object answers for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.nodes import Values
from brokerconfig.planning.concerns import Concern
from brokerconfig.planning.discards import holds
from brokerconfig.planning.discards.proposals import (
    CLUSTER,
    DRIFT,
    Answer,
    KeyChange,
    Proposal,
    keeping,
    needed,
    tightening_keys,
    token_of,
    tokens_in,
)
from brokerconfig.planning.queues.ledger import OWNER, Entry, Setting
from brokerconfig.planning.queues.merging import Merged, source_of
from brokerconfig.planning.queues.policies import Policy
from brokerconfig.planning.queues.roster import Roster
from brokerconfig.planning.queues.settings import SettingsPlan
from brokerconfig.planning.queues.terms import Terms

Answers = Sequence[tuple[Transition, Answer]]

_ADOPTION = "the queue is being adopted"
_NEW_MATCH = "the pattern is new to it"
_DROPPED = "the policy no longer sets it"


@dataclass(slots=True)
class Review:
    settings: SettingsPlan
    """With the held keys as they are."""
    held: set[str] = field(default_factory=set)
    unanswered: set[str] = field(default_factory=set)
    """Those of them that are held only because the brokers have not told their cost."""
    concerns: list[tuple[str, Concern]] = field(default_factory=list)
    """Each with the id of the policy that reports it, or with CLUSTER."""
    question: Transition | None = None
    """What the brokers must be asked before the plan counts."""


@dataclass(frozen=True, slots=True)
class QueueState:
    name: str
    own: Values
    inherited: Values
    entry: Entry


def review(
    terms: Terms, roster: Roster, queue: QueueState, merged: Merged, wanted: SettingsPlan, answers: Answers
) -> Review:
    if wanted.target == queue.own:
        return Review(wanted)
    before, after = {**queue.inherited, **queue.own}, {**queue.inherited, **wanted.target}
    result = Review(wanted, keys_that_discard(terms, before, after))
    origins = {key: _origin(roster, queue, merged, key) for key in sorted(result.held)}
    changes = [
        (reporter, KeyChange(key, before.get(key), after.get(key), side_effect))
        for key, (reporter, side_effect) in origins.items()
    ]

    # Each is judged on top of those that have passed, since two harmless changes can do harm together.
    for proposal in _proposals(terms, roster, changes):
        policy = roster.get(proposal.reporter)
        annotation = policy.discard_annotation if policy else terms.discard_annotation
        asked = Transition(before, keeping(result.held - proposal.keys, before, after))
        answer = next((found for about, found in answers if about == asked), None)
        if proposal.token in tokens_in(annotation):
            answer = ()
        elif answer is None:
            result.question, answer = result.question or asked, "they have not been asked yet"
        if isinstance(answer, str):
            result.unanswered |= proposal.keys
            waits = f"waits until the brokers tell what it would delete from {queue.name}: {answer}"
            concern = Concern(Reason.APPLYING, f"{holds.describe(proposal.changes)} {waits}", frozenset())
        elif losses := needed(proposal, answer):
            resource = f"queuepolicy/{policy.id.partition('/')[2]}" if policy else "the BrokerCluster"
            concern = holds.hold(proposal, losses, resource, annotation, frozenset())
        else:
            result.held -= proposal.keys
            continue
        result.concerns.append((proposal.reporter, concern))

    if result.held:
        result.settings = _holding(queue, merged, wanted, {key: origins[key][1] for key in result.held})
    return result


def keys_that_discard(terms: Terms, before: Values, after: Values) -> set[str]:
    def discards(old: Values, new: Values) -> Iterator[str]:
        return (key for finding in terms.rules.discards(old, new) for key in finding.keys)

    return tightening_keys(discards, before, after)


def policy_token(terms: Terms, policy: Policy, keys: Iterable[str]) -> str:
    """It covers all of the policy's retention keys, so a pattern has one token whatever each queue had."""
    own: dict[str, Value | None] = {
        name: value
        for name, value in policy.values.items()
        if (key := terms.catalog.find(name)) and key.protects_data
    }
    return token_of([("", policy.subject), *own.items(), *((key, policy.values.get(key)) for key in keys)])


def fallback_token(changes: Iterable[KeyChange]) -> str:
    """For drift repair, and for what a deleted policy leaves behind."""
    pairs = [((change.key, change.new), (change.key, change.old)) for change in changes]
    return token_of((new for new, _ in pairs), (old for _, old in pairs))


def _origin(roster: Roster, queue: QueueState, merged: Merged, key: str) -> tuple[str, str]:
    """Who reports the change, and how it came about if it is a side effect."""
    policy, last = merged.sources.get(key), queue.entry.settings.get(key)
    if policy and last and last.seen and same(last.value, merged.values[key]):
        return policy.id, DRIFT
    if last and last.seen and (policy is None or (policy.is_pattern and policy.id != last.source)):
        earlier = roster.get(queue.entry.owner if last.source == OWNER else last.source)
        if earlier is None:
            return CLUSTER, "the QueuePolicy that set it was deleted"
        if earlier not in merged.in_force or key not in earlier.values:
            return earlier.id, _DROPPED
    if policy is None:
        # Our write arrived, but was never read back.
        return (queue.entry.owner if last is None or last.source == OWNER else last.source), _DROPPED
    if _is_established(policy, queue, key):
        return policy.id, ""
    return policy.id, _NEW_MATCH if policy.is_pattern else _ADOPTION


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


def _proposals(terms: Terms, roster: Roster, changes: Sequence[tuple[str, KeyChange]]) -> Iterator[Proposal]:
    groups: dict[tuple[str, bool], list[KeyChange]] = {}
    for reporter, change in changes:
        known = reporter if roster.get(reporter) else CLUSTER
        groups.setdefault((known, change.side_effect == DRIFT), []).append(change)
    for (reporter, is_drift), members in sorted(groups.items(), key=lambda item: item[0]):
        if (policy := roster.get(reporter)) and not is_drift:
            token = policy_token(terms, policy, (change.key for change in members))
        else:
            token = fallback_token(members)
        yield Proposal(reporter, tuple(members), token)


def _holding(
    queue: QueueState, merged: Merged, wanted: SettingsPlan, held: Mapping[str, str]
) -> SettingsPlan:
    """The ledger keeps what shows each held key's origin, so that the next pass judges it alike."""
    settings = {key: setting for key, setting in wanted.settings.items() if key not in held}
    for key, side_effect in held.items():
        if side_effect in (_ADOPTION, _NEW_MATCH):
            settings[key] = Setting(source_of(merged.sources[key]), merged.values[key], seen=False)
        elif key in queue.entry.settings:
            settings[key] = queue.entry.settings[key]
    drifted = [key for key in wanted.drifted if key not in held]
    return SettingsPlan(keeping(held, queue.own, wanted.target), settings, drifted)
