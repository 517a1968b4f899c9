"""What a platform tells planning: a cluster's nodes, their pods, and what a new pod would start from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, NamedTuple, Protocol

from brokerconfig.api.problems import Problem
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.nodes import Node
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.state.ledger import Ledger

NEW_TEMPLATE = "not stored yet"
"""In a dry run: the revision of an edited pod template."""


@dataclass(frozen=True, slots=True)
class Pod:
    """Where one broker runs. For an external broker, only its address is known."""

    name: str
    owner: str
    """The name of the pod's workload."""
    uid: str
    resource_version: str = field(compare=False)
    created: datetime
    container: str = ""
    mounted: str | None = None
    template: str = ""
    image: str = ""
    file_hash: str = field(default="", compare=False)
    ip: str = ""
    """For an external broker: the host that it advertises."""
    port: int | None = None
    terminating: bool = False
    running: bool = False
    ready: bool = False
    """The broker's port is open. The pod may still be unready: see `held_unready` and `sidecar`."""
    asks_operator: bool = False
    """The pod's readiness probe reads our annotation."""
    readiness: str = field(default="", compare=False)
    """The value of that annotation."""
    held_unready: bool = False
    """The startup probe has passed, and the readiness probe waits for our annotation."""
    unready_since: datetime | None = None
    restarts: int = 0
    restarted_at: datetime | None = None
    """When the container last began to run again after an exit."""
    crashing: bool = False
    """The container has exited at least twice in a row."""
    retrying: bool = False
    """The container runs again, after a run in which it never became ready."""
    blocked: str = ""
    """Why Kubernetes cannot start its container."""
    hopeless: bool = False
    """Waiting will not unblock the container."""
    sidecar: str = ""
    """What is wrong with another container, which keeps the pod unready. It may quote a secret value."""
    sidecar_fails: bool = False
    """Waiting will not make that container ready."""
    last_exit: str = ""
    """How the container last ended. The text may quote a secret value."""


class FieldChange(NamedTuple):
    """One field of a workload, before and after. None is unset."""

    field: str
    old: str | None
    new: str | None
    hidden: bool = False
    """The values may be secret, and are left out."""

    def __str__(self) -> str:
        old, new = ("unset" if value is None else value for value in (self.old, self.new))
        return f"{self.field} changes" if self.hidden else f"{self.field} {old} -> {new}"


@dataclass(frozen=True, slots=True)
class PodTemplate:
    """What the next pod of a pool starts from."""

    workload: str
    revision: str
    containers: str
    """A digest of the containers, which pools in different places can have in common."""
    mounted: str | None
    """The ConfigMap at our mount point."""
    rolls_itself: bool
    """The platform replaces outdated pods, with no safety check."""
    edited: tuple[FieldChange, ...] = ()
    """In a dry run, what the edit changes. In a pass under manual approval, what the outdated pods lack."""
    image: str = ""
    """That of the broker's container."""


@dataclass(frozen=True, slots=True)
class ScaleDown:
    """An edit of a workload that takes pods away."""

    cluster: ClusterKey
    workload: str
    pods: Collection[str]
    before: int
    after: int
    """Both are numbers of replicas."""
    allow_command: str
    """How a person lets it pass unchecked."""
    draining: frozenset[str] = frozenset()
    """The pods that the same apply names in `spec.drain`, if a chart made it."""
    removes_pool: bool = False
    """The edit is of the BrokerCluster. Helm, Argo CD and Flux then delete the workload."""


@dataclass(frozen=True, slots=True)
class NewImage:
    """An edit of a workload that changes its brokers' image."""

    cluster: ClusterKey
    workload: str
    image: str


@dataclass(frozen=True, slots=True)
class NewTemplate:
    """An edit of a workload's pod template."""

    cluster: ClusterKey
    workload: str
    revision: str
    """That of the pods which have this template already, or else NEW_TEMPLATE."""
    edited: tuple[FieldChange, ...]


class Topology(Protocol):
    """One cluster's workloads at one moment. It is asked about a spec, since a pass may plan on two."""

    workload_kind: ClassVar[str]
    """What users call a workload, for messages."""

    @property
    def cluster_id(self) -> str:
        """Empty unless the platform finds its nodes by asking the cluster."""

    def nodes(self, cluster: Cluster) -> list[Node]:
        """The nodes that the workloads ask for, whether they run or not."""

    def id_of(self, cluster: Cluster, name: str) -> int | None:
        """The id that a node of this name has, or would have. None if the cluster can have no such node."""

    def template(self, cluster: Cluster, pool: str) -> PodTemplate: ...

    def is_complete(self, cluster: Cluster) -> bool:
        """Whether every pool has its workload. A first boot waits for that."""

    def awaited(self, cluster: Cluster) -> list[Problem]:
        """The workloads that are missing, or are not yet those that the spec was written for."""

    def without_new_nodes(self, ledger: Ledger) -> "Topology": ...

    def expected(self, cluster: Cluster, ledger: Ledger) -> "Topology":
        """For admission: includes the nodes that the same apply may add to an absent or stopped pool."""

    def with_new_template(self, change: NewTemplate) -> "Topology": ...

    def replaced_by_platform(self, cluster: Cluster, pods: Mapping[str, Pod]) -> list[Node]:
        """The nodes whose outdated pods their workloads replace, in that order."""

    def nodes_of_empty_pools(self, cluster: Cluster, ledger: Ledger) -> list[Node]:
        """The first node of each pool that has never had one, so that the pool's keys are checked too."""

    def is_pinned(self, cluster: Cluster, node: Node) -> bool:
        """Whether the spec names the very workload that has this node."""
