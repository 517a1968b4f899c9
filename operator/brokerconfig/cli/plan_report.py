"""A plan as text, as Markdown and as JSON."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from brokerconfig.catalog.values import show
from brokerconfig.cli import moves_report
from brokerconfig.cli import problems as forms
from brokerconfig.cli.printing import Line, plain, table
from brokerconfig.members.differences import POD_TEMPLATE
from brokerconfig.plans import sentences
from brokerconfig.plans.model import Change, ChangeKind, ChangeReason, Plan, PlannedRestart, Scope
from brokerconfig.preview.comparing import Comparison
from brokerconfig.wording import counted, some_of

_ACTIONS = {
    "create": "is created; a first boot restarts nobody",
    "adopt": "is adopted",
    "delete": "is no longer managed",
}
# GitHub takes a comment of 65,536 characters at most.
_LONGEST_COMMENT = 60_000


def as_json(report: Comparison) -> dict[str, object]:
    return {
        "restarts": [
            {"cluster": plan.identity.name, "namespace": plan.identity.namespace, **_pod_json(restart)}
            for plan in report.plans
            for restart in plan.restarts
        ],
        "clusters": [_cluster_json(plan) for plan in report.plans],
        **forms.as_json(report.problems),
        "notes": list(report.notes),
    }


def as_text(report: Comparison) -> Iterator[Line]:
    yield from map(forms.as_line, report.problems)
    if report.problems:
        yield []
    for plan in report.plans:
        yield [(_title(plan), "bold"), f" {_headline(plan)}"]
        yield from _cluster_text(plan)
        yield []
    yield from forms.as_notes(report.notes)
    yield [(f"Plan: {_summary(report)}", "bold")]


def _cluster_text(plan: Plan) -> Iterator[Line]:
    def labelled(label: str, style: str, texts: Iterable[str]) -> list[Line]:
        return [["  ", (f"{label}: ", style), text] for text in texts]

    yield from labelled("live", "green", map(_change, [*plan.live, *plan.queues]))
    for change in plan.access:
        style = "yellow" if change.kind in (ChangeKind.REVOKE, ChangeKind.DELETE) else "green"
        yield from labelled(sentences.label_of(change), style, [_change(change)])
    yield from labelled("interrupts", "bold red", sentences.interruptions(plan.access))
    yield from labelled("lock-out", "bold yellow", sentences.lock_outs(plan.access))
    yield from labelled(_at_restart(plan), "yellow", map(_change, plan.at_restart))
    yield from labelled("quorum", "yellow", map(_change, plan.votes))
    yield from labelled("discards data", "bold red", _losses(plan))
    yield from labelled("stops", "bold red", map(_change, plan.stops))
    yield from labelled("unknown", "bold yellow", plan.unknown)
    if plan.restarts:
        yield ["  ", ("Restarts, in order:", "bold yellow")]
    for number, restart in enumerate(plan.restarts, start=1):
        yield [f"    {number}. ", (restart.pod, "bold"), f"  {_cause(plan, restart)}"]
    if order := _order(plan):
        yield ["    ", (order, "dim")]
    if plan.held_back and not plan.is_external:
        yield from labelled("not restarted", "yellow", [some_of(restart.pod for restart in plan.held_back)])
    yield from labelled("moves", "yellow", _moves(plan))
    for header, rows in moves_report.tables(plan.moves) if plan.moves else ():
        yield from ([], *table(header, rows, "    "))
    yield from [[]] if plan.moves and (plan.upgrades or plan.waits or _notes(plan)) else ()
    for step in plan.upgrades:
        yield from labelled(
            "raises", "bold red" if step.irreversible else "yellow", [sentences.upgrade(step)]
        )
    yield from labelled("waits", "cyan", (sentences.wait(plan, reason) for reason in plan.waits))
    yield from forms.as_notes(_notes(plan), "  ")


def as_markdown(report: Comparison) -> Iterator[Line]:
    length = 0
    for line in _markdown(report):
        length += len(line) + 1
        if length > _LONGEST_COMMENT:
            yield from ([""], ["The rest is too long for a comment; run `brokerconfig plan` to see it."])
            return
        yield [line]


def _markdown(report: Comparison) -> Iterator[str]:
    yield f"### brokerconfig plan: {_summary(report)}"
    if report.problems:
        yield from ("", *(f"- {_prose(plain(forms.as_line(problem)))}" for problem in report.problems))
    for plan in report.plans:
        yield from ("", f"#### {_title(plan)} {_headline(plan)}".rstrip())
        for alert, label, texts in (
            ("CAUTION", "Discards data", _losses(plan)),
            ("CAUTION", "Stops", map(_change, plan.stops)),
            ("CAUTION", "Interrupts", sentences.interruptions(plan.access)),
            ("WARNING", "Lock-out", sentences.lock_outs(plan.access)),
            ("WARNING", "Unknown", plan.unknown),
        ):
            for text in texts:
                yield from ("", f"> [!{alert}]", f"> **{label}:** {_prose(text)}")
        if plan.live or plan.at_restart:
            yield from ("", "| Applied | Key | From | To | On |", "|---|---|---|---|---|")
            yield from (_row("live", change) for change in plan.live)
            yield from (_row(f"**{_at_restart(plan)}**", change) for change in plan.at_restart)
        if plan.queues:
            yield from ("", *(f"- live: {_prose(_change(change))}" for change in plan.queues))
        if others := [*plan.votes, *plan.access]:
            yield from ("", *(f"- {_prose(sentences.labelled(change))}" for change in others))
        if plan.restarts:
            yield from ("", "**Restarts, in order:**", "")
        for number, restart in enumerate(plan.restarts, start=1):
            yield f"{number}. `{restart.pod}`: {_prose(_cause(plan, restart))}"
        for text in _moves(plan):
            yield from ("", f"**Moves:** {_prose(text)}")
        for header, rows in moves_report.tables(plan.moves) if plan.moves else ():
            yield from ("", f"| {' | '.join(map(str.capitalize, header))} |", "|---" * len(header) + "|")
            yield from (f"| {' | '.join(map(_prose, row))} |" for row in rows)
        for step in plan.upgrades:
            alert = "CAUTION" if step.irreversible else "NOTE"
            yield from ("", f"> [!{alert}]", f"> **Raises:** {_prose(sentences.upgrade(step))}")
        for reason in plan.waits:
            yield from ("", f"**Waits:** {_prose(sentences.wait(plan, reason))}")
        held_back = "" if plan.is_external else some_of(restart.pod for restart in plan.held_back)
        remarks = [_order(plan), held_back and f"not restarted: {held_back}", *_notes(plan)]
        if any(remarks):
            yield from ("", *(f"- {_prose(remark)}" for remark in remarks if remark))
    for note in report.notes:
        yield from ("", _prose(note))


def _cluster_json(plan: Plan) -> dict[str, object]:
    """schemas/plan.json describes this."""

    def by_key(change: Change) -> dict[str, object]:
        values = {"hidden": True} if change.hidden else {"from": change.old, "to": change.new}
        fields = {"fields": change.detail} if change.detail else {}
        return {"key": change.key, **values, "on": change.targets, **fields}

    return {
        "cluster": plan.identity.name,
        "namespace": plan.identity.namespace,
        "engine": plan.engine,
        "action": "none" if plan.is_empty else plan.action,
        "revision": plan.revision,
        "changes": [asdict(change) | {"unit": change.unit and change.unit.value} for change in plan.changes],
        "live": [by_key(change) for change in plan.live],
        "atRestart": [by_key(change) | {"alreadyPending": change.was_pending} for change in plan.at_restart],
        "queues": [_change(change) for change in plan.queues],
        "access": [sentences.labelled(change) for change in plan.access],
        "interrupts": sentences.interruptions(plan.access),
        "lockOuts": list(sentences.lock_outs(plan.access)),
        "discardsData": list(sentences.discards(plan.discards)),
        "stops": [_change(change) for change in plan.stops],
        "unknown": plan.unknown,
        "addedBrokers": plan.brokers(ChangeKind.CREATE),
        "removedBrokers": plan.brokers(ChangeKind.RELEASE),
        "restarts": [
            _pod_json(restart)
            | {"by": plan.workload_kind if restart.by_platform else "operator"}
            | {"recovery": restart.is_recovery}
            for restart in plan.restarts
        ],
        "order": {"certain": not _order(plan), "message": _order(plan), "racks": plan.racks},
        "notRestarted": [_pod_json(restart) for restart in plan.held_back],
        "upgrades": [
            {
                "feature": step.feature,
                "from": step.old,
                "to": step.new,
                "irreversible": bool(step.irreversible),
            }
            | {"alreadyPending": step.was_pending, "message": sentences.upgrade(step)}
            for step in plan.upgrades
        ],
        "moveRequests": [
            {"action": request.action, "brokers": request.brokers, "alreadyPending": request.was_pending}
            for request in plan.move_requests
        ],
        "moves": plan.moves and asdict(plan.moves),
        "waits": [
            {"reason": reason, "message": sentences.wait(plan, reason), "until": until and until.isoformat()}
            for reason, until in plan.waits.items()
        ],
        "stalls": [{"reason": stall.reason, "message": stall.message} for stall in plan.stalls],
        "notes": _notes(plan),
    }


def _pod_json(restart: PlannedRestart) -> dict[str, object]:
    return {"pod": restart.pod, "keys": restart.keys}


def _summary(report: Comparison) -> str:
    access = [change for plan in report.plans for change in plan.access]
    live = sum(len(plan.live) + len(plan.queues) for plan in report.plans)
    live += sum(change.acl is None for change in access)
    restarts = sum(len(plan.restarts) for plan in report.plans)
    parts = [counted(live, "live change")]
    if not all(plan.is_external for plan in report.plans):
        parts.append(counted(restarts, "restart"))
    for kind, verb in ((ChangeKind.GRANT, "granted"), (ChangeKind.REVOKE, "revoked")):
        made = (change for change in access if change.kind is kind and change.reason is not ChangeReason.HELD)
        if acls := sum(len(change.targets) for change in made):
            parts.append(f"{counted(acls, 'ACL')} {verb}")
    if upgrades := [step for plan in report.plans for step in plan.upgrades]:
        final = sum(bool(step.irreversible) for step in upgrades)
        parts.append(
            f"{counted(len(upgrades), 'feature level')} raised{f' ({final} for good)' if final else ''}"
        )
    if moved := sum(len(plan.moves.partitions) for plan in report.plans if plan.moves):
        parts.append(f"{counted(moved, 'partition')} reassigned")
    if any(plan.moves_replicas and not (plan.moves and plan.moves.partitions) for plan in report.plans):
        parts.append("replicas moved")
    if votes := sum(len(plan.brokers(ChangeKind.VOTE)) for plan in report.plans):
        parts.append(f"{counted(votes, 'voter')} changed")
    if groups := {group.name for change in access for group in change.interrupts}:
        parts.append(f"{counted(len(groups), 'active group')} interrupted")
    if reported := sum(len(plan.at_restart) for plan in report.plans if plan.is_external):
        parts.append(f"{counted(reported, 'restart key')} not applied")
    if added := sum(len(plan.brokers(ChangeKind.CREATE)) for plan in report.plans):
        parts.append(f"{counted(added, 'broker')} added")
    if removed := sum(len(plan.brokers(ChangeKind.RELEASE)) for plan in report.plans):
        parts.append(f"{counted(removed, 'broker')} removed")
    if deleted := sum(plan.action == "delete" for plan in report.plans):
        parts.append(f"{counted(deleted, 'BrokerCluster')} deleted")
    if any(plan.stops for plan in report.plans):
        parts.append("brokers stopped")
    if any(plan.unknown for plan in report.plans):
        parts.append("some effects unknown")
    if all(plan.is_empty for plan in report.plans):
        parts = ["no changes" if report.is_made else "none made"]
    if discards := [change for plan in report.plans for change in plan.discards]:
        is_held = all(change.hold and change.hold.cost and not change.hold.approved for change in discards)
        parts.append(
            f"{counted(len({change.hold for change in discards}), 'discard')} held"
            if is_held
            else "may discard data"
        )
    return ", ".join([*parts, *([forms.tally(report.problems)] if report.problems else [])])


def _title(plan: Plan) -> str:
    engine = plan.engine or "not in the input"
    return f"BrokerCluster {plan.identity.namespace}/{plan.identity.name} ({engine})"


def _headline(plan: Plan) -> str:
    return "stays as it is" if plan.is_empty else _ACTIONS.get(plan.action, "")


def _at_restart(plan: Plan) -> str:
    return "not applied" if plan.is_external else "restart"


def _change(change: Change) -> str:
    return sentences.describe(change, _where(change))


def _where(change: Change) -> str:
    by_name = change.scope is Scope.BROKER and len(change.targets) < 3
    where = some_of(change.targets) if by_name else sentences.place(change)
    if by_name and change.targets[0].isdecimal():
        where = f"{'broker' if len(change.targets) == 1 else 'brokers'} {where}"
    return f"{where}, pending already" if change.was_pending else where


def _moves(plan: Plan) -> list[str]:
    asked = list(map(sentences.move_request, plan.move_requests))
    return [*asked, moves_report.summary(plan.moves)] if plan.moves else asked


def _losses(plan: Plan) -> Iterator[str]:
    return sentences.discards(plan.discards, of_brokers="possibly, by")


def _notes(plan: Plan) -> list[str]:
    """Also the changes that have no section of their own."""
    notes = [*plan.notes, *sentences.trials(plan.changes)]
    if plan.is_external and plan.at_restart:
        notes.append("the operator never restarts these brokers; set a restart key where they are run")
    for change in plan.changes:
        if change.kind is ChangeKind.NONE or change.reason is ChangeReason.IF_QUEUE_EXISTS:
            notes.append(sentences.labelled(change))
        elif change.scope is Scope.BROKER and not change.key and change.kind is not ChangeKind.VOTE:
            notes.append(sentences.describe(change))
    return list(dict.fromkeys(notes))


def _order(plan: Plan) -> str:
    """What is decided about the order of the restarts only when they happen."""
    racks, rest = " or ".join(f"[{some_of(pods)}]" for pods in plan.racks), "among equals it is this one"
    if racks and len(plan.roll) > 2:
        rest = f"one goes alone first, and then a step may take several of {racks}"
    order = f"{plan.engine} picks the order at the time, by who leads and who can be spared; {rest}"
    return order if len(plan.roll) > 1 else ""


def _cause(plan: Plan, restart: PlannedRestart) -> str:
    by = f"; by its {plan.workload_kind}, with no safety check" if restart.by_platform else ""
    return f"{some_of(restart.keys)}{'; at once, since it is down' if restart.is_recovery else by}"


def _row(how: str, change: Change) -> str:
    sides = (show(value, change.unit) for value in (change.old, change.new))
    values = map(_code, ("", "") if change.hidden else sides)
    is_field = change.key == POD_TEMPLATE and change.detail
    key = f"pod template: {_code(change.detail)}" if is_field else _code(change.key)
    return f"| {how} | {key} | {' | '.join(values)} | {_prose(_where(change))} |"


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{text.replace('|', chr(92) + '|')}{padding}{fence}" if text else ""


def _prose(text: str) -> str:
    """What comes from a file must not become markup."""
    return re.sub(r"([\\`*_\[\]<|~&$])", r"\\\1", text)
