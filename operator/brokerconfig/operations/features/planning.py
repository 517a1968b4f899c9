"""Raises the levels in `spec.features`, once the roll has finished and the brokers have validated them.

The raise is one call, which does all or nothing. `Ledger.upgrade` is written first and holds the disruption
slot until the levels are seen, so that no broker restarts into an image that they are about to rule out.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.features import above, lowered, path_of, unmet_needs
from brokerconfig.engines.features import Features, Levels, RaiseLevels
from brokerconfig.members import feature_levels
from brokerconfig.members.view import ComparedView, NeedsUncached, Notice
from brokerconfig.operations import gates
from brokerconfig.operations.features import reporting
from brokerconfig.operations.gates import Wait
from brokerconfig.operations.restart import rolling
from brokerconfig.operations.steps import Step
from brokerconfig.state.ledger import Upgrade
from brokerconfig.wording import brokers_named, some_of

# A call that got no answer may still take effect. It is sent only in the first half of this time.
_IN_DOUBT_FOR = timedelta(seconds=30)


def plan_features(view: ComparedView, held_by: Problem | None) -> Step:
    if (features := view.cluster.engine.features) is None:
        return Step(view)
    view, events = _note_levels(view, features)
    return reporting.report(view, features).then(Step(view, events)).then(_raise(view, features, held_by))


def _note_levels(view: ComparedView, features: Features) -> tuple[ComparedView, list[Event]]:
    levels, upgrade, events = feature_levels.in_force(view), view.ledger.upgrade, []
    if upgrade and not above(upgrade.levels, levels):
        events.append(Event("FeaturesRaised", f"raised to {features.describe(upgrade.levels)}"))
        upgrade = None
    first = {} if levels or view.cluster.is_external else view.cluster.features
    ledger = replace(view.ledger, feature_levels=levels, first_feature_levels=first, upgrade=upgrade)
    return view.with_ledger(ledger), events


def _raise(view: ComparedView, features: Features, held_by: Problem | None) -> Step:
    wanted = above(view.cluster.features, view.ledger.feature_levels)
    action = f"raise {features.describe(wanted)}"
    notices: list[Notice] = list(_faults(view, features))
    if wanted and not notices:
        notices = _obstacles(view, features, wanted, held_by, action)
    if notices or not wanted or view.seen.is_dry_run:
        return _without_raising(view, features, notices)
    upgrade = view.ledger.upgrade
    if upgrade is None or upgrade.levels != wanted or view.now > upgrade.since + _IN_DOUBT_FOR / 2:
        upgrade = Upgrade(levels=wanted, since=view.now)
    return Step(
        view.with_ledger(replace(view.ledger, upgrade=upgrade)),
        [NeedsUncached(), _upgrading(features, upgrade)],
        [RaiseLevels(wanted, features.describe(wanted))],
    )


def _without_raising(view: ComparedView, features: Features, notices: list[Notice]) -> Step:
    upgrade = view.ledger.upgrade
    if upgrade and (until := upgrade.since + _IN_DOUBT_FOR) > view.now:
        return Step(view, [*notices, _upgrading(features, upgrade), until])
    return Step(view.with_ledger(replace(view.ledger, upgrade=None)), notices)


def _upgrading(features: Features, upgrade: Upgrade) -> Problem:
    return Problem(Reason.UPGRADING, f"raising {features.describe(upgrade.levels)}", frozenset())


def _faults(view: ComparedView, features: Features) -> Iterator[Problem]:
    """Admission cannot know these of a new cluster, or of one whose levels somebody else raises."""
    cluster, levels = view.cluster, view.ledger.feature_levels
    for feature, level in cluster.features.items():
        for fault in lowered(features, {feature: level}, levels):
            yield _stall(Reason.REJECTED, str(fault), feature)
        if level > levels.get(feature, 0) and (
            why := unmet_needs(features, cluster.spec, feature, level, levels)
        ):
            yield _stall(Reason.REJECTED, f"{path_of(feature)}: {why}", feature)


def _obstacles(
    view: ComparedView, features: Features, wanted: Levels, held_by: Problem | None, action: str
) -> list[Notice]:
    """What no approval would overcome comes before the approval, unless the roll may still overcome it."""
    wait = gates.held_operation(view, held_by, action, own=Reason.UPGRADING)
    if _is_rolling(view):
        return (wait or Wait(Reason.RESTARTING, f"the operator waits for the roll to {action}")).notices()
    is_judged = not (view.seen.is_dry_run or held_by or view.awaited)
    stalls: list[Notice] = list(_unsupported(view, features, wanted)) if is_judged else []
    if not stalls and is_judged and (refusal := view.seen.upgrade_refusal):
        stalls.append(replace(refusal, message=f"cannot {action}: {refusal.message}"))
    if stalls:
        return stalls
    wait = wait or _held_by_brokers(view, wanted, action)
    return wait.notices() if wait else []


def _is_rolling(view: ComparedView) -> bool:
    return any(
        broker.entry.restart or broker.template_outdated or rolling.is_due(broker) for broker in view.brokers
    )


def _unsupported(view: ComparedView, features: Features, wanted: Levels) -> Iterator[Problem]:
    reports = {broker.name: broker.report for broker in view.brokers if broker.report}
    told = {name: report.features for name, report in reports.items() if report.features}
    # A node of a pool tells none only while it starts.
    if view.cluster.is_external and reports and not told:
        message = "spec.features: the cluster has no feature levels, as on ZooKeeper; remove the field"
        yield _stall(Reason.UNSUPPORTED, message, *wanted)
    for feature, level in wanted.items():
        if too_old := [name for name, own in told.items() if own.supported.get(feature, 0) < level]:
            top = features.name(feature, min(told[name].supported.get(feature, 0) for name in too_old))
            fix = "upgrade the brokers" if view.cluster.is_external else "give the pods a newer image"
            message = (
                f"{path_of(feature)}: the {features.title} on {brokers_named(too_old)} can go only up to "
                f"{top}; {fix}, or ask for no more than that"
            )
            yield _stall(Reason.UNSUPPORTED, message, feature)
        elif why := features.objection(feature, list(reports.values())):
            yield _stall(Reason.REJECTED, f"{path_of(feature)}: {why}", feature)


def _held_by_brokers(view: ComparedView, wanted: Levels, action: str) -> Wait | None:
    """A broker that is away may come back on any release. One that is being drained need not come back."""
    needed = (broker for broker in view.brokers if broker.name not in view.cluster.drain)
    if away := [broker.name for broker in needed if not broker.serving]:
        return Wait(Reason.WAITING_FOR_SAFETY, f"the operator waits for {brokers_named(away)} to {action}")
    if view.seen.upgrade_validated != wanted:
        return Wait(Reason.UPGRADING, f"the brokers have not validated {some_of(wanted)} yet")
    return None


def _stall(reason: Reason, message: str, *features: str) -> Problem:
    return Problem(reason, message, frozenset(("", feature) for feature in features))
