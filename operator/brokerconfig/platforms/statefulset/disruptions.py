"""Reads what an eviction, a Scale or an edit of a StatefulSet takes from which cluster."""

from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import STATEFUL_SETS, Json
from brokerconfig.platforms.statefulset.platform import StatefulSetPlatform
from brokerconfig.platforms.statefulset.revisions import read_template
from brokerconfig.platforms.statefulset.templates import template_changes
from brokerconfig.platforms.statefulset.topology import StatefulSet
from brokerconfig.platforms.topology import NEW_TEMPLATE, NewImage, NewTemplate, ScaleDown


def cluster_of_pod(platform: StatefulSetPlatform, namespace: str, pod: str) -> ClusterKey | None:
    """From the cache alone, since most pods are somebody else's."""
    owner = platform.stateful_sets.get(namespace, pod.rpartition("-")[0])
    return ClusterKey(namespace, owner.cluster) if owner and owner.cluster else None


async def read_scale(
    platform: StatefulSetPlatform, client: KubeClient, namespace: str, name: str, scale: Json
) -> ScaleDown | None:
    # A Scale leaves out a zero.
    return await _scaled(platform, client, namespace, name, (scale.get("spec") or {}).get("replicas", 0))


async def read_removed_pools(
    platform: StatefulSetPlatform, client: KubeClient, key: ClusterKey, old: Json, new: Json
) -> list[ScaleDown]:
    """From a BrokerCluster before and after an edit. A move to `external` keeps the brokers."""
    before, after = ({pool["statefulSet"] for pool in body["spec"].get("pools") or ()} for body in (old, new))
    removed = [] if new["spec"].get("external") else sorted(before - after)
    changes = [await _scaled(platform, client, key.namespace, name, 0) for name in removed]
    return [replace(change, removes_pool=True) for change in changes if change and change.cluster == key]


async def _scaled(
    platform: StatefulSetPlatform, client: KubeClient, namespace: str, name: str, replicas: int
) -> ScaleDown | None:
    """Calls the API server only for a StatefulSet that has opted in."""
    if platform.stateful_sets.get(namespace, name) is None:
        return None
    if (old := await client.get(STATEFUL_SETS, namespace, name)) is None:
        return None
    return read_edit(namespace, old, {**old, "spec": {**old["spec"], "replicas": replicas}})


def read_image(namespace: str, old: Json, new: Json) -> NewImage | None:
    """None unless the edit gives a cluster's brokers another image."""
    before, after = StatefulSet.of(old), StatefulSet.of(new)
    if not after.cluster or after.image == before.image:
        return None
    return NewImage(ClusterKey(namespace, after.cluster), after.name, after.image)


async def read_new_template(
    platform: StatefulSetPlatform, client: KubeClient, namespace: str, old: Json, new: Json
) -> NewTemplate | None:
    """None unless the edit gives a cluster's StatefulSet another pod template."""
    before, template = StatefulSet.of(old), new["spec"]["template"]
    if not before.cluster or not (edited := tuple(template_changes(old["spec"]["template"], template))):
        return None
    change = NewTemplate(ClusterKey(namespace, before.cluster), before.name, NEW_TEMPLATE, edited)
    # An edit may go back to the template that some pods still have.
    running = {pod.template for pod in platform.pods.under(namespace, before.name).values()}
    for revision in sorted(running - {before.template}):
        stored = await read_template(client, namespace, revision)
        if stored and not template_changes(stored, template):
            return replace(change, revision=revision)
    return change


def read_edit(namespace: str, old: Json, new: Json) -> ScaleDown | None:
    """None unless the edit takes pods from a cluster, and nobody has allowed that."""
    before, after = StatefulSet.of(old), StatefulSet.of(new)
    pods = [f"{before.name}-{ordinal}" for ordinal in before.ordinals if ordinal not in after.ordinals]
    annotations, replicas = new["metadata"].get("annotations") or {}, len(after.ordinals)
    is_allowed = annotations.get(names.ALLOW_SCALE_ANNOTATION, "").strip() == str(replicas)
    if not pods or not before.cluster or after.cluster != before.cluster or is_allowed:
        return None
    annotation = f"{names.ALLOW_SCALE_ANNOTATION}={replicas}"
    return ScaleDown(
        cluster=ClusterKey(namespace, before.cluster),
        workload=before.name,
        pods=pods,
        before=len(before.ordinals),
        after=replicas,
        allow_command=f"kubectl -n {namespace} annotate --overwrite statefulset {before.name} {annotation}",
        draining=frozenset(name.strip() for name in annotations.get(names.DRAIN_ANNOTATION, "").split(",")),
    )
