"""Keeps a kind's claims in step with the cache, the cluster's grants and the labels of namespaces."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from brokerconfig.api.conditions import is_observed
from brokerconfig.config.clusters import Cluster
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.namespaces import read_labels
from brokerconfig.resources.controller.scheduler import BATCH_SIZE
from brokerconfig.resources.controller.sharing import each, in_turns
from brokerconfig.resources.kind import AnyKind

_BURST = 5
_LULL = 0.03
_MOST_LULLS = 15


@dataclass(slots=True)
class ClaimChanges:
    edited: list[str] = field(default_factory=list)
    """The resources whose claims have changed."""
    routine: list[str] = field(default_factory=list)
    """The resources whose objects are new to this process, but already have a status."""
    patterns: bool = False


class ClaimLoader:
    def __init__(self, client: KubeClient, kind: AnyKind) -> None:
        self._client = client
        self._kind = kind
        self._labels: dict[str, Mapping[str, str] | None] = {}
        self._touched = dict.fromkeys(kind.ids())

    @property
    def is_behind(self) -> bool:
        return bool(self._touched)

    async def await_burst(self) -> None:
        """Waits for a batch to fill during a burst of edits: each costs a ledger write and a dozen calls."""
        for _ in range(_MOST_LULLS):
            waiting = len(self._touched)
            if not _BURST <= waiting < BATCH_SIZE:
                return
            await asyncio.sleep(_LULL)
            if len(self._touched) == waiting:
                return

    def touch(self, ids: Collection[str]) -> None:
        self._touched.update(dict.fromkeys(ids))

    async def catch_up(self, cluster: Cluster, all_labels: bool) -> ClaimChanges:
        touched, tenants = dict.fromkeys(self._touched), set()
        if cluster.spec.queue_access:
            tenants = {manifest.namespace for manifest in map(self._kind.manifest, touched) if manifest}
            tenants.discard(cluster.manifest.namespace)
        if all_labels and self._labels:
            present = {id.partition("/")[0] for id in self._kind.ids()}
            self._labels = {name: labels for name, labels in self._labels.items() if name in present}
            tenants.update(self._labels)
        if relabelled := await self._read_labels(tenants):
            touched |= dict.fromkeys(id for id in self._kind.ids() if id.partition("/")[0] in relabelled)
        changes = ClaimChanges()
        async for id in in_turns(touched):
            self._touched.pop(id, None)
            self._load(id, changes)
        return changes

    def _load(self, id: str, changes: ClaimChanges) -> None:
        manifest, before = self._kind.manifest(id), self._kind.claims.get(id)
        claim = self._kind.parse(manifest, self._labels.get(manifest.namespace)) if manifest else None
        self._kind.claims.put(id, claim)
        versions = [version for version in (before, claim) if version]
        changes.patterns |= claim != before and any(version.is_pattern for version in versions)
        is_edit = before or (manifest and not is_observed(manifest))
        names = changes.edited if is_edit else changes.routine
        names.extend(name for version in versions for name in version.names)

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
