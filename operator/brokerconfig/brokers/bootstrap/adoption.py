"""Fills the ledger from running brokers: after a first boot, on adoption, or after a lost ledger."""

from dataclasses import replace

from brokerconfig.api.problems import whole
from brokerconfig.api.status import Reason
from brokerconfig.brokers.bootstrap import bootstrapping, mismatches
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value, has_reference, show
from brokerconfig.config import placeholders
from brokerconfig.config.layers import with_modes
from brokerconfig.config.validation import fixed_changes
from brokerconfig.engines.observations import Report
from brokerconfig.members import differences
from brokerconfig.members.draft import Broker, Draft


def recover_file(draft: Draft, broker: Broker) -> None:
    """Keeps the existing file of a broker that the ledger does not know.

    The file may have been edited, or may crash the broker. So it counts neither as good nor as running.
    """
    if filed := bootstrapping.filed(draft.cluster, broker.node, draft.seen):
        entry = broker.entry
        entry.file = _rebuild(draft, broker, filed)
        entry.live = dict(with_modes(draft.cluster.catalog, filed.started, Mode.LIVE))
        entry.identity = dict(broker.wanted.identity)


def learn_from_process(draft: Draft, broker: Broker) -> None:
    entry, report = broker.entry, broker.report
    if broker.pod and not broker.mounts:
        entry.foreign, entry.good = True, None
    if report is None:
        return
    entry.foreign = report.marker is None
    if not entry.foreign:
        entry.foreign_keys = None
    elif entry.foreign_keys is None or not draft.seen.is_dry_run:
        entry.foreign_keys = mismatches.running_keys(draft.cluster, broker, report)
    if report.marker is not None and broker.running_marker not in draft.ledger.records:
        entry.aliases[report.marker] = _record_of_process(draft, broker, report)
    if entry.foreign or (broker.serving and not differences.from_bootstrap(draft, broker)):
        identity = {key: report.effective[key] for key in broker.wanted.identity if key in report.effective}
        fixed = with_modes(
            draft.cluster.catalog, {**_untold(draft, broker, report), **report.started}, Mode.FIXED
        )
        entry.fixed = {**fixed, **_without_shared(identity, draft)}


def withheld(draft: Draft) -> set[str]:
    """The brokers that get no file, because starting on it could orphan data or change an undeclared key."""
    mismatched = set()
    undeclared: dict[Broker, mismatches.Running] = {}
    for broker in draft.brokers:
        if not broker.entry.foreign or broker.entry.fixed is None:
            continue
        if would_change := mismatches.undeclared_changes(draft.cluster, broker):
            mismatched.add(broker.name)
            undeclared |= {broker: would_change} if broker.will_mount else {}
        if obstacle := mismatches.cannot_be_compared(draft.cluster):
            mismatched.add(broker.name)
            if broker.will_mount:
                draft.add_problem(Reason.ADOPTION_MISMATCH, f"{draft.cluster.engine.name} {obstacle}")
        if changes := fixed_changes(draft.cluster.catalog, broker.wanted, broker.entry.fixed):
            mismatched.add(broker.name)
            if broker.will_mount:
                hidden = broker.report.hidden if broker.report else ()
                parts = (
                    f"a {key} that it does not tell"
                    if key in hidden
                    else f"{key}={show(runs)}, not {show(wanted)}"
                    for key, (runs, wanted) in changes.items()
                )
                draft.add_problem_for(
                    broker, Reason.ADOPTION_MISMATCH, f"runs with {'; '.join(parts)}; declare what it runs"
                )
    if undeclared:
        slots = whole(broker.name for broker in undeclared)
        draft.add_problem(Reason.ADOPTION_MISMATCH, mismatches.describe(draft, undeclared), slots)
    unseen = {
        broker.name for broker in draft.brokers if broker.entry.fixed is None and broker.entry.good is None
    }
    strangers_run = any(broker.pod and broker.pod.ready and not broker.mounts for broker in draft.brokers)
    if mismatched or (strangers_run and len(unseen) == len(draft.brokers)):
        return mismatched | unseen
    return set()


def _untold(draft: Draft, broker: Broker, report: Report) -> dict[str, Value]:
    """The values that a process hides: from our file that it started on, or else from the spec."""
    values = broker.wanted.declared(broker.wanted.values)
    if marker := broker.running_marker:
        values = placeholders.expand(draft.ledger.records[marker].values, broker.node)
    return {key: value for key, value in values.items() if key in report.hidden}


def _without_shared(identity: dict[str, Value], draft: Draft) -> dict[str, Value]:
    """Drops the cluster-wide keys. They were read from one broker, and another may spell them differently."""
    return {key: value for key, value in identity.items() if key not in draft.bootstrap.facts}


def _record_of_process(draft: Draft, broker: Broker, report: Report) -> str:
    """A process reports its command-line flags like keys of its file. They must not enter our file."""
    if (wanted := draft.ledger.remember(broker.wanted.at_start)) == report.marker:
        return wanted
    filed = bootstrapping.filed(draft.cluster, broker.node, draft.seen)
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
    return _rebuild(draft, broker, report)


def _rebuild(draft: Draft, broker: Broker, report: Report) -> str:
    """Builds a record from a file or a process. Hidden and resolved values are assumed to be as wanted."""
    wanted = broker.wanted
    shown = with_modes(draft.cluster.catalog, report.started, Mode.RESTART, Mode.FIXED)
    values = placeholders.generalise(shown, broker.node)
    for key, written in wanted.at_start.items():
        resolved = key in shown and has_reference(written) and not has_reference(shown[key])
        if key in report.hidden or resolved or shown.get(key) == wanted.values[key]:
            values[key] = written
    return draft.ledger.remember(values)
