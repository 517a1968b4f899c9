"""What only a restart can change. Values are compared as the broker reads them, never files as text."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields

from brokerconfig.api.problems import Problem, Slot
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value, has_reference
from brokerconfig.config.layers import is_sensitive, mode_of, with_modes
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report
from brokerconfig.members.view import Broker, ClusterView, ComparedBroker, ComparedView
from brokerconfig.state.ledger import digest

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


def from_record(view: ClusterView, broker: Broker, marker: str | None) -> Differences:
    """The differences that would remain after a start on this record."""
    if marker is None:
        return {}
    recorded = expand(view.ledger.records[marker].values, broker.node)
    return _with_request(view, marker, between(view.cluster.catalog, recorded, broker.wanted.values))


def from_bootstrap(view: ClusterView, broker: Broker) -> Differences:
    """Scaling a pool during the first boot can leave some brokers with a different quorum."""
    if broker.report is None or broker.entry.fixed is not None or has_dynamic_quorum(view):
        return {}
    shared = (item for item in broker.wanted.identity.items() if item[0] in view.bootstrap.facts)
    return {key: value for key, value in shared if broker.report.started.get(key) != value}


def has_dynamic_quorum(view: ClusterView) -> bool:
    rules = view.cluster.engine.quorum
    return rules is not None and rules.is_dynamic(view.bootstrap)


def from_quorum(view: ClusterView, broker: Broker) -> Differences:
    """A process reads the quorum's addresses at its start. Only a change that was asked for restarts it."""
    cluster, rules, report = view.cluster, view.cluster.engine.quorum, broker.report
    if rules is None or report is None or report.marker is None or not rules.is_dynamic(view.bootstrap):
        return {}
    found: Differences = {}
    if rules.is_asked_for(cluster.features):
        found |= rules.static_keys(broker.wanted.identity, report.started)
    drained = (view.ledger.brokers[name].node for name in cluster.drain if name in view.ledger.brokers)
    if view.ledger.joining or any(rules.can_vote(node, view.bootstrap) for node in drained):
        found |= rules.stale_keys(broker.node, view.bootstrap, broker.wanted.identity, report.started)
    return found


def compare(
    view: ClusterView,
    needs_restart: Collection[Slot],
    lacks: Mapping[str, Values],
    revision: str,
    awaited: Sequence[Problem],
) -> ComparedView:
    """`needs_restart` has the live keys that take a restart, and `lacks` each broker's queue keys that do."""
    brokers = [
        ComparedBroker(
            **{field.name: getattr(broker, field.name) for field in fields(Broker)},
            differences=_find(view, broker, needs_restart, lacks[broker.name]),
            lacks=lacks[broker.name],
        )
        for broker in view.brokers
    ]
    return ComparedView(view.cluster, view.seen, view.bootstrap, view.ledger, brokers, revision, awaited)


def _find(view: ClusterView, broker: Broker, needs_restart: Iterable[Slot], lacks: Values) -> Differences:
    if broker.report is None:
        found = from_record(view, broker, broker.entry.file) if broker.mounts else {}
    elif marker := broker.running_marker:
        found = _from_our_process(view, broker, broker.report, marker) | from_bootstrap(view, broker)
        found |= from_quorum(view, broker)
    else:
        found = _from_foreign_process(view, broker, broker.report)
    found |= {key: broker.wanted.live.get(key) for name, key in sorted(needs_restart) if name == broker.name}
    found |= lacks
    if broker.will_mount and broker.template_outdated:
        found[POD_TEMPLATE] = broker.template.revision
    return found


def sensitive_live_values(view: ClusterView, values: Values) -> dict[str, Value]:
    live = with_modes(view.cluster.catalog, values, Mode.LIVE)
    return {key: value for key, value in live.items() if is_sensitive(view.cluster.catalog, key)}


def has_new_secrets(view: ClusterView, broker: Broker) -> bool:
    return sensitive_live_values(view, broker.entry.live) != broker.entry.good_secrets


def has_new_file(view: ClusterView, broker: Broker) -> bool:
    """Whether the broker's file differs from the last one that it served on."""
    entry, records = broker.entry, view.ledger.records
    if entry.file is None or entry.good is None:
        return False
    old, new = (expand(records[marker].values, broker.node) for marker in (entry.good, entry.file))
    return bool(between(view.cluster.catalog, old, new)) or has_new_secrets(view, broker)


def has_new_template(broker: Broker) -> bool:
    entry = broker.entry
    return entry.good is not None and broker.pod is not None and broker.pod.template != entry.good_template


def digest_of_risky_keys(view: ClusterView, broker: Broker) -> str:
    catalog, wanted = view.cluster.catalog, broker.wanted.live
    return digest({name: wanted[name] for name in wanted if (key := catalog.find(name)) and key.needs_canary})


def _from_our_process(view: ClusterView, broker: Broker, report: Report, marker: str) -> Differences:
    running = expand(view.ledger.records[marker].values, broker.node)
    # Trust the process over the file, because a flag or a variable can override the file. References are the
    # exception: the process shows them resolved, and hides secrets.
    for key in {*running, *broker.wanted.at_start} & report.started.keys():
        if not has_reference(running.get(key, "")):
            running[key] = report.started[key]
    found = between(view.cluster.catalog, running, broker.wanted.values)
    # Some defaults are computed by the broker, and so are not in the catalog.
    found = {key: new for key, new in found.items() if key in running or report.effective.get(key) != new}
    return _with_request(view, marker, found)


def _from_foreign_process(view: ClusterView, broker: Broker, report: Report) -> Differences:
    declared = expand(broker.wanted.declared(broker.wanted.at_start), broker.node)
    return {
        key: value
        for key, value in sorted(declared.items())
        if key in report.unproven
        or view.cluster.catalog.effective(key, {**report.effective, **report.started}) != value
        if key not in report.hidden and not (has_reference(value) and key in report.started)
    }


def _with_request(view: ClusterView, marker: str, found: Differences) -> Differences:
    token = view.ledger.restart_token
    return found if view.ledger.records[marker].restart_token == token else {**found, RESTART_REQUEST: token}
