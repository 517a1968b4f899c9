import shutil

import pytest
import yaml

from devtools import REPO
from devtools.commands import run
from devtools.generate.chart_library import BROKER_CHARTS
from devtools.toolchain import kubernetes_bin


def render(chart, *flags, folder=REPO / "charts"):
    rendered = run(kubernetes_bin() / "helm", "template", "orders", folder / chart, *flags).stdout
    return list(filter(None, yaml.safe_load_all(rendered)))


def template_hashes(objects, engine):
    specs = (obj["spec"] for obj in objects if obj["kind"] == "BrokerCluster")
    (spec,) = (spec for spec in specs if spec["engine"].startswith(engine))
    return [pool["templateHash"] for pool in spec["pools"]]


@pytest.mark.parametrize("chart", BROKER_CHARTS)
def test_a_shard_labels_the_broker_cluster_and_changes_nothing_else(chart):
    sharded = render(chart, "--set=shard=a")
    (cluster,) = (values for values in sharded if values["kind"] == "BrokerCluster")

    assert cluster["metadata"]["labels"].pop("brokerconfig.dev/shard") == "a"
    assert sharded == render(chart)


@pytest.mark.parametrize(
    ("chart", "values", "pinned"),
    [
        ("kafka", "", ["406699452640735f"]),
        (
            "kafka",
            "controllers.replicas=3,tls.secretName=tls,main.heap=-Xmx2g",
            ["2d32774368e6d00a", "fc9495eed9905d03"],
        ),
        ("kafka", "racks[0].name=a,racks[0].firstId=0,racks[0].replicas=1", ["0147491f2a223c65"]),
        ("rocketmq", "", ["8a0490ba066aa7f5", "f876b251415ebc45", "ebd7a60b04dfce13"]),
        (
            "rocketmq",
            "engine=rocketmq-rust,controllers.replicas=3,tls.secretName=tls,tls.mode=prefer",
            ["1e1a19e60f83c9b9", "298a02d0fae99b71", "c2a6574f560db911", "a83bd1e398bfdacf"],
        ),
        ("fluxmq", "", ["4f65a2771162cb0d"]),
    ],
)
def test_an_upgrade_of_the_chart_restarts_no_broker(chart, values, pinned):
    """If you mean to change the pods, pin the new hashes and announce the roll in CHANGELOG.md."""
    assert template_hashes(render(chart, f"--set={values}"), chart) == pinned


def test_each_subchart_of_one_parent_renders_with_its_own_version_of_the_library(tmp_path):
    subcharts = tmp_path / "parent/charts"
    for chart in BROKER_CHARTS:
        shutil.copytree(REPO / "charts" / chart, subcharts / chart)
    (tmp_path / "parent/Chart.yaml").write_text("{apiVersion: v2, name: parent, version: 1.0.0}")
    library = subcharts / "kafka/templates/_library.tpl"
    library.write_text(library.read_text().replace("enableServiceLinks: false", "enableServiceLinks: true"))

    together = render("parent", folder=tmp_path)

    changed = [
        chart
        for chart in BROKER_CHARTS
        if template_hashes(together, chart) != template_hashes(render(chart), chart)
    ]
    assert changed == ["kafka"]
