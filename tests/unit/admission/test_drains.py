from dataclasses import replace

import pytest

from brokerconfig.admission.drains import check_requests
from brokerconfig.api import names
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.registry import find_engine
from tests.unit.admission.test_clusters import running
from tests.unit.specs import cluster, siblings_of


def faults(new, old=None):
    siblings = siblings_of(ledger=running(old)) if old else siblings_of()
    return list(map(str, check_requests(read_cluster(new), old and read_cluster(old), siblings)))


@pytest.mark.parametrize("name", ["orders-2", " orders-2 "])
def test_a_broker_may_be_drained(name):
    assert faults(cluster(drain=[name]), cluster()) == []


@pytest.mark.parametrize("name", ["orders-7", "order-2", "2"])
def test_a_name_that_is_no_broker_is_refused_with_the_nearest_one(name):
    (fault,) = faults(cluster(drain=["orders-1", name]), cluster())
    assert fault.startswith(f"spec.drain[1]: {name!r} is no broker of this cluster; ")
    assert "orders-" in fault.partition(";")[2]


def test_a_name_may_stay_after_its_broker_has_gone():
    assert faults(cluster(drain=["orders-7", "orders-1"]), cluster(drain=["orders-7"])) == []


def test_a_broker_that_was_removed_too_soon_may_be_named():
    stalled = {"conditions": [{"type": "Stalled", "status": "True", "reason": "BrokerRemoved"}]}
    old = replace(cluster(), status=stalled)
    assert faults(cluster(drain=["orders-7"]), old) == []
    assert faults(cluster(drain=["billing-7"]), old)


def test_a_new_cluster_may_name_any_pod_of_its_pools():
    assert faults(cluster(drain=["orders-7"])) == []
    assert faults(cluster(drain=["billing-0"]))


def test_only_an_engine_that_moves_replicas_takes_a_request_to_rebalance():
    request = {names.REBALANCE_ANNOTATION: "1"}
    assert faults(replace(cluster(), annotations=request)) == []
    other = cluster(engine="fluxmq", version=find_engine("fluxmq").versions[-1])
    (fault,) = faults(replace(other, annotations=request))
    assert fault.startswith(
        f"metadata.annotations[{names.REBALANCE_ANNOTATION}]: fluxmq cannot move replicas"
    )
