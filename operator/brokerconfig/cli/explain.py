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
    give_up,
    object_reference,
)
from brokerconfig.cli.printing import Line

if TYPE_CHECKING:
    from brokerconfig.cli.explain_access import Place
    from brokerconfig.preview.explaining import Explanation


def explain(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="The BrokerCluster, or brokeruser/NAME for its ACLs.")
    ] = None,
    key: Annotated[
        str | None, Argument(metavar="[KEY]", help="A key of a broker, a queue or a quota, in any spelling.")
    ] = None,
    queue: Annotated[
        str | None, Option("--queue", metavar="QUEUE", help="Show who may read or write this queue.")
    ] = None,
    user: Annotated[
        str | None, Option(metavar="USERNAME", help="Show the ACLs of this name on the brokers.")
    ] = None,
    bootstrap: Bootstrap = None,
    command_config: CommandConfig = None,
    engine: Annotated[
        str,
        Option(metavar="NAME", help="Where no BrokerCluster can be read: the kind of broker, if not Kafka."),
    ] = "",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Show a key's meaning, layers and values; a user's ACLs; or who may read or write a queue."""
    from brokerconfig.cli import explain_access

    asked, place = (
        [found for found in (key, queue, user) if found is not None],
        (kubeconfig, context, namespace),
    )
    user = user and user.removeprefix("User:")
    if bootstrap is not None or command_config is not None:
        if name or len(asked) != 1:
            give_up("--bootstrap takes --queue or --user, and no NAME or KEY")
        explain_access.of_brokers(engine, bootstrap, command_config, queue, user, output)
        return
    kind, name = object_reference(
        name or give_up("name a BrokerCluster or brokeruser/NAME, or use --bootstrap")
    )
    if kind == "BrokerUser" and not asked:
        explain_access.of_broker_user(name, engine, place, output)
    elif kind != "BrokerCluster" or len(asked) != 1:
        give_up("give a BrokerCluster with one of KEY, --queue and --user; or brokeruser/NAME alone")
    elif engine:
        give_up("the BrokerCluster has its engine; leave out --engine")
    elif key is None:
        explain_access.of_cluster(name, queue, user, place, output)
    else:
        _explain_key(name, key, place, output)


def _explain_key(name: str, key: str, place: "Place", output: Format) -> None:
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
    if output == "json":
        first, *others = map(_as_json, found)
        cluster = {"cluster": name, "namespace": objects.identity.namespace}
        printing.show_json({**cluster, **first, "also": others, "notes": facts.gaps})
    else:
        lines = [line for explanation in found for line in ([], *_as_text(explanation))]
        printing.show([*lines[1:], *as_notes(facts.gaps)])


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


def _as_text(found: "Explanation") -> Iterator[Line]:
    from brokerconfig.catalog.values import show
    from brokerconfig.cli.keys import MODES, type_of
    from brokerconfig.wording import some_of

    key = found.key
    yield [(found.name, "bold"), f", a key of a {found.subject}"]
    if key is None:
        yield ["  It is in no catalog, and passes by spec.allowUnknownKeys as a restart key."]
    else:
        if key.meaning:
            yield [f"  {key.meaning}"]
        yield [f"  Mode: {key.mode.value}. {MODES[key.mode]}"]
        yield [f"  Type: {type_of(key)}"]
        if key.synonyms:
            yield [f"  Also written: {', '.join(synonym.name for synonym in key.synonyms)}"]
        if key.caution:
            yield [f"  It {key.caution}."]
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
