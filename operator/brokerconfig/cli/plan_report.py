"""A plan as text, as Markdown and as JSON."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from brokerconfig.catalog.values import show
from brokerconfig.cli import problems as forms
from brokerconfig.cli.printing import Line, plain
from brokerconfig.engines.wording import counted, some_of
from brokerconfig.manifests.problems import InputProblem
from brokerconfig.preview.outlook import Change, Outlook, PlannedRestart

_ACTIONS = {
    "create": "is created; a first boot restarts nobody",
    "adopt": "is adopted",
    "delete": "is no longer managed",
}
# GitHub takes a comment of 65,536 characters at most.
_LONGEST_COMMENT = 60_000


@dataclass(frozen=True, slots=True)
class Report:
    outlooks: Sequence[Outlook]
    problems: Sequence[InputProblem]
    notes: Sequence[str]


def as_json(report: Report) -> dict[str, object]:
    restarts = [
        {
            "cluster": outlook.identity.name,
            "namespace": outlook.identity.namespace,
            "pod": each.pod,
            "keys": each.keys,
        }
        for outlook in report.outlooks
        for each in outlook.restarts
    ]
    return {
        "restarts": restarts,
        "clusters": [_cluster_json(outlook) for outlook in report.outlooks],
        **forms.as_json(report.problems),
        "notes": list(report.notes),
    }


def as_text(report: Report) -> Iterator[Line]:
    yield from map(forms.as_line, report.problems)
    if report.problems:
        yield []
    for outlook in report.outlooks:
        yield [(_title(outlook), "bold"), f" {_headline(outlook)}"]
        yield from _cluster_text(outlook)
        yield []
    yield from forms.as_notes(report.notes)
    yield [(f"Plan: {_summary(report)}", "bold")]


def _cluster_text(outlook: Outlook) -> Iterator[Line]:
    def labelled(label: str, style: str, texts: Iterable[str]) -> list[Line]:
        return [["  ", (f"{label}: ", style), text] for text in texts]

    yield from labelled("live", "green", [*map(_change, outlook.live), *outlook.queues])
    yield from labelled("restart", "yellow", map(_change, outlook.at_restart))
    yield from labelled("discards data", "bold red", map(_loss, outlook.discards))
    yield from labelled("stops", "bold red", outlook.stops)
    yield from labelled("unknown", "bold yellow", outlook.unknown)
    if outlook.restarts:
        yield ["  ", ("Restarts, in order:", "bold yellow")]
    for number, restart in enumerate(outlook.restarts, start=1):
        yield [f"    {number}. ", (restart.pod, "bold"), f"  {_cause(restart)}"]
    if outlook.order:
        yield ["    ", (outlook.order, "dim")]
    if outlook.held_back:
        yield from labelled(
            "not restarted", "yellow", [some_of(restart.pod for restart in outlook.held_back)]
        )
    yield from labelled("waits", "cyan", (wait.message for wait in outlook.waits))
    yield from forms.as_notes(outlook.notes, "  ")


def as_markdown(report: Report) -> Iterator[Line]:
    length = 0
    for line in _markdown(report):
        length += len(line) + 1
        if length > _LONGEST_COMMENT:
            yield from ([""], ["The rest is too long for a comment; run `brokerconfig plan` to see it."])
            return
        yield [line]


def _markdown(report: Report) -> Iterator[str]:
    yield f"### brokerconfig plan: {_summary(report)}"
    if report.problems:
        yield from ("", *(f"- {_prose(plain(forms.as_line(problem)))}" for problem in report.problems))
    for outlook in report.outlooks:
        yield from ("", f"#### {_title(outlook)} {_headline(outlook)}".rstrip())
        for loss in outlook.discards:
            yield from ("", "> [!CAUTION]", f"> **Discards data:** {_prose(_loss(loss))}")
        for stop in outlook.stops:
            yield from ("", "> [!CAUTION]", f"> **Stops:** {_prose(stop)}")
        for doubt in outlook.unknown:
            yield from ("", "> [!WARNING]", f"> **Unknown:** {_prose(doubt)}")
        if outlook.live or outlook.at_restart:
            yield from ("", "| Applied | Key | From | To | On |", "|---|---|---|---|---|")
            yield from (_row("live", change) for change in outlook.live)
            yield from (_row("**restart**", change) for change in outlook.at_restart)
        if outlook.queues:
            yield from ("", *(f"- live: {_prose(line)}" for line in outlook.queues))
        if outlook.restarts:
            yield from ("", "**Restarts, in order:**", "")
        for number, restart in enumerate(outlook.restarts, start=1):
            yield f"{number}. `{restart.pod}`: {_prose(_cause(restart))}"
        remarks = [outlook.order] if outlook.order else []
        remarks += (
            [f"not restarted: {some_of(restart.pod for restart in outlook.held_back)}"]
            if outlook.held_back
            else []
        )
        for wait in outlook.waits:
            yield from ("", f"**Waits:** {_prose(wait.message)}")
        if remarks or outlook.notes:
            yield from ("", *(f"- {_prose(note)}" for note in (*remarks, *outlook.notes)))
    for note in report.notes:
        yield from ("", _prose(note))


def _cluster_json(outlook: Outlook) -> dict[str, object]:
    def change(one: Change) -> dict[str, object]:
        values = {"hidden": True} if one.hidden else {"from": one.old, "to": one.new}
        return {"key": one.key, **values, "on": one.targets, **({"fields": one.detail} if one.detail else {})}

    def restart(one: PlannedRestart) -> dict[str, object]:
        return {"pod": one.pod, "keys": one.keys, "by": "StatefulSet" if one.by_kubernetes else "operator"}

    return {
        "cluster": outlook.identity.name,
        "namespace": outlook.identity.namespace,
        "engine": outlook.engine,
        "action": "none" if outlook.is_empty else outlook.action,
        "revision": outlook.revision,
        "live": [change(planned) for planned in outlook.live],
        "atRestart": [
            change(planned) | {"alreadyPending": planned.earlier} for planned in outlook.at_restart
        ],
        "queues": outlook.queues,
        "discardsData": outlook.discards,
        "stops": outlook.stops,
        "unknown": outlook.unknown,
        "addedBrokers": outlook.added,
        "removedBrokers": outlook.removed,
        "restarts": [restart(planned) for planned in outlook.restarts],
        "order": {"certain": not outlook.order, "message": outlook.order},
        "notRestarted": [{"pod": restart.pod, "keys": restart.keys} for restart in outlook.held_back],
        "waits": [{"reason": wait.reason, "message": wait.message} for wait in outlook.waits],
        "notes": outlook.notes,
    }


def _summary(report: Report) -> str:
    live = sum(len(outlook.live) + len(outlook.queues) for outlook in report.outlooks)
    restarts = sum(len(outlook.restarts) for outlook in report.outlooks)
    parts = [counted(live, "live change"), counted(restarts, "restart")]
    if added := sum(len(outlook.added) for outlook in report.outlooks):
        parts.append(f"{counted(added, 'broker')} added")
    if removed := sum(len(outlook.removed) for outlook in report.outlooks):
        parts.append(f"{counted(removed, 'broker')} removed")
    if deleted := sum(outlook.action == "delete" for outlook in report.outlooks):
        parts.append(f"{counted(deleted, 'BrokerCluster')} deleted")
    if any(outlook.stops for outlook in report.outlooks):
        parts.append("brokers stopped")
    if any(outlook.unknown for outlook in report.outlooks):
        parts.append("some effects unknown")
    if all(outlook.is_empty for outlook in report.outlooks):
        parts = ["no changes"]
    parts += ["may discard data"] if any(outlook.discards for outlook in report.outlooks) else []
    return ", ".join([*parts, *([forms.tally(report.problems)] if report.problems else [])])


def _title(outlook: Outlook) -> str:
    engine = outlook.engine or "not in the input"
    return f"BrokerCluster {outlook.identity.namespace}/{outlook.identity.name} ({engine})"


def _headline(outlook: Outlook) -> str:
    return "stays as it is" if outlook.is_empty else _ACTIONS.get(outlook.action, "")


def _change(change: Change) -> str:
    if change.key.startswith("("):
        what = ": ".join(filter(None, (change.key.strip("()"), change.detail)))
    else:
        what = f"{change.key} {'changes' if change.hidden else ' -> '.join(_sides(change))}"
    return f"{what} ({_where(change)})"


def _sides(change: Change) -> tuple[str, str]:
    return show(change.old, change.unit), show(change.new, change.unit)


def _where(change: Change) -> str:
    by_name = len(change.targets) < 3 or "=" in change.targets[0]  # a quota's client
    where = some_of(change.targets) if by_name else counted(len(change.targets), "broker")
    return f"{where}, pending already" if change.earlier else where


def _loss(line: str) -> str:
    return line.replace("may discard data by", "possibly, by")


def _cause(restart: PlannedRestart) -> str:
    by = "; by its StatefulSet, with no safety check" if restart.by_kubernetes else ""
    return f"{some_of(restart.keys)}{'; at once, since it is down' if restart.is_recovery else by}"


def _row(how: str, change: Change) -> str:
    values = ("", _code(change.detail)) if change.hidden else tuple(map(_code, _sides(change)))
    return f"| {how} | {_code(change.key)} | {' | '.join(values)} | {_prose(_where(change))} |"


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{text.replace('|', chr(92) + '|')}{padding}{fence}" if text else ""


def _prose(text: str) -> str:
    """What comes from a file must not become markup."""
    return re.sub(r"([\\`*_\[\]<|~&$])", r"\\\1", text)
