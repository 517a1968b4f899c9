"""Learns from what runs: after a first boot, on a cluster that we did not start, or with the ledger lost."""

from dataclasses import replace

from brokerconfig.api.status import Reason
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value, has_reference, show
from brokerconfig.engines.observations import Report
from brokerconfig.planning import bootstrapping, differences, mismatches, placeholders
from brokerconfig.planning.draft import Broker, Draft
from brokerconfig.planning.layers import with_modes
from brokerconfig.planning.problems import whole
from brokerconfig.planning.validation import fixed_changes


def recover_file(draft: Draft, broker: Broker) -> None:
    """For a broker that the ledger does not know: take its file as it is.

    It may have been edited, or be one that the broker fails on, so it is neither good nor what runs.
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
    """The brokers that get no file, since a start on it could orphan their data or change a key unasked."""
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
    """What a process hides is as in the file that it started on; if that was not ours, as declared."""
    values = broker.wanted.declared(broker.wanted.values)
    if marker := broker.running_marker:
        values = placeholders.expand(draft.ledger.records[marker].values, broker.node)
    return {key: value for key, value in values.items() if key in report.hidden}


def _without_shared(identity: dict[str, Value], draft: Draft) -> dict[str, Value]:
    """Without what all brokers share: that was taken from one of them, and may be spelt otherwise here."""
    return {key: value for key, value in identity.items() if key not in draft.bootstrap.facts}


def _record_of_process(draft: Draft, broker: Broker, report: Report) -> str:
    """A process shows its flags as if its file had them, and they must not get into the file."""
    if (wanted := draft.ledger.remember(broker.wanted.at_start)) == report.marker:
        return wanted
    filed = bootstrapping.filed(draft.cluster, broker.node, draft.seen)
    if filed and filed.marker == report.marker:
        started = {
            key: value if value == broker.wanted.values.get(key) else report.started[key]
            for key, value in filed.started.items()
            if key in report.started
        }
        # The file knows what the process hides, though not which secret a reference then stood for.
        hidden = frozenset(key for key in report.hidden if has_reference(filed.started.get(key, "")))
        untold = {key: filed.started[key] for key in (report.hidden - hidden) & filed.started.keys()}
        report = replace(report, started=untold | started, hidden=hidden)
    return _rebuild(draft, broker, report)


def _rebuild(draft: Draft, broker: Broker, report: Report) -> str:
    """A record from a file or a process. What a process hides or resolves is taken to be as wanted."""
    wanted = broker.wanted
    shown = with_modes(draft.cluster.catalog, report.started, Mode.RESTART, Mode.FIXED)
    values = placeholders.generalise(shown, broker.node)
    for key, written in wanted.at_start.items():
        resolved = key in shown and has_reference(written) and not has_reference(shown[key])
        if key in report.hidden or resolved or shown.get(key) == wanted.values[key]:
            values[key] = written
    return draft.ledger.remember(values)
