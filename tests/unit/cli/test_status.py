from datetime import UTC, datetime, timedelta

import pytest

from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import MovesStatus
from brokerconfig.cli import moves_report, status_report
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.cli.gathering import gather
from brokerconfig.cli.printing import plain
from brokerconfig.cli.siblings import siblings_of, summarized
from brokerconfig.kube.errors import KubeError, NotFound
from brokerconfig.kube.resources import BROKER_USERS, STATEFUL_SETS
from brokerconfig.manifests.objects import Object
from tests.unit.cli.calling import cluster, override, stateful_set

ALONE = summarized([], []) | {"pods": []}
UNKNOWN = {"shard": None, "labelledShard": None, "lease": None, "running": None, "lastSeen": None}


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
    state = status_report.state_of(cluster(metadata={"namespace": "shop", "generation": 1}), ALONE, UNKNOWN)

    state |= await status_report.pods_of(KubeConnection(Client(), "shop"), state)

    assert list(map(plain, status_report.as_text(state)))[-2:] == [
        "orders-0   Unchecked   ready",
        "orders-1   Unchecked   not ready",
    ]


class OlderServer:
    """It has no BrokerUsers, or the caller's role has none."""

    def __init__(self, error):
        self._error = error

    async def list(self, resource, namespace):
        if resource == BROKER_USERS:
            raise self._error
        return []

    async def get(self, resource, namespace, name):
        return None


@pytest.mark.parametrize(("error", "is_said"), [(NotFound("", 404), False), (KubeError("", 403), True)])
async def test_users_that_cannot_be_listed_fail_no_command(error, is_said):
    client = OlderServer(error)
    orders = Object.of(cluster(queueAccess=[{"namespaceSelector": {}, "queues": ["*"]}]), "shop")

    siblings = await siblings_of(KubeConnection(client, "shop"), Manifest.of(orders.body))
    baseline = await gather(client, [orders])

    assert (siblings["users"], "brokerusers in shop" in siblings["unread"]) == ([], is_said)
    assert ("BrokerUsers in shop" in str(baseline.facts[orders.identity].gaps)) == is_said


def test_moves_show_their_bytes_and_the_time_left_as_they_go():
    def state(**moves):
        body = cluster(metadata={"namespace": "shop", "generation": 1})
        moves |= {"purpose": "Drain", "partitions": 40, "partitionsDone": 12, "bytes": 4 * 2**30}
        return status_report.state_of(body | {"status": {"moves": moves}}, ALONE, UNKNOWN)

    waiting, copying = state(bytesDone=0), state(bytesDone=3 * 2**29, secondsLeft=192)

    assert "Drain: 0B of 4.0GiB, 12 of 40 partitions" in map(plain, status_report.as_text(waiting))
    (line,) = map(plain, status_report.changes(waiting, copying))
    assert line.endswith("Drain: 1.5GiB of 4.0GiB, 12 of 40 partitions, about 0:03:12 left")
    assert list(status_report.changes(copying, copying)) == []


def test_a_cancelled_move_shows_no_time_left():
    moves = MovesStatus(
        purpose="Drain", partitions=0, partitions_done=0, bytes=0, bytes_done=0, seconds_left=48
    )

    assert moves_report.progress(moves) == "Drain: no partition is moving"


def shown(status, *siblings, **spec):
    body = cluster(metadata={"namespace": "shop", "generation": 1}, **spec)
    body["status"] = {"observedGeneration": 1, **status}
    state = status_report.state_of(body, summarized(siblings, []) | {"pods": []}, UNKNOWN)
    return [" ".join(plain(line).split()) for line in status_report.as_text(state)]


def test_controllers_are_not_counted_as_brokers_and_a_lost_quorum_shows():
    nodes = [
        {"name": "orders-0", "state": "Applied", "id": 0, "roles": ["broker"], "rack": "a"},
        {"name": "quorum-0", "state": "Unreachable", "id": 100, "roles": ["controller"]},
    ]
    short = {"count": 30, "partitions": [f"pay-{index}" for index in range(20)]}
    lines = shown({"revision": "abc", "appliedBrokers": "1/2", "brokers": nodes, "underMinIsr": short})

    assert lines[0].endswith("1/2 nodes (1 broker and 1 controller) applied, revision abc")
    assert lines[3:] == [
        "Active controller: none is known",
        "Partitions under min ISR: 30 (pay-0, pay-1, pay-2, pay-3, pay-4, ...)",
        "",
        "NODE ID ROLES RACK STATE",
        "orders-0 0 broker a Applied",
        "quorum-0 100 controller Unreachable",
    ]


def test_suspension_comes_before_any_other_reason():
    assert shown({}, suspend=True)[1].startswith("Suspended: spec.suspend is set")


def test_overrides_show_their_time_left_the_shortest_first():
    def in_force(name, target, seconds=None):
        body = override(name, {"num": {"io.threads": 9}}, target)
        body["metadata"] |= {"namespace": "shop", "generation": 1}
        ready = {"type": "Ready", "status": "True", "reason": "Applied", "message": ""}
        ends = seconds and f"{datetime.now(UTC) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"
        return body | {"status": {"observedGeneration": 1, "conditions": [ready], "expiresAt": ends}}

    lines = shown(
        {},
        in_force("for-good", {"client": {"user": "etl", "defaultClientId": True}}),
        in_force("days", {"brokers": [1, 2]}, 3 * 86400 + 7000),
        in_force("late", {"all": True}, -3630),
    )

    assert [line.partition(", until")[0] for line in lines[-3:]] == [
        "late all brokers num.io.threads Applied ended 1h ago",
        "days brokers 1, 2 num.io.threads Applied 3d1h",
        "for-good user etl, defaultClientId num.io.threads Applied no expiry",
    ]
