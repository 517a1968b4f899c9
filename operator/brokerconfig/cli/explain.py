"""`brokerconfig explain`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    FAILS,
    Bootstrap,
    CommandConfig,
    Context,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    engine_named,
    give_up,
    object_reference,
)
from brokerconfig.cli.printing import Line

if TYPE_CHECKING:
    from brokerconfig.cli.explain_access import Place
    from brokerconfig.preview.explaining import Explanation


def explain(
    name: Annotated[
        str | None,
        Argument(
            metavar="[NAME]",
            help="The BrokerCluster, or brokeruser/NAME for its ACLs; none with --engine KEY.",
        ),
    ] = None,
    key: Annotated[
        str | None, Argument(metavar="[KEY]", help="A key of a broker, a queue or a quota, in any spelling.")
    ] = None,
    queue: Annotated[
        str | None, Option("--queue", metavar="QUEUE", help="Show what this queue runs, and who may use it.")
    ] = None,
    user: Annotated[
        str | None, Option(metavar="USERNAME", help="Show the ACLs of this name on the brokers.")
    ] = None,
    bootstrap: Bootstrap = None,
    command_config: CommandConfig = None,
    engine: Annotated[
        str,
        Option(metavar="NAME", help="With no BrokerCluster to read: the kind of broker."),
    ] = "",
    version: Annotated[
        str, Option("--version", metavar="VERSION", help="With --engine KEY: its version, if not the newest.")
    ] = "",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Show a key's meaning, layers and values; what a queue runs, and who may use it; or a user's ACLs."""
    from brokerconfig.cli import explain_access

    asked, place = (
        [found for found in (key, queue, user) if found is not None],
        (kubeconfig, context, namespace),
    )
    user = user and user.removeprefix("User:")
    is_by_address = bootstrap is not None or command_config is not None
    # No key has a slash, so this is neither brokeruser/NAME nor bc/NAME.
    if engine and name and "/" not in name and not (asked or is_by_address):
        _look_up(engine, version, name, output)
        return
    if version:
        give_up(
            "--version goes with --engine and a KEY alone, as in `explain --engine kafka --version 4.3 KEY`"
        )
    if is_by_address:
        if name or len(asked) != 1:
            give_up("--bootstrap takes --queue or --user, and no NAME or KEY")
        explain_access.of_brokers(engine, bootstrap, command_config, queue, user, output)
        return
    if not name:
        give_up("name a BrokerCluster or brokeruser/NAME; or give --engine and a KEY; or use --bootstrap")
    if "/" not in name and not asked:
        give_up(
            printing.printable(
                f"if {name} is a BrokerCluster, add a KEY, --queue or --user; if it is a key, put the "
                "BrokerCluster before it, or add --engine"
            )
        )
    kind, name = object_reference(name)
    if kind == "BrokerUser" and not asked:
        explain_access.of_broker_user(name, engine, place, output)
    elif kind != "BrokerCluster" or not asked or (user is not None and len(asked) > 1):
        give_up("give a BrokerCluster with KEY, --queue, both of these, or --user; or brokeruser/NAME alone")
    elif engine:
        give_up("the BrokerCluster has its engine; leave out --engine")
    elif key is None:
        explain_access.of_cluster(name, queue, user, place, output)
    else:
        _explain_key(name, key, queue, place, output)


def _look_up(engine_name: str, version: str, key: str, output: Format) -> None:
    from brokerconfig.preview import explaining

    engine = engine_named(engine_name)
    if version and version not in engine.versions:
        give_up(
            f"--version: {engine.name} has no catalog {version!r}; use one of {', '.join(engine.versions)}"
        )
    version = version or engine.versions[-1]
    try:
        found = explaining.look_up(engine, version, key)
    except explaining.NoSuchKeyError as error:
        give_up(printing.printable(str(error)))
    if output == "json":
        first, *others = map(_as_json, found)
        printing.show_json({"engine": engine.name, "version": version, **first, "also": others})
    else:
        lines = [line for each in found for line in ([], *_meaning(each, f" in {engine.name} {version}"))]
        printing.show(lines[1:])


def _explain_key(name: str, key: str, queue: str | None, place: "Place", output: Format) -> None:
    from brokerconfig.cli import explain_queue
    from brokerconfig.cli.connection import with_cluster
    from brokerconfig.cli.gathering import gather_one
    from brokerconfig.cli.problems import as_notes
    from brokerconfig.preview import explaining

    objects, facts = with_cluster(*place, partial(gather_one, name))
    if objects.cluster is None:
        give_up(f"the spec of {name} cannot be read by this release; see `brokerconfig status {name}`", FAILS)
    try:
        found = explaining.explain(objects, facts.ledger, key, datetime.now(UTC))
    except explaining.NoSuchKeyError as error:
        give_up(printing.printable(str(error)))
    of_queue = None
    if queue is not None:
        found, of_queue = explain_queue.of_key(objects, facts.ledger, queue, found)
    notes = [*facts.gaps, *(of_queue.notes if of_queue else ())]
    if output == "json":
        first, *others = map(_as_json, found)
        cluster = {"cluster": name, "namespace": objects.identity.namespace}
        runs = explain_queue.as_json(of_queue) if of_queue else {}
        printing.show_json({**cluster, **first, **runs, "also": others, "notes": notes})
    else:
        lines = [line for explanation in found for line in ([], *_as_text(explanation))]
        lines += [[], *explain_queue.as_text(of_queue)] if of_queue else []
        printing.show([*lines[1:], *as_notes(notes)])


def _as_json(found: "Explanation") -> dict[str, object]:
    key = found.key
    return {
        "key": found.name,
        "of": found.subject,
        "meaning": key.meaning if key else "",
        "mode": key.mode.value if key else "restart",
        "type": key.type.value if key else None,
        "unit": key.unit.value if key and key.unit else None,
        "default": key.default if key else None,
        "inherits": found.inherits or (key.inherits if key else None),
        "synonyms": [synonym.name for synonym in key.synonyms] if key else [],
        "layers": [
            {
                "resource": layer.resource,
                "field": layer.field or None,
                "for": layer.scope or None,
                "priority": layer.priority,
                "value": layer.value,
                "winsOn": layer.wins_on,
                "remark": layer.remark or None,
            }
            for layer in found.layers
        ],
        "brokers": [
            {"name": run.broker, "wanted": run.wanted, "source": run.source, "state": run.state}
            | ({"running": run.running} if run.known else {})
            for run in found.brokers
        ],
    }


def _meaning(found: "Explanation", where: str = "") -> Iterator[Line]:
    from brokerconfig.cli.keys import MODES, shown, type_of

    key = found.key
    yield [(found.name, "bold"), f", a key of a {found.subject}{where}"]
    if key is None:
        yield ["  It is in no catalog, and passes by spec.allowUnknownKeys as a restart key."]
    else:
        if key.meaning:
            yield [f"  {key.meaning}"]
        yield [f"  Mode: {key.mode.value}. {MODES[key.mode]}"]
        yield [f"  Type: {type_of(key)}"]
        default = "" if key.default is None or key.sensitive else shown(key, key.default)
        if source := found.inherits or key.inherits:
            whose = "the brokers' " if found.inherits else "that of "
            yield [f"  Default: {whose}{source}", f", by default {default}" if default else ""]
        elif default:
            yield [f"  Default: {default}"]
        if key.synonyms:
            yield [f"  Also written: {', '.join(synonym.name for synonym in key.synonyms)}"]
        if key.caution:
            yield [f"  It {key.caution}."]


def _as_text(found: "Explanation") -> Iterator[Line]:
    from brokerconfig.cli.keys import shown
    from brokerconfig.wording import some_of

    show = partial(shown, found.key)
    yield from _meaning(found)
    layers: list[Line] = [
        [
            layer.resource,
            layer.field,
            layer.scope,
            "" if layer.priority is None else str(layer.priority),
            (show(layer.value), "bold" if layer.wins_on else "dim"),
            (some_of(layer.wins_on), "green"),
            layer.remark,
        ]
        for layer in found.layers
    ]
    if layers:
        yield from ([], ["Layers, the strongest first:"])
        yield from printing.table(
            ("SET BY", "FIELD", "FOR", "PRIORITY", "VALUE", "WINS ON", "REMARK"), layers, "  "
        )
    elif not found.brokers:
        yield ["  Nothing sets it."]
    brokers: list[Line] = [
        [
            run.broker,
            show(run.wanted),
            show(run.running) if run.known else "unknown",
            (run.state, "green" if run.state == "applied" else "yellow"),
            run.source,
        ]
        for run in found.brokers
    ]
    if brokers:
        yield from ([], ["Brokers, as the operator last saw them:"])
        yield from printing.table(("BROKER", "WANTED", "RUNS", "STATE", "FROM"), brokers, "  ")
