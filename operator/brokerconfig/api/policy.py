"""QueuePolicy: a queue (for Kafka, a topic) and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from brokerconfig.api.base import Config, Manifest, Model, ObjectName, Size, cel, immutable
from brokerconfig.api.names import GROUP
from brokerconfig.api.status import Condition, Status

DELETE_FINALIZER = f"{GROUP}/delete-queue"

QueueName = Annotated[str, Field(min_length=1, max_length=512)]


class PolicyClusterRef(Model):
    name: ObjectName
    """The name of a BrokerCluster."""
    namespace: Annotated[str, Field(min_length=1, max_length=63)] | None = None
    """Its namespace, if that is not this one. Its `queueAccess` must then allow what this object declares."""


class Retention(Model):
    max_age: Annotated[str, Field(max_length=64)] | None = None
    """How long a message is kept, such as 3d, or `unlimited`."""
    max_bytes: Size | None = None
    """How much each partition keeps, such as 10Gi, or `unlimited`."""


class PolicySpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "has(self.queue) == has(oldSelf.queue) && (!has(self.queue) || self.queue == oldSelf.queue)",
                "queue is immutable; create another QueuePolicy for another queue",
            ),
            (
                "has(self.match) == has(oldSelf.match)",
                "match cannot be added or removed; create another QueuePolicy",
            ),
        )
    )

    cluster_ref: PolicyClusterRef = Field(json_schema_extra=immutable("create another QueuePolicy"))
    """The cluster that holds the queue. Immutable."""
    queue: QueueName | None = None
    """The queue's name, created if absent. Immutable. By default, the name of this object."""
    match: QueueName | None = None
    """Instead of `queue`: a glob, with * and ?, over the queues that exist and are not internal. It only
    sets settings."""
    priority: int = 0
    """Among patterns the higher priority wins, key by key. A named queue's policy beats every pattern."""
    partitions: Annotated[int, Field(ge=1)] | None = None
    """The number of partitions. It can only grow. By default, the broker's choice."""
    replicas: Annotated[int, Field(ge=1)] | None = None
    """The number of copies of each partition. A change copies the data under a throttle. By default, the
    broker's choice."""
    topics: Annotated[list[QueueName], Field(min_length=1, max_length=256)] | None = None
    """For engines whose queues are bound to topics: the filters that feed this one."""
    retention: Retention = Retention()
    """When messages are discarded."""
    durability: Literal["buffered", "fsync"] | None = None
    """What an acknowledgement promises: that the message is written, or that it is synced to disk."""
    config: Config = Field(default={})
    """The queue's keys, by the engine's own names."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """What happens to the queue and its messages when this object is deleted."""
    suspend: bool = False
    """Leaves the queue as it is: no edit is applied, no drift is repaired, and it is not deleted."""


class PendingKey(Model):
    key: str
    """A key of the queue."""
    running: Annotated[Any, WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})] = None
    """The value that the queue has instead; absent if the key is not set."""
    adopting: bool | None = None
    """True if the policy is taking the key over, which makes a discard a side effect."""


class PolicyStatus(Status):
    # Not keyed by type: the API server would track each field's manager, which doubles the object.
    conditions: list[Condition] = Field(default=[], json_schema_extra={"x-kubernetes-list-type": "atomic"})
    """The state of the object, as kstatus and `kubectl wait` read it."""
    queue: str = ""
    """The queue's name, or the pattern."""
    owner: str | None = None
    """The QueuePolicy that owns the queue, as namespace/name."""
    partitions: int | None = None
    """The number of partitions that the brokers report."""
    replicas: int | None = None
    """The number of copies that the brokers report; the lowest, if partitions differ."""
    unmanaged_keys: list[str] | None = None
    """Keys that someone else set on the queue. They are left alone."""
    pending_keys: list[PendingKey] | None = None
    """Keys that do not have their declared value. For a pattern, those that are held on all its queues."""
    matched_queues: int | None = None
    """How many queues the pattern matches."""
    skipped_queues: int | None = None
    """How many more it leaves alone, since another operator manages them."""


@dataclass(frozen=True, slots=True)
class PolicyManifest(Manifest):
    deleting: bool = False
    has_finalizer: bool = False
    """It has our finalizer."""

    @classmethod
    def of(cls, body: Mapping[str, Any], namespace: str = "default") -> "PolicyManifest":
        plain = super(PolicyManifest, cls).of(body, namespace)  # a class with slots has no bare super()
        assert isinstance(plain, cls)
        metadata = body.get("metadata") or {}
        deleting = bool(metadata.get("deletionTimestamp"))
        has_finalizer = DELETE_FINALIZER in (metadata.get("finalizers") or ())
        return (
            replace(plain, deleting=deleting, has_finalizer=has_finalizer)
            if deleting or has_finalizer
            else plain
        )

    @property
    def is_pattern(self) -> bool:
        return bool(self.spec.get("match"))

    @property
    def owns_queue(self) -> bool:
        """By its status."""
        return self.status.get("owner") == self.id

    @property
    def subject(self) -> str:
        """Its pattern, or its queue's name."""
        return str(self.spec.get("match") or self.spec.get("queue") or self.name)
