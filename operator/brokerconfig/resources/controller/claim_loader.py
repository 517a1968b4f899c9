"""Keeps a kind's claims in step with the cache, the cluster's grants and the labels of namespaces."""

import asyncio
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.config.clusters import Cluster
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.namespaces import read_labels
from brokerconfig.resources.claims import Claim
from brokerconfig.resources.controller.scheduler import BATCH_SIZE, FEW_EDITS
from brokerconfig.resources.controller.sharing import each, in_turns
from brokerconfig.resources.kind import AnyKind

_BURST = 5
_LULL = 0.03
_MOST_LULLS = 15


@dataclass(slots=True)
class ClaimChanges:
    edited: dict[str, str] = field(default_factory=dict)
    """The resources whose claims have changed, each with the namespace of such a claim."""
    routine: list[str] = field(default_factory=list)
    """The resources whose objects are new to this process, but already have a status."""
    patterns: bool = False


class ClaimLoader:
    def __init__(self, client: KubeClient, kind: AnyKind) -> None:
        self._client = client
        self._kind = kind
        self._labels: dict[str, Mapping[str, str] | None] = {}
        self._touched: dict[str, None] = {}
        self._by_namespace = Counter[str]()
        """How many of those each namespace has."""
        self.touch(kind.ids())

    @property
    def is_behind(self) -> bool:
        return bool(self._touched)

    def is_behind_on(self, name: str) -> bool:
        return any(id in self._touched for id in self._kind.objects_about(name))

    def has_edits_outside(self, namespaces: Collection[str]) -> bool:
        return any(namespace not in namespaces for namespace in self._by_namespace)

    async def await_burst(self) -> None:
        """Waits for a batch to fill during a burst of edits: each costs a ledger write and a dozen calls."""
        for _ in range(_MOST_LULLS):
            waiting = len(self._touched)
            # A namespace that has no part in the burst must not wait for it.
            if not waiting or waiting >= BATCH_SIZE or min(self._by_namespace.values()) < _BURST:
                return
            await asyncio.sleep(_LULL)
            if len(self._touched) == waiting:
                return

    def touch(self, ids: Collection[str]) -> None:
        self._by_namespace.update(namespace_of(id) for id in ids if id not in self._touched)
        self._touched.update(dict.fromkeys(ids))

    async def catch_up(self, cluster: Cluster, all_labels: bool) -> ClaimChanges:
        touched = dict.fromkeys(self._touched)
        tenants = self._tenants(cluster, touched)
        if all_labels and self._labels:
            present = {namespace_of(id) for id in self._kind.ids()}
            self._labels = {name: labels for name, labels in self._labels.items() if name in present}
            tenants.update(self._labels)
        touched |= dict.fromkeys(await self._relabelled(tenants))
        changes = ClaimChanges()
        async for id in in_turns(touched):
            self._load(id, *self._parse(id), changes)
        return changes

    async def catch_up_for_second_batch(
        self, cluster: Cluster, backlogged: Collection[str], under_way: Collection[str]
    ) -> ClaimChanges:
        """Only namespaces with few edits. A claim that may reach a resource `under_way` stays as it is."""
        counts, changes = self._by_namespace, ClaimChanges()
        quiet = {name for name in counts if counts[name] <= FEW_EDITS and name not in backlogged}
        touched = [id for id in self._touched if namespace_of(id) in quiet] if quiet else []
        self.touch(await self._relabelled(self._tenants(cluster, touched)))
        for id in touched:
            manifest, claim = self._parse(id)
            versions = filter(None, (self._kind.claims.get(id), claim))
            if not any(one.is_pattern or any(name in under_way for name in one.names) for one in versions):
                self._load(id, manifest, claim, changes)
        return changes

    def _tenants(self, cluster: Cluster, ids: Collection[str]) -> set[str]:
        manifests = filter(None, map(self._kind.manifest, ids)) if cluster.spec.queue_access else ()
        return {manifest.namespace for manifest in manifests} - {cluster.manifest.namespace}

    def _parse(self, id: str) -> tuple[Manifest | None, Claim | None]:
        if (manifest := self._kind.manifest(id)) is None:
            return None, None
        return manifest, self._kind.parse(manifest, self._labels.get(manifest.namespace))

    def _load(self, id: str, manifest: Manifest | None, claim: Claim | None, changes: ClaimChanges) -> None:
        if id in self._touched:
            del self._touched[id]
            self._by_namespace[namespace_of(id)] -= 1
            if not self._by_namespace[namespace_of(id)]:
                del self._by_namespace[namespace_of(id)]
        before = self._kind.claims.get(id)
        self._kind.claims.put(id, claim)
        versions = [version for version in (before, claim) if version]
        changes.patterns |= claim != before and any(version.is_pattern for version in versions)
        names = (name for version in versions for name in version.names)
        if before or (manifest and not is_observed(manifest)):
            changes.edited.update(dict.fromkeys(names, namespace_of(id)))
        else:
            changes.routine.extend(names)

    async def _relabelled(self, namespaces: Collection[str]) -> list[str]:
        """Reads these namespaces' labels, and returns the objects in those whose labels have changed."""
        changed = set()

        async def read(namespace: str) -> None:
            labels = await read_labels(self._client, namespace)
            if labels is not None and labels != self._labels.get(namespace):
                changed.add(namespace)
            if labels is not None or namespace not in self._labels:
                self._labels[namespace] = labels

        await each(namespaces, read)
        return [id for id in self._kind.ids() if namespace_of(id) in changed] if changed else []


def namespace_of(id: str) -> str:
    return id.partition("/")[0]
