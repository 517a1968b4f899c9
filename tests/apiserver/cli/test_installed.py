"""The package as users get it, far from this checkout."""

import json
import os
import shutil
import sys

import pytest

from devtools import REPO
from devtools.commands import run

UV = REPO / "dev" / "uv"
# In one process, since a start with no bytecode yet takes seconds.
DRIVER = """
import contextlib, io, json, os, sys
from importlib.metadata import entry_points
import brokerconfig
app = entry_points(group="console_scripts")["brokerconfig"].load()
codes = {}
for folder in sys.argv[1:]:
    for words in (["validate"], ["plan", "--against", os.devnull], ["plan", "--against", folder]):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            code = app([*words, folder], standalone_mode=False)
        codes[" ".join([*words, folder])] = output.getvalue() if code else 0
print(json.dumps([brokerconfig.__file__, codes]))
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that what is not committed yet is tested too."""
    root = tmp_path_factory.mktemp("repository")
    shutil.copytree(REPO / "operator", root / "operator")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPO / name, root)
    git = (
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    )
    for words in (["init"], ["add", "."], ["commit", "--message=all"]):
        run(*git, *words, cwd=root)
    (root / "pins.txt").write_text(
        run(UV, "export", "--frozen", "--no-hashes", "--no-emit-project", cwd=REPO).stdout
    )
    return root


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_validates_and_plans_every_example(repository, tmp_path, source):
    package = f"git+file://{repository}"
    if source == "wheel":
        run(UV, "build", "--wheel", "--out-dir", tmp_path, cwd=repository)
        (package,) = tmp_path.glob("*.whl")
    programs = tmp_path / "venv" / "bin"
    run(UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(
        UV,
        "pip",
        "install",
        "--python",
        programs / "python",
        "-c",
        repository / "pins.txt",
        package,
        cwd=tmp_path,
    )
    shutil.copytree(REPO / "examples", tmp_path / "examples")
    folders = sorted(path for path in (tmp_path / "examples").iterdir() if path.is_dir())
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

    location, codes = json.loads(
        run(programs / "python", "-c", DRIVER, *folders, cwd=tmp_path, env=env).stdout
    )
    assert location.startswith(str(tmp_path))
    assert len(codes) == 3 * len(folders) > 0
    assert {call: output for call, output in codes.items() if output} == {}
    assert "no faults" in run(programs / "kubectl-brokerconfig", "validate", folders[0], env=env).stdout
