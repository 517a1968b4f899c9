"""Whether the StatefulSets are there, and are the ones that this spec was written for."""

from collections.abc import Iterator, Mapping

from brokerconfig.api import names
from brokerconfig.api.status import Reason
from brokerconfig.planning.clusters import Cluster
from brokerconfig.planning.problems import Problem
from brokerconfig.planning.workloads import StatefulSet


def awaited_stateful_sets(cluster: Cluster, stateful_sets: Mapping[str, StatefulSet]) -> Iterator[Problem]:
    for pool in cluster.spec.pools:
        found = stateful_sets.get(pool.stateful_set)
        if found is None:
            why = f"does not exist, or lacks the label {names.CLUSTER_LABEL}={cluster.name}"
        elif not found.service:
            why = "has no serviceName, so its pods have no stable address; give it a headless Service"
        elif pool.template_hash not in ("", found.template_hash):
            why = f"is not yet the one with the template hash {pool.template_hash}"
        elif not found.settled:
            why = "has an update that Kubernetes has not acted on yet"
        else:
            continue
        yield Problem(Reason.WAITING_FOR_STATEFUL_SET, f"StatefulSet {pool.stateful_set} {why}")


def all_present(cluster: Cluster, stateful_sets: Mapping[str, StatefulSet]) -> bool:
    return all(
        pool.stateful_set in stateful_sets and stateful_sets[pool.stateful_set].service
        for pool in cluster.spec.pools
    )
