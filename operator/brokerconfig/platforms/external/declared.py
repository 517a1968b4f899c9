"""An external cluster as manifests declare it: a `DeclaredWorkloads` with no workload."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

from brokerconfig.catalog.findings import Finding
from brokerconfig.config.clusters import Cluster
from brokerconfig.manifests.objects import CLUSTER, OVERRIDE, Identity, Object
from brokerconfig.platforms.external.topology import ExternalBrokers
from brokerconfig.wording import some_of


class DeclaredBrokers:
    named: tuple[Identity, ...] = ()

    def __init__(self, cluster: Cluster, objects: Mapping[Identity, Object]) -> None:
        namespace = cluster.manifest.namespace
        overrides = (
            obj.body["spec"]
            for identity, obj in objects.items()
            if (identity.kind, identity.namespace) == (OVERRIDE, namespace)
            if obj.body["spec"]["clusterRef"]["name"] == cluster.name
        )
        targeted = (str(name) for spec in overrides for name in spec["target"].get("brokers") or ())
        self.topology = ExternalBrokers.assumed(cluster, targeted)
        is_seen = cluster.manifest.status.get("brokers")
        self.assumed = () if is_seen else (Identity(CLUSTER, namespace, cluster.name),)

    def certain_topology(self) -> ExternalBrokers:
        return ExternalBrokers() if self.assumed else self.topology

    def after_edit(self, before: Self, revisions: Mapping[str, Mapping[str, Any]]) -> ExternalBrokers:
        """No edit adds a broker or removes one, so a guess must be the same on both sides."""
        named = self.topology.members if before.assumed else ()
        return replace(before.topology, members=list(dict.fromkeys([*before.topology.members, *named])))

    def refused_edits(self, before: Mapping[Identity, Object]) -> Iterator[tuple[Object, Finding]]:
        return iter(())

    def all_mount_our_file(self) -> bool:
        return False

    def keeps_volumes(self, workload: Object) -> bool:
        return True

    def assumptions(self) -> list[str]:
        brokers = some_of(node.name for node in self.topology.members)
        return [
            f"the broker ids of {found.name} are not known offline, so {brokers} are assumed"
            for found in self.assumed
        ]

    def warnings(self, source: Object) -> Iterator[tuple[Object, Finding]]:
        return iter(())
