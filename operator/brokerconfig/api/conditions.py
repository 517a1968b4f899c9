"""Builds an object's conditions from its problems."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import (
    DRIFT,
    HELD_ON_PURPOSE,
    STALLING,
    WORKING,
    Condition,
    ConditionType,
    Reason,
)

_ORDER = list(Reason)
_LONGEST_MESSAGE = 2000
_APPLIED = "Applied"


def conditions(
    manifest: Manifest,
    problems: Sequence[Problem],
    now: datetime,
    *,
    applied: str,
    restart_pending: str = "",
    limits: str | None = None,
    suspended: bool = False,
) -> list[Condition]:
    """`applied` is the message to show when nothing is left to do. With no `limits`, there is no Limited."""
    ordered = sorted(problems, key=lambda problem: _ORDER.index(problem.reason))
    stalled = _lead([problem for problem in ordered if problem.reason in STALLING])
    # kstatus reports a stall only while Reconciling is not true.
    working = None if stalled else _lead([problem for problem in ordered if problem.reason in WORKING])
    drifted = _lead([problem for problem in ordered if problem.reason in DRIFT])
    reason, message = _lead(ordered) or (_APPLIED, applied)
    held = all(problem.reason in HELD_ON_PURPOSE for problem in ordered)
    pending = (reason, restart_pending) if restart_pending else None

    states = {
        ConditionType.READY: (held, reason, message),
        ConditionType.APPLIED: (not ordered, reason, message),
        ConditionType.RECONCILING: (bool(working), *(working or ("Idle", ""))),
        ConditionType.STALLED: (bool(stalled), *(stalled or ("NotStalled", ""))),
        ConditionType.RESTART_PENDING: (bool(pending), *(pending or ("NoRestartPending", ""))),
        ConditionType.DRIFTED: (bool(drifted), *(drifted or ("NoDrift", ""))),
    }
    if suspended:
        # `Ready` is what kubectl lists. With nothing held back it stays true, so that no wait fails.
        said = message if reason == Reason.SUSPENDED else f"spec.suspend is set; {message}"
        states[ConditionType.READY] = (held, reason if ordered else Reason.SUSPENDED.value, said)
    if limits is not None:
        states[ConditionType.LIMITED] = (
            bool(limits),
            Reason.UNSUPPORTED.value if limits else "NoLimits",
            limits,
        )
    return [
        Condition(
            type=kind.value,
            status="True" if holds else "False",
            reason=why,
            message=text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "...",
            observed_generation=manifest.generation,
            last_transition_time=_since(manifest.condition(kind), holds, now),
        )
        for kind, (holds, why, text) in states.items()
    ]


def is_applied(manifest: Manifest) -> bool:
    return is_observed(manifest) and manifest.is_true(ConditionType.APPLIED)


def stands_while_unreachable(manifest: Manifest, problems: Sequence[Problem]) -> bool:
    """An applied object stays applied during an outage. The BrokerCluster reports the outage instead."""
    return {problem.reason for problem in problems} == {Reason.BROKER_UNREACHABLE} and is_applied(manifest)


def is_observed(manifest: Manifest) -> bool:
    return manifest.status.get("observedGeneration") == manifest.generation


def _lead(ordered: Sequence[Problem]) -> tuple[str, str] | None:
    if not ordered:
        return None
    reason = ordered[0].reason
    # No stall hides another, since fixing one alone would change nothing. Nor do refused writes hide a cause.
    others = [problem.reason for problem in ordered if problem.reason is not Reason.UNDER_MIN_ISR]
    told = {*STALLING, Reason.UNDER_MIN_ISR, *others[:1]}
    messages = (problem.message for problem in ordered if problem.reason in told and problem.message)
    return reason.value, "; ".join(dict.fromkeys(messages))


def _since(before: Mapping[str, Any], holds: bool, now: datetime) -> str:
    return before["lastTransitionTime"] if before.get("status") == str(holds) else f"{now:%Y-%m-%dT%H:%M:%SZ}"
