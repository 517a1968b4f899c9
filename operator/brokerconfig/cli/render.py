"""`brokerconfig render`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    FAILS,
    Context,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    Paths,
    give_up,
)

if TYPE_CHECKING:
    from brokerconfig.manifests.loading import Input
    from brokerconfig.preview.comparing import Baseline
    from brokerconfig.preview.rendering import PodFile

_FIRST_BOOT = (
    "this is the file of a first boot; a cluster that runs keeps its id, its voters and its first defaults, "
    "so add --live or --against for that"
)


def render(
    paths: Paths,
    pod: Annotated[str, Option(metavar="NAME", help="The pod, such as orders-0.")],
    against: Annotated[
        list[Path] | None,
        Option(
            exists=True,
            allow_dash=True,
            metavar="PATH",
            help="The cluster runs, and first booted on these files. May be repeated.",
        ),
    ] = None,
    live: Annotated[bool, Option("--live", help="The cluster runs; read its state from Kubernetes.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Print the config file that a pod gets once the files are applied. By default, at a first boot."""
    from brokerconfig.cli.baselines import against_files
    from brokerconfig.cli.problems import as_notes

    if live and against:
        give_up("--live and --against both say what runs; keep one")
    if live:
        given, baseline = _against_cluster(paths, namespace, context, kubeconfig)
    else:
        given, baseline = against_files(paths, against or [], namespace or "default")
    now = datetime.now(UTC)
    _check(given, baseline, now, output)
    file = _file_of(pod, given, baseline, namespace, now)
    printing.show(as_notes([_FIRST_BOOT] if file.is_first_boot and not (live or against) else []), err=True)
    if output == "json":
        place = {"cluster": file.cluster.name, "namespace": file.cluster.manifest.namespace, "pod": pod}
        printing.show_json({**place, "file": file.cluster.engine.file_name(pod), "content": file.text})
    else:
        # Write the bytes that the pod gets, whatever the locale.
        sys.stdout.buffer.write(file.text.encode())


def _against_cluster(
    paths: list[Path], namespace: str | None, context: str | None, kubeconfig: Path | None
) -> "tuple[Input, Baseline]":
    from brokerconfig.cli.connection import KubeConnection, with_cluster
    from brokerconfig.cli.gathering import gather
    from brokerconfig.manifests.loading import load

    async def work(connection: KubeConnection) -> "tuple[Input, Baseline]":
        given = load(paths, connection.namespace)
        return given, await gather(connection.client, given.objects)

    given, baseline = with_cluster(kubeconfig, context, namespace, work, "or use files: --against PATH")
    given.notes += (gap for facts in (baseline.facts or {}).values() for gap in facts.gaps)
    return given, baseline


def _check(given: "Input", baseline: "Baseline", now: datetime, output: Format) -> None:
    from brokerconfig.cli import problems as forms
    from brokerconfig.manifests.problems import Severity
    from brokerconfig.preview.comparing import compare
    from brokerconfig.preview.validating import validate

    found, assumed = ([], []) if baseline.facts else validate(given.objects, baseline.platform, now)
    if baseline.object_set:
        # No pod gets a file from an edit that is denied.
        edit = compare(baseline, given.objects, (), now).problems
        found += (problem for problem in edit if problem.severity is Severity.DENIED)
    problems = forms.in_order([*given.problems, *found])
    printing.show([*map(forms.as_line, problems), *forms.as_notes([*given.notes, *assumed])], err=True)
    if any(problem.fails for problem in problems):
        if output == "json":
            printing.show_json(forms.as_json(problems))
        raise typer.Exit(FAILS)


def _file_of(
    pod: str, given: "Input", baseline: "Baseline", namespace: str | None, now: datetime
) -> "PodFile":
    from brokerconfig.api.parsing import did_you_mean
    from brokerconfig.preview.rendering import clusters_after, files_of

    clusters = clusters_after(baseline, given.objects)
    if not clusters:
        give_up("the input has no BrokerCluster; add the file that declares it")
    if all(objects.specs.cluster.is_external for objects in clusters):
        give_up(
            "an external cluster gets no file; `brokerconfig explain` shows where a key's value comes from"
        )
    files = [file for objects in clusters for file in files_of(baseline, objects, now)]
    if not files:
        give_up("no pod would get a file; give each pool's StatefulSet a serviceName and some replicas")
    fitting = [file for file in files if file.pod == pod]
    if not fitting:
        give_up(f"no pool has a pod {pod}; {did_you_mean(pod, [file.pod for file in files])}")
    if len(fitting) > 1:
        fitting = [file for file in fitting if file.cluster.manifest.namespace == namespace]
    if len(fitting) != 1:
        give_up(f"more than one cluster has a pod {pod}; choose its namespace with -n")
    return fitting[0]
