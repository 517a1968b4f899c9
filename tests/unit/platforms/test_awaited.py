from brokerconfig.config.clusters import read_cluster
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from tests.unit.specs import MAIN, cluster


def test_a_stateful_set_that_missed_its_update_is_named_with_the_way_out():
    found = StatefulSets({"orders": StatefulSet("orders", "orders", "orders", range(3), template_hash="a")})

    (problem,) = found.awaited(read_cluster(cluster(pools=[MAIN | {"templateHash": "b"}])))

    assert "hash b; if its update was refused, correct the chart's values and upgrade" in problem.message
