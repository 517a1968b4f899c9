"""Each workflow is linted, and those of its steps that need neither GitHub nor Docker are run."""

import shutil

import pytest
import yaml

from devtools import REPO
from devtools.clients import clients_bin
from devtools.commands import run
from tests.apiserver.gitops.clients import EXAMPLES, checkout, edit, environment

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


def test_the_build_lints_and_packages_every_chart_but_the_library(tmp_path):
    charts = shutil.copytree(REPO / "charts", tmp_path / "charts")

    run_step(BUILD, "Package the charts", tmp_path, tmp_path)

    packaged = {file.name.rpartition("-")[0] for file in (tmp_path / "dist").iterdir()}
    assert packaged == {chart.name for chart in charts.iterdir()} - {"library"}


def commit(copy, *paths):
    git = ("git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (("init",), ("add", *paths), ("commit", "--message=change")):
        run(*git, *words, env=environment(copy.parent))


def review(copy):
    """Runs the example's workflow on its last commit. Gives the comment, and whether the job passes."""
    workflow, scratch = copy / ".github" / "workflows" / "plan.yaml", copy.parent
    for step in ("Render", "Plan"):
        run_step(workflow, step, copy, scratch)
    validated = run_step(workflow, "Validate", copy, scratch, check=False)
    return (scratch / "plan.md").read_text(), validated.returncode == 0


@pytest.mark.parametrize("example", ["gitops-argocd", "gitops-helm"])
def test_a_pull_request_that_restarts_brokers_says_so_and_passes(tmp_path, example):
    copy = checkout(example, tmp_path)
    commit(copy, ".")
    edit(copy / "brokers" / "orders" / "values.yaml", "topics.enable: false", "topics.enable: true")
    commit(copy, ".")

    comment, passes = review(copy)

    assert passes
    assert "auto.create.topics.enable" in comment
    assert "orders-2" in comment
    assert "there is no BrokerCluster" not in comment


def test_a_first_pull_request_with_a_typo_gets_its_comment_and_fails(tmp_path):
    copy = checkout("gitops-flux", tmp_path)
    commit(copy, "operator")
    edit(copy / "brokers" / "orders" / "cluster.yaml", "num.io.threads", "num.io.thread")
    commit(copy, ".")

    comment, passes = review(copy)

    assert not passes
    assert "did you mean num.io.threads?" in comment


def test_a_change_that_is_wrong_only_against_the_base_fails_too(tmp_path):
    copy = checkout("gitops-flux", tmp_path)
    commit(copy, ".")
    edit(copy / "brokers" / "orders" / "queues.yaml", "partitions: 6", "partitions: 3")
    commit(copy, ".")

    comment, passes = review(copy)

    assert not passes
    assert "partitions cannot be taken away" in comment
