"""The feature levels in force, and the images that are too old for them."""

from collections.abc import Mapping
from typing import Any

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.features import image_too_old
from brokerconfig.engines.features import Features, Levels, highest
from brokerconfig.members.view import Broker, ClusterView


def in_force(view: ClusterView) -> Levels:
    """One node may lag or omit a feature, so it takes all of them to show that a level was lowered."""
    told = view.seen.feature_levels or {}
    if told and all(broker.report and broker.report.features for broker in view.brokers):
        return told
    return highest([told, view.ledger.feature_levels])


def from_status(features: Features, status: Mapping[str, Any], column: str = "level") -> Levels:
    listed = (entry for entry in status.get("features") or () if entry.get(column))
    return highest({entry["name"]: features.number(entry["name"], entry[column]) or 0} for entry in listed)


def too_old_image(view: ClusterView, broker: Broker) -> Problem | None:
    """Set if the broker's next pod could not start."""
    features, image, upgrade = view.cluster.engine.features, broker.template.image, view.ledger.upgrade
    if features is None or not image:
        return None
    why = image_too_old(features, image, highest([in_force(view), upgrade.levels if upgrade else {}]))
    # An image that serves is new enough, whatever its tag says.
    if not why or any(other.serving and other.pod and other.pod.image == image for other in view.brokers):
        return None
    workload = f"{view.seen.topology.workload_kind} {broker.template.workload}"
    return Problem(Reason.IMAGE_TOO_OLD, f"{workload}: {why}", frozenset())
