"""The retention that one broker runs, and the one that it would run after this pass."""

from collections.abc import Collection
from functools import lru_cache

from brokerconfig.api.problems import Slot
from brokerconfig.brokers.bootstrap import bootstrapping, mismatches
from brokerconfig.brokers.live import contests, limits
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import Level, mode_of, with_modes
from brokerconfig.config.merging import Wanted
from brokerconfig.config.placeholders import expand
from brokerconfig.discards.proposals import keeping
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.live import ALL_BROKERS
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report
from brokerconfig.members.observation import UNKNOWN, Observation
from brokerconfig.state.ledger import BrokerEntry, Ledger


@lru_cache(maxsize=32)
def retention_keys(catalog: Catalog) -> tuple[str, ...]:
    own = (key.name for key in catalog if key.protects_data and not key.head)
    return (*own, *catalog.plugin_retention_keys)


def transition_of(
    cluster: Cluster, wanted: Wanted, ledger: Ledger, seen: Observation, contested: Collection[Slot]
) -> Transition | None:
    """None for a new broker."""
    running, catalog = _present(cluster, wanted, ledger, seen), cluster.catalog
    if running is None:
        return None
    name, target = wanted.node.name, wanted.values
    if runs_its_own_file(name, ledger, seen):
        target = _target_on_its_own_file(cluster, wanted, running, ledger, seen)
    if (report := seen.reports.get(name)) is None:
        return Transition(running, target)
    target = {**target, **_set_by_others(catalog, wanted, report, ledger)}
    keys = differing(catalog, running, target)
    left_alone = [
        key for key in keys if _is_left_alone(cluster, wanted, key, target, ledger, seen, contested)
    ]
    return Transition(running, keeping(left_alone, running, target))


def runs_its_own_file(name: str, ledger: Ledger, seen: Observation) -> bool:
    if report := seen.reports.get(name):
        return report.marker is None
    return name in ledger.brokers and ledger.brokers[name].foreign


def _present(cluster: Cluster, wanted: Wanted, ledger: Ledger, seen: Observation) -> Values | None:
    entry, report = ledger.brokers.get(wanted.node.name), seen.reports.get(wanted.node.name)
    running: Values | None
    if report:
        running = {**_unreported(cluster, wanted, ledger, seen), **_running(cluster.catalog, report)}
    elif entry and cluster.is_external:
        running = _while_silent(entry, seen)
    else:
        running = _filed(cluster, wanted, ledger, seen)
    return (
        {**(running or wanted.values), **_unlimited(cluster, wanted)} if ledger.retention_unknown else running
    )


def _target_on_its_own_file(
    cluster: Cluster, wanted: Wanted, running: Values, ledger: Ledger, seen: Observation
) -> Values:
    name = wanted.node.name
    entry, report = ledger.brokers.get(name), seen.reports.get(name)
    own_file = _external_file(entry, seen) if entry and cluster.is_external else running
    started = {**(report.started if report else own_file), **ledger.displaced_on(name)}
    if not cluster.is_external:
        # An undeclared key keeps the value in that file, unless adoption may change it.
        kept = {key: value for key, value in started.items() if not mismatches.may_change(cluster, key)}
        return {**kept, **wanted.declared(wanted.values)}
    # Only live keys change here: those that are declared, and those of ours that fall back.
    ours = {key for scope, key in ledger.owned if scope in (name, ALL_BROKERS)}
    ours -= {key for broker, key in limits.out_of_reach(ledger.owned, seen.reports) if broker == name}
    return {**keeping(ours, started, running), **wanted.live}


def _unlimited(cluster: Cluster, wanted: Wanted) -> Values:
    """The retention that a broker starts with while the earlier retention of its volume is unknown."""
    unlimited, roles = cluster.engine.retention.unlimited, cluster.engine.roles
    return {key: value for key, value in unlimited.items() if not roles.turns_away(wanted.node, key, value)}


def _set_by_others(catalog: Catalog, wanted: Wanted, report: Report, ledger: Ledger) -> Values:
    """The cluster-wide values that others have set for undeclared keys."""
    defaults = report.dynamic_defaults
    keys = (key for key in retention_keys(catalog) if key in defaults and key not in wanted.values)
    return {key: defaults[key] for key in keys if (ALL_BROKERS, key) not in ledger.owned}


def _running(catalog: Catalog, report: Report) -> Values:
    started = {key: value for key, value in report.started.items() if value != UNKNOWN}
    return {**started, **report.effective, **with_modes(catalog, started, Mode.RESTART)}


def _unreported(cluster: Cluster, wanted: Wanted, ledger: Ledger, seen: Observation) -> Values:
    """A plugin's retention keys, which brokers do not report: from the file that the broker started on."""
    keys, marker = cluster.catalog.plugin_retention_keys, seen.reports[wanted.node.name].marker
    if not keys or marker is None:
        return {}
    values: Values
    if record := ledger.records.get(marker):
        values = expand(record.values, wanted.node)
    else:
        values = _filed(cluster, wanted, ledger, seen) or wanted.values
    return {key: values[key] for key in keys if key in values}


def _filed(cluster: Cluster, wanted: Wanted, ledger: Ledger, seen: Observation) -> Values | None:
    """The values that a silent broker would start on. None for a new broker."""
    if entry := ledger.brokers.get(wanted.node.name):
        if entry.foreign:
            return entry.applied
        if entry.file:
            return {**expand(ledger.records[entry.file].values, entry.node), **entry.live}
    filed = bootstrapping.filed(cluster, wanted.node, seen)
    return filed.started if filed else None


def _external_file(entry: BrokerEntry, seen: Observation) -> Values:
    """A broker that has never answered is taken to be like the others."""
    if entry.foreign_keys is None:
        return next((report.started for report in seen.reports.values()), {})
    return entry.own_file


def _while_silent(entry: BrokerEntry, seen: Observation) -> Values:
    """What a silent external broker runs. The cluster-wide values reach it all the same."""
    shared = next((report.dynamic_defaults for report in seen.reports.values()), {})
    return {**_external_file(entry, seen), **entry.reported, **shared, **entry.applied}


def differing(catalog: Catalog, before: Values, after: Values) -> list[str]:
    keys = retention_keys(catalog)
    return [key for key in keys if catalog.effective(key, before) != catalog.effective(key, after)]


def _is_left_alone(
    cluster: Cluster,
    wanted: Wanted,
    key: str,
    target: Values,
    ledger: Ledger,
    seen: Observation,
    contested: Collection[Slot],
) -> bool:
    """Whether someone else changed the key, and the operator does not repair it."""
    name, catalog = wanted.node.name, cluster.catalog
    last = ledger.brokers[name].accepted.get(key) if name in ledger.brokers else None
    if key in wanted.values:
        has_drifted = last is not None and last.value == catalog.effective(key, target)
        is_tolerated = not contests.on_drift(cluster, key, (name, key) in contested).writes
        return has_drifted and is_tolerated and mode_of(catalog, key) is Mode.LIVE
    if (last and last.level > Level.DEFAULT) or {(name, key), (ALL_BROKERS, key)}.intersection(ledger.owned):
        return False
    report, filed = seen.reports[name], _filed(cluster, wanted, ledger, seen) or {}
    ours = report.started.get(key), filed.get(key), last and last.value
    return catalog.effective(key, _running(catalog, report)) not in ours
