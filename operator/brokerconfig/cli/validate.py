"""`brokerconfig validate`."""

import os
from datetime import UTC, datetime
from typing import Annotated, Literal

import typer
from typer import Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import FAILS, Namespace, Paths


def validate(
    paths: Paths,
    namespace: Namespace = None,
    output: Annotated[
        Literal["text", "json", "github"] | None,
        Option("--output", "-o", help="By default text, and in GitHub Actions its annotations."),
    ] = None,
) -> None:
    """Check files as the API server and admission would, with no cluster.

    Objects are judged together. Exits 1 if one would be denied, or would stall.
    """
    from brokerconfig.cli import problems as forms
    from brokerconfig.manifests.loading import load
    from brokerconfig.manifests.objects import OUR_KINDS
    from brokerconfig.platforms.choosing import declared_workloads
    from brokerconfig.preview import validating
    from brokerconfig.wording import counted

    given = load(paths, namespace or "default")
    found, assumed = validating.validate(given.objects, declared_workloads, datetime.now(UTC))
    problems, notes = forms.in_order([*given.problems, *found]), list(dict.fromkeys([*given.notes, *assumed]))
    objects = sum(obj.kind in OUR_KINDS for obj in (*given.objects, *given.refused))
    if output == "json":
        counts = {"objects": objects, "files": given.files, "skipped": given.skipped}
        printing.show_json({**forms.as_json(problems), "notes": notes, **counts})
    else:
        annotate = output == "github" if output else os.environ.get("GITHUB_ACTIONS") == "true"
        skipped = f" ({counted(given.skipped, 'other document')} skipped)" if given.skipped else ""
        checked = f"{counted(objects, 'object')} in {counted(given.files, 'file')}{skipped}"
        printing.show(
            [
                *map(forms.as_annotation if annotate else forms.as_line, problems),
                *forms.as_notes(notes),
                [f"{checked}: {forms.tally(problems)}"],
            ]
        )
    raise typer.Exit(FAILS if any(problem.fails for problem in problems) else 0)
