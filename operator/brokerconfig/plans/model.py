"""The plan of an edit. The docstrings of `Change` are published in schemas/plan.json."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from brokerconfig.api.status import Reason
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Value
from brokerconfig.discards.proposals import Proposal, tokens_in
from brokerconfig.engines.acls import Acl
from brokerconfig.manifests.objects import Identity


class ChangeKind(StrEnum):
    LIVE = "live"
    RESTART = "restart"
    DISCARD = "discard"
    CREATE = "create"
    DELETE = "delete"
    RELEASE = "release"
    """The targets stay as they are, and the object no longer manages them."""
    VOTE = "vote"
    """The targets join the quorum, or leave it."""
    GRANT = "grant"
    REVOKE = "revoke"
    NONE = "none"
    """The key goes back to the value that is running."""


class Scope(StrEnum):
    """What the targets of a change are."""

    BROKER = "broker"
    CLIENT = "client"
    QUEUE = "queue"
    PATTERN = "pattern"
    WORKLOAD = "workload"
    USER = "user"
    SECRET = "secret"
    GROUP = "group"


ACCESS = (Scope.USER, Scope.SECRET, Scope.GROUP)


class ChangeReason(StrEnum):
    EDIT = "Edit"
    ALREADY_PENDING = "AlreadyPending"
    NOT_MOUNTED = "NotMounted"
    EXTERNAL = "External"
    CANCELS_RESTART = "CancelsRestart"
    TRIED_ON_ONE_BROKER = "TriedOnOneBroker"
    TRIED_ON_EACH_BROKER = "TriedOnEachBroker"
    IF_QUEUE_EXISTS = "IfQueueExists"
    IF_POLICY_GOES_FIRST = "IfPolicyGoesFirst"
    CLAIMED = "Claimed"
    MISSING = "Missing"
    DELETES_NOTHING = "DeletesNothing"
    EXPIRES_OFFSETS = "ExpiresOffsets"
    ROTATION = "Rotation"
    IF_USER_EXISTS = "IfUserExists"
    HELD = "Held"
    UNLESS_FIRST = "UnlessFirst"
    GRANT_WITHDRAWN = "GrantWithdrawn"
    JOINS = "Joins"
    LEAVES = "Leaves"


@dataclass(frozen=True, slots=True)
class DiscardCost:
    """What the brokers have counted, as in `status.discard`."""

    messages: int
    unread: int
    groups: tuple[str, ...]
    queues: tuple[str, ...]
    summary: str
    """The same in words, with whatever they could not count."""


@dataclass(frozen=True, slots=True)
class DiscardHold:
    """What would hold a discard. Only the brokers can tell whether it does."""

    tokens: tuple[str, ...]
    resource: str
    """The object to annotate with the tokens."""
    approved: bool
    """The object has that annotation."""
    protects: Literal["all", "unread"]
    """The messages whose loss needs the tokens. With `unread`, so does the loss of nearly all."""
    cost: DiscardCost | None = None
    """Set if the brokers were asked. The discard is then held for certain, unless it is approved."""

    @classmethod
    def of(cls, proposals: Sequence[Proposal], resource: str, annotation: str) -> "DiscardHold":
        tokens = tuple(proposal.token for proposal in proposals)
        is_side_effect = any(proposal.is_side_effect for proposal in proposals)
        approved = set(tokens) <= set(tokens_in(annotation))
        return cls(tokens, resource, approved, "all" if is_side_effect else "unread")


@dataclass(frozen=True, slots=True)
class AclRow:
    """One ACL, in the terms of `spec.acls`."""

    resource: str
    name: str
    """A name, or a prefix that ends in *."""
    operation: str
    type: Literal["Allow", "Deny"]
    host: str

    @classmethod
    def of(cls, acl: Acl) -> "AclRow":
        return cls(acl.resource, acl.pattern, acl.operation, "Allow" if acl.allows else "Deny", acl.host)

    def as_acl(self) -> Acl:
        return Acl.of(self.resource, self.name, self.operation, self.type == "Allow", self.host)

    def __str__(self) -> str:
        return str(self.as_acl())


@dataclass(frozen=True, slots=True)
class LockOutHold:
    """What would hold an ACL that is the first on a resource which is open to every client."""

    token: str
    resource: str
    """The object to annotate with the token."""
    approved: bool
    """The object has that annotation."""
    closes: tuple[str, ...] | None = None
    """What the ACL would close. Set if the brokers were asked; it is then held, unless it is approved."""


@dataclass(frozen=True, slots=True)
class ActiveGroup:
    name: str
    queues: tuple[str, ...]
    """Those that it reads now, and could no longer read as this user."""


@dataclass(frozen=True, slots=True)
class Change:
    kind: ChangeKind
    scope: Scope
    targets: tuple[str, ...]
    key: str = ""
    """Empty if the change is of the targets as a whole."""
    old: Value | None = None
    new: Value | None = None
    unit: Unit | None = None
    """The unit of the values, if they are times, sizes or rates."""
    hidden: bool = False
    """The values are secret or of no use, and are left out."""
    reason: ChangeReason = ChangeReason.EDIT
    detail: str = ""
    """A pod template's field, a workload's kind, a queue's claimant, an earlier login, or a remark."""
    hold: DiscardHold | None = None
    acl: AclRow | None = None
    """What is granted or revoked."""
    approval: LockOutHold | None = None
    interrupts: tuple[ActiveGroup, ...] = ()
    """The consumer groups that use a right which this change takes away."""

    @property
    def was_pending(self) -> bool:
        return self.reason is ChangeReason.ALREADY_PENDING


@dataclass(frozen=True, slots=True)
class PlannedRestart:
    pod: str
    keys: list[str]
    by_platform: bool = False
    """The pod's workload replaces it, with no safety check, approval or window."""
    is_recovery: bool = False
    """The broker is down anyway, so its restart waits for nothing."""


@dataclass(frozen=True, slots=True)
class PlannedUpgrade:
    """A feature level that is raised once the roll has finished."""

    feature: str
    old: str | None
    """None if the feature is off, or its level is not known."""
    new: str
    irreversible: str
    """Why the step cannot be undone; empty if it can."""
    oldest_release: str | None
    """Set if the step rules out the releases before this one."""
    was_pending: bool = False


@dataclass(frozen=True, slots=True)
class MoveRequest:
    """What an edit asks of the replicas. Only the brokers can tell which moves that takes."""

    action: Literal[
        "Drain", "Rebalance", "RebalanceOnceJoined", "RebalanceIfEmpty", "CancelDrain", "CancelRebalance"
    ]
    brokers: tuple[str, ...] = ()
    was_pending: bool = False


@dataclass(frozen=True, slots=True)
class PartitionMove:
    queue: str
    partition: int
    before: tuple[int, ...]
    """Broker ids. The first is the preferred leader."""
    after: tuple[int, ...]
    bytes: int
    """How much is copied."""
    purpose: str


@dataclass(frozen=True, slots=True)
class Load:
    replicas: int
    leaders: int
    """Preferred leaders."""
    bytes: int


@dataclass(frozen=True, slots=True)
class BrokerLoad:
    name: str
    id: int
    rack: str
    before: Load
    after: Load


@dataclass(frozen=True, slots=True)
class PlannedMoves:
    partitions: tuple[PartitionMove, ...]
    bytes: int
    seconds: int
    """An estimate, from the throttle and the busiest broker."""
    brokers: tuple[BrokerLoad, ...]


class Stall(NamedTuple):
    reason: Reason
    message: str
    by_edit: bool
    """False if the cluster would stall without the edit too."""


@dataclass(slots=True)
class Plan:
    """What an edit would do to one cluster."""

    identity: Identity
    engine: str = ""
    workload_kind: str = ""
    is_external: bool = False
    """A key that takes a restart is then only reported."""
    action: Literal["update", "create", "adopt", "delete"] = "update"
    revision: str | None = None
    """None where it cannot be known beforehand."""
    changes: list[Change] = field(default_factory=list)
    restarts: list[PlannedRestart] = field(default_factory=list)
    racks: list[list[str]] = field(default_factory=list)
    """The pods that may restart together."""
    held_back: list[PlannedRestart] = field(default_factory=list)
    """The restarts that are needed, but will not happen as things stand."""
    upgrades: list[PlannedUpgrade] = field(default_factory=list)
    move_requests: list[MoveRequest] = field(default_factory=list)
    moves: PlannedMoves | None = None
    """Set if the brokers were asked where their replicas are."""
    waits: dict[Reason, datetime | None] = field(default_factory=dict)
    """Each with the time at which it ends by itself."""
    stalls: list[Stall] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was assumed, or could not be read."""
    unknown: list[str] = field(default_factory=list)
    """What cannot be told from the input."""

    def select(self, kinds: Collection[ChangeKind], *scopes: Scope) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds and change.scope in scopes]

    def brokers(self, kind: ChangeKind) -> list[str]:
        return [name for change in self.select([kind], Scope.BROKER) for name in change.targets]

    @property
    def live(self) -> list[Change]:
        return self.select([ChangeKind.LIVE], Scope.BROKER, Scope.CLIENT)

    @property
    def at_restart(self) -> list[Change]:
        return self.select([ChangeKind.RESTART], Scope.BROKER)

    @property
    def queues(self) -> list[Change]:
        kinds = ChangeKind.LIVE, ChangeKind.CREATE, ChangeKind.RELEASE
        return self.select(kinds, Scope.QUEUE, Scope.PATTERN)

    @property
    def votes(self) -> list[Change]:
        return self.select([ChangeKind.VOTE], Scope.BROKER)

    @property
    def access(self) -> list[Change]:
        return [change for change in self.changes if change.scope in ACCESS]

    @property
    def discards(self) -> list[Change]:
        return self.select([ChangeKind.DELETE], Scope.QUEUE) + self.select([ChangeKind.DISCARD], *Scope)

    @property
    def stops(self) -> list[Change]:
        return self.select([ChangeKind.DELETE], Scope.WORKLOAD)

    @property
    def roll(self) -> list[PlannedRestart]:
        """The restarts that approval, windows and the engine's safety rules govern."""
        return [restart for restart in self.restarts if not (restart.by_platform or restart.is_recovery)]

    @property
    def is_empty(self) -> bool:
        has_changes = any(change.kind is not ChangeKind.NONE for change in self.changes)
        has_operations = self.upgrades or self.restarts or self.move_requests
        return self.action == "update" and not (has_changes or has_operations or self.unknown)

    @property
    def moves_replicas(self) -> bool:
        """By a drain or a rebalance, which approval and windows govern."""
        actions = {request.action for request in self.move_requests}
        is_due = self.moves is None or bool(self.moves.partitions)
        return "RebalanceOnceJoined" in actions or (is_due and not actions.isdisjoint(("Drain", "Rebalance")))

    @property
    def disrupts(self) -> bool:
        return bool(
            self.restarts
            or self.upgrades
            or self.votes
            or self.moves_replicas
            or self.stops
            or self.discards
            or any(change.interrupts for change in self.changes)
        )
