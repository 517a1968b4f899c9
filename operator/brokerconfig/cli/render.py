"""`brokerconfig render`."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import FAILS, Format, Namespace, Output, Paths, give_up


def render(
    paths: Paths,
    pod: Annotated[str, Option(metavar="NAME", help="The pod, such as orders-0.")],
    namespace: Namespace = None,
    output: Output = Format.text,
) -> None:
    """Print the config file that a pod would get, with no cluster."""
    from brokerconfig.api.parsing import did_you_mean
    from brokerconfig.cli import problems as forms
    from brokerconfig.manifests.loading import load
    from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
    from brokerconfig.preview.object_sets import object_set_of, objects_by_cluster
    from brokerconfig.preview.rendering import files_of
    from brokerconfig.preview.validating import validate

    now = datetime.now(UTC)
    given = load([str(path) for path in paths], namespace or "default")
    found, assumed = validate(given.objects, DeclaredStatefulSets, now)
    problems = forms.in_order([*given.problems, *found])
    printing.show([*map(forms.as_line, problems), *forms.as_notes([*given.notes, *assumed])], err=True)
    if any(problem.fails for problem in problems):
        if output is Format.json:
            printing.show_json(forms.as_json(problems))
        raise typer.Exit(FAILS)

    named = objects_by_cluster(object_set_of(given.objects), DeclaredStatefulSets, offline=True)
    clusters = [objects for objects in named.values() if objects.cluster]
    if not clusters:
        give_up("the input has no BrokerCluster; add the file that declares it")
    files = [file for cluster_objects in clusters for file in files_of(cluster_objects, now)]
    if not files:
        give_up("no pod would get a file; give each pool's StatefulSet a serviceName and some replicas")
    fitting = [file for file in files if file.pod == pod]
    if not fitting:
        give_up(f"no pool has a pod {pod}; {did_you_mean(pod, [file.pod for file in files])}")
    if len(fitting) > 1:
        fitting = [file for file in fitting if file.cluster.namespace == namespace]
    if len(fitting) != 1:
        give_up(f"more than one cluster has a pod {pod}; choose its namespace with -n")
    (file,) = fitting
    if output is Format.json:
        place = {"cluster": file.cluster.name, "namespace": file.cluster.namespace, "pod": pod}
        printing.show_json({**place, "file": file.name, "content": file.text})
    else:
        # Write the bytes that the pod gets, whatever the locale.
        sys.stdout.buffer.write(file.text.encode())
