from brokerconfig.cli import status_report
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.cli.printing import plain
from brokerconfig.kube.resources import STATEFUL_SETS
from tests.unit.cli.calling import cluster, stateful_set


def pod(name, ready):
    owner = {"kind": "StatefulSet", "name": "orders", "controller": True}
    metadata = {"name": name, "uid": name, "resourceVersion": "1", "ownerReferences": [owner]}
    return {
        "metadata": metadata | {"creationTimestamp": "2027-01-04T12:00:00Z"},
        "spec": stateful_set()["spec"]["template"]["spec"],
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }


class Client:
    async def list(self, resource, namespace, selector):
        if resource == STATEFUL_SETS:
            return [stateful_set()]
        return [pod("orders-0", "True"), pod("orders-1", "False")]


async def test_a_cluster_that_stands_still_is_shown_with_its_pods():
    siblings = {"notApplied": [], "expired": [], "unread": []}
    state = status_report.state_of(cluster(metadata={"namespace": "shop", "generation": 1}), siblings)

    state |= await status_report.pods_of(KubeConnection(Client(), "shop"), state)

    assert list(map(plain, status_report.as_text(state)))[-2:] == [
        "orders-0   Unchecked   ready",
        "orders-1   Unchecked   not ready",
    ]
