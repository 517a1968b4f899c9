"""A cluster's StatefulSets as manifests declare them: a `DeclaredWorkloads`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

from brokerconfig.api import names
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.validation import check_ids
from brokerconfig.manifests.objects import STATEFUL_SET, Identity, Object
from brokerconfig.platforms.statefulset.immutable import refused_edits
from brokerconfig.platforms.statefulset.pods import Body
from brokerconfig.platforms.statefulset.templates import template_changes
from brokerconfig.platforms.statefulset.topology import ASSUMED_PODS, StatefulSet, StatefulSets
from brokerconfig.platforms.topology import NEW_TEMPLATE
from brokerconfig.wording import counted

_PODS = {1: "one pod is", 2: "two pods are", 3: "three pods are"}
_UNNAMED_TEMPLATE = "present"


class DeclaredStatefulSets:
    def __init__(self, cluster: Cluster | None, objects: Mapping[Identity, Object], offline: bool) -> None:
        self._cluster, self._objects, self._offline = cluster, objects, offline
        namespace, pools = (cluster.manifest.namespace, cluster.spec.pools) if cluster else ("", ())
        self.named = {Identity(STATEFUL_SET, namespace, pool.stateful_set): pool for pool in pools}
        self.assumed = pods = {identity: 1 for identity in self.named if offline and identity not in objects}
        # Three pods each, or as many as the ids of the other pools leave room for.
        for identity in pods:
            for more in range(2, ASSUMED_PODS + 1):
                if self._ids_clash(pods | {identity: more}):
                    break
                pods[identity] = more
        if pods and self._ids_clash(pods):
            self.assumed = dict.fromkeys(pods, ASSUMED_PODS)
        self.topology = self._with_pods(self.assumed)

    def certain_topology(self) -> StatefulSets:
        return StatefulSets() if self.assumed else self.topology

    def after_edit(self, before: Self, revisions: Mapping[str, Body]) -> StatefulSets:
        result = StatefulSets(self.topology)
        for identity in (identity for identity in self.named if identity.name in result):
            found, earlier = result[identity.name], before.topology.get(identity.name)
            if identity in self.assumed:
                if earlier and earlier.template_hash != found.template_hash:
                    result[found.name] = replace(found, template=NEW_TEMPLATE)
            elif old := before._objects.get(identity):
                template = self._objects[identity].body["spec"]["template"]
                if edited := tuple(template_changes(old.body["spec"]["template"], template)):
                    # Kubernetes takes up an old revision again, so the pods that have it are up to date.
                    known = (
                        name for name, stored in revisions.items() if not template_changes(stored, template)
                    )
                    result[found.name] = replace(found, template=next(known, NEW_TEMPLATE), edited=edited)
        return result

    def refused_edits(self, before: Mapping[Identity, Object]) -> Iterator[tuple[Object, Finding]]:
        for identity in self.named:
            if (old := before.get(identity)) and (new := self._objects.get(identity)) and new is not old:
                yield from ((new, fault) for fault in refused_edits(old.body["spec"], new.body["spec"]))

    def all_mount_our_file(self) -> bool:
        return all(found.mounted for found in self.topology.values())

    def keeps_volumes(self, workload: Object) -> bool:
        spec = workload.body["spec"]
        retention = spec.get("persistentVolumeClaimRetentionPolicy") or {}
        return bool(spec.get("volumeClaimTemplates")) and retention.get("whenDeleted") != "Delete"

    def assumptions(self) -> list[str]:
        return [
            f"StatefulSet {identity.name} is not in the input, so {_PODS[pods]} assumed"
            for identity, pods in self.assumed.items()
        ]

    def warnings(self, source: Object) -> Iterator[tuple[Object, Finding]]:
        assert self._cluster
        cluster = self._cluster.name
        for problem in self.topology.awaited(self._cluster):
            yield source, Finding("spec.pools", problem.message)
        for index, (identity, pool) in enumerate(self.named.items()):
            if (pods := self.assumed.get(identity, ASSUMED_PODS)) < ASSUMED_PODS:
                message = (
                    f"leaves room for only {counted(pods, 'pod')} before another pool's ids; "
                    f"give the StatefulSet {identity.name} too, to have that checked"
                )
                yield source, Finding(f"spec.pools[{index}].firstId", message)
            workload, found = self._objects.get(identity), self.topology.get(identity.name)
            if workload is None or found is None or not workload.file:
                continue
            if found.cluster != cluster:
                message = f"the operator waits until it has the label {names.CLUSTER_LABEL}: {cluster}"
                yield workload, Finding("metadata.labels", message)
            if found.mounted != (config_map := names.config_map_name(cluster, pool.name)):
                message = (
                    f"does not mount the ConfigMap {config_map} at {names.CONFIG_DIRECTORY}, so it gets live "
                    "keys alone"
                )
                yield workload, Finding("spec.template", message)

    def _ids_clash(self, pods: Mapping[Identity, int]) -> bool:
        assert self._cluster
        cluster = self._cluster
        return bool(cluster.faults) or any(check_ids(cluster, self._with_pods(pods).nodes(cluster)))

    def _with_pods(self, assumed: Mapping[Identity, int]) -> StatefulSets:
        result = StatefulSets()
        for identity, pool in self.named.items():
            assert self._cluster
            if identity in assumed:
                found = StatefulSet.assumed(self._cluster, pool, assumed[identity])
            elif identity in self._objects:
                found = StatefulSet.of(self._objects[identity].body)
            else:
                continue
            if self._offline or found.cluster == self._cluster.name:
                template = found.template or _UNNAMED_TEMPLATE
                result[found.name] = replace(found, template=template, settled=True)
        return result
