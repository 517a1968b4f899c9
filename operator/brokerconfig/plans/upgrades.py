"""The feature levels that the reconciler would raise."""

from collections.abc import Iterator, Sequence

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import STALLING
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.features import above
from brokerconfig.engines.features import Levels, release_name
from brokerconfig.plans.model import PlannedUpgrade


def planned_upgrades(
    cluster: Cluster, in_force: Levels, problems: Sequence[Problem] = (), asked_before: Levels | None = None
) -> Iterator[PlannedUpgrade]:
    """The levels are raised together, so none is if one stalls. One that is not known counts as 0."""
    stalled = (slot for problem in problems if problem.reason in STALLING for slot in problem.slots or ())
    features = cluster.engine.features
    if features is None or any(not broker and key in cluster.features for broker, key in stalled):
        return
    for feature, level in above(cluster.features, in_force).items():
        old = in_force.get(feature, 0)
        oldest = features.oldest_release({feature: level})[0]
        yield PlannedUpgrade(
            feature,
            features.name(feature, old) if old else None,
            features.name(feature, level),
            features.irreversible(feature, old, level),
            release_name(oldest) if oldest > features.oldest_release(in_force)[0] else None,
            was_pending=(asked_before or {}).get(feature) == level,
        )
