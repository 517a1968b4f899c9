"""BrokerOverride: keys for some brokers or queues, or quotas for a client, for good or for a while."""

from typing import Annotated

from pydantic import AwareDatetime, Field, WithJsonSchema

from brokerconfig.api.base import BrokerName, ClusterRef, Config, Model, immutable
from brokerconfig.api.policy import QueueName
from brokerconfig.api.status import Status

# A bare number gets past the API server, so that our message can ask for its unit.
_Duration = Annotated[
    str, Field(coerce_numbers_to_str=True), WithJsonSchema({"x-kubernetes-int-or-string": True})
]


class ClientTarget(Model):
    user: str = Field(default="", max_length=1024)
    """An authenticated user."""
    default_user: bool = False
    """Each user who has no quota of their own."""
    client_id: str = Field(default="", max_length=1024)
    """A client id, of that user if one is named."""
    default_client_id: bool = False
    """Each client id that has no quota of its own."""
    ip: str = Field(default="", max_length=64)
    """An IP address. It goes with none of the others."""


class OverrideTarget(Model):
    all: bool = False
    """Every broker."""
    pools: list[str] = Field(default=[], max_length=64)
    """The brokers of these pools. Beats `all`."""
    brokers: list[BrokerName] = Field(default=[], max_length=1024)
    """These brokers, by pod name, or by id in an external cluster. Beats `pools`."""
    client: ClientTarget | None = None
    """A client of the brokers. The keys are then its quotas."""
    queues: list[QueueName] = Field(default=[], max_length=256)
    """These queues, by name. The keys are then a queue's, and beat its QueuePolicies."""


class OverrideSpec(Model):
    cluster_ref: ClusterRef = Field(json_schema_extra=immutable("create another BrokerOverride"))
    """The cluster whose brokers get the keys. Immutable."""
    target: OverrideTarget
    """Who gets the keys: exactly one of `all`, `pools`, `brokers`, `client` and `queues`."""
    priority: int = 0
    """Among overrides with the same kind of target, the higher priority wins."""
    expires_at: AwareDatetime | None = None
    """When the keys fall back by themselves. For live keys only."""
    expires_after: _Duration | None = None
    """Instead of `expiresAt`: how long after this object's creation they fall back, such as 30m or 2h."""
    config: Config
    """The keys, by the engine's own names. They beat the cluster's and the pool's."""


class OverrideStatus(Status):
    keys: list[str] = Field(default=[])
    """The keys that it sets, and those that it has dropped until they have fallen back."""
    brokers: list[str] = Field(default=[])
    """The brokers or the client that it reaches, and those that it has left until they have fallen back."""
    queues: list[str] | None = None
    """The queues that it targets."""
    expires_at: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When its keys fall back, by `spec.expiresAt` or `spec.expiresAfter`."""
