"""What cannot be observed, and so is written down before we act. The files are rendered from it alone."""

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
from brokerconfig.engines.wording import some_of
from brokerconfig.planning.live_trial_records import STORED_BY_ALIAS, LiveTrial

FORMAT: Final = 1


class UnreadableLedgerError(Exception):
    pass


class Record(BaseModel):
    """The part of a file that takes a restart. It is known by its marker."""

    values: dict[str, Value]
    restart_token: str = ""


class Purpose(StrEnum):
    ROLL = "roll"
    RECOVERY = "mend"
    """For a broker that is down anyway."""
    ROLLBACK = "rollback"
    REVERT_LIVE_KEYS = "take-back"
    """To see whether a live key is what keeps it from starting."""


class Restart(BaseModel):
    """A restart in flight. Until its pod is gone it can still be called off."""

    purpose: Purpose
    revision: str
    keys: list[str]
    since: datetime
    template: str = ""
    """The pod template of that revision."""
    pod_uid: str
    pod_restarts: int
    pod_version: str = ""
    """The precondition of the eviction. Touching the pod thus disarms a deposed leader."""
    begun: bool = False
    """The pod has been seen to go."""
    held: dict[str, dict[str, Value]] = {}
    """Live values, by broker, that stand in for the wanted ones until the turn is over."""

    def cause(self) -> str:
        undoing = self.purpose in (Purpose.ROLLBACK, Purpose.REVERT_LIVE_KEYS)
        return f"is restarting {'without the change of' if undoing else 'for'} {some_of(self.keys)}"


class Accepted(NamedTuple):
    """A retention key's wanted value while that was not held, and the layer that it came from."""

    value: Value | None
    override: str
    level: int
    priority: int
    expiry: str = ""


class Cleared(NamedTuple):
    """A tighter retention that a broker may take, and the token that approved it, if it took one."""

    value: Value | None
    token: str


class EmptyVolume(BaseModel):
    """From when a node is seen with an empty volume until it has joined the cluster."""

    token: str
    had_data: bool
    approved: bool = False
    """A person has accepted that the quorum goes on without what this voter held."""
    permitted: bool = False
    """Its start script may format it."""


class Probation(BaseModel):
    """What it takes to undo a restart that seemed to go well."""

    revision: str
    keys: list[str]
    marker: str
    """The record that the restart brought."""
    earlier: dict[str, Value | None]
    """Where the record before that one differs."""
    earlier_template: str
    live: str
    """A digest of the risky live keys. After a change of those, a crash may be their fault."""
    until: datetime
    down_since: datetime | None = None


class BrokerEntry(BaseModel):
    model_config = STORED_BY_ALIAS

    node: Node
    identity: dict[str, Value] = {}
    file: str | None = None
    """The marker of the record in its file; None while it has no file."""
    live: dict[str, Value] = {}
    """The live keys in its file."""
    good: str | None = None
    """The marker on which it was last seen serving."""
    aliases: dict[str, str] = {}
    """For a marker from before the ledger was lost: that of the record rebuilt for it."""
    good_template: str = ""
    good_live: dict[str, Value] | None = None
    """The live keys that it last started with; None once they are cleared of causing its crash."""
    good_secrets: dict[str, Value] = {}
    """The references of the sensitive live keys that it last served with."""
    fixed: dict[str, Value] | None = None
    """Its identity and fixed keys, once it has been seen running."""
    foreign: bool = False
    """It was last seen running on a file that is not ours."""
    foreign_keys: dict[str, Value | None] | None = None
    """What it ran then, for the keys of that file and of our defaults; None for a secret."""
    applied: dict[str, Value] = {}
    """Wanted live values that it was seen to run. If it then runs another, that is drift."""
    trials: dict[str, LiveTrial] = Field(default={}, exclude_if=lambda trials: not trials)
    """By key: the live values that it tries before the other brokers get them."""
    accepted: dict[str, Accepted] = {}
    cleared: dict[str, Cleared] = {}
    shadowed: dict[str, Value | None] = {}
    """Wanted values that a restart did not bring."""
    unwell_since: datetime | None = None
    """Since when it has answered without serving, while a restart is due."""
    first_crash: tuple[str, int] | None = None
    """Its pod's uid and restart count when it was first seen crashing beside a working cluster."""
    unreached_since: datetime | None = None
    """Since when this process has been up without others being seen to reach it."""
    lookup_ttl: int | None = Field(default=None, exclude_if=lambda ttl: ttl is None)
    """As its last process reported it."""
    probation: Probation | None = None
    recovered: bool = False
    """Its pod is older than this ledger, so it may have served though `good` is not set."""
    restart: Restart | None = Field(default=None, alias="turn")
    empty_volume: EmptyVolume | None = None
    secrets: list[str] = []
    """The entries of the vault that it needs."""
    remounted: datetime | None = None
    """When its pod was last seen to have been told of a change in a mounted Secret."""
    reloaded: datetime | None = None
    """When it last read its mounted files again."""
    queues: dict[str, dict[str, Value]] = {}
    """The queues in its file."""
    brought: dict[str, Value] = {}
    """The queue keys that it has been restarted for."""


class Failure(BaseModel):
    broker: str
    error: str
    keys: list[str]
    in_doubt: bool = False
    """The broker then failed on its last good file too."""


class Canary(BaseModel):
    """What a broker came back well on."""

    revision: str
    keys: list[str]


class RevertedLiveKey(Failure):
    """A live value that kept a broker from starting, and its stand-in. `keys` went back together."""

    value: Value
    fallback: Value | None


class Quota(BaseModel):
    """One that we set."""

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
    """The founding is a guess from the spec, and no node may start until the volumes confirm it."""
    retention_unknown: bool = False
    """The volumes hold data from before this ledger, and no broker has said yet what retention kept it."""
    records: dict[str, Record] = {}
    brokers: dict[str, BrokerEntry] = {}
    owned: list[tuple[str, str]] = []
    """The live keys that we set, each with its broker or "" for all."""
    overrides: dict[str, dict[str, Any]] = {}
    """The last spec of each override that was valid."""
    valid_spec: dict[str, Any] | None = Field(default=None, repr=False)
    """The BrokerCluster's last spec that was valid."""
    failed: dict[str, Failure] = {}
    """By revision, oldest first."""
    reverted: dict[str, RevertedLiveKey] = Field(default={}, alias="taken_back")
    live_restarts: list[tuple[str, str, str]] = Field(default=[], exclude_if=lambda causes: not causes)
    """The live keys that the present roll is for: broker, key and a digest of the wanted value."""
    restart_token: str = ""
    retry_token: str = ""
    last_restart: datetime | None = None
    dns_ttl: int | None = Field(default=None, exclude_if=lambda ttl: ttl is None)
    """As the cluster's DNS last gave it."""
    canaries: dict[str, Canary] = Field(default={}, exclude_if=lambda canaries: not canaries)
    """By broker, while a roll by rack goes on."""
    displaced: list[tuple[str, str, Value]] = []
    """By broker and key: what a volatile key was before we set it."""
    quotas: list[Quota] = []
    secret_versions: dict[str, str] = Field(default={}, alias="vault", repr=False)
    """The secret values that files refer to, by entry name, in base64."""
    bindings: dict[str, str] = {}
    """The entry that each `secretKeyRef` stands for now."""
    mounts: dict[str, str] = Field(default={}, repr=False)
    """A fingerprint of each Secret in `reloadOn`."""
    certificates: dict[str, list[str]] = Field(default={}, exclude_if=lambda found: not found)
    """The fingerprints of the certificates in each of them."""
    replaced_certificates: list[str] = Field(default=[], exclude_if=lambda found: not found)
    """Those that they held before, until no broker serves one."""
    mounts_changed: datetime | None = None
    queues: dict[str, dict[str, Value]] = {}
    """The keys that take a restart, as each queue's policy last asked for them."""
    queues_due: list[str] = []
    """The queues that the present roll is for."""
    queues_awaited: datetime | None = None
    """Since when a roll has waited for the policies to be read."""
    constraints: dict[str, Value] = {}
    """Those of the queues that the brokers were last seen to hold."""

    @property
    def cluster_id(self) -> str | None:
        """Once it is certain."""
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
