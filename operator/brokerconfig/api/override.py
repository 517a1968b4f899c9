"""BrokerOverride: keys for some brokers, for good or for a while."""

from pydantic import AwareDatetime, Field

from brokerconfig.api.base import ClusterRef, Config, Model, immutable
from brokerconfig.api.status import Status


class OverrideTarget(Model):
    all: bool = False
    """Every broker."""
    pools: list[str] = Field(default=[], max_length=64)
    """The brokers of these pools. Beats `all`."""
    brokers: list[str] = Field(default=[], max_length=1024)
    """These brokers, by pod name. Beats `pools`."""


class OverrideSpec(Model):
    cluster_ref: ClusterRef = Field(json_schema_extra=immutable("create another BrokerOverride"))
    """The cluster whose brokers get the keys. Immutable."""
    target: OverrideTarget
    """The brokers that get the keys: exactly one of `all`, `pools` and `brokers`."""
    priority: int = 0
    """Among overrides with the same kind of target, the higher priority wins."""
    expires_at: AwareDatetime | None = None
    """When the keys fall back by themselves. For live keys only."""
    config: Config
    """The keys, by the engine's own names. They beat the cluster's and the pool's."""


class OverrideStatus(Status):
    keys: list[str] = Field(default=[])
    """The keys that it sets, and those that it has dropped until they have fallen back."""
    brokers: list[str] = Field(default=[])
    """The brokers that it reaches, and those that it has left until they have fallen back."""
