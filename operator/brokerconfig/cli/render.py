"""`brokerconfig render`."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import FAILS, Namespace, Output, Paths, give_up


def render(
    paths: Paths,
    pod: Annotated[str, Option(metavar="NAME", help="The pod, such as orders-0.")],
    namespace: Namespace = None,
    output: Output = "text",
) -> None:
    """Print the config file that a pod would get, with no cluster."""
    from brokerconfig.api.parsing import did_you_mean
    from brokerconfig.brokers.rendering import file_text
    from brokerconfig.cli import problems as forms
    from brokerconfig.manifests.loading import load
    from brokerconfig.plans.dry_run import AssumedBrokers, dry_run
    from brokerconfig.platforms.choosing import declared_workloads
    from brokerconfig.preview.object_sets import object_set_of, objects_by_cluster
    from brokerconfig.preview.validating import validate

    now = datetime.now(UTC)
    given = load(paths, namespace or "default")
    found, assumed = validate(given.objects, declared_workloads, now)
    problems = forms.in_order([*given.problems, *found])
    printing.show([*map(forms.as_line, problems), *forms.as_notes([*given.notes, *assumed])], err=True)
    if any(problem.fails for problem in problems):
        if output == "json":
            printing.show_json(forms.as_json(problems))
        raise typer.Exit(FAILS)

    named = objects_by_cluster(object_set_of(given.objects), declared_workloads, offline=True)
    clusters = [objects.specs for objects in named.values() if objects.cluster]
    if not clusters:
        give_up("the input has no BrokerCluster; add the file that declares it")
    if all(specs.cluster.is_external for specs in clusters):
        give_up(
            "an external cluster gets no file; `brokerconfig explain` shows where a key's value comes from"
        )
    # Each pod's file, as the operator would write it for a first boot.
    files = [
        (name, specs.cluster, text)
        for specs in clusters
        if (actions := dry_run(specs, AssumedBrokers(), now)[0].actions)
        for name, entry in actions.ledger.brokers.items()
        if (text := file_text(specs.cluster.engine, actions.ledger, entry))
    ]
    if not files:
        give_up("no pod would get a file; give each pool's StatefulSet a serviceName and some replicas")
    fitting = [(cluster, text) for name, cluster, text in files if name == pod]
    if not fitting:
        give_up(f"no pool has a pod {pod}; {did_you_mean(pod, [name for name, _, _ in files])}")
    if len(fitting) > 1:
        fitting = [(cluster, text) for cluster, text in fitting if cluster.manifest.namespace == namespace]
    if len(fitting) != 1:
        give_up(f"more than one cluster has a pod {pod}; choose its namespace with -n")
    ((cluster, text),) = fitting
    if output == "json":
        place = {"cluster": cluster.name, "namespace": cluster.manifest.namespace, "pod": pod}
        printing.show_json({**place, "file": cluster.engine.file_name(pod), "content": text})
    else:
        # Write the bytes that the pod gets, whatever the locale.
        sys.stdout.buffer.write(text.encode())
