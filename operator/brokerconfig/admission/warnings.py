"""The warnings that `kubectl apply` shows, their order, and which are dropped when there are too many."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.status import Reason
from brokerconfig.api.user import UserManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.plans import sentences
from brokerconfig.plans.model import Change, ChangeKind, Plan, PlannedUpgrade

MOST_WARNINGS = 30
# Past 4,096 characters in all, the API server cuts each warning to 256 and drops the last ones. This limit
# leaves room for the shard's warning and for the server's own.
_MOST_CHARACTERS = 3600


class WarningKind(Enum):
    DISCARD = auto()
    UPGRADE = auto()
    REVOKE = auto()
    STALL = auto()
    LEFT_OUT = auto()
    NO_EFFECT = auto()
    UNCHECKED = auto()
    RESTART = auto()
    ADVICE = auto()
    NO_LABELS = auto()
    TIE = auto()
    MISSING_TARGET = auto()
    LIVE = auto()
    WAIT = auto()


_ORDER = (
    {WarningKind.DISCARD, WarningKind.UPGRADE},
    {WarningKind.STALL, WarningKind.LEFT_OUT, WarningKind.NO_EFFECT, WarningKind.UNCHECKED},
    {WarningKind.RESTART, WarningKind.REVOKE},
    {WarningKind.ADVICE, WarningKind.NO_LABELS, WarningKind.TIE, WarningKind.MISSING_TARGET},
    {WarningKind.LIVE},
    {WarningKind.WAIT},
)
_RANKS = {kind: rank for rank, kinds in enumerate(_ORDER) for kind in kinds}
# `validate --live` reads these words from an operator that may be of another release, so they must stay.
_VERBS = {
    WarningKind.STALL: "will stall",
    WarningKind.LEFT_OUT: "will be left out",
    WarningKind.UNCHECKED: "not checked",
}
NO_EFFECT = "will have no effect"
_OF_A_PLAN = ("live: ", "grant: ", "no change: ", "no restart: ")
_FIELD = re.compile(r"((?:spec|metadata)\.\S+): (.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class AdmissionWarning:
    kind: WarningKind
    finding: Finding
    """The field, if there is one, and the message."""
    subject: tuple[str, ...] = ()
    """The kind and name of the sibling that it is about. Empty for the reviewed object."""

    def __str__(self) -> str:
        lead = " ".join(filter(None, (*self.subject, _VERBS.get(self.kind))))
        return f"{lead}: {self.finding}" if lead else str(self.finding)

    @classmethod
    def parse(cls, text: str) -> "AdmissionWarning":
        """The reverse of `str`, for what concerns the reviewed object. Any other kind is ADVICE or LIVE."""
        for kind, verb in _VERBS.items():
            if text.startswith(f"{verb}: "):
                return cls(kind, parse_finding(text.removeprefix(f"{verb}: ")))
        if text.startswith(NO_EFFECT):
            return cls(WarningKind.NO_EFFECT, Finding("", text))
        return cls(
            WarningKind.LIVE if text.startswith(_OF_A_PLAN) else WarningKind.ADVICE, parse_finding(text)
        )


def parse_finding(text: str) -> Finding:
    return Finding(found[1], found[2]) if (found := _FIELD.fullmatch(text)) else Finding("", text)


def warn(kind: WarningKind, *findings: Finding | str, about: tuple[str, ...] = ()) -> list[AdmissionWarning]:
    return [
        AdmissionWarning(kind, Finding("", finding) if isinstance(finding, str) else finding, about)
        for finding in findings
    ]


def advise(*findings: Finding | str) -> list[AdmissionWarning]:
    return warn(WarningKind.ADVICE, *findings)


def without_cluster(new: Manifest) -> list[AdmissionWarning]:
    may_add = isinstance(new, PolicyManifest | UserManifest) and "namespace" not in new.spec.get(
        "clusterRef", ()
    )
    fix = "or add spec.clusterRef.namespace" if may_add else "or the namespace"
    message = (
        f"there is no BrokerCluster {new.cluster_name} yet in the namespace {new.cluster_namespace}; "
        f"if it is not about to be made, correct the name {fix}"
    )
    return warn(WarningKind.UNCHECKED, Finding("spec.clusterRef", message))


def without_labels(namespace: str) -> list[AdmissionWarning]:
    message = f"the labels of the namespace {namespace} are not known, so it is taken to have access"
    return warn(WarningKind.NO_LABELS, Finding("spec.clusterRef", message))


def of_plan(plan: Plan) -> Iterator[AdmissionWarning]:
    """Only what the edit itself causes: the status has what was pending before."""
    stalls = (f"{stall.reason}: {stall.message}" for stall in plan.stalls if stall.by_edit)
    yield from warn(WarningKind.STALL, *stalls)
    changes = [change for change in plan.changes if change.key and not change.was_pending]
    yield from of_changes(changes)
    upgrades = [step for step in plan.upgrades if not step.was_pending]
    yield from of_upgrades(upgrades)
    yield from warn(WarningKind.RESTART, *map(sentences.labelled, plan.votes))
    requests = [request for request in plan.move_requests if not request.was_pending]
    yield from warn(WarningKind.RESTART, *(f"moves: {sentences.move_request(each)}" for each in requests))
    moves = requests and plan.moves_replicas
    if upgrades or plan.votes or moves or any(change.kind is ChangeKind.RESTART for change in changes):
        # The same apply may change the revision again, with a workload or a Secret that is not seen here.
        plan = replace(plan, revision=None)
        gates = (
            reason for reason in (Reason.AWAITING_APPROVAL, Reason.AWAITING_WINDOW) if reason in plan.waits
        )
        yield from warn(WarningKind.WAIT, *(f"waits: {sentences.wait(plan, reason)}" for reason in gates))


def of_upgrades(steps: Iterable[PlannedUpgrade]) -> list[AdmissionWarning]:
    return warn(WarningKind.UPGRADE, *(f"raises: {sentences.upgrade(step)}" for step in steps))


def of_changes(changes: Sequence[Change]) -> Iterator[AdmissionWarning]:
    discards = (change for change in changes if change.kind is ChangeKind.DISCARD)
    yield from warn(WarningKind.DISCARD, *sentences.discards(discards, label="discards data: "))
    yield from advise(*(f"trial: {trial}" for trial in sentences.trials(changes)))
    yield from warn(WarningKind.REVOKE, *(f"interrupts: {text}" for text in sentences.interruptions(changes)))
    yield from advise(*(f"lock-out: {text}" for text in sentences.lock_outs(changes)))
    for kind, of_kind in ((WarningKind.REVOKE, ChangeKind.REVOKE), (WarningKind.LIVE, ChangeKind.GRANT)):
        yield from warn(kind, *sentences.acls(change for change in changes if change.kind is of_kind))
    for change in changes:
        if change.kind is not ChangeKind.DISCARD and not change.acl:
            kind = WarningKind.RESTART if change.kind is ChangeKind.RESTART else WarningKind.LIVE
            yield from warn(kind, sentences.labelled(change))


def shortened(warnings: Iterable[AdmissionWarning]) -> list[str]:
    """The most disruptive warnings, and the first of every rank, so that many discards hide no restart."""
    ranks = {str(warning): _RANKS[warning.kind] for warning in warnings}
    ordered = sorted(ranks, key=ranks.__getitem__)
    firsts = {ranks[warning]: warning for warning in reversed(ordered)}.values()
    chosen = list(dict.fromkeys([*firsts, *ordered]))[:MOST_WARNINGS]
    room = _MOST_CHARACTERS
    longest = room if sum(map(len, chosen)) <= room else room // len(_ORDER)
    kept = {}
    for warning in chosen:
        text = warning if len(warning) <= longest else f"{warning[: longest - 3]}..."
        room -= len(text)
        if room < 0:
            break
        kept[warning] = text
    more = [f"and {len(ordered) - len(kept)} more"] if len(ordered) > len(kept) else []
    return [*(kept[warning] for warning in ordered if warning in kept), *more]
