"""Conditions, which follow kstatus on all our kinds."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from brokerconfig.api.base import Model, keyed_by


class ConditionType(StrEnum):
    APPLIED = "Applied"
    READY = "Ready"
    RECONCILING = "Reconciling"
    STALLED = "Stalled"
    RESTART_PENDING = "RestartPending"
    DRIFTED = "Drifted"
    LIMITED = "Limited"
    """Only on an external BrokerCluster."""


class Reason(StrEnum):
    """Why an object is not applied. When several hold, the first in this order leads the status."""

    INVALID_CONFIG = "InvalidConfig"
    CONFLICT = "Conflict"
    LEDGER_UNREADABLE = "LedgerUnreadable"
    NOT_PERMITTED = "NotPermitted"
    CLUSTER_MISMATCH = "ClusterMismatch"
    ADOPTION_MISMATCH = "AdoptionMismatch"
    VOLUME_MISMATCH = "VolumeMismatch"
    EMPTY_VOLUME = "EmptyVolume"
    IMAGE_TOO_OLD = "ImageTooOld"
    ROLLED_BACK = "RolledBack"
    START_FAILED = "StartFailed"
    STORAGE_FAILED = "StorageFailed"
    REJECTED = "Rejected"
    UNSUPPORTED = "Unsupported"
    SHADOWED = "Shadowed"
    WOULD_DISCARD = "WouldDiscard"
    WOULD_LOCK_OUT = "WouldLockOut"
    NOT_ENFORCED = "NotEnforced"
    WOULD_INTERRUPT = "WouldInterrupt"
    DOES_NOT_FIT = "DoesNotFit"
    MOVE_STUCK = "MoveStuck"
    EVICTION_REFUSED = "EvictionRefused"
    CONFIG_NOT_MOUNTED = "ConfigNotMounted"
    BROKER_REMOVED = "BrokerRemoved"
    TARGET_NOT_FOUND = "TargetNotFound"

    CLUSTER_NOT_FOUND = "ClusterNotFound"
    SUSPENDED = "Suspended"

    UNDER_MIN_ISR = "UnderMinIsr"
    WAITING_FOR_STATEFUL_SET = "WaitingForStatefulSet"
    WAITING_FOR_SECRET = "WaitingForSecret"
    WAITING_FOR_SAFETY = "WaitingForSafety"
    RESTARTING = "Restarting"
    BROKER_UNREACHABLE = "BrokerUnreachable"
    RECOVERING = "Recovering"
    CHANGING_QUORUM = "ChangingQuorum"
    MOVING = "Moving"
    UPGRADING = "Upgrading"
    APPLYING = "Applying"

    CONTESTED = "Contested"
    DRIFTED = "Drifted"
    AWAITING_APPROVAL = "AwaitingApproval"
    AWAITING_WINDOW = "AwaitingWindow"
    AWAITING_RESTART = "AwaitingRestart"
    AWAITING_OVERLAP = "AwaitingOverlap"
    EXPIRED = "Expired"


WORKING = frozenset(
    {
        Reason.UNDER_MIN_ISR,
        Reason.WAITING_FOR_STATEFUL_SET,
        Reason.WAITING_FOR_SECRET,
        Reason.RESTARTING,
        Reason.RECOVERING,
        Reason.BROKER_UNREACHABLE,
        Reason.CHANGING_QUORUM,
        Reason.WAITING_FOR_SAFETY,
        Reason.MOVING,
        Reason.UPGRADING,
        Reason.APPLYING,
    }
)
HELD_ON_PURPOSE = frozenset(
    {
        Reason.AWAITING_APPROVAL,
        Reason.AWAITING_WINDOW,
        Reason.AWAITING_RESTART,
        Reason.AWAITING_OVERLAP,
        Reason.EXPIRED,
    }
)
DRIFT = frozenset({Reason.CONTESTED, Reason.DRIFTED})
IDLE = frozenset({Reason.CLUSTER_NOT_FOUND, Reason.SUSPENDED, *DRIFT})
STALLING = frozenset(Reason) - WORKING - HELD_ON_PURPOSE - IDLE


class Condition(Model):
    type: str
    """Applied, Ready, Reconciling, Stalled, RestartPending, Drifted or Limited."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """The cause, as one word."""
    message: str
    """The cause in full, with the brokers and keys concerned."""
    observed_generation: int
    """The generation of the spec that this condition describes."""
    last_transition_time: str = Field(json_schema_extra={"format": "date-time"})
    """When the status last changed."""


class Discard(Model):
    token: str
    """The annotation `brokerconfig.dev/discard` with this value lets the change through."""
    messages: int
    """How many messages it would delete, at most, as far as the brokers can count."""
    unread: int
    """How many of them a consumer group has not read."""
    groups: list[str]
    """Those groups; the first 20."""
    queues: list[str]
    """The queues that would lose messages; the 20 that would lose most."""


class Status(Model):
    observed_generation: int = -1
    """The generation of the spec that this status describes; -1 until the operator has seen it."""
    conditions: list[Condition] = Field(default=[], json_schema_extra=keyed_by("type"))
    """The state of the object, as kstatus and `kubectl wait` read it."""
    discard: Discard | None = None
    """Set while a change is held because it would delete messages that somebody may need."""
