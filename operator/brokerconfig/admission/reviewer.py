"""Gathers an object's siblings and has it judged."""

import asyncio
import contextlib
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

from brokerconfig.admission import approvals
from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement, ReviewCache, Siblings
from brokerconfig.admission.limits import Neighbours
from brokerconfig.admission.overrides import judge_override
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.admission.shared_counts import SharedCounts
from brokerconfig.admission.users import UserSiblings, judge_user, withdrawals
from brokerconfig.admission.warnings import AdmissionWarning, WarningKind, advise, warn
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.user import UserManifest
from brokerconfig.config.clusters import Cluster
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotOursError
from brokerconfig.kube.namespaces import read_labels
from brokerconfig.kube.resources import BROKER_CLUSTERS, Resource
from brokerconfig.platforms.interface import Platform, Platforms
from brokerconfig.platforms.topology import NewTemplate
from brokerconfig.resources.controller.sharing import each
from brokerconfig.resources.grants import Labels
from brokerconfig.resources.limits import binds_queues
from brokerconfig.state.ledger import Ledger, UnreadableLedgerError
from brokerconfig.state.store import load_ledger

_PATIENCE = 3.0
_FEW_PEERS = 20
_SHORT_SPEC = 1000
_COUNTED_EACH_TIME = 100


class Reviewer:
    def __init__(self, client: KubeClient, cache: Cache, platforms: Platforms) -> None:
        self._client = client
        self._cache = cache
        self._platforms = platforms
        self._of_policies = ReviewCache()
        self._of_users = ReviewCache()
        self._counts = SharedCounts()

    async def review(self, resource: Resource, new: Manifest, old: Manifest | None) -> Judgement:
        # An unchanged spec is always accepted, even after a stricter release or a sibling's change.
        if old and old.spec == new.spec:
            return Judgement([], approvals.of_annotation(new, old) if resource == BROKER_CLUSTERS else [])
        namespace = new.cluster_namespace if isinstance(new, PolicyManifest | UserManifest) else new.namespace
        key = ClusterKey(namespace, new.name if resource == BROKER_CLUSTERS else new.cluster_name)
        judgement = await self._judge(resource, new, old, key)
        cluster = new if resource == BROKER_CLUSTERS else self._cache.clusters.get(*key)
        if cluster and cluster.spec.get("suspend") and not judgement.faults:
            judgement.warnings += advise(f"BrokerCluster {key.name} is suspended, so nothing is applied yet")
        return judgement

    async def review_template(self, change: NewTemplate) -> list[AdmissionWarning]:
        """The restarts that a workload's new pod template causes."""
        siblings = await self._running(change.cluster, self._platforms.of_pools)
        cluster = siblings.readable_cluster()
        if cluster is None or all(pool.stateful_set != change.workload for pool in cluster.spec.pools):
            return []
        return await asyncio.to_thread(siblings.plan, cluster, cluster, siblings.overrides, change)

    async def _judge(
        self, resource: Resource, new: Manifest, old: Manifest | None, key: ClusterKey
    ) -> Judgement:
        if isinstance(new, PolicyManifest):
            assert isinstance(old, PolicyManifest | None)
            return await self._review_policy(new, old, key)
        if isinstance(new, UserManifest):
            assert isinstance(old, UserManifest | None)
            return await self._review_user(new, old, key)
        platform = self._platforms.of(new if resource == BROKER_CLUSTERS else self._cache.clusters.get(*key))
        siblings = await self._running(key, platform)
        # Use a thread: judging a large spec over many brokers would block the event loop.
        if resource == BROKER_CLUSTERS:
            judgement = await asyncio.to_thread(judge_cluster, new, old, siblings)
            judgement.warnings += warn(WarningKind.STALL, *platform.warnings(new))
            if old and old.spec.get("queueAccess") != new.spec.get("queueAccess") and not judgement.faults:
                judgement.warnings += await self._withdrawals(new, old, key, siblings)
            return judgement
        return await asyncio.to_thread(judge_override, new, siblings)

    async def _review_policy(
        self, new: PolicyManifest, old: PolicyManifest | None, key: ClusterKey
    ) -> Judgement:
        platform = self._platforms.of(self._cache.clusters.get(*key))
        siblings, labels = self._siblings(key, platform, self._of_policies), None
        if siblings.cluster and key.namespace != new.namespace:
            labels = (await self._labels([new.namespace]))[new.namespace]
        peers = PolicySiblings(self._cache.policies.related_to(new), labels)
        cluster = siblings.readable_cluster() if key.namespace != new.namespace else None
        if cluster and any(binds_queues(grant.limits) for grant in cluster.spec.queue_access):
            own = replace(new, status=old.status) if old else new
            peers = replace(peers, neighbours=await self._neighbours(own, key, siblings, cluster, labels))
        if _is_light(new, siblings, peers):
            return judge_policy(new, old, siblings, peers)
        return await asyncio.to_thread(judge_policy, new, old, siblings, peers)

    async def _neighbours(
        self,
        own: PolicyManifest,
        key: ClusterKey,
        siblings: Siblings,
        cluster: Cluster,
        labels: Labels | None,
    ) -> Neighbours:
        """A pattern changes what every queue takes, so it shares no count."""
        manifest = cluster.manifest
        inputs = manifest.uid, manifest.generation, own.namespace, labels and tuple(labels.items())
        if own.is_pattern or inputs not in self._counts:
            policies = self._cache.policies.under(key)
            exact = Neighbours.of(own.namespace, [*(other for other in policies if other.id != own.id), own])
            if own.is_pattern or exact.uncounted <= _COUNTED_EACH_TIME:
                return exact
            stored = Neighbours.of(own.namespace, policies)
            self._counts.start(inputs, lambda: stored.counted(siblings.queue_context(cluster), labels))
        return await self._counts.get(inputs)

    async def _review_user(self, new: UserManifest, old: UserManifest | None, key: ClusterKey) -> Judgement:
        platform, users = self._platforms.of(self._cache.clusters.get(*key)), self._cache.users
        siblings, labels = self._siblings(key, platform, self._of_users), None
        if siblings.cluster and new.is_tenant:
            labels = (await self._labels([new.namespace]))[new.namespace]
        neighbours = users.in_namespace_of(new) if new.is_tenant else ()
        peers = UserSiblings(users.related_to(new, *filter(None, [old])), neighbours, labels)
        cluster = siblings.readable_cluster()
        is_cached = cluster is None or siblings.cached_setting(cluster) is not None
        if is_cached and not peers.rivals and len(str((new.spec, old and old.spec))) <= _SHORT_SPEC:
            return judge_user(new, old, siblings, peers)
        return await asyncio.to_thread(judge_user, new, old, siblings, peers)

    async def _withdrawals(
        self, new: Manifest, old: Manifest, key: ClusterKey, siblings: Siblings
    ) -> list[AdmissionWarning]:
        users = self._cache.users.under(key)
        shared = {user.username for user in users if user.is_tenant}
        if not shared:
            return []
        labels = await self._labels({user.namespace for user in users if user.is_tenant})
        concerned = [user for user in users if user.username in shared]
        work = asyncio.to_thread(withdrawals, new, old, siblings, concerned, labels)
        try:
            # To take a grant away may be urgent, so the number of users must not get the edit refused.
            return await asyncio.wait_for(work, _PATIENCE)
        except TimeoutError:
            return advise(
                "BrokerUsers lose what spec.queueAccess no longer gives; `brokerconfig plan` lists that"
            )

    async def _labels(self, namespaces: Collection[str]) -> dict[str, Labels | None]:
        found: dict[str, Labels | None] = dict.fromkeys(namespaces)

        async def read(namespace: str) -> None:
            found[namespace] = await read_labels(self._client, namespace)

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await each(namespaces, read)
        return found

    def _siblings(self, key: ClusterKey, platform: Platform, cache: ReviewCache) -> Siblings:
        cluster, overrides = self._cache.clusters.get(*key), list(self._cache.overrides.under(*key).values())
        return Siblings(datetime.now(UTC), platform.cached_topology(key), cluster, overrides, cache=cache)

    async def _running(self, key: ClusterKey, platform: Platform) -> Siblings:
        """With all that a plan needs."""
        ledger = await self._ledger(key)
        policies, pods = self._cache.policies.under(key), platform.cached_pods(key)
        siblings = self._siblings(key, platform, ReviewCache())
        return replace(siblings, ledger=ledger, policies=policies, pods=pods)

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
    return (
        len(peers.policies) + peers.neighbours.uncounted <= _FEW_PEERS
        and len(str(policy.spec)) <= _SHORT_SPEC
    )
