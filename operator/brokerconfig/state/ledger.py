"""The state that cannot be observed. It is stored before every action, and files are rendered from it."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Final, NamedTuple, TypeVar

from pydantic import Field, TypeAdapter

from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value
from brokerconfig.engines.features import Levels, highest
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.state.group_drains import GroupDrain, Phase
from brokerconfig.state.moves import Moves
from brokerconfig.wording import some_of

T = TypeVar("T")

FORMAT: Final = 1
# Fields added since the format was released stay out while unset, so that an upgrade writes no ledger.
_OMITTED_IF_UNSET = Field(exclude_if=lambda value: value in (None, (), {}))
DAMAGED = "is damaged", "delete it, and the operator adopts what runs"


class UnreadableLedgerError(Exception):
    def __init__(self, fault: str, fix: str) -> None:
        super().__init__(f"{fault}; {fix}")
        self.fault = fault


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """The restart keys of a file. A record is identified by its marker."""

    values: Mapping[str, Value]
    restart_token: str = ""


class Purpose(StrEnum):
    ROLL = "roll"
    RECOVERY = "mend"
    """Restarts a broker that is down anyway."""
    ROLLBACK = "rollback"
    REVERT_LIVE_KEYS = "take-back"
    """Tests whether a live key keeps the broker from starting."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Restart:
    """A restart in flight. Its phases are in operations/restart/machine.py."""

    purpose: Purpose
    revision: str
    keys: tuple[str, ...]
    since: datetime
    template: str = ""
    """The pod template of that revision."""
    pod_uid: str
    pod_restarts: int
    pod_version: str = ""
    """The eviction's precondition. Annotating the pod thus voids an eviction sent by a former leader."""
    begun: bool = False
    """The old pod has been seen to go."""
    held: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """Live values, by broker, that replace the wanted ones until the restart is over."""

    def cause(self) -> str:
        undoing = self.purpose in (Purpose.ROLLBACK, Purpose.REVERT_LIVE_KEYS)
        return f"is restarting {'without the change of' if undoing else 'for'} {some_of(self.keys)}"


@dataclass(frozen=True, slots=True, kw_only=True)
class AdmittedEviction:
    """Somebody else's eviction, which the webhook let pass. operations/evictions.py says when it is over."""

    pod: str
    pod_uid: str
    since: datetime


class TrialState(StrEnum):
    TRYING = "trying"
    PASSED = "passed"
    """The broker keeps the value. The value stays out of its file until the other trials have passed."""
    FAILED = "failed"
    WITHDRAWN = "withdrawn"
    """Ended without a verdict. The record stays until the broker is seen without the value."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LiveTrial:
    value: Value
    """The value on trial. For a key that is being removed, this is its default."""
    before: Value | None
    """The value to revert to. None if the key was not set."""
    since: datetime
    pod_uid: str
    pod_restarts: int
    was_up: bool
    """The other brokers counted this broker as a member when the trial began."""
    retry_token: str
    state: TrialState = TrialState.TRYING
    quiet_since: datetime | None = None
    """Since when the broker has run the value and passed every probe."""
    failed_probes: int = 0
    error: str = ""
    last_attempt: datetime | None = None
    """When the revert was last sent to a silent broker, which could not confirm it."""
    failed_among: str = ""
    """A digest of the broker's risky keys when it failed. Any of them may have been the cause."""
    reverted: Annotated[bool, Field(alias="taken_back")] = False
    """After the trial ended, the broker was seen without the value."""

    @property
    def needs_reverting(self) -> bool:
        return self.state in (TrialState.FAILED, TrialState.WITHDRAWN) and not self.reverted

    @property
    def was_seen_running(self) -> bool:
        """A value that its broker refuses stays on trial, and is never probed."""
        return self.state is not TrialState.TRYING or bool(self.quiet_since or self.failed_probes)


class Accepted(NamedTuple):
    """The last wanted value of a retention key that was not held, and the layer that it came from."""

    value: Value | None
    override: str
    level: int
    priority: int
    expiry: str = ""


class Cleared(NamedTuple):
    """A tighter retention that a broker may take, with the approval token if it needed one."""

    value: Value | None
    token: str


class ContestState(StrEnum):
    REPAIRING = "repairing"
    REPAIRED = "repaired"
    LEFT = "left"


class Contest(NamedTuple):
    """The repairs of one key's drift, as resources/controller/drift.py counts them. Values are digests."""

    state: ContestState
    declared: str
    found: str
    repairs: int
    repaired_at: int
    """In seconds since the epoch."""
    retries: tuple[str, ...]
    """The retry requests that this count has seen."""


def contests_from_json(stored: Mapping[str, Any]) -> dict[str, Contest]:
    return {
        key: Contest(ContestState(state), declared, found, repairs, repaired_at, tuple(retries))
        for key, (state, declared, found, repairs, repaired_at, retries) in stored.items()
    }


@dataclass(frozen=True, slots=True, kw_only=True)
class EmptyVolume:
    """Kept from when a node is seen with an empty volume until the node has joined the cluster."""

    token: str
    had_data: bool
    approved: bool = False
    """A person has accepted that the quorum continues without this voter's data."""
    permitted: bool = False
    """The start script may format the volume."""
    founders: Annotated[str | None, _OMITTED_IF_UNSET] = None
    """Only at the first boot of a dynamic quorum: the voters that are written to the volume."""
    directory: Annotated[str | None, _OMITTED_IF_UNSET] = None
    """Only after a lost majority: the directory id of the old volume, and with it that volume's vote."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Voter:
    """A voter of a dynamic quorum, as it was last seen. With the majority lost, nobody can be asked."""

    node: Node
    directory: str
    lost: bool = False
    """The node has another volume now, which has no vote."""


@dataclass(frozen=True, slots=True, kw_only=True)
class VoterChange:
    """A change of the voters in flight. Its steps are in operations/quorum/planning.py."""

    name: str
    adds: bool
    since: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Probation:
    """What is needed to roll back a restart that seemed to succeed."""

    revision: str
    keys: tuple[str, ...]
    marker: str
    """The marker of the record that the restart applied."""
    earlier: Mapping[str, Value | None]
    """The values of the previous record, where they differ."""
    earlier_template: str
    live: str
    """A digest of the risky live keys. If they change, they may be the cause of a later crash."""
    until: datetime
    down_since: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class BrokerEntry:
    node: Node
    identity: Mapping[str, Value] = field(default_factory=dict)
    file: str | None = None
    """The marker of the record in the broker's file. None while the broker has no file."""
    live: Mapping[str, Value] = field(default_factory=dict)
    """The live keys in the broker's file."""
    good: str | None = None
    """The marker on which the broker was last seen serving."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Maps a marker from a lost ledger to the marker of the rebuilt record."""
    good_template: str = ""
    good_live: Mapping[str, Value] | None = None
    """The live keys that the broker last started with. None once they are ruled out as a crash's cause."""
    good_secrets: Mapping[str, Value] = field(default_factory=dict)
    """The references of the sensitive live keys that the broker last served with."""
    fixed: Mapping[str, Value] | None = None
    """The broker's identity and fixed keys, once it has been seen running."""
    foreign: bool = False
    """The broker was last seen running on a file that is not ours."""
    foreign_keys: Mapping[str, Value | None] | None = None
    """The values that it ran then, for the keys of that file and of our defaults. None is a secret."""
    reported: Annotated[Mapping[str, Value], _OMITTED_IF_UNSET] = field(default_factory=dict)
    """For previews of an external broker: the values that it runs in place of `foreign_keys` or defaults."""
    process: Annotated[str | None, _OMITTED_IF_UNSET] = None
    """The `Report.process` whose values from its very start are in `foreign_keys` and `reported`."""
    applied: Mapping[str, Value] = field(default_factory=dict)
    """The wanted live values that the broker was seen to run. A later difference is drift."""
    contests: Annotated[Mapping[str, Contest], _OMITTED_IF_UNSET] = field(default_factory=dict)
    trials: Annotated[Mapping[str, LiveTrial], _OMITTED_IF_UNSET] = field(default_factory=dict)
    """By key: the live values that this broker tries before the others get them."""
    accepted: Mapping[str, Accepted] = field(default_factory=dict)
    cleared: Mapping[str, Cleared] = field(default_factory=dict)
    shadowed: Mapping[str, Value | None] = field(default_factory=dict)
    """Wanted values that a restart did not apply."""
    unwell_since: datetime | None = None
    """Since when the broker has answered without serving, while a restart is due."""
    first_crash: tuple[str, int] | None = None
    """The pod's uid and restart count when it was first seen crashing in a working cluster."""
    unreached_since: datetime | None = None
    """Since when the process has been up with no sign that others reach it."""
    lookup_ttl: Annotated[int | None, _OMITTED_IF_UNSET] = None
    """How long the broker caches a peer's address, as its last process reported."""
    probation: Probation | None = None
    recovered: bool = False
    """The pod is older than this ledger, so the broker may have served although `good` is not set."""
    restart: Annotated[Restart | None, Field(alias="turn")] = None
    empty_volume: EmptyVolume | None = None
    recovering: Annotated[bool, Field(exclude_if=lambda value: not value)] = False
    """The node came back empty, and has not got all its replicas and its vote back yet."""
    secrets: tuple[str, ...] = ()
    """The entries of `Ledger.secret_versions` that the broker needs."""
    remounted: datetime | None = None
    """When the pod was last seen annotated for a change of a mounted Secret."""
    reloaded: datetime | None = None
    """When the broker last reloaded its mounted files."""
    queues: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """The queues in the broker's file."""
    brought: Mapping[str, Value] = field(default_factory=dict)
    """The queue keys that the broker has been restarted for."""

    @property
    def own_file(self) -> dict[str, Value]:
        """`foreign_keys` without the secrets."""
        return {key: value for key, value in (self.foreign_keys or {}).items() if value is not None}


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    broker: str
    error: str
    keys: tuple[str, ...]
    in_doubt: bool = False
    """The broker then failed on its last good file too."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Canary:
    """The revision and keys on which a broker restarted successfully."""

    revision: str
    keys: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class RevertedLiveKey(Failure):
    """A live value that kept a broker from starting, and its fallback. `keys` were reverted together."""

    value: Value
    fallback: Value | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Quota:
    """A client quota that the operator set."""

    client: str
    key: str
    applied: Value | None = None
    """The wanted value, once the brokers were seen to hold it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Upgrade:
    """Feature levels that the brokers may have been asked for, and have not been seen to run."""

    levels: Levels
    since: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Ledger:
    format: int = FORMAT
    bootstrap: Annotated[Bootstrap | None, Field(alias="founding")] = None
    booted: bool = False
    external: Annotated[bool, Field(exclude_if=lambda value: not value)] = False
    """The cluster is known by its address. `bootstrap` then has only its id."""
    moved_from: Annotated[str | None, _OMITTED_IF_UNSET] = None
    """After a move from an address to pools, until those tell theirs: the id that `owned` is about."""
    seed: str = ""
    """The random part of a new cluster's id."""
    volumes_unread: bool = False
    """The bootstrap is a guess from the spec. No node may start until the volumes confirm it."""
    retention_unknown: bool = False
    """The volumes hold data that is older than this ledger, and no broker has reported its retention yet."""
    voters: Annotated[Mapping[str, Voter], _OMITTED_IF_UNSET] = field(default_factory=dict)
    voter_change: Annotated[VoterChange | None, _OMITTED_IF_UNSET] = None
    joining: Annotated[tuple[str, ...], _OMITTED_IF_UNSET] = ()
    """The controllers that the quorum is growing by, until they vote and no other work is left."""
    records: Mapping[str, Record] = field(default_factory=dict)
    brokers: Mapping[str, BrokerEntry] = field(default_factory=dict)
    owned: tuple[tuple[str, str], ...] = ()
    """The live keys that we set, each with its broker or "" for all."""
    overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The last spec of each override that was valid."""
    valid_spec: Mapping[str, Any] | None = field(default=None, repr=False)
    """The BrokerCluster's last spec that was valid."""
    failed: Mapping[str, Failure] = field(default_factory=dict)
    """The failures by revision, oldest first."""
    reverted: Annotated[Mapping[str, RevertedLiveKey], Field(alias="taken_back")] = field(
        default_factory=dict
    )
    live_restarts: Annotated[tuple[tuple[str, str, str], ...], _OMITTED_IF_UNSET] = ()
    """The live keys that the present roll is for: broker, key and a digest of the wanted value."""
    feature_levels: Annotated[Levels, _OMITTED_IF_UNSET] = field(default_factory=dict)
    """The levels in force, as the brokers last told them."""
    first_feature_levels: Annotated[Levels, _OMITTED_IF_UNSET] = field(default_factory=dict)
    """Until they have: the levels with which a new cluster begins."""
    upgrade: Annotated[Upgrade | None, _OMITTED_IF_UNSET] = None
    restart_token: str = ""
    retry_token: str = ""
    last_restart: datetime | None = None
    eviction: Annotated[AdmittedEviction | None, _OMITTED_IF_UNSET] = None
    dns_ttl: Annotated[int | None, _OMITTED_IF_UNSET] = None
    """The TTL that the cluster's DNS last gave."""
    canaries: Annotated[Mapping[str, Canary], _OMITTED_IF_UNSET] = field(default_factory=dict)
    """The canaries by broker, during a roll by rack."""
    group_drains: Annotated[Mapping[str, GroupDrain], _OMITTED_IF_UNSET] = field(default_factory=dict)
    """By replica group."""
    displaced: tuple[tuple[str, str, Value], ...] = ()
    """By broker, or "" for all, and key: the value to bring back when the key is no longer declared."""
    quotas: tuple[Quota, ...] = ()
    """Written only by earlier releases. resources/quotas/kind.py moves them to the quota ledger."""
    secret_versions: Annotated[Mapping[str, str], Field(alias="vault")] = field(
        default_factory=dict, repr=False
    )
    """The secret values that files refer to, by entry name, in base64."""
    bindings: Mapping[str, str] = field(default_factory=dict)
    """The entry that each `secretKeyRef` stands for now."""
    mounts: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A fingerprint of each Secret in `reloadOn`."""
    certificates: Annotated[Mapping[str, tuple[str, ...]], _OMITTED_IF_UNSET] = field(default_factory=dict)
    """The fingerprints of the certificates in each of those Secrets."""
    replaced_certificates: Annotated[tuple[str, ...], _OMITTED_IF_UNSET] = ()
    """The fingerprints of replaced certificates, kept until no broker serves one."""
    mounts_changed: datetime | None = None
    queues: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """The keys that take a restart, as each queue's policy last asked for them."""
    queues_due: tuple[str, ...] = ()
    """The queues that the present roll is for."""
    queues_awaited: datetime | None = None
    """Since when a roll has waited for the policies to be read."""
    constraints: Mapping[str, Value] = field(default_factory=dict)
    """The constraints that queues put on broker keys, as the brokers last reported them."""
    moves: Annotated[Moves | None, _OMITTED_IF_UNSET] = None

    @property
    def cluster_id(self) -> str | None:
        """None until the cluster's id is certain."""
        is_certain = self.booted and not self.volumes_unread
        return self.bootstrap.cluster_id if self.bootstrap and is_certain else None

    @property
    def levels_to_support(self) -> Levels:
        """The feature levels that are in force, or may be by now."""
        return highest([self.feature_levels, self.upgrade.levels if self.upgrade else {}])

    def with_entries(self, entries: Iterable[BrokerEntry]) -> "Ledger":
        return replace(self, brokers={**self.brokers, **{entry.node.name: entry for entry in entries}})

    def with_record(self, values: Values) -> tuple["Ledger", str]:
        """Keeps these restart keys as a record. Also returns the record's marker."""
        marker = digest([values, self.restart_token])
        record = Record(values=values, restart_token=self.restart_token)
        return replace(self, records={**self.records, marker: record}), marker

    def held_for(self, name: str) -> dict[str, Value]:
        """The live values that restarts in flight and drains impose on this broker."""
        restarts = (entry.restart for entry in self.brokers.values() if entry.restart)
        held = {key: value for restart in restarts for key, value in restart.held.get(name, {}).items()}
        return held | self.closed_with(name)

    def closed_with(self, name: str) -> dict[str, Value]:
        """The live values that keep this broker closed to writes for as long as it is in a drain."""
        drains = self.group_drains.values()
        return {key: value for drain in drains for key, value in drain.held.get(name, {}).items()}

    def displaced_on(self, name: str) -> dict[str, Value]:
        """The values that come back on this broker. Its own beat those for all."""
        return {key: value for scope in ("", name) for where, key, value in self.displaced if where == scope}

    def has_restart(self) -> bool:
        return any(entry.restart for entry in self.brokers.values())

    def in_flight(self) -> list[Reason]:
        """The operations that disrupt the cluster now. None begins a step beside another."""
        operations = {Reason.RESTARTING: self.has_restart(), Reason.UPGRADING: self.upgrade is not None}
        operations[Reason.WAITING_FOR_SAFETY] = self.eviction is not None
        is_closing = any(drain.phase is Phase.CLOSING for drain in self.group_drains.values())
        operations[Reason.MOVING] = bool(self.moves and self.moves.batch) or is_closing
        operations[Reason.CHANGING_QUORUM] = self.voter_change is not None
        return [reason for reason, is_in_flight in operations.items() if is_in_flight]


# An alias is the name of a field in the stored ledger. Changing an alias changes the format.
_STORED = TypeAdapter(Ledger)


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:12]


def encode(ledger: Ledger) -> bytes:
    return gzip.compress(_STORED.dump_json(ledger, by_alias=True), mtime=0)


def decode(data: bytes) -> Ledger:
    return unpack(data, lambda _, text: _STORED.validate_json(text))


def unpack(data: bytes, read: Callable[[Any, bytes], T]) -> T:
    """Opens any ledger. `read` gets the parsed JSON and its text."""
    try:
        text = gzip.decompress(data)
        document = json.loads(text)
        if (written := document["format"]) != FORMAT:
            fault = f"has format {written}, which a newer operator wrote"
            raise UnreadableLedgerError(fault, "upgrade the operator")
        return read(document, text)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError):
        raise UnreadableLedgerError(*DAMAGED) from None
