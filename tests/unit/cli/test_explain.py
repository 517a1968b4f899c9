import pytest

from brokerconfig.manifests.objects import Object
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
from brokerconfig.preview.explaining import NoSuchKeyError, explain
from brokerconfig.preview.object_sets import as_settled, object_set_of, objects_by_cluster
from brokerconfig.state.ledger import BrokerEntry, Ledger
from tests.unit.cli.calling import body, cluster, policy
from tests.unit.cli.test_by_address import external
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


@pytest.mark.parametrize(
    ("is_applied", "run"), [(True, ("DEBUG", "applied")), (False, (None, "not applied"))]
)
def test_an_overrides_key_on_an_external_broker_is_applied_only_if_the_ledger_says_so(is_applied, run):
    key = "log4j.logger.kafka"
    orders = external()
    orders["metadata"]["generation"] = 1
    orders["status"] = {"observedGeneration": 1, "brokers": [{"name": "0", "state": "Applied"}]}
    debug = {"clusterRef": {"name": "orders"}, "target": {"brokers": [0]}, "config": {key: "DEBUG"}}
    world = object_set_of(
        Object.of(each, "shop") for each in (orders, body("BrokerOverride", "debug", debug))
    )
    (objects,) = objects_by_cluster(world, declared_workloads, offline=False).values()
    entry = BrokerEntry(node=objects.specs.nodes[0], reported={key: "DEBUG"} if is_applied else {})
    (found,) = explain(objects, Ledger(brokers={"0": entry}), key, NOW)
    assert [(broker.running, broker.state) for broker in found.brokers] == [run]
