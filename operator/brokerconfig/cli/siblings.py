"""Where a BrokerCluster, and the overrides and policies that belong to it, stand by their statuses."""

from http import HTTPStatus

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.status import Reason
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import BROKER_OVERRIDES, QUEUE_POLICIES, Json, Resource

_UNSEEN = {"reason": "NotObserved", "message": "the operator has not seen this generation yet"}


def summary_of(manifest: Manifest) -> Json:
    observed = is_observed(manifest)
    ready = (observed and manifest.condition("Ready")) or _UNSEEN
    return {
        "ready": ready.get("status") == "True",
        "stalled": observed and manifest.is_true("Stalled"),
        "reason": ready["reason"],
        "message": ready["message"],
        "discard": manifest.status.get("discard") if observed else None,
    }


async def siblings_of(connection: KubeConnection, cluster: Manifest) -> Json:
    """The overrides and policies that are not applied, and what RBAC hides.

    Held discards come first, and then other stalls.
    """
    namespace, name = connection.namespace, cluster.name
    unread: list[str] = []

    async def listed(resource: Resource, within: str | None) -> list[Json] | None:
        try:
            return await connection.client.list(resource, within)
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            unread.append(f"{resource.plural} in {within or 'other namespaces'}")
            return None

    overrides = await listed(BROKER_OVERRIDES, namespace)
    policies = await listed(QUEUE_POLICIES, None) if cluster.spec.get("queueAccess") else None
    if policies is None:
        policies = await listed(QUEUE_POLICIES, namespace)

    found = []
    for body in (*(overrides or ()), *(policies or ())):
        manifest = PolicyManifest.of(body)
        if (manifest.cluster_namespace, manifest.cluster_name) == (namespace, name):
            place = {"object": f"{body['kind']}/{manifest.name}", "namespace": manifest.namespace}
            found.append(place | summary_of(manifest))
    waiting = [sibling for sibling in found if sibling["reason"] not in ("Applied", Reason.EXPIRED)]
    return {
        "notApplied": sorted(waiting, key=lambda sibling: (not sibling["discard"], not sibling["stalled"])),
        "expired": [sibling["object"] for sibling in found if sibling["reason"] == Reason.EXPIRED],
        "unread": unread,
    }


def approve_command(sibling: Json) -> str:
    return f"brokerconfig approve --discard {sibling['object'].lower()} -n {sibling['namespace']}"
