"""A cluster's nodes, as the StatefulSets that have opted in ask for them."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from brokerconfig.api import names
from brokerconfig.api.cluster import Pool
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.validation import check_ids
from brokerconfig.engines.nodes import Node
from brokerconfig.platforms.statefulset.pods import Body, find_image, find_mount
from brokerconfig.platforms.topology import FieldChange, NewTemplate, Pod, PodTemplate
from brokerconfig.state.ledger import Ledger

ASSUMED_PODS = 3


@dataclass(frozen=True, slots=True)
class StatefulSet:
    name: str
    cluster: str
    """The BrokerCluster that the StatefulSet's label opts in to."""
    service: str
    ordinals: range
    selector: str = ""
    mounted: str | None = None
    """The ConfigMap that its template has at our mount point."""
    template: str = ""
    """The revision of its pod template."""
    template_hash: str = ""
    rolls_itself: bool = False
    settled: bool = True
    """Whether `template` is for its present spec."""
    containers: str = ""
    partition: int = 0
    """How many of its first pods a rolling update spares."""
    edited: tuple[FieldChange, ...] = ()
    image: str = ""

    @classmethod
    def of(cls, body: Body) -> "StatefulSet":
        metadata, spec, status = body["metadata"], body["spec"], body.get("status") or {}
        first = (spec.get("ordinals") or {}).get("start", 0)
        labels = (spec.get("selector") or {}).get("matchLabels") or {}
        strategy = spec.get("updateStrategy") or {}
        return cls(
            name=metadata["name"],
            cluster=(metadata.get("labels") or {}).get(names.CLUSTER_LABEL, ""),
            service=spec.get("serviceName", ""),
            ordinals=range(first, first + spec.get("replicas", 1)),
            selector=",".join(f"{key}={value}" for key, value in labels.items()),
            mounted=find_mount(spec["template"]["spec"])[1],
            template=status.get("updateRevision", ""),
            template_hash=(metadata.get("annotations") or {}).get(names.TEMPLATE_HASH_ANNOTATION, ""),
            rolls_itself=strategy.get("type") != "OnDelete",
            settled=status.get("observedGeneration") == metadata.get("generation"),
            containers=_digest_of_containers(spec["template"]["spec"]),
            partition=(strategy.get("rollingUpdate") or {}).get("partition") or 0,
            image=find_image(spec["template"]["spec"]),
        )

    @classmethod
    def assumed(cls, cluster: Cluster, pool: Pool, pods: int) -> "StatefulSet":
        """The StatefulSet that the pool's spec was written for."""
        name, mounted = pool.stateful_set, names.config_map_name(cluster.name, pool.name)
        return cls(name, cluster.name, name, range(pods), "", mounted, "", pool.template_hash)


class StatefulSets(dict[str, StatefulSet]):
    """A `Topology`, by the name of each StatefulSet."""

    workload_kind: ClassVar[str] = "StatefulSet"
    cluster_id = ""

    def nodes(self, cluster: Cluster) -> list[Node]:
        namespace = cluster.manifest.namespace
        return [
            cluster.node(pool, ordinal, name, f"{name}.{found.service}.{namespace}.svc")
            for pool in cluster.spec.pools
            if (found := self.get(pool.stateful_set))
            for ordinal in found.ordinals
            for name in [f"{found.name}-{ordinal}"]
        ]

    def id_of(self, cluster: Cluster, name: str) -> int | None:
        found = re.fullmatch(r"(.+)-(0|[1-9][0-9]{0,8})", name)
        pools = (pool for pool in cluster.spec.pools if found and pool.stateful_set == found[1])
        return next((pool.first_id + int(name.rpartition("-")[2]) for pool in pools), None)

    def template(self, cluster: Cluster, pool: str) -> PodTemplate:
        found = self[cluster.pool(pool).stateful_set]
        return PodTemplate(
            found.name,
            found.template,
            found.containers,
            found.mounted,
            found.rolls_itself,
            found.edited,
            found.image,
        )

    def is_complete(self, cluster: Cluster) -> bool:
        return all((found := self.get(pool.stateful_set)) and found.service for pool in cluster.spec.pools)

    def awaited(self, cluster: Cluster) -> list[Problem]:
        return [
            Problem(Reason.WAITING_FOR_STATEFUL_SET, f"StatefulSet {pool.stateful_set} {why}")
            for pool in cluster.spec.pools
            if (why := _why_awaited(cluster, pool, self.get(pool.stateful_set)))
        ]

    def without_new_nodes(self, ledger: Ledger) -> "StatefulSets":
        known = StatefulSets()
        for name, found in self.items():
            ordinals = [ordinal for ordinal in found.ordinals if f"{name}-{ordinal}" in ledger.brokers]
            known[name] = replace(found, ordinals=_span(ordinals))
        return known

    def expected(self, cluster: Cluster, ledger: Ledger) -> "StatefulSets":
        for pods in range(ASSUMED_PODS, 0, -1):
            expected = StatefulSets(
                (pool.stateful_set, self._with_pods(cluster, pool, ledger, pods))
                for pool in cluster.spec.pools
            )
            if not any(check_ids(cluster, expected.nodes(cluster))):
                break
        return expected

    def with_new_template(self, change: NewTemplate) -> "StatefulSets":
        edited = replace(self[change.workload], template=change.revision, edited=change.edited)
        return StatefulSets(self | {change.workload: edited})

    def replaced_by_platform(self, cluster: Cluster, pods: Mapping[str, Pod]) -> list[Node]:
        nodes = {node.name: node for node in self.nodes(cluster)}
        return [
            nodes[pod.name]
            for pool in cluster.spec.pools
            if (found := self.get(pool.stateful_set)) and found.rolls_itself
            for ordinal in reversed(found.ordinals[found.partition :])
            if (pod := pods.get(f"{found.name}-{ordinal}")) and pod.template != found.template
        ]

    def nodes_of_empty_pools(self, cluster: Cluster, ledger: Ledger) -> list[Node]:
        present = {node.pool for node in self.expected(cluster, ledger).nodes(cluster)}
        empty = (self[pool.stateful_set] for pool in cluster.spec.pools if pool.name not in present)
        return StatefulSets(
            (found.name, replace(found, ordinals=_span([found.ordinals.start]))) for found in empty
        ).nodes(cluster)

    def is_pinned(self, cluster: Cluster, node: Node) -> bool:
        pool = cluster.pool(node.pool)
        if (found := self.get(pool.stateful_set)) is None:
            return False
        return node.ordinal in found.ordinals and found.template_hash == pool.template_hash != ""

    def _with_pods(self, cluster: Cluster, pool: Pool, ledger: Ledger, assumed: int) -> StatefulSet:
        found = self.get(pool.stateful_set)
        if found is None or not found.service:
            return StatefulSet.assumed(cluster, pool, ASSUMED_PODS)
        if found.ordinals:
            return found
        if not ledger.booted:
            return replace(found, ordinals=range(found.ordinals.start, found.ordinals.start + assumed))
        # A stopped pool comes back as it was.
        had = [entry.node.ordinal for entry in ledger.brokers.values() if entry.node.pool == pool.name]
        return replace(found, ordinals=_span(had)) if had else found


def _why_awaited(cluster: Cluster, pool: Pool, found: StatefulSet | None) -> str:
    if found is None:
        return f"does not exist, or lacks the label {names.CLUSTER_LABEL}={cluster.name}"
    if not found.service:
        return "has no serviceName, so its pods have no stable address; give it a headless Service"
    if pool.template_hash not in ("", found.template_hash):
        return (
            f"is not yet the one with the template hash {pool.template_hash}; "
            "if its update was refused, correct the chart's values and upgrade again"
        )
    return "" if found.settled else "has an update that Kubernetes has not acted on yet"


def _span(ordinals: Collection[int]) -> range:
    return range(min(ordinals), max(ordinals) + 1) if ordinals else range(0)


def _digest_of_containers(pod_spec: Body) -> str:
    containers = [pod_spec.get("initContainers"), pod_spec["containers"]]
    return hashlib.sha256(json.dumps(containers, sort_keys=True).encode()).hexdigest()
