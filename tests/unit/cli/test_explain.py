import pytest

from brokerconfig.manifests.objects import Object
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
from brokerconfig.preview.explaining import NoSuchKeyError, explain
from brokerconfig.preview.object_sets import as_settled, objects_by_cluster
from tests.unit.cli.calling import cluster, policy
from tests.unit.specs import NOW


def explained(asked, **spec):
    audit = policy("audit", partitions=6, durability="fsync", retention={"maxAge": "1h"})
    world = as_settled(Object.of(body, "shop") for body in (cluster(**spec), audit))
    (cluster_objects,) = objects_by_cluster(world, DeclaredStatefulSets, offline=True).values()
    (found,) = explain(cluster_objects, None, asked, NOW)
    return found.name, [layer.value for layer in found.layers]


def test_a_policys_own_field_is_explained_as_what_the_engine_makes_of_it():
    assert explained("partitions") == ("partitions", [6])
    assert explained("durability") == ("flush.messages", [1])
    assert explained("spec.retention.maxAge") == ("retention.ms", [3_600_000])
    assert explained("retention.maxAge", engine="fluxmq", version="0.52") == ("retention.max_age", ["1h"])


@pytest.mark.parametrize(
    ("asked", "answer"), [("durability", "set flushDiskType"), ("partition", "did you mean partitions")]
)
def test_a_field_that_the_engine_lacks_or_that_is_misspelt_says_what_to_ask_for(asked, answer):
    with pytest.raises(NoSuchKeyError, match=answer):
        explained(asked, engine="rocketmq", version="5.5")
