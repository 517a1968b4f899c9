"""What a GitOps tool needs of every chart, and of the CRDs."""

import json

import pytest
import yaml

from devtools import REPO
from devtools.commands import run
from devtools.toolchain import kubernetes_bin

CHARTS = sorted(chart for chart in (REPO / "charts").iterdir() if chart.name != "library")


@pytest.mark.parametrize("chart", CHARTS, ids=lambda chart: chart.name)
def test_a_chart_renders_the_same_bytes_for_an_install_and_an_upgrade(chart):
    image = yaml.safe_load((chart / "values.yaml").read_text()).get("image")
    required = ["--set=image.repository=example.invalid/a"] if image and not image["repository"] else []
    command = (kubernetes_bin() / "helm", "template", "orders", chart, *required)

    assert run(*command).stdout == run(*command, "--is-upgrade").stdout
    # Argo CD renders with no cluster to ask.
    assert not [file for file in (chart / "templates").rglob("*.*") if "lookup " in file.read_text()]


@pytest.mark.parametrize("file", sorted((REPO / "crds").glob("*.yaml")), ids=lambda file: file.stem)
def test_a_crd_reads_back_as_it_was_shipped(api_server, file):
    stored = json.loads(api_server.kubectl("get", f"--filename={file}", "--output=json").stdout)["spec"]

    assert stored == {"conversion": {"strategy": "None"}} | yaml.safe_load(file.read_text())["spec"]
