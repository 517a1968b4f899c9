"""`status.features`: the levels in force, and those that the brokers could now be raised to."""

from brokerconfig.api.cluster import FeatureStatus
from brokerconfig.api.problems import Event
from brokerconfig.config.features import above
from brokerconfig.engines.features import Features, Levels
from brokerconfig.members import feature_levels
from brokerconfig.members.view import ComparedView
from brokerconfig.operations.steps import Step


def report(view: ComparedView, features: Features) -> Step:
    levels, status = view.ledger.feature_levels, view.cluster.manifest.status
    if not levels:
        return Step(view, status={"features": None})
    earlier = feature_levels.from_status(features, status, "available")
    available = above(_supported_by_all(view, earlier), levels)
    listed = [
        FeatureStatus(
            name=feature,
            level=features.name(feature, levels.get(feature, 0)),
            available=features.name(feature, available[feature]) if feature in available else None,
        )
        for feature in sorted({*levels, *available})
    ]
    new = above(above(available, earlier), view.cluster.features) if status.get("features") else {}
    message = f"every broker now supports {features.describe(new)}; name them in spec.features to raise them"
    return Step(view, [Event("FeaturesAvailable", message)] if new else [], status={"features": listed})


def _supported_by_all(view: ComparedView, earlier: Levels) -> Levels:
    """A silent node is taken to support what it did, so that a restart does not change the status."""
    told = [report.features.supported for report in view.seen.reports.values() if report.features]
    # An external cluster lists its dead brokers for ever.
    if not told or (len(told) < len(view.brokers) and not view.cluster.is_external):
        told.append(earlier)
    return {feature: min(own.get(feature, 0) for own in told) for feature in sorted(told[0])}
