"""A plan as text, as Markdown and as JSON."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from brokerconfig.catalog.values import show
from brokerconfig.cli import problems as forms
from brokerconfig.cli.printing import Line, plain
from brokerconfig.manifests.problems import InputProblem
from brokerconfig.preview.cluster_preview import ClusterPreview, PlannedChange, PlannedRestart
from brokerconfig.wording import counted, some_of

_ACTIONS = {
    "create": "is created; a first boot restarts nobody",
    "adopt": "is adopted",
    "delete": "is no longer managed",
}
# GitHub takes a comment of 65,536 characters at most.
_LONGEST_COMMENT = 60_000


@dataclass(frozen=True, slots=True)
class PlanReport:
    previews: Sequence[ClusterPreview]
    problems: Sequence[InputProblem]
    notes: Sequence[str]


def as_json(report: PlanReport) -> dict[str, object]:
    restarts = [
        {
            "cluster": preview.identity.name,
            "namespace": preview.identity.namespace,
            "pod": restart.pod,
            "keys": restart.keys,
        }
        for preview in report.previews
        for restart in preview.restarts
    ]
    return {
        "restarts": restarts,
        "clusters": [_cluster_json(preview) for preview in report.previews],
        **forms.as_json(report.problems),
        "notes": list(report.notes),
    }


def as_text(report: PlanReport) -> Iterator[Line]:
    yield from map(forms.as_line, report.problems)
    if report.problems:
        yield []
    for preview in report.previews:
        yield [(_title(preview), "bold"), f" {_headline(preview)}"]
        yield from _cluster_text(preview)
        yield []
    yield from forms.as_notes(report.notes)
    yield [(f"Plan: {_summary(report)}", "bold")]


def _cluster_text(preview: ClusterPreview) -> Iterator[Line]:
    def labelled(label: str, style: str, texts: Iterable[str]) -> list[Line]:
        return [["  ", (f"{label}: ", style), text] for text in texts]

    yield from labelled("live", "green", [*map(_change, preview.live), *preview.queues])
    yield from labelled("restart", "yellow", map(_change, preview.at_restart))
    yield from labelled("discards data", "bold red", map(_loss, preview.discards))
    yield from labelled("stops", "bold red", preview.stops)
    yield from labelled("unknown", "bold yellow", preview.unknown)
    if preview.restarts:
        yield ["  ", ("Restarts, in order:", "bold yellow")]
    for number, restart in enumerate(preview.restarts, start=1):
        yield [f"    {number}. ", (restart.pod, "bold"), f"  {_cause(restart)}"]
    if preview.order:
        yield ["    ", (preview.order, "dim")]
    if preview.held_back:
        yield from labelled(
            "not restarted", "yellow", [some_of(restart.pod for restart in preview.held_back)]
        )
    yield from labelled("waits", "cyan", (wait.message for wait in preview.waits))
    yield from forms.as_notes(preview.notes, "  ")


def as_markdown(report: PlanReport) -> Iterator[Line]:
    length = 0
    for line in _markdown(report):
        length += len(line) + 1
        if length > _LONGEST_COMMENT:
            yield from ([""], ["The rest is too long for a comment; run `brokerconfig plan` to see it."])
            return
        yield [line]


def _markdown(report: PlanReport) -> Iterator[str]:
    yield f"### brokerconfig plan: {_summary(report)}"
    if report.problems:
        yield from ("", *(f"- {_prose(plain(forms.as_line(problem)))}" for problem in report.problems))
    for preview in report.previews:
        yield from ("", f"#### {_title(preview)} {_headline(preview)}".rstrip())
        for loss in preview.discards:
            yield from ("", "> [!CAUTION]", f"> **Discards data:** {_prose(_loss(loss))}")
        for stop in preview.stops:
            yield from ("", "> [!CAUTION]", f"> **Stops:** {_prose(stop)}")
        for doubt in preview.unknown:
            yield from ("", "> [!WARNING]", f"> **Unknown:** {_prose(doubt)}")
        if preview.live or preview.at_restart:
            yield from ("", "| Applied | Key | From | To | On |", "|---|---|---|---|---|")
            yield from (_row("live", change) for change in preview.live)
            yield from (_row("**restart**", change) for change in preview.at_restart)
        if preview.queues:
            yield from ("", *(f"- live: {_prose(line)}" for line in preview.queues))
        if preview.restarts:
            yield from ("", "**Restarts, in order:**", "")
        for number, restart in enumerate(preview.restarts, start=1):
            yield f"{number}. `{restart.pod}`: {_prose(_cause(restart))}"
        remarks = [preview.order] if preview.order else []
        remarks += (
            [f"not restarted: {some_of(restart.pod for restart in preview.held_back)}"]
            if preview.held_back
            else []
        )
        for wait in preview.waits:
            yield from ("", f"**Waits:** {_prose(wait.message)}")
        if remarks or preview.notes:
            yield from ("", *(f"- {_prose(note)}" for note in (*remarks, *preview.notes)))
    for note in report.notes:
        yield from ("", _prose(note))


def _cluster_json(preview: ClusterPreview) -> dict[str, object]:
    def change(planned: PlannedChange) -> dict[str, object]:
        values = {"hidden": True} if planned.hidden else {"from": planned.old, "to": planned.new}
        return {
            "key": planned.key,
            **values,
            "on": planned.targets,
            **({"fields": planned.detail} if planned.detail else {}),
        }

    def restart(planned: PlannedRestart) -> dict[str, object]:
        return {
            "pod": planned.pod,
            "keys": planned.keys,
            "by": "StatefulSet" if planned.by_kubernetes else "operator",
        }

    return {
        "cluster": preview.identity.name,
        "namespace": preview.identity.namespace,
        "engine": preview.engine,
        "action": "none" if preview.is_empty else preview.action,
        "revision": preview.revision,
        "live": [change(planned) for planned in preview.live],
        "atRestart": [
            change(planned) | {"alreadyPending": planned.earlier} for planned in preview.at_restart
        ],
        "queues": preview.queues,
        "discardsData": preview.discards,
        "stops": preview.stops,
        "unknown": preview.unknown,
        "addedBrokers": preview.added,
        "removedBrokers": preview.removed,
        "restarts": [restart(planned) for planned in preview.restarts],
        "order": {"certain": not preview.order, "message": preview.order},
        "notRestarted": [{"pod": restart.pod, "keys": restart.keys} for restart in preview.held_back],
        "waits": [{"reason": wait.reason, "message": wait.message} for wait in preview.waits],
        "notes": preview.notes,
    }


def _summary(report: PlanReport) -> str:
    live = sum(len(preview.live) + len(preview.queues) for preview in report.previews)
    restarts = sum(len(preview.restarts) for preview in report.previews)
    parts = [counted(live, "live change"), counted(restarts, "restart")]
    if added := sum(len(preview.added) for preview in report.previews):
        parts.append(f"{counted(added, 'broker')} added")
    if removed := sum(len(preview.removed) for preview in report.previews):
        parts.append(f"{counted(removed, 'broker')} removed")
    if deleted := sum(preview.action == "delete" for preview in report.previews):
        parts.append(f"{counted(deleted, 'BrokerCluster')} deleted")
    if any(preview.stops for preview in report.previews):
        parts.append("brokers stopped")
    if any(preview.unknown for preview in report.previews):
        parts.append("some effects unknown")
    if all(preview.is_empty for preview in report.previews):
        parts = ["no changes"]
    parts += ["may discard data"] if any(preview.discards for preview in report.previews) else []
    return ", ".join([*parts, *([forms.tally(report.problems)] if report.problems else [])])


def _title(preview: ClusterPreview) -> str:
    engine = preview.engine or "not in the input"
    return f"BrokerCluster {preview.identity.namespace}/{preview.identity.name} ({engine})"


def _headline(preview: ClusterPreview) -> str:
    return "stays as it is" if preview.is_empty else _ACTIONS.get(preview.action, "")


def _change(change: PlannedChange) -> str:
    if change.key.startswith("("):
        what = ": ".join(filter(None, (change.key.strip("()"), change.detail)))
    else:
        what = f"{change.key} {'changes' if change.hidden else ' -> '.join(_sides(change))}"
    return f"{what} ({_where(change)})"


def _sides(change: PlannedChange) -> tuple[str, str]:
    return show(change.old, change.unit), show(change.new, change.unit)


def _where(change: PlannedChange) -> str:
    by_name = len(change.targets) < 3 or "=" in change.targets[0]  # a quota's client
    where = some_of(change.targets) if by_name else counted(len(change.targets), "broker")
    return f"{where}, pending already" if change.earlier else where


def _loss(line: str) -> str:
    return line.replace("may discard data by", "possibly, by")


def _cause(restart: PlannedRestart) -> str:
    by = "; by its StatefulSet, with no safety check" if restart.by_kubernetes else ""
    return f"{some_of(restart.keys)}{'; at once, since it is down' if restart.is_recovery else by}"


def _row(how: str, change: PlannedChange) -> str:
    values = ("", _code(change.detail)) if change.hidden else tuple(map(_code, _sides(change)))
    return f"| {how} | {_code(change.key)} | {' | '.join(values)} | {_prose(_where(change))} |"


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{text.replace('|', chr(92) + '|')}{padding}{fence}" if text else ""


def _prose(text: str) -> str:
    """What comes from a file must not become markup."""
    return re.sub(r"([\\`*_\[\]<|~&$])", r"\\\1", text)
