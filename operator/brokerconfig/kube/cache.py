"""Our own kinds as the watches have shown them, cut down to what planning needs and indexed by cluster."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.kube import resources
from brokerconfig.kube.policy_index import PolicyIndex, cluster_of, unlist
from brokerconfig.kube.resources import Json, Resource

T = TypeVar("T")

WATCHED: Mapping[Resource, str | None] = {
    resources.BROKER_CLUSTERS: None,
    resources.BROKER_OVERRIDES: None,
    resources.QUEUE_POLICIES: None,
}


class ClusterKey(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Index(Generic[T]):
    """The objects of one kind, each under the name of the parent that it belongs to."""

    def __init__(self, parent_of: Callable[[T], str]) -> None:
        self._parent_of = parent_of
        self._items: dict[tuple[str, str], T] = {}
        self._children: dict[tuple[str, str], dict[str, T]] = {}

    def under(self, namespace: str, parent: str) -> dict[str, T]:
        return dict(self._children.get((namespace, parent), {}))

    def get(self, namespace: str, name: str) -> T | None:
        return self._items.get((namespace, name))

    def update(self, namespace: str, name: str, item: T | None) -> list[str]:
        """None removes the object. Returns the affected parents, if anything has changed."""
        if before := self._items.pop((namespace, name), None):
            unlist(self._children, (namespace, self._parent_of(before)), name)
        if item:
            self._items[namespace, name] = item
            self._children.setdefault((namespace, self._parent_of(item)), {})[name] = item
        versions = () if item == before else filter(None, (before, item))
        return list(dict.fromkeys(map(self._parent_of, versions)))


class Cache:
    def __init__(self) -> None:
        self.clusters = Index(_cluster_name)
        self.overrides = Index(_cluster_name)
        self.policies = PolicyIndex()
        self._manifests = {
            resources.BROKER_CLUSTERS: self.clusters,
            resources.BROKER_OVERRIDES: self.overrides,
        }

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> list[ClusterKey]:
        """Takes a watch event, and returns the clusters that it affects."""
        if resource == resources.QUEUE_POLICIES:
            return self._observe_policy(f"{namespace}/{name}", PolicyManifest.of(body) if body else None)
        manifest = Manifest.of(body) if body else None
        clusters = self._manifests[resource].update(namespace, name, manifest)
        return [ClusterKey(namespace, cluster) for cluster in clusters if cluster]

    def expect_status(self, resource: Resource, manifest: Manifest, status: Json) -> None:
        """Call before writing a status, so that the watch event for that write triggers no pass."""
        if isinstance(manifest, PolicyManifest):
            if (policy := self.policies.get(manifest.id)) and policy.uid == manifest.uid:
                self.policies.put(replace(policy, status=status))
            return
        index = self._manifests[resource]
        if (cached := index.get(manifest.namespace, manifest.name)) and cached.uid == manifest.uid:
            index.update(manifest.namespace, manifest.name, replace(cached, status=status))

    def _observe_policy(self, id: str, policy: PolicyManifest | None) -> list[ClusterKey]:
        before = self.policies.get(id)
        if policy == before:
            return []
        if policy:
            self.policies.put(policy)
        else:
            self.policies.remove(id)
        clusters = (ClusterKey(*cluster_of(version)) for version in (before, policy) if version)
        return list(dict.fromkeys(clusters))


def _cluster_name(manifest: Manifest) -> str:
    return manifest.cluster_name or manifest.name
