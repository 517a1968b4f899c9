"""What a platform tells the command line of the workloads in a set of manifests."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Protocol, Self

from brokerconfig.catalog.findings import Finding
from brokerconfig.config.clusters import Cluster
from brokerconfig.manifests.objects import Identity, Object
from brokerconfig.platforms.topology import Topology


class DeclaredWorkloads(Protocol):
    """One cluster's workloads."""

    @property
    def named(self) -> Collection[Identity]:
        """Those that its pools name, whether or not they are among the manifests."""

    @property
    def assumed(self) -> Collection[Identity]:
        """Those that the files lack, and that may exist all the same."""

    @property
    def topology(self) -> Topology:
        """As the operator would see them once the platform has acted on them."""

    def certain_topology(self) -> Topology:
        """Empty if any is assumed: a guess cannot tell how many replicas fit."""

    def after_edit(self, before: Self, revisions: Mapping[str, Mapping[str, Any]]) -> Topology:
        """`topology`, with the pod templates that differ from `before`. `revisions` has the stored ones."""

    def refused_edits(self, before: Mapping[Identity, Object]) -> Iterator[tuple[Object, Finding]]:
        """What the platform would refuse to change in the workloads that are among `before`."""

    def all_mount_our_file(self) -> bool: ...

    def keeps_volumes(self, workload: Object) -> bool:
        """Whether its brokers' data outlasts its deletion."""

    def assumptions(self) -> list[str]: ...

    def warnings(self, source: Object) -> Iterator[tuple[Object, Finding]]:
        """`source` is the BrokerCluster."""


WorkloadReader = Callable[[Cluster | None, Mapping[Identity, Object], bool], DeclaredWorkloads]
"""Takes a cluster, the manifests, and whether those come only from files."""
