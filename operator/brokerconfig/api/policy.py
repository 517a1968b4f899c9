"""QueuePolicy: a queue (for Kafka, a topic) and its settings."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from brokerconfig.api.base import ClusterRef, Config, Model, cel, immutable
from brokerconfig.api.status import Status


class PolicySpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "has(self.queue) == has(oldSelf.queue) && (!has(self.queue) || self.queue == oldSelf.queue)",
                "queue is immutable; create another QueuePolicy for another queue",
            )
        )
    )

    cluster_ref: ClusterRef = Field(json_schema_extra=immutable("create another QueuePolicy"))
    """The cluster that holds the queue. Immutable."""
    queue: Annotated[str, Field(min_length=1, max_length=512)] | None = None
    """The queue's name, created if absent. Immutable. By default, the name of this object."""
    partitions: Annotated[int, Field(ge=1)] | None = None
    """The number of partitions. It can only grow. By default, the broker's choice."""
    replicas: Annotated[int, Field(ge=1)] | None = None
    """The number of copies of each partition. By default, the broker's choice."""
    config: Config = Field(default={})
    """The queue's keys, by the engine's own names."""
    deletion_policy: Literal["Retain"] = "Retain"
    """What happens to the queue when this object is deleted."""


class PolicyStatus(Status):
    queue: str = ""
    """The queue's name."""
    partitions: int | None = None
    """The number of partitions that the brokers report."""
    replicas: int | None = None
    """The number of copies that the brokers report."""
