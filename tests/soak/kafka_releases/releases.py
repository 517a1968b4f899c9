"""The oldest and the newest Kafka that can run in pools. The other tiers run one in between."""

from brokerconfig.engines.kafka.config.catalogs import POOL_VERSIONS
from devtools.catalogs.kafka import RELEASES

OLDEST_AND_NEWEST = [RELEASES[POOL_VERSIONS[0]], RELEASES[POOL_VERSIONS[-1]]]
