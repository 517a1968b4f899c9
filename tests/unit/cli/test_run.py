import sys

import pytest
from typer.testing import CliRunner

from brokerconfig.cli.main import app
from devtools.commands import run

MAIN = "from brokerconfig.cli.main import app; app()"


def test_help_loads_no_heavy_library() -> None:
    imports = run(sys.executable, "-X", "importtime", "-c", MAIN, "run", "--help")
    assert "--kubeconfig" in imports.stdout
    loaded = {line.split()[-1] for line in imports.stderr.splitlines()}
    assert not loaded & {"kopf", "kubernetes", "aiohttp", "kafka"}


@pytest.mark.parametrize(
    "flag",
    [
        "--kubeconfig=absent",
        "--watch-namespace=team-*",
        "--name=A/b",
        "--webhook-port=0",
        "--shard=a,b",
        "--known-shard=A",
    ],
)
def test_a_wrong_option_is_named_and_exits_2(flag: str) -> None:
    result = CliRunner().invoke(app, ["run", flag], env={"KUBERNETES_SERVICE_HOST": None})
    assert result.exit_code == 2
    assert flag.partition("=")[0] in result.output


def test_a_shard_is_not_told_of_others() -> None:
    result = CliRunner().invoke(
        app, ["run", "--shard=a", "--known-shard=b"], env={"KUBERNETES_SERVICE_HOST": None}
    )
    assert result.exit_code == 2
    assert "--known-shard" in result.output


def test_outside_a_pod_it_asks_for_a_kubeconfig() -> None:
    done = run(sys.executable, "-c", MAIN, "run", env={}, check=False)
    assert done.returncode == 1
    assert "pass --kubeconfig" in done.stderr
