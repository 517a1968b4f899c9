"""What a BrokerCluster means for its users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.cluster import Drift, QueueGrant
from brokerconfig.api.problems import Slot
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.other_operators import Reservations
from brokerconfig.engines.users import UserRules
from brokerconfig.resources.grants import check_grants


@dataclass(frozen=True, slots=True)
class UserContext:
    engine: str
    rules: UserRules | None
    """None if the engine has no users that we can manage."""
    version: str
    grants: Sequence[QueueGrant]
    has_sound_grants: bool
    """A broken selector selects nobody, which must not revoke everybody's rights."""
    drift: Drift
    suspended: bool
    retry_request: str
    """The BrokerCluster's."""
    quota_catalog: Catalog = field(compare=False)
    override_quotas: Mapping[Slot, Value] = field(default_factory=dict)
    """What BrokerOverrides declare, by client and key."""
    reservations: Reservations | None = None

    @classmethod
    def of(cls, cluster: Cluster) -> "UserContext":
        spec = cluster.spec
        return cls(
            cluster.engine.name,
            cluster.engine.users,
            cluster.catalog.version,
            spec.queue_access,
            not any(check_grants(spec.queue_access)),
            spec.drift,
            spec.suspend,
            cluster.manifest.retry_request,
            cluster.engine.quota_catalog(QuotaEntity((("user", "any"),))),
        )
