"""What an external broker started with, where it would show an update of a restart key as if it ran it."""

from dataclasses import replace

from brokerconfig.brokers.bootstrap.mismatches import may_be_secret
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.observations import Report
from brokerconfig.members.observation import Observation
from brokerconfig.state.ledger import BrokerEntry, Ledger


def recall(catalog: Catalog, ledger: Ledger, seen: Observation) -> Observation:
    """A process that was seen before its first update still runs the values that it showed then."""
    recalled = {
        name: _as_started(catalog, entry, report)
        for name, report in seen.reports.items()
        if report.unproven and (entry := ledger.brokers.get(name)) and entry.process == report.process
    }
    return replace(seen, reports={**seen.reports, **recalled}) if recalled else seen


def _as_started(catalog: Catalog, entry: BrokerEntry, report: Report) -> Report:
    recorded = {**entry.own_file, **entry.reported}
    earlier = {
        key: value
        for key in report.unproven
        if (value := catalog.effective(key, recorded)) is not None
        and value != report.effective[key]
        and not may_be_secret(catalog, key, report.effective[key])
    }
    effective, started = {**report.effective, **earlier}, {**report.started, **earlier}
    return replace(report, effective=effective, started=started, unproven=frozenset())
