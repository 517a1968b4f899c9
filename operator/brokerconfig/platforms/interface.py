"""All that the operator asks of the place where brokers run. Every call may raise KubeError."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Problem
from brokerconfig.api.secrets import Secrets
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.grants import Grants
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.targets import AllowedHosts
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import Json, Resource
from brokerconfig.platforms.topology import Pod, Topology
from brokerconfig.state.ledger import Ledger


class Workloads(Protocol):
    """One cluster's workloads during one pass.

    Only `members` is needed. A platform that delivers no files, or restarts nothing, keeps the defaults.
    """

    allowed_hosts: AllowedHosts | None = None
    """Set if the brokers' addresses come from a spec or from the brokers, and not from Kubernetes."""

    async def members(
        self, cluster: Cluster, ledger: Ledger, secrets: Secrets, admin: Admin
    ) -> tuple[Topology, Mapping[str, Pod]]: ...

    async def forbidden(self, silent: Iterable[Pod]) -> Sequence[Problem]:
        """A problem for each of these brokers that the operator may not dial."""
        return ()

    async def read_files(self, cluster: Cluster) -> Mapping[str, str]:
        """The files that the brokers would start on, by name. Raises NotOursError."""
        return {}

    async def read_secrets(self, cluster: Cluster) -> Mapping[str, bytes]:
        """The secret values that those files refer to, by entry name. Raises NotOursError."""
        return {}

    async def deliver(self, pool: str, files: Mapping[str, str], secrets: Mapping[str, bytes]) -> None:
        """Writes what differs from what was read. Raises Conflict if that has changed meanwhile."""
        return

    async def annotate(self, pod: Pod, annotation: str, value: str, as_read: bool = False) -> None:
        """With `as_read`, raises Conflict if the pod has changed since it was read."""
        return

    async def evict(self, pod: Pod) -> "Eviction":
        """Evicts the pod only if it is still as it was read."""
        return Eviction()

    async def read_log(self, pod: Pod, previous: bool, lines: int) -> str:
        return ""

    async def read_recent_log(self, pod: Pod, seconds: int) -> str:
        return ""


@dataclass(frozen=True, slots=True)
class Eviction:
    """Neither accepted nor refused if the pod has changed. The next pass then judges it again."""

    accepted: bool = False
    refusal: Problem | None = None
    by_budget: bool = False
    """A PodDisruptionBudget refused."""


class Platform(Protocol):
    watched: ClassVar[Mapping[Resource, str | None]]
    """The kinds to watch, each with its label selector."""

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> list[ClusterKey]:
        """Takes a watch event, and returns the clusters that it affects."""

    def cached_topology(self, key: ClusterKey) -> Topology: ...

    def cached_pods(self, key: ClusterKey) -> Mapping[str, Pod]: ...

    def for_pass(self, client: KubeClient, key: ClusterKey, uncached: bool) -> Workloads: ...

    def warnings(self, manifest: Manifest) -> Iterable[Finding]:
        """What this operator's own settings will not allow of a valid BrokerCluster."""
        return ()


@dataclass(frozen=True, slots=True)
class Platforms:
    of_pools: Platform
    external: Platform
    grants: Callable[[str], Grants] = Grants
    """What the logins of a namespace's clusters may use, on either platform."""

    def of(self, cluster: Manifest | None) -> Platform:
        return self.external if cluster and cluster.spec.get("external") else self.of_pools
