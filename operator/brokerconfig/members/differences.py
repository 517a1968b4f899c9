"""What only a restart can change. Values are compared as the broker reads them, never files as text."""

from collections.abc import Iterable

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value, has_reference
from brokerconfig.config.layers import mode_of
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report
from brokerconfig.members.draft import Broker, Draft

# Causes of a restart that are not keys. They are listed together with the keys.
POD_TEMPLATE = "(pod template)"
RESTART_REQUEST = "(restart request)"

Differences = dict[str, Value | None]


def between(catalog: Catalog, running: Values, wanted: Values) -> Differences:
    """The keys that take a restart and would be read differently, with their wanted values."""
    keys = (key for key in sorted({*running, *wanted}) if mode_of(catalog, key) in (Mode.RESTART, Mode.FIXED))
    return {
        key: catalog.effective(key, wanted)
        for key in keys
        if catalog.effective(key, running) != catalog.effective(key, wanted)
    }


def from_record(draft: Draft, broker: Broker, marker: str | None) -> Differences:
    """The differences that would remain after a start on this record."""
    if marker is None:
        return {}
    record = draft.ledger.records[marker]
    return _with_request(
        draft,
        marker,
        between(draft.cluster.catalog, expand(record.values, broker.node), broker.wanted.values),
    )


def from_bootstrap(draft: Draft, broker: Broker) -> Differences:
    """Scaling a pool during the first boot can leave some brokers with a different quorum."""
    if broker.report is None or broker.entry.fixed is not None:
        return {}
    shared = (item for item in broker.wanted.identity.items() if item[0] in draft.bootstrap.facts)
    return {key: value for key, value in shared if broker.report.started.get(key) != value}


def find(draft: Draft, broker: Broker, needs_restart: Iterable[str]) -> Differences:
    if broker.report is None:
        found = from_record(draft, broker, broker.entry.file) if broker.mounts else {}
    elif marker := broker.running_marker:
        found = _from_our_process(draft, broker, broker.report, marker) | from_bootstrap(draft, broker)
    else:
        found = _from_foreign_process(draft, broker, broker.report)
    found |= {key: broker.wanted.live.get(key) for key in sorted(needs_restart)}
    found |= broker.lacks
    if broker.will_mount and broker.template_outdated:
        found[POD_TEMPLATE] = broker.template.revision
    return found


def unshadowed(broker: Broker) -> list[str]:
    """The differences that a restart may still remove."""
    return [key for key in broker.differences if key not in broker.entry.shadowed]


def _from_our_process(draft: Draft, broker: Broker, report: Report, marker: str) -> Differences:
    running = expand(draft.ledger.records[marker].values, broker.node)
    # Trust the process over the file, because a flag or a variable can override the file. References are the
    # exception: the process shows them resolved, and hides secrets.
    for key in {*running, *broker.wanted.at_start} & report.started.keys():
        if not has_reference(running.get(key, "")):
            running[key] = report.started[key]
    found = between(draft.cluster.catalog, running, broker.wanted.values)
    # Some defaults are computed by the broker, and so are not in the catalog.
    found = {
        key: value for key, value in found.items() if key in running or report.effective.get(key) != value
    }
    return _with_request(draft, marker, found)


def _from_foreign_process(draft: Draft, broker: Broker, report: Report) -> Differences:
    declared = expand(broker.wanted.declared(broker.wanted.at_start), broker.node)
    return {
        key: value
        for key, value in sorted(declared.items())
        if draft.cluster.catalog.effective(key, {**report.effective, **report.started}) != value
        and key not in report.hidden
        and not (has_reference(value) and key in report.started)
    }


def _with_request(draft: Draft, marker: str, found: Differences) -> Differences:
    token = draft.ledger.restart_token
    return found if draft.ledger.records[marker].restart_token == token else {**found, RESTART_REQUEST: token}
