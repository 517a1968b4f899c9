"""Gathers an object's siblings and has it judged."""

import asyncio
import contextlib
from dataclasses import replace
from datetime import UTC, datetime

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement, Siblings
from brokerconfig.admission.inheritance import InheritanceCache
from brokerconfig.admission.overrides import judge_override
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.admission.warnings import advise
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotOursError
from brokerconfig.kube.namespaces import read_labels
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_OVERRIDES, Resource
from brokerconfig.platforms.interface import Platform
from brokerconfig.state.ledger import Ledger, UnreadableLedgerError
from brokerconfig.state.store import load_ledger

_PATIENCE = 3.0
_FEW_PEERS = 20
_SHORT_SPEC = 1000


class Reviewer:
    def __init__(self, client: KubeClient, cache: Cache, platform: Platform) -> None:
        self._client = client
        self._cache = cache
        self._platform = platform
        self._last_read: Cluster | None = None
        self._inheritance = InheritanceCache()

    async def review(self, resource: Resource, new: Manifest, old: Manifest | None) -> Judgement:
        # An unchanged spec is always accepted, even after a stricter release or a sibling's change.
        if old and old.spec == new.spec:
            return Judgement()
        judgement = await self._judge(resource, new, old)
        cluster = new if resource == BROKER_CLUSTERS else self._cache.clusters.get(*_cluster_of(new))
        if cluster and cluster.spec.get("suspend") and not judgement.faults:
            judgement.warnings += advise(
                f"BrokerCluster {cluster.name} is suspended, so nothing is applied yet"
            )
        return judgement

    async def _judge(self, resource: Resource, new: Manifest, old: Manifest | None) -> Judgement:
        # Use a thread: judging a large spec over many brokers would block the event loop.
        if resource == BROKER_CLUSTERS:
            siblings = await self._all_siblings(ClusterKey(new.namespace, new.name))
            return await asyncio.to_thread(judge_cluster, new, old, siblings)
        if resource == BROKER_OVERRIDES:
            return await asyncio.to_thread(judge_override, new, await self._all_siblings(_cluster_of(new)))
        assert isinstance(new, PolicyManifest) and isinstance(old, PolicyManifest | None)
        return await self._review_policy(new, old)

    async def _review_policy(self, new: PolicyManifest, old: PolicyManifest | None) -> Judgement:
        key = _cluster_of(new)
        siblings = replace(self._siblings(key), read=self._read_cluster, inheritance=self._inheritance)
        labels = None
        if siblings.cluster and key.namespace != new.namespace:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE):
                    labels = await read_labels(self._client, new.namespace)
        peers = PolicySiblings(self._cache.policies.related_to(new), labels)
        if _is_light(new, siblings, peers):
            return judge_policy(new, old, siblings, peers)
        return await asyncio.to_thread(judge_policy, new, old, siblings, peers)

    def _read_cluster(self, manifest: Manifest) -> Cluster:
        """Caches the last cluster, because thousands of policies in a row usually share one."""
        last = self._last_read
        if not last or (last.manifest.uid, last.manifest.generation) != (manifest.uid, manifest.generation):
            last = self._last_read = read_cluster(manifest)
        return last

    def _siblings(self, key: ClusterKey) -> Siblings:
        cluster, overrides = self._cache.clusters.get(*key), self._cache.overrides.under(*key).values()
        return Siblings(datetime.now(UTC), self._platform.cached_topology(key), cluster, list(overrides))

    async def _all_siblings(self, key: ClusterKey) -> Siblings:
        ledger, policies = await self._ledger(key), self._cache.policies.under(key)
        return replace(
            self._siblings(key), ledger=ledger, policies=policies, pods=self._platform.cached_pods(key)
        )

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
    if cluster and not siblings.inheritance.has(
        cluster, siblings.overrides, siblings.nodes(cluster), siblings.now
    ):
        return False
    return len(peers.policies) <= _FEW_PEERS and len(str(policy.spec)) <= _SHORT_SPEC


def _cluster_of(manifest: Manifest) -> ClusterKey:
    namespace = manifest.cluster_namespace if isinstance(manifest, PolicyManifest) else manifest.namespace
    return ClusterKey(namespace, manifest.cluster_name)
