"""Keeps a cluster's PolicySet in step with the cache and with the labels of namespaces."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.namespaces import read_labels
from brokerconfig.kube.policy_index import cluster_of
from brokerconfig.resources.controller.scheduler import BATCH_SIZE
from brokerconfig.resources.controller.sharing import each, in_turns
from brokerconfig.resources.queues.access import Labels, access_of, needs_labels
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.statuses import is_observed

_BURST = 5
_LULL = 0.03
_MOST_LULLS = 15


@dataclass(slots=True)
class PolicyChanges:
    queues: list[str] = field(default_factory=list)
    """The queues whose own policies have changed."""
    routine: list[str] = field(default_factory=list)
    """The queues whose policies are new to this process, but already have a status."""
    patterns: bool = False


class PolicyLoader:
    def __init__(self, client: KubeClient, cache: Cache, key: ClusterKey) -> None:
        self._client = client
        self._cache = cache
        self._key = key
        self._labels: dict[str, Labels | None] = {}
        self._touched = dict.fromkeys(cache.policies.ids_under(key))
        self.policy_set = PolicySet()

    @property
    def is_behind(self) -> bool:
        return bool(self._touched)

    async def await_burst(self) -> None:
        """Waits for a batch to fill during a burst of edits.

        A batch costs a ledger write and a dozen calls.
        """
        for _ in range(_MOST_LULLS):
            waiting = len(self._touched)
            if not _BURST <= waiting < BATCH_SIZE:
                return
            await asyncio.sleep(_LULL)
            if len(self._touched) == waiting:
                return

    def touch(self, ids: Collection[str]) -> None:
        self._touched.update(dict.fromkeys(ids))

    async def catch_up(self, context: QueueContext, all_labels: bool) -> PolicyChanges:
        touched = dict.fromkeys(self._touched)
        guests = {
            manifest.namespace
            for id in touched
            if (manifest := self._get(id)) and needs_labels(manifest, context.grants)
        }
        if all_labels and self._labels:
            present = {id.partition("/")[0] for id in self._cache.policies.ids_under(self._key)}
            self._labels = {name: labels for name, labels in self._labels.items() if name in present}
            guests.update(self._labels)
        if relabelled := await self._read_labels(guests):
            ids = self._cache.policies.ids_under(self._key)
            touched |= dict.fromkeys(id for id in ids if id.partition("/")[0] in relabelled)
        changes = PolicyChanges()
        async for id in in_turns(touched):
            self._touched.pop(id, None)
            self._load(id, context, changes)
        return changes

    def _load(self, id: str, context: QueueContext, changes: PolicyChanges) -> None:
        manifest, before, policy = self._get(id), self.policy_set.get(id), None
        if manifest and not (manifest.is_pattern and manifest.deleting):
            labels = self._labels.get(manifest.namespace)
            policy = read_policy(manifest, context, access_of(manifest, context.grants, labels), labels)
        self.policy_set.put(id, policy)
        changes.patterns |= policy != before and any(
            version and version.is_pattern for version in (before, policy)
        )
        if before or (manifest and not is_observed(manifest)):
            changes.queues += (
                version.subject for version in (before, policy) if version and not version.is_pattern
            )
        elif policy and not policy.is_pattern:
            changes.routine.append(policy.subject)

    def _get(self, id: str) -> PolicyManifest | None:
        manifest = self._cache.policies.get(id)
        return manifest if manifest and cluster_of(manifest) == self._key else None

    async def _read_labels(self, namespaces: Collection[str]) -> set[str]:
        """Returns the namespaces whose labels have changed."""
        changed = set()

        async def read(namespace: str) -> None:
            labels = await read_labels(self._client, namespace)
            if labels is not None and labels != self._labels.get(namespace):
                changed.add(namespace)
            if labels is not None or namespace not in self._labels:
                self._labels[namespace] = labels

        await each(namespaces, read)
        return changed
