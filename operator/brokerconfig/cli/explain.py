"""`brokerconfig explain`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    FAILS,
    ClusterName,
    Context,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    give_up,
)
from brokerconfig.cli.printing import Line

if TYPE_CHECKING:
    from brokerconfig.preview.explaining import Explanation


def explain(
    name: ClusterName,
    key: Annotated[
        str, Argument(metavar="KEY", help="A key of a broker, a queue or a quota, in any spelling.")
    ],
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.text,
) -> None:
    """Show a key's meaning, its layers, the winner, and what each broker runs."""
    from brokerconfig.cli.connection import KubeConnection, with_cluster
    from brokerconfig.cli.gathering import ObjectReader
    from brokerconfig.cli.problems import as_notes
    from brokerconfig.manifests.objects import Object
    from brokerconfig.preview import explaining
    from brokerconfig.preview.comparing import Facts
    from brokerconfig.preview.object_sets import ClusterObjects

    async def work(connection: KubeConnection) -> tuple[ClusterObjects, Facts]:
        cluster = Object.of(await connection.cluster(name), "")
        reader, facts = ObjectReader(connection.client), Facts()
        await reader.ours(connection.namespace)
        reader.object_set[cluster.identity] = cluster
        cluster_objects = reader.clusters()[cluster.identity]
        await reader.stateful_sets([cluster_objects])
        await reader.ledger(cluster_objects, facts)
        await reader.tenants(cluster_objects, facts)
        return reader.clusters()[cluster.identity], facts

    cluster_objects, facts = with_cluster(kubeconfig, context, namespace, work)
    if cluster_objects.cluster is None:
        give_up(f"the spec of {name} cannot be read by this release; see `brokerconfig status {name}`", FAILS)
    try:
        found = explaining.explain(cluster_objects, facts.ledger, key, datetime.now(UTC))
    except explaining.NoSuchKeyError as error:
        give_up(printing.printable(str(error)))
    if output is Format.json:
        first, *others = map(_as_json, found)
        place = {"cluster": name, "namespace": cluster_objects.identity.namespace}
        printing.show_json({**place, **first, "also": others, "notes": facts.gaps})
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
        yield from [[f"  {key.meaning}"]] if key.meaning else []
        yield [f"  Mode: {key.mode.value}. {MODES[key.mode]}"]
        yield [f"  Type: {type_of(key)}"]
        yield from (
            [[f"  Also written: {', '.join(synonym.name for synonym in key.synonyms)}"]]
            if key.synonyms
            else []
        )
        yield from [[f"  It {key.caution}."]] if key.caution else []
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
