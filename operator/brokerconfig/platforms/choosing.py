"""The platform of a cluster in a set of manifests: the `WorkloadReader` of the command line."""

from collections.abc import Mapping

from brokerconfig.config.clusters import Cluster
from brokerconfig.manifests.objects import Identity, Object
from brokerconfig.platforms.declared import DeclaredWorkloads
from brokerconfig.platforms.external.declared import DeclaredBrokers
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets


def declared_workloads(
    cluster: Cluster | None, objects: Mapping[Identity, Object], offline: bool
) -> DeclaredWorkloads:
    if cluster and cluster.is_external:
        return DeclaredBrokers(cluster, objects)
    return DeclaredStatefulSets(cluster, objects, offline)
