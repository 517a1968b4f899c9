"""`brokerconfig explain` for a user or a queue."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.api.parsing import parse_spec
from brokerconfig.api.user import UserManifest
from brokerconfig.cli import printing
from brokerconfig.cli.options import FAILS, Format, engine_named, give_up
from brokerconfig.cli.printing import Line, printable
from brokerconfig.cli.problems import as_notes
from brokerconfig.engines.acls import EVERYONE, TOPIC
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.users import UserRules
from brokerconfig.plans.model import AclRow
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.preview.explaining_access import Access, Right, declared_access, running_access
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

    objects, facts = with_cluster(*place, lambda connection: gather_one(name, connection, with_ledger=False))
    # Both logins of a rotation have the rights of their BrokerUser.
    _show(_declared(objects, facts.gaps), queue, username and username.removesuffix(SECOND_LOGIN), output)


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

    async def work(running: RunningCluster) -> Access:
        spec = parse_spec(ClusterSpec, await running.least_spec("cluster"))
        return await running_access(running, spec, rules, username)

    _show(with_brokers(engine, client_of(engine, bootstrap, command_config), work), queue, username, output)


def _rules_of(engine: Engine) -> UserRules:
    return engine.users or give_up(f"{engine.name} has no API for users or ACLs, so there are none to show")


def _declared(objects: ClusterObjects, gaps: list[str]) -> Access:
    if objects.cluster is None:
        name = objects.identity.name
        give_up(f"the spec of {name} cannot be read by this release; see `brokerconfig status {name}`", FAILS)
    _rules_of(objects.cluster.engine)
    now = datetime.now(UTC)
    access = declared_access(declared_users(objects, Ledger(), now), now)
    access.notes += gaps
    if objects.cluster.is_external and not access.is_open_by_default:
        access.notes.append("an external cluster is taken to deny by default, as its brokers were not asked")
    return access


def _show(access: Access, queue: str | None, username: str | None, output: Format) -> None:
    if username is not None:
        _show_user(access, username, output)
        return
    assert queue is not None
    if "*" in queue or not queue:
        give_up("--queue takes the name of one queue, with no *")
    if objection := access.rules.check_name(TOPIC, queue, False):
        give_up(printable(f"--queue: {objection}"))
    if output == "text":
        printing.show([*_queue_text(access, queue), *as_notes(access.notes)])
        return
    users = [
        {"username": user.username, "read": user.reads, "write": user.writes}
        | {"acls": list(map(_as_json, user.rights)), "remark": user.remark or None}
        for user in access.users_of(queue)
    ]
    verdict = access.verdict_on(queue) or None
    printing.show_json({"queue": queue, "openToAll": verdict, "users": users, "notes": access.notes})


def _queue_text(access: Access, queue: str) -> Iterator[Line]:
    yield [(queue, "bold"), ", a queue"]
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
            [],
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
