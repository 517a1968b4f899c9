import pytest
import yaml

from devtools import REPO
from devtools.commands import run
from devtools.toolchain import kubernetes_bin


def render(chart, *flags):
    rendered = run(kubernetes_bin() / "helm", "template", "orders", REPO / "charts" / chart, *flags).stdout
    return list(filter(None, yaml.safe_load_all(rendered)))


@pytest.mark.parametrize("chart", ["kafka", "rocketmq", "fluxmq"])
def test_a_shard_labels_the_broker_cluster_and_changes_nothing_else(chart):
    sharded = render(chart, "--set=shard=a")
    (cluster,) = (one for one in sharded if one["kind"] == "BrokerCluster")

    assert cluster["metadata"]["labels"].pop("brokerconfig.dev/shard") == "a"
    assert sharded == render(chart)
