"""Each workflow is linted, and those of its steps that need neither GitHub nor Docker are run."""

import shutil

import yaml

from devtools import REPO
from devtools.clients import clients_bin
from devtools.commands import run
from tests.apiserver.gitops.clients import EXAMPLES, environment

BUILD = REPO / ".github" / "workflows" / "build.yaml"


def run_step(workflow, name, workspace, scratch, **options):
    jobs = yaml.safe_load(workflow.read_text())["jobs"].values()
    (step,) = (step for job in jobs for step in job["steps"] if step.get("name") == name)
    variables = {
        "GITHUB_WORKSPACE": workspace,
        "RUNNER_TEMP": scratch,
        "GITHUB_STEP_SUMMARY": scratch / "summary",
    }
    return run(
        *("bash", "-e", "-o", "pipefail", "-c", step["run"]),
        cwd={None: workspace, "${{ runner.temp }}": scratch}[step.get("working-directory")],
        env=environment(scratch) | {name: str(path) for name, path in variables.items()},
        **options,
    )


def test_actionlint_finds_no_fault(tmp_path):
    workflows = [*BUILD.parent.iterdir(), *EXAMPLES.glob("*/.github/workflows/*")]

    assert len(workflows) >= 4
    run(clients_bin() / "actionlint", *workflows, env=environment(tmp_path))


def test_the_build_lints_and_packages_every_chart(tmp_path):
    charts = shutil.copytree(REPO / "charts", tmp_path / "charts")

    run_step(BUILD, "Package the charts", tmp_path, tmp_path)

    packaged = {file.name.rpartition("-")[0] for file in (tmp_path / "dist").iterdir()}
    assert packaged == {chart.name for chart in charts.iterdir()}
