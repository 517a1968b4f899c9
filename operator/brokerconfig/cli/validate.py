"""`brokerconfig validate`."""

import os
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    FAILS,
    Context,
    EngineName,
    EngineVersion,
    Kubeconfig,
    Namespace,
    Paths,
    engine_and_version,
    give_up,
)

if TYPE_CHECKING:
    from brokerconfig.manifests.loading import Input

ValidateFormat = Literal["text", "json", "github"]


def validate(
    paths: Paths,
    engine: EngineName = "",
    version: EngineVersion = "",
    live: Annotated[
        bool,
        Option(
            "--live", help="Ask the operator, by a dry run that needs only the right to apply the objects."
        ),
    ] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Annotated[
        ValidateFormat | None,
        Option("--output", "-o", help="By default text, and in GitHub Actions its annotations."),
    ] = None,
) -> None:
    """Check files as the API server and admission would.

    Objects are judged together, with no cluster. If their BrokerCluster is not among them, give --engine and
    --version, or --live. Exits 1 if one would be denied, or would stall.
    """
    from brokerconfig.manifests.loading import load
    from brokerconfig.preview.object_sets import stand_ins

    if live and (engine or version):
        give_up("with --live the operator knows the engine and the version; leave out --engine and --version")
    if live:
        from brokerconfig.cli.connection import KubeConnection, with_cluster
        from brokerconfig.cli.server_dry_run import with_server_verdicts

        async def work(connection: KubeConnection) -> "Input":
            given = _judged(load(paths, connection.namespace))
            given.problems = await with_server_verdicts(connection.client, given.objects, given.problems)
            return given

        otherwise = "or check without a cluster: --engine NAME --version X.Y"
        given = with_cluster(kubeconfig, context, namespace, work, otherwise)
    else:
        given = load(paths, namespace or "default")
        if engine or version:
            given.objects += stand_ins(given.objects, *engine_and_version(engine, version))
        given = _judged(given)
        if any(problem.unchecked for problem in given.problems):
            given.notes.append(
                "to check objects without their BrokerCluster, add --engine and --version, or --live"
            )
    _report(given, output)
    raise typer.Exit(FAILS if any(problem.fails for problem in given.problems) else 0)


def _judged(given: "Input") -> "Input":
    from brokerconfig.platforms.choosing import declared_workloads
    from brokerconfig.preview import validating

    found, assumed = validating.validate(given.objects, declared_workloads, datetime.now(UTC))
    given.problems += found
    given.notes += assumed
    return given


def _report(given: "Input", output: ValidateFormat | None) -> None:
    from brokerconfig.cli import problems as forms
    from brokerconfig.manifests.objects import OUR_KINDS
    from brokerconfig.wording import counted

    problems, notes = forms.in_order(given.problems), list(dict.fromkeys(given.notes))
    objects = sum(obj.kind in OUR_KINDS and not obj.is_stand_in for obj in (*given.objects, *given.refused))
    if output == "json":
        unchecked = sum(problem.unchecked for problem in problems)
        counts = {"objects": objects, "unchecked": unchecked, "files": given.files, "skipped": given.skipped}
        printing.show_json({**forms.as_json(problems), "notes": notes, **counts})
        return
    annotate = output == "github" if output else os.environ.get("GITHUB_ACTIONS") == "true"
    skipped = f" ({counted(given.skipped, 'other document')} skipped)" if given.skipped else ""
    checked = f"{counted(objects, 'object')} in {counted(given.files, 'file')}{skipped}"
    has_verdict = objects or any(problem.fails for problem in problems)
    printing.show(
        [
            *map(forms.as_annotation if annotate else forms.as_line, problems),
            *forms.as_notes(notes),
            [f"{checked}: {forms.tally(problems) if has_verdict else 'nothing to check'}"],
        ]
    )
