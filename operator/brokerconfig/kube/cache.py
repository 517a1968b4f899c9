"""Our own kinds as the watches have shown them, cut down to what planning needs and indexed by cluster."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.user import UserManifest
from brokerconfig.kube import resources
from brokerconfig.kube.policy_index import PolicyIndex
from brokerconfig.kube.resources import Json, Resource
from brokerconfig.kube.tenant_index import TenantIndex, cluster_of, unlist
from brokerconfig.kube.user_index import UserIndex

T = TypeVar("T")

WATCHED: Mapping[Resource, str | None] = {
    resources.BROKER_CLUSTERS: None,
    resources.BROKER_OVERRIDES: None,
    resources.QUEUE_POLICIES: None,
    resources.BROKER_USERS: None,
}
MANIFEST_TYPES: Mapping[Resource, type[Manifest]] = {
    **dict.fromkeys(WATCHED, Manifest),
    resources.QUEUE_POLICIES: PolicyManifest,
    resources.BROKER_USERS: UserManifest,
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
        self.users = UserIndex()
        self._of_tenants: Mapping[Resource, TenantIndex[Any]] = {
            resources.QUEUE_POLICIES: self.policies,
            resources.BROKER_USERS: self.users,
        }
        self._manifests = {
            resources.BROKER_CLUSTERS: self.clusters,
            resources.BROKER_OVERRIDES: self.overrides,
        }

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> list[ClusterKey]:
        """Takes a watch event, and returns the clusters that it affects."""
        manifest = MANIFEST_TYPES[resource].of(body) if body else None
        if resource in self._of_tenants:
            return _observe_tenant(self._of_tenants[resource], f"{namespace}/{name}", manifest)
        clusters = self._manifests[resource].update(namespace, name, manifest)
        return [ClusterKey(namespace, cluster) for cluster in clusters if cluster]

    def expect_status(self, resource: Resource, manifest: Manifest, status: Json) -> None:
        """Call before writing a status, so that the watch event for that write triggers no pass."""
        if tenants := self._of_tenants.get(resource):
            if (cached := tenants.get(manifest.id)) and cached.uid == manifest.uid:
                tenants.put_status(manifest.id, status)
            return
        index = self._manifests[resource]
        if (cached := index.get(manifest.namespace, manifest.name)) and cached.uid == manifest.uid:
            index.update(manifest.namespace, manifest.name, replace(cached, status=status))


def _observe_tenant(index: TenantIndex[Any], id: str, manifest: Manifest | None) -> list[ClusterKey]:
    before = index.get(id)
    if manifest == before:
        return []
    if manifest:
        index.put(manifest)
    else:
        index.remove(id)
    clusters = (ClusterKey(*cluster_of(version)) for version in (before, manifest) if version)
    return list(dict.fromkeys(clusters))


def _cluster_name(manifest: Manifest) -> str:
    return manifest.cluster_name or manifest.name
