"""Keys that an external cluster does not let us set. They stall what declares them, and nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from brokerconfig.api.problems import Problem, Slot, keys_on_brokers
from brokerconfig.api.status import Reason
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import same
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import is_volatile
from brokerconfig.discards.proposals import keeping
from brokerconfig.engines.observations import Feature, Report
from brokerconfig.members.observation import Observation


def with_reservations(cluster: Cluster, seen: Observation) -> Observation:
    """Adds to each report what another operator would overwrite."""
    other, external, found = cluster.engine.other_operator, cluster.spec.external, seen.reservations
    if other is None or external is None:
        return seen
    if found is None or isinstance(found, Problem):
        # Without that operator's objects, as in a preview, the brokers' own word must do.
        found = other.reservations(seen.reports.values(), (), external.assume_unmanaged)
    if found is None:
        return seen
    reports = {
        name: replace(own, limits={**own.limits, **found.limits}) for name, own in seen.reports.items()
    }
    return replace(seen, reports=reports)


def out_of_reach(owned: Iterable[Slot], reports: Mapping[str, Report]) -> frozenset[Slot]:
    """Where the keys that we once set cannot be removed either."""
    limited = [name for name, report in reports.items() if Feature.BROKER_KEYS in report.limits]
    return frozenset((name, key) for _, key in owned for name in limited)


def within_limits(
    catalog: Catalog, desired: Desired, reports: Mapping[str, Report]
) -> tuple[Desired, list[Problem]]:
    """`desired` without those keys. One that a broker runs as declared anyway is no problem."""
    brokers, left_out = dict(desired.brokers), set[str]()
    unmet: dict[tuple[str, str], set[Slot]] = {}
    for name, wanted in desired.brokers.items():
        if (report := reports.get(name)) is None or not report.limits:
            continue
        reasons = {key: why for key in wanted.values if (why := report.limits.get(_feature(catalog, key)))}
        for key, why in reasons.items():
            if not same(report.effective.get(key), wanted.values[key]):
                unmet.setdefault((why, wanted.sources[key].override), set()).add((name, key))
        values, live, at_start = (
            keeping(reasons, {}, part) for part in (wanted.values, wanted.live, wanted.at_start)
        )
        brokers[name] = replace(wanted, values=values, live=live, at_start=at_start)
        left_out |= reasons.keys()
    problems = [
        Problem(
            Reason.UNSUPPORTED,
            f"{keys_on_brokers(slots)} cannot be set: {why}",
            frozenset(slots),
            contained=True,
        )
        for (why, _), slots in unmet.items()
    ]
    return replace(desired, brokers=brokers, common=keeping(left_out, {}, desired.common)), problems


def describe(reports: Mapping[str, Report]) -> str | None:
    """For the condition `Limited`. None while no broker answers."""
    found = {feature: why for report in reports.values() for feature, why in report.limits.items()}
    return (
        "; ".join(f"{feature}: {found[feature]}" for feature in Feature if feature in found)
        if reports
        else None
    )


def _feature(catalog: Catalog, key: str) -> Feature:
    return Feature.LOG_LEVELS if is_volatile(catalog, key) else Feature.BROKER_KEYS
