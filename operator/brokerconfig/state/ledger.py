"""The state that cannot be observed. It is stored before every action, and files are rendered from it."""

import gzip
import hashlib
import json
import zlib
from datetime import datetime
from enum import StrEnum
from typing import Any, Final, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.state.live_trial_records import STORED_BY_ALIAS, LiveTrial
from brokerconfig.wording import some_of

FORMAT: Final = 1


class UnreadableLedgerError(Exception):
    pass


class Record(BaseModel):
    """The restart keys of a file. A record is identified by its marker."""

    values: dict[str, Value]
    restart_token: str = ""


class Purpose(StrEnum):
    ROLL = "roll"
    RECOVERY = "mend"
    """Restarts a broker that is down anyway."""
    ROLLBACK = "rollback"
    REVERT_LIVE_KEYS = "take-back"
    """Tests whether a live key keeps the broker from starting."""


class Restart(BaseModel):
    """A restart in flight. It can be cancelled until the old pod is gone."""

    purpose: Purpose
    revision: str
    keys: list[str]
    since: datetime
    template: str = ""
    """The pod template of that revision."""
    pod_uid: str
    pod_restarts: int
    pod_version: str = ""
    """The eviction's precondition. Annotating the pod thus voids an eviction sent by a former leader."""
    begun: bool = False
    """The old pod has been seen to go."""
    held: dict[str, dict[str, Value]] = {}
    """Live values, by broker, that replace the wanted ones until the restart is over."""

    def cause(self) -> str:
        undoing = self.purpose in (Purpose.ROLLBACK, Purpose.REVERT_LIVE_KEYS)
        return f"is restarting {'without the change of' if undoing else 'for'} {some_of(self.keys)}"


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


class EmptyVolume(BaseModel):
    """Kept from when a node is seen with an empty volume until the node has joined the cluster."""

    token: str
    had_data: bool
    approved: bool = False
    """A person has accepted that the quorum continues without this voter's data."""
    permitted: bool = False
    """The start script may format the volume."""


class Probation(BaseModel):
    """What is needed to roll back a restart that seemed to succeed."""

    revision: str
    keys: list[str]
    marker: str
    """The marker of the record that the restart applied."""
    earlier: dict[str, Value | None]
    """The values of the previous record, where they differ."""
    earlier_template: str
    live: str
    """A digest of the risky live keys. If they change, they may be the cause of a later crash."""
    until: datetime
    down_since: datetime | None = None


class BrokerEntry(BaseModel):
    model_config = STORED_BY_ALIAS

    node: Node
    identity: dict[str, Value] = {}
    file: str | None = None
    """The marker of the record in the broker's file. None while the broker has no file."""
    live: dict[str, Value] = {}
    """The live keys in the broker's file."""
    good: str | None = None
    """The marker on which the broker was last seen serving."""
    aliases: dict[str, str] = {}
    """Maps a marker from a lost ledger to the marker of the rebuilt record."""
    good_template: str = ""
    good_live: dict[str, Value] | None = None
    """The live keys that the broker last started with. None once they are ruled out as a crash's cause."""
    good_secrets: dict[str, Value] = {}
    """The references of the sensitive live keys that the broker last served with."""
    fixed: dict[str, Value] | None = None
    """The broker's identity and fixed keys, once it has been seen running."""
    foreign: bool = False
    """The broker was last seen running on a file that is not ours."""
    foreign_keys: dict[str, Value | None] | None = None
    """The values that it ran then, for the keys of that file and of our defaults. None is a secret."""
    applied: dict[str, Value] = {}
    """The wanted live values that the broker was seen to run. A later difference is drift."""
    trials: dict[str, LiveTrial] = Field(default={}, exclude_if=lambda trials: not trials)
    """By key: the live values that this broker tries before the others get them."""
    accepted: dict[str, Accepted] = {}
    cleared: dict[str, Cleared] = {}
    shadowed: dict[str, Value | None] = {}
    """Wanted values that a restart did not apply."""
    unwell_since: datetime | None = None
    """Since when the broker has answered without serving, while a restart is due."""
    first_crash: tuple[str, int] | None = None
    """The pod's uid and restart count when it was first seen crashing in a working cluster."""
    unreached_since: datetime | None = None
    """Since when the process has been up with no sign that others reach it."""
    lookup_ttl: int | None = Field(default=None, exclude_if=lambda ttl: ttl is None)
    """How long the broker caches a peer's address, as its last process reported."""
    probation: Probation | None = None
    recovered: bool = False
    """The pod is older than this ledger, so the broker may have served although `good` is not set."""
    restart: Restart | None = Field(default=None, alias="turn")
    empty_volume: EmptyVolume | None = None
    secrets: list[str] = []
    """The entries of `Ledger.secret_versions` that the broker needs."""
    remounted: datetime | None = None
    """When the pod was last seen annotated for a change of a mounted Secret."""
    reloaded: datetime | None = None
    """When the broker last reloaded its mounted files."""
    queues: dict[str, dict[str, Value]] = {}
    """The queues in the broker's file."""
    brought: dict[str, Value] = {}
    """The queue keys that the broker has been restarted for."""


class Failure(BaseModel):
    broker: str
    error: str
    keys: list[str]
    in_doubt: bool = False
    """The broker then failed on its last good file too."""


class Canary(BaseModel):
    """The revision and keys on which a broker restarted successfully."""

    revision: str
    keys: list[str]


class RevertedLiveKey(Failure):
    """A live value that kept a broker from starting, and its fallback. `keys` were reverted together."""

    value: Value
    fallback: Value | None


class Quota(BaseModel):
    """A client quota that the operator set."""

    client: str
    key: str
    applied: Value | None = None
    """The wanted value, once the brokers were seen to hold it."""


class Ledger(BaseModel):
    model_config = STORED_BY_ALIAS

    format: int = FORMAT
    bootstrap: Bootstrap | None = Field(default=None, alias="founding")
    booted: bool = False
    seed: str = ""
    """The random part of a new cluster's id."""
    volumes_unread: bool = False
    """The bootstrap is a guess from the spec. No node may start until the volumes confirm it."""
    retention_unknown: bool = False
    """The volumes hold data that is older than this ledger, and no broker has reported its retention yet."""
    records: dict[str, Record] = {}
    brokers: dict[str, BrokerEntry] = {}
    owned: list[tuple[str, str]] = []
    """The live keys that we set, each with its broker or "" for all."""
    overrides: dict[str, dict[str, Any]] = {}
    """The last spec of each override that was valid."""
    valid_spec: dict[str, Any] | None = Field(default=None, repr=False)
    """The BrokerCluster's last spec that was valid."""
    failed: dict[str, Failure] = {}
    """The failures by revision, oldest first."""
    reverted: dict[str, RevertedLiveKey] = Field(default={}, alias="taken_back")
    live_restarts: list[tuple[str, str, str]] = Field(default=[], exclude_if=lambda causes: not causes)
    """The live keys that the present roll is for: broker, key and a digest of the wanted value."""
    restart_token: str = ""
    retry_token: str = ""
    last_restart: datetime | None = None
    dns_ttl: int | None = Field(default=None, exclude_if=lambda ttl: ttl is None)
    """The TTL that the cluster's DNS last gave."""
    canaries: dict[str, Canary] = Field(default={}, exclude_if=lambda canaries: not canaries)
    """The canaries by broker, during a roll by rack."""
    displaced: list[tuple[str, str, Value]] = []
    """By broker and key: the value of a volatile key before the operator set it."""
    quotas: list[Quota] = []
    secret_versions: dict[str, str] = Field(default={}, alias="vault", repr=False)
    """The secret values that files refer to, by entry name, in base64."""
    bindings: dict[str, str] = {}
    """The entry that each `secretKeyRef` stands for now."""
    mounts: dict[str, str] = Field(default={}, repr=False)
    """A fingerprint of each Secret in `reloadOn`."""
    certificates: dict[str, list[str]] = Field(default={}, exclude_if=lambda found: not found)
    """The fingerprints of the certificates in each of those Secrets."""
    replaced_certificates: list[str] = Field(default=[], exclude_if=lambda found: not found)
    """The fingerprints of replaced certificates, kept until no broker serves one."""
    mounts_changed: datetime | None = None
    queues: dict[str, dict[str, Value]] = {}
    """The keys that take a restart, as each queue's policy last asked for them."""
    queues_due: list[str] = []
    """The queues that the present roll is for."""
    queues_awaited: datetime | None = None
    """Since when a roll has waited for the policies to be read."""
    constraints: dict[str, Value] = {}
    """The constraints that queues put on broker keys, as the brokers last reported them."""

    @property
    def cluster_id(self) -> str | None:
        """None until the cluster's id is certain."""
        return (
            self.bootstrap.cluster_id if self.bootstrap and self.booted and not self.volumes_unread else None
        )

    def remember(self, values: Values) -> str:
        """Keep these restart keys as a record, and return its marker."""
        marker = digest([values, self.restart_token])
        self.records[marker] = Record(values=dict(values), restart_token=self.restart_token)
        return marker

    def has_restart(self) -> bool:
        return any(entry.restart for entry in self.brokers.values())


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:12]


def encode(ledger: Ledger) -> bytes:
    return gzip.compress(ledger.model_dump_json().encode(), mtime=0)


def decode(data: bytes) -> Ledger:
    try:
        text = gzip.decompress(data)
        if (written := json.loads(text)["format"]) != FORMAT:
            raise UnreadableLedgerError(
                f"has format {written}, which a newer operator wrote; upgrade the operator"
            )
        return Ledger.model_validate_json(text)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, ValidationError):
        raise UnreadableLedgerError("is damaged; delete it, and the operator adopts what runs") from None
