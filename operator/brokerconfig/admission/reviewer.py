"""Gathers an object's siblings and has it judged."""

import asyncio
import contextlib
from dataclasses import replace
from datetime import UTC, datetime

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement, ReviewCache, Siblings
from brokerconfig.admission.overrides import judge_override
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.admission.warnings import WarningKind, advise, warn
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotOursError
from brokerconfig.kube.namespaces import read_labels
from brokerconfig.kube.resources import BROKER_CLUSTERS, Resource
from brokerconfig.platforms.interface import Platform, Platforms
from brokerconfig.state.ledger import Ledger, UnreadableLedgerError
from brokerconfig.state.store import load_ledger

_PATIENCE = 3.0
_FEW_PEERS = 20
_SHORT_SPEC = 1000


class Reviewer:
    def __init__(self, client: KubeClient, cache: Cache, platforms: Platforms) -> None:
        self._client = client
        self._cache = cache
        self._platforms = platforms
        self._of_policies = ReviewCache()

    async def review(self, resource: Resource, new: Manifest, old: Manifest | None) -> Judgement:
        # An unchanged spec is always accepted, even after a stricter release or a sibling's change.
        if old and old.spec == new.spec:
            return Judgement()
        namespace = new.cluster_namespace if isinstance(new, PolicyManifest) else new.namespace
        key = ClusterKey(namespace, new.name if resource == BROKER_CLUSTERS else new.cluster_name)
        judgement = await self._judge(resource, new, old, key)
        cluster = new if resource == BROKER_CLUSTERS else self._cache.clusters.get(*key)
        if cluster and cluster.spec.get("suspend") and not judgement.faults:
            judgement.warnings += advise(f"BrokerCluster {key.name} is suspended, so nothing is applied yet")
        return judgement

    async def _judge(
        self, resource: Resource, new: Manifest, old: Manifest | None, key: ClusterKey
    ) -> Judgement:
        if isinstance(new, PolicyManifest):
            assert isinstance(old, PolicyManifest | None)
            return await self._review_policy(new, old, key)
        ledger = await self._ledger(key)
        platform = self._platforms.of(new if resource == BROKER_CLUSTERS else self._cache.clusters.get(*key))
        policies, pods = self._cache.policies.under(key), platform.cached_pods(key)
        siblings = replace(
            self._siblings(key, platform, ReviewCache()), ledger=ledger, policies=policies, pods=pods
        )
        # Use a thread: judging a large spec over many brokers would block the event loop.
        if resource == BROKER_CLUSTERS:
            judgement = await asyncio.to_thread(judge_cluster, new, old, siblings)
            judgement.warnings += warn(WarningKind.STALL, *platform.warnings(new))
            return judgement
        return await asyncio.to_thread(judge_override, new, siblings)

    async def _review_policy(
        self, new: PolicyManifest, old: PolicyManifest | None, key: ClusterKey
    ) -> Judgement:
        platform = self._platforms.of(self._cache.clusters.get(*key))
        siblings, labels = self._siblings(key, platform, self._of_policies), None
        if siblings.cluster and key.namespace != new.namespace:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE):
                    labels = await read_labels(self._client, new.namespace)
        peers = PolicySiblings(self._cache.policies.related_to(new), labels)
        if _is_light(new, siblings, peers):
            return judge_policy(new, old, siblings, peers)
        return await asyncio.to_thread(judge_policy, new, old, siblings, peers)

    def _siblings(self, key: ClusterKey, platform: Platform, cache: ReviewCache) -> Siblings:
        cluster, overrides = self._cache.clusters.get(*key), list(self._cache.overrides.under(*key).values())
        return Siblings(datetime.now(UTC), platform.cached_topology(key), cluster, overrides, cache=cache)

    async def _ledger(self, key: ClusterKey) -> Ledger:
        """If the ledger cannot be read, a change of a fixed key passes here, and the reconciler stops it."""
        try:
            async with asyncio.timeout(_PATIENCE):
                return (await load_ledger(self._client, key)).ledger
        except (KubeError, NotOursError, UnreadableLedgerError, TimeoutError):
            return Ledger()


def _is_light(policy: PolicyManifest, siblings: Siblings, peers: PolicySiblings) -> bool:
    """Whether judging the policy takes less time than handing it to a thread."""
    cluster = siblings.readable_cluster()
    if cluster and siblings.cached_context(cluster) is None:
        return False
    return len(peers.policies) <= _FEW_PEERS and len(str(policy.spec)) <= _SHORT_SPEC
