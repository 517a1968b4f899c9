"""The oldest and the newest Kafka that has a catalog. The other tiers run one in between."""

from brokerconfig.engines.kafka.config.catalogs import VERSIONS
from devtools.catalogs.kafka import RELEASES

OLDEST_AND_NEWEST = [RELEASES[VERSIONS[0]], RELEASES[VERSIONS[-1]]]
