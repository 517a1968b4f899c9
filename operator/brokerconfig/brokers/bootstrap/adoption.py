"""Fills the ledger from running brokers: after a first boot, on adoption, or after a lost ledger."""

from collections.abc import Collection
from dataclasses import replace

from brokerconfig.api.problems import Problem, whole
from brokerconfig.api.status import Reason
from brokerconfig.brokers.bootstrap import bootstrapping, mismatches
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value, has_reference, show
from brokerconfig.config import placeholders
from brokerconfig.config.layers import with_modes
from brokerconfig.config.validation import fixed_changes
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report
from brokerconfig.members import differences
from brokerconfig.members.view import Broker, ClusterView
from brokerconfig.state.ledger import BrokerEntry


def learn(view: ClusterView, unknown: Collection[str]) -> ClusterView:
    """`unknown` has the brokers that are new to the ledger."""
    for broker in view.brokers:
        if broker.name in unknown:
            view = _recover_file(view, broker)
        view = _learn_marker(view, view.broker(broker.name))
    return view.with_entries(_learn_from_process(view, broker) for broker in view.brokers)


def _recover_file(view: ClusterView, broker: Broker) -> ClusterView:
    """The file may have been edited, or may crash the broker. So it is neither good nor running."""
    filed = bootstrapping.filed(view.cluster, broker.node, view.seen)
    if filed is None:
        return view.with_entry(replace(broker.entry, recovered=bool(broker.pod and broker.pod.file_hash)))
    ledger, marker = view.ledger.with_record(_rebuild(view, broker, filed))
    live = with_modes(view.cluster.catalog, filed.started, Mode.LIVE)
    entry = replace(broker.entry, file=marker, live=live, identity=broker.wanted.identity, recovered=True)
    return view.with_ledger(ledger.with_entries([entry]))


def _learn_marker(view: ClusterView, broker: Broker) -> ClusterView:
    report = broker.report
    if report is None or report.marker is None or broker.running_marker in view.ledger.records:
        return view
    ledger, marker = view.ledger.with_record(broker.wanted.at_start)
    if marker != report.marker:
        ledger, marker = ledger.with_record(_rebuild(view, broker, _without_flags(view, broker, report)))
    entry = replace(broker.entry, aliases={**broker.entry.aliases, report.marker: marker})
    return view.with_ledger(ledger.with_entries([entry]))


def _learn_from_process(view: ClusterView, broker: Broker) -> BrokerEntry:
    entry, report = broker.entry, broker.report
    if broker.pod and not broker.mounts:
        entry = replace(entry, foreign=True, good=None)
    if report is None:
        return entry
    is_foreign, keys, fixed = report.marker is None, entry.foreign_keys, entry.fixed
    if is_foreign and (keys is None or not view.seen.is_dry_run):
        keys = mismatches.running_keys(view.cluster, broker, report)
    if is_foreign or (broker.serving and not differences.from_bootstrap(view, broker)):
        # The cluster-wide keys were read from one broker, and another may spell them differently.
        own = (key for key in broker.wanted.identity if key not in view.bootstrap.facts)
        identity = {key: report.effective[key] for key in own if key in report.effective}
        started = {**_untold(view, broker, report), **report.started}
        fixed = {**with_modes(view.cluster.catalog, started, Mode.FIXED), **identity}
    return replace(entry, foreign=is_foreign, foreign_keys=keys if is_foreign else None, fixed=fixed)


def withheld(view: ClusterView) -> tuple[set[str], list[Problem]]:
    """The brokers that get no file, because starting on it could orphan data or change an undeclared key."""
    mismatched, problems = set(), []
    undeclared: dict[Broker, mismatches.Running] = {}
    for broker in view.brokers:
        if not broker.entry.foreign or broker.entry.fixed is None:
            continue
        would_change = mismatches.undeclared_changes(view.cluster, broker)
        obstacle = mismatches.cannot_be_compared(view.cluster)
        changes = fixed_changes(view.cluster.catalog, broker.wanted, broker.entry.fixed)
        if would_change or obstacle or changes:
            mismatched.add(broker.name)
        if not broker.will_mount:
            continue
        if would_change:
            undeclared[broker] = would_change
        if obstacle:
            problems.append(Problem(Reason.ADOPTION_MISMATCH, f"{view.cluster.engine.name} {obstacle}"))
        if changes:
            hidden = broker.report.hidden if broker.report else ()
            runs = "; ".join(
                f"a {key} that it does not tell" if key in hidden else f"{key}={show(old)}, not {show(new)}"
                for key, (old, new) in changes.items()
            )
            message = f"runs with {runs}; declare what it runs"
            problems.append(broker.problem(Reason.ADOPTION_MISMATCH, message))
    if undeclared:
        slots = whole(broker.name for broker in undeclared)
        problems.append(Problem(Reason.ADOPTION_MISMATCH, mismatches.describe(view, undeclared), slots))
    unseen = {other.name for other in view.brokers if other.entry.fixed is None and other.entry.good is None}
    strangers_run = any(broker.pod and broker.pod.ready and not broker.mounts for broker in view.brokers)
    if mismatched or (strangers_run and len(unseen) == len(view.brokers)):
        return mismatched | unseen, problems
    return set(), problems


def _untold(view: ClusterView, broker: Broker, report: Report) -> dict[str, Value]:
    """The values that a process hides: from our file that it started on, or else from the spec."""
    values = broker.wanted.declared(broker.wanted.values)
    if marker := broker.running_marker:
        values = placeholders.expand(view.ledger.records[marker].values, broker.node)
    return {key: value for key, value in values.items() if key in report.hidden}


def _without_flags(view: ClusterView, broker: Broker, report: Report) -> Report:
    """A process reports its command-line flags like keys of its file. They must not enter our file."""
    filed = bootstrapping.filed(view.cluster, broker.node, view.seen)
    if filed and filed.marker == report.marker:
        started = {
            key: value if value == broker.wanted.values.get(key) else report.started[key]
            for key, value in filed.started.items()
            if key in report.started
        }
        # The file has the values that the process hides, but not the secret that a reference resolved to.
        hidden = frozenset(key for key in report.hidden if has_reference(filed.started.get(key, "")))
        untold = {key: filed.started[key] for key in (report.hidden - hidden) & filed.started.keys()}
        report = replace(report, started=untold | started, hidden=hidden)
    return report


def _rebuild(view: ClusterView, broker: Broker, report: Report) -> Values:
    """A record's values, from a file or a process. Hidden and resolved values are assumed to be as wanted."""
    wanted = broker.wanted
    shown = with_modes(view.cluster.catalog, report.started, Mode.RESTART, Mode.FIXED)
    values = placeholders.generalise(shown, broker.node)
    for key, written in wanted.at_start.items():
        resolved = key in shown and has_reference(written) and not has_reference(shown[key])
        if key in report.hidden or resolved or shown.get(key) == wanted.values[key]:
            values[key] = written
    return values
