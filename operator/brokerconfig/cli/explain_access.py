"""`brokerconfig explain` for a user or a queue."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from brokerconfig.api.base import Manifest
from brokerconfig.api.user import UserManifest
from brokerconfig.cli import explain_queue, printing
from brokerconfig.cli.options import FAILS, Format, engine_named, give_up
from brokerconfig.cli.printing import Line, printable
from brokerconfig.cli.problems import as_notes
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.engines.acls import EVERYONE, TOPIC
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.users import UserRules
from brokerconfig.plans.model import AclRow
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.preview.explaining_access import Access, Right, declared_access, running_access
from brokerconfig.preview.explaining_queues import DeclaredQueue, RunningQueue, ask_brokers
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.preview.users import declared_users
from brokerconfig.resources.users.users import SECOND_LOGIN
from brokerconfig.state.ledger import Ledger

Place = tuple[Path | None, str | None, str | None]
"""The kubeconfig, the context and the namespace."""


def of_broker_user(name: str, engine: str, place: Place, output: Format) -> None:
    from brokerconfig.cli.connection import with_cluster
    from brokerconfig.cli.gathering import gather_user

    objects, user, gaps = with_cluster(*place, lambda connection: gather_user(name, engine, connection))
    _show_user(_declared(objects, gaps), UserManifest.of(user.body).username, output)


def of_cluster(name: str, queue: str | None, username: str | None, place: Place, output: Format) -> None:
    from brokerconfig.cli.connection import with_cluster
    from brokerconfig.cli.gathering import gather_one

    objects, facts = with_cluster(*place, lambda connection: gather_one(name, connection, queue is not None))
    if queue is None:
        assert username is not None
        # Both logins of a rotation have the rights of their BrokerUser.
        _show_user(_declared(objects, facts.gaps), username.removesuffix(SECOND_LOGIN), output)
        return
    access = _declared(objects, []) if _readable(objects).engine.users else None
    _check_name(access.rules if access else None, queue)
    running = DeclaredQueue(objects, facts.ledger, queue, datetime.now(UTC)).whole()
    running.notes += facts.gaps
    _show_queue(running, access, output)


def of_brokers(
    engine_name: str,
    bootstrap: str | None,
    command_config: Path | None,
    queue: str | None,
    username: str | None,
    output: Format,
) -> None:
    from brokerconfig.cli.dialling import client_of, with_brokers

    engine = engine_named(engine_name)
    rules = _rules_of(engine)

    if queue is not None:
        _check_name(rules, queue)

    async def work(running: RunningCluster) -> tuple[Access, RunningQueue | None]:
        cluster = read_cluster(Manifest("default", "cluster", await running.least_spec("cluster")))
        access = await running_access(running, cluster.spec, rules, username)
        return access, await ask_brokers(running, cluster, queue) if queue else None

    access, found = with_brokers(engine, client_of(engine, bootstrap, command_config), work)
    if found:
        _show_queue(found, access, output)
    else:
        _show_user(access, username or "", output)


def _check_name(rules: UserRules | None, queue: str) -> None:
    explain_queue.check_name(queue)
    if rules and (objection := rules.check_name(TOPIC, queue, False)):
        give_up(printable(f"--queue: {objection}"))


def _rules_of(engine: Engine) -> UserRules:
    return engine.users or give_up(f"{engine.name} has no API for users or ACLs, so there are none to show")


def _readable(objects: ClusterObjects) -> Cluster:
    name = objects.identity.name
    message = f"the spec of {name} cannot be read by this release; see `brokerconfig status {name}`"
    return objects.cluster or give_up(message, FAILS)


def _declared(objects: ClusterObjects, gaps: list[str]) -> Access:
    cluster = _readable(objects)
    _rules_of(cluster.engine)
    now = datetime.now(UTC)
    access = declared_access(declared_users(objects, Ledger(), now), now)
    access.notes += gaps
    if cluster.is_external and not access.is_open_by_default:
        access.notes.append("an external cluster is taken to deny by default, as its brokers were not asked")
    return access


def _show_queue(running: RunningQueue, access: Access | None, output: Format) -> None:
    """`access` is None for an engine with no ACLs."""
    queue, notes = running.name, [*running.notes, *(access.notes if access else ())]
    if output == "text":
        rights = _queue_text(access, queue) if access else ()
        printing.show([*explain_queue.as_text(running), *rights, *as_notes(notes)])
        return
    users = [
        {"username": user.username, "read": user.reads, "write": user.writes}
        | {"acls": list(map(_as_json, user.rights)), "remark": user.remark or None}
        for user in (access.users_of(queue) if access else ())
    ]
    verdict = access.verdict_on(queue) if access else ""
    rest = {"openToAll": verdict or None, "users": users, "notes": notes}
    printing.show_json({**explain_queue.as_json(running), **rest})


def _queue_text(access: Access, queue: str) -> Iterator[Line]:
    yield from ([], ["Who may use it:"])
    if verdict := access.verdict_on(queue):
        yield ["  ", (verdict, "bold yellow")]
    rows: list[Line] = []
    for user in access.users_of(queue):
        name = "* (everyone)" if user.username == EVERYONE else user.username
        may = [("yes", "green") if does else ("no", "dim") for does in (user.reads, user.writes)]
        lead: Line = [name, *(["?", "?"] if user.remark and not user.rights else may)]
        details = [[str(right.acl), right.source, right.state] for right in user.rights]
        for detail in [*details, *([["", "", user.remark]] if user.remark else [])]:
            rows.append([*lead, *detail])
            lead = ["", "", ""]
    if rows:
        yield from (
            *printing.table(("USER", "READ", "WRITE", "ACL", "MADE BY", "REMARK"), rows, "  "),
            [],
        )
    else:
        yield ["  No ACL that shows here reaches it."]


def _show_user(access: Access, username: str, output: Format) -> None:
    rights, remark = access.rights.get(username, []), access.protected.get(username)
    if output == "json":
        found = {"acls": list(map(_as_json, rights)), "notEnforced": access.unenforced or None}
        printing.show_json({"username": username, **found, "remark": remark, "notes": access.notes})
        return
    lines: list[Line] = [[(username, "bold"), ", a user", f", which {remark}" if remark else ""]]
    if access.unenforced:
        lines.append(["  ", (f"Its rights are not enforced: {access.unenforced}", "bold yellow")])
    rows: list[Line] = [
        [(str(right.acl), "" if right.counts else "dim"), right.source, right.field, right.state]
        for right in rights
    ]
    table = printing.table(("ACL", "MADE BY", "FIELD", "REMARK"), rows, "  ")
    lines += [[], *table, []] if rows else [["  It has no ACL that shows here."]]
    printing.show([*lines, *as_notes(access.notes)])


def _as_json(right: Right) -> dict[str, object]:
    said = {"madeBy": right.source or None, "field": right.field or None, "remark": right.state or None}
    return {**asdict(AclRow.of(right.acl)), **said, "granted": right.counts}
