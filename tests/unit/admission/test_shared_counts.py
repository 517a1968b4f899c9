import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from brokerconfig.admission import limits
from brokerconfig.admission.reviewer import Reviewer
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.kube.cache import Cache
from brokerconfig.kube.resources import BROKER_CLUSTERS, QUEUE_POLICIES
from brokerconfig.platforms.interface import Platforms
from brokerconfig.platforms.statefulset.platform import StatefulSetPlatform
from tests.simulation import clock

MOST = 150


def policy(name, partitions=1):
    spec = {"clusterRef": {"name": "orders", "namespace": "kafka"}, "partitions": partitions, "replicas": 3}
    return {"metadata": {"name": name, "namespace": "pay"}, "spec": spec}


def reviewer_with(count):
    cache, grant = Cache(), {"namespaceSelector": {}, "queues": ["*"], "limits": {"partitions": MOST}}
    pools = [{"name": "main", "statefulSet": "orders"}]
    spec = {"engine": "kafka", "version": "4.3", "pools": pools, "queueAccess": [grant]}
    metadata = {"name": "orders", "namespace": "kafka"}
    cache.observe(BROKER_CLUSTERS, "kafka", "orders", {"metadata": metadata, "spec": spec})
    for number in range(count):
        cache.observe(QUEUE_POLICIES, "pay", f"old-{number}", policy(f"old-{number}"))
    client = Mock(get=AsyncMock(return_value={"metadata": {"labels": {"team": "pay"}}}))
    return Reviewer(client, cache, Platforms(StatefulSetPlatform(), external=None)), cache


async def will_stall(reviewer, body, old=None):
    judgement = await reviewer.review(QUEUE_POLICIES, PolicyManifest.of(body), old and PolicyManifest.of(old))
    return "NotPermitted" in " ".join(map(str, judgement.warnings))


@pytest.mark.parametrize("count", [20, 140])
def test_a_namespace_of_any_size_is_warned_at_its_limit(count):
    async def main():
        reviewer, _ = reviewer_with(count)
        room, last = MOST - count, f"old-{count - 1}"
        assert not await will_stall(reviewer, policy("new", room))
        assert await will_stall(reviewer, policy("new", room + 1))
        assert not await will_stall(reviewer, policy(last, room + 1), policy(last))
        assert await will_stall(reviewer, policy(last, room + 2), policy(last))

    clock.run(main())


def test_the_reviews_of_a_bulk_apply_share_a_count_for_a_moment(monkeypatch):
    monkeypatch.setattr(limits, "_read", read := Mock(wraps=limits._read))

    async def main():
        reviewer, cache = reviewer_with(MOST - 1)
        reviews = (will_stall(reviewer, policy(f"new-{number}")) for number in range(8))
        assert not any(await asyncio.gather(*reviews))
        assert read.call_count == 1

        cache.observe(QUEUE_POLICIES, "pay", "last", policy("last"))
        await asyncio.sleep(2.1)
        assert await will_stall(reviewer, policy("new"))

    clock.run(main())
