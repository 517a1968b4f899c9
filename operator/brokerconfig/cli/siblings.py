"""Where a BrokerCluster, and the overrides, policies and users that belong to it, stand by their statuses."""

from http import HTTPStatus

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.api.status import Reason
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.kube.errors import KubeError, NotFound
from brokerconfig.kube.resources import BROKER_OVERRIDES, BROKER_USERS, QUEUE_POLICIES, Json, Resource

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
    """The objects that are not applied, every BrokerUser, and what RBAC hides.

    Held discards come first, and then other stalls.
    """
    namespace, name = connection.namespace, cluster.name
    unread: list[str] = []

    async def listed(resource: Resource, within: str | None) -> list[Json] | None:
        try:
            return await connection.client.list(resource, within)
        except NotFound:
            return []  # the operator is older than this kind
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            unread.append(f"{resource.plural} in {within or 'other namespaces'}")
            return None

    bodies = await listed(BROKER_OVERRIDES, namespace) or []
    for resource in (QUEUE_POLICIES, BROKER_USERS):
        everywhere = await listed(resource, None) if cluster.spec.get("queueAccess") else None
        bodies += (await listed(resource, namespace) or []) if everywhere is None else everywhere

    found, users = [], []
    for body in bodies:
        manifest = Manifest.of(body)
        if (manifest.cluster_namespace, manifest.cluster_name) == (namespace, name):
            place = {"object": f"{body['kind']}/{manifest.name}", "namespace": manifest.namespace}
            found.append(place | summary_of(manifest))
            if body["kind"] == BROKER_USERS.kind:
                users.append(found[-1] | _of_user(manifest))
    waiting = [sibling for sibling in found if sibling["reason"] not in ("Applied", Reason.EXPIRED)]
    return {
        "notApplied": sorted(waiting, key=lambda sibling: (not sibling["discard"], not sibling["stalled"])),
        "expired": [sibling["object"] for sibling in found if sibling["reason"] == Reason.EXPIRED],
        "users": sorted(users, key=lambda user: (not user["lockOut"], user["reason"] == "Applied")),
        "unread": unread,
    }


def _of_user(user: Manifest) -> Json:
    texts = ("username", "secretName", "rotatedAt", "previousUsername", "overlapEndsAt")
    return {
        **{field: user.status.get(field) for field in texts},
        **{field: user.status.get(field) or [] for field in ("unmanagedAcls", "groups")},
        "lockOut": user.status.get("lockOut") if is_observed(user) else None,
    }


def approve_command(sibling: Json) -> str:
    return f"brokerconfig approve --discard {sibling['object'].lower()} -n {sibling['namespace']}"
