"""Finds discards caused by a BrokerCluster or its overrides. A held key keeps its running value."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from brokerconfig.api.cluster import BrokerState, BrokerStatus
from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.brokers import retentions
from brokerconfig.brokers.live import contests
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value
from brokerconfig.config import validation
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import Layer, Level, mode_of
from brokerconfig.config.merging import Wanted
from brokerconfig.discards import holds, proposals
from brokerconfig.discards.proposals import CLUSTER, Answer, Cause, KeyChange, Proposal, keeping
from brokerconfig.engines.discards import Transition, Transitions
from brokerconfig.members.observation import Observation
from brokerconfig.state.ledger import Accepted, Cleared, Ledger

_HELD = Layer(Level.CLUSTER, {})

BrokerDiscard = tuple[Proposal, str, KeyChange]
"""A proposal, a broker, and one of that broker's changes in the proposal."""


@dataclass(frozen=True, slots=True)
class BrokerDiscardReview:
    ledger: Ledger
    """With the wanted values that each broker runs, and those that it may take."""
    desired: Desired
    """The desired state, with each held key at its running value."""
    problems: Mapping[str, Sequence[Problem]] = field(default_factory=dict)
    """By the override that reports them, or under CLUSTER."""
    question: Transitions | None = None
    """The changes whose losses the brokers must count before the plan is valid."""
    roll_held_by: Problem | None = None
    """Set if a broker would not start on the held keys together with the other wanted keys."""
    discards: Sequence[BrokerDiscard] = ()
    """Each change that may delete messages, held or not."""


@dataclass(frozen=True, slots=True)
class _BrokerChanges:
    transition: Transition
    by_key: Mapping[str, tuple[str, KeyChange]]
    """Each key that tightens the broker's retention, with the object that reports it."""


def review(cluster: Cluster, desired: Desired, ledger: Ledger, seen: Observation) -> BrokerDiscardReview:
    ledger = replace(ledger, retention_unknown=ledger.retention_unknown and not seen.reports)
    has_data = ledger.booted or ledger.retention_unknown
    ledger, brokers = _changes_by_broker(cluster, desired, ledger, seen) if has_data else (ledger, {})
    held = {name: set(broker.by_key) for name, broker in brokers.items()}
    problems: dict[str, list[Problem]] = {}
    question, proposed = None, list[BrokerDiscard]()

    # Judge each proposal on top of those that have passed: two harmless changes can do harm together.
    for proposal, keys in _proposals(brokers):
        resource, annotation = reporter_of(cluster, desired, proposal)
        changes = [(name, brokers[name].by_key[key][1]) for name in keys for key in sorted(keys[name])]
        proposed += ((proposal, name, change) for name, change in changes)
        new_values = {(name, change.key): change.new for name, change in changes}
        earlier_tokens = _cleared_by(ledger, new_values)
        # Once some brokers have taken an approved change, the remainder has a different token.
        approvals = {proposal.token, *earlier_tokens}
        token = next((given for given in proposals.tokens_in(annotation) if given in approvals), "")

        asked = {name: _without(held[name] - keys[name], brokers[name].transition) for name in keys}
        # A dry run asks no broker, so each discard passes. Its plan says what would hold it.
        passes = token or seen.is_dry_run
        answer = () if passes else next((found for about, found in seen.losses if about == asked), None)
        if answer is None and not seen.reports:
            answer = "no broker answers"
        elif answer is None:
            question, answer = question or asked, "they have not been asked yet"
        if isinstance(answer, str) and earlier_tokens == {""} and ledger.has_restart():
            answer = ()  # a roll goes on while one of its brokers is away and cannot be asked
        problem = _objection(proposal, answer, resource, annotation, frozenset(new_values))
        ledger = _with_cleared(ledger, new_values, None if problem else token)
        if problem:
            problems.setdefault(proposal.reporter, []).append(problem)
        else:
            held |= {name: held[name] - keys[name] for name in keys}

    kept = {
        name: {key: brokers[name].by_key[key][1].old for key in held[name]} for name in held if held[name]
    }
    if not kept:
        return BrokerDiscardReview(ledger, desired, question=question, discards=proposed)
    new_brokers = [name for name in desired.brokers if _is_new(name, ledger, seen)]
    holding = _holding(cluster.catalog, desired, kept, new_brokers)
    # A silent broker can be given no value of its own, so the cluster-wide one must wait for it.
    for name in sorted(kept.keys() - seen.reports.keys()):
        shared = [key for key in kept[name] if key in holding.common and (name, key) not in ledger.owned]
        holding = replace(holding, common=keeping(shared, kept[name], holding.common))
    misfits = validation.check_brokers(cluster, desired.bootstrap, holding.brokers.values(), ledger)
    roll_held_by = next(iter(problems.values()))[0] if misfits else None
    return BrokerDiscardReview(ledger, holding, problems, question, roll_held_by, proposed)


def with_held_keys(statuses: Sequence[BrokerStatus], problems: Sequence[Problem]) -> list[BrokerStatus]:
    slots = [slot for problem in problems for slot in problem.slots or ()]

    def marked(status: BrokerStatus) -> BrokerStatus:
        held = {key for name, key in slots if name == status.name}
        state = BrokerState.HELD if held and status.state is BrokerState.APPLIED else status.state
        pending = sorted({*status.pending_keys, *held})
        return status.model_copy(update={"state": state, "pending_keys": pending})

    return [marked(status) if slots else status for status in statuses]


def reporter_of(cluster: Cluster, desired: Desired, proposal: Proposal) -> tuple[str, str]:
    """The kubectl name of the object that reports the proposal, and its discard annotation."""
    if proposal.reporter == CLUSTER:
        return f"brokercluster/{cluster.name}", cluster.manifest.discard_annotation
    return f"brokeroverride/{proposal.reporter}", desired.overrides[proposal.reporter].discard_annotation


def _changes_by_broker(
    cluster: Cluster, desired: Desired, ledger: Ledger, seen: Observation
) -> tuple[Ledger, dict[str, _BrokerChanges]]:
    found, entries = {}, []
    contested = contests.contested_slots(cluster, desired, ledger, seen)
    for name, wanted in desired.brokers.items():
        if (transition := retentions.transition_of(cluster, wanted, ledger, seen, contested)) is None:
            continue
        entry = ledger.brokers.get(name)
        accepted = entry.accepted if entry else {}
        if retentions.runs_its_own_file(name, ledger, seen):
            accepted = {key: last for key, last in accepted.items() if last.level > Level.DEFAULT}
        changes = _changes(cluster, desired, wanted, transition, accepted, seen.now)
        if changes.by_key:
            found[name] = changes
        if entry:
            cleared = {key: was for key, was in entry.cleared.items() if key in changes.by_key}
            current = keeping(changes.by_key, accepted, _as_accepted(cluster.catalog, desired, wanted))
            entries.append(
                replace(entry, cleared=cleared, accepted=current if name in seen.reports else entry.accepted)
            )
    return ledger.with_entries(entries), found


def _changes(
    cluster: Cluster,
    desired: Desired,
    wanted: Wanted,
    transition: Transition,
    accepted: Mapping[str, Accepted],
    now: datetime,
) -> _BrokerChanges:
    catalog, before, after = cluster.catalog, transition.before, transition.after
    by_key = {}
    if retentions.differing(catalog, before, after):
        discards = partial(cluster.engine.retention.discards, catalog)
        for key in sorted(proposals.tightening_keys(discards, before, after)):
            old, new = catalog.effective(key, before), catalog.effective(key, after)
            acceptance = _acceptance(desired, wanted, key, new)
            reporter, cause, source = _origin(desired, acceptance, accepted.get(key), now)
            by_key[key] = reporter, KeyChange(key, old, new, cause, source, catalog.unit_of(key))
    return _BrokerChanges(transition, by_key)


def _origin(desired: Desired, new: Accepted, last: Accepted | None, now: datetime) -> tuple[str, Cause, str]:
    """The object that reports the change, the cause, and the override that has ended, if any."""
    if last is None:
        return new.override, Cause.ADOPTION, ""
    is_same_layer = (new.override, new.level) == (last.override, last.level)
    if new.value == last.value:
        return new.override, Cause.DRIFT, ""
    if is_same_layer and new.level == Level.DEFAULT:
        return CLUSTER, Cause.NEW_DEFAULT, ""
    if is_same_layer or (new.level, new.priority) > (last.level, last.priority):
        return new.override, Cause.EDIT, ""
    outcome = desired.overrides.get(last.override)
    if not last.override or (outcome and not outcome.written.has_expired(now)):
        return last.override, Cause.DROPPED, ""
    # Include the expiry, because an override's name may be reused for a later incident.
    source = f"BrokerOverride {last.override}{f' until {last.expiry}' if last.expiry else ''}"
    return CLUSTER, Cause.EXPIRED if outcome else Cause.DELETED, source


def _acceptance(desired: Desired, wanted: Wanted, key: str, value: Value | None) -> Accepted:
    layer = wanted.sources.get(key)
    if layer is None:
        return Accepted(value, "", Level.DEFAULT, 0)
    override = desired.overrides[layer.override].in_force if layer.override else None
    return Accepted(value, layer.override, layer.level, layer.priority, override.expiry if override else "")


def _as_accepted(catalog: Catalog, desired: Desired, wanted: Wanted) -> dict[str, Accepted]:
    keys = retentions.retention_keys(catalog)
    return {key: _acceptance(desired, wanted, key, catalog.effective(key, wanted.values)) for key in keys}


def _proposals(brokers: Mapping[str, _BrokerChanges]) -> Iterator[tuple[Proposal, dict[str, set[str]]]]:
    """Yields each proposal with its keys by broker."""
    changes = (found for broker in brokers.values() for found in broker.by_key.values())
    for proposal in proposals.propose(changes):
        members = {(proposal.reporter, change) for change in proposal.changes}
        keys = {
            name: {key for key, found in broker.by_key.items() if found in members}
            for name, broker in brokers.items()
        }
        yield proposal, {name: own for name, own in keys.items() if own}


def _cleared_by(ledger: Ledger, new_values: Mapping[Slot, Value | None]) -> set[str]:
    """The tokens with which an earlier pass cleared all these values. A harmless value has the token ""."""
    tokens = set()
    for (name, key), value in new_values.items():
        cleared = ledger.brokers[name].cleared.get(key) if name in ledger.brokers else None
        if cleared is None or cleared.value != value:
            return set()
        tokens.add(cleared.token)
    return tokens


def _with_cleared(ledger: Ledger, new_values: Mapping[Slot, Value | None], token: str | None) -> Ledger:
    """A token of None means that the values are held."""
    for (name, key), value in new_values.items():
        if entry := ledger.brokers.get(name):
            cleared = keeping([key], {} if token is None else {key: Cleared(value, token)}, entry.cleared)
            ledger = ledger.with_entries([replace(entry, cleared=cleared)])
    return ledger


def _without(keys: set[str], transition: Transition) -> Transition:
    return Transition(transition.before, keeping(keys, transition.before, transition.after))


def _objection(
    proposal: Proposal, answer: Answer, resource: str, annotation: str, slots: frozenset[Slot]
) -> Problem | None:
    if isinstance(answer, str):
        why = f"waits until the brokers tell what it would delete: {answer}"
        return Problem(Reason.BROKER_UNREACHABLE, f"{holds.describe(proposal.changes)} {why}", slots)
    losses = proposals.needed(proposal, answer)
    return holds.hold(proposal, losses, resource, annotation, slots) if losses else None


def _is_new(name: str, ledger: Ledger, seen: Observation) -> bool:
    entry = ledger.brokers.get(name)
    return name not in seen.reports and not (entry and (entry.file or entry.foreign))


def _holding(
    catalog: Catalog,
    desired: Desired,
    kept: Mapping[str, Mapping[str, Value | None]],
    new_brokers: Collection[str],
) -> Desired:
    instead = {
        (key, catalog.effective(key, desired.brokers[name].values)): old
        for name, values in kept.items()
        for key, old in values.items()
    }
    brokers = {}
    for name, wanted in desired.brokers.items():
        # A new broker starts on the values that its siblings run.
        values = wanted.values
        alike = {key: old for (key, new), old in instead.items() if catalog.effective(key, values) == new}
        own = kept.get(name) or (alike if name in new_brokers else {})
        brokers[name] = _with_values(catalog, wanted, own)

    common = dict(desired.common)
    for (key, new), old in instead.items():
        if common.get(key) == new and all(wanted.live.get(key) != new for wanted in brokers.values()):
            common = keeping([key], {key: old}, common)
    return replace(desired, brokers=brokers, common=common)


def _with_values(catalog: Catalog, wanted: Wanted, kept: Mapping[str, Value | None]) -> Wanted:
    given = {key: value for key, value in kept.items() if value is not None}
    live = [key for key in kept if mode_of(catalog, key) is Mode.LIVE]
    return replace(
        wanted,
        sources={**wanted.sources, **dict.fromkeys(given, _HELD)},
        values=keeping(kept, given, wanted.values),
        live=keeping(live, given, wanted.live),
        at_start=keeping(kept.keys() - live, given, wanted.at_start),
    )
