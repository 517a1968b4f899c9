"""Where a BrokerCluster, and the overrides, policies and users that belong to it, stand by their statuses."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.api.status import Reason
from brokerconfig.catalog.flattening import flatten
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotFound
from brokerconfig.kube.resources import BROKER_OVERRIDES, BROKER_USERS, QUEUE_POLICIES, Json, Resource

NOT_OBSERVED = "NotObserved"
_UNSEEN = {"reason": NOT_OBSERVED, "message": "the operator has not seen this generation yet"}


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
    reader = SiblingReader(connection.client)
    by_cluster = await reader.by_cluster(connection.namespace, bool(cluster.spec.get("queueAccess")))
    return summarized(by_cluster.get((connection.namespace, cluster.name), ()), reader.unread)


class SiblingReader:
    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self.unread: list[str] = []
        """What RBAC hides."""

    async def by_cluster(self, namespace: str | None, has_tenants: bool) -> dict[tuple[str, str], list[Json]]:
        """All that may refer to a cluster in this namespace, or with None in any."""
        bodies = await self._list(BROKER_OVERRIDES, namespace) or []
        for resource in (QUEUE_POLICIES, BROKER_USERS):
            # With no grant, an object elsewhere can only be NotPermitted, so its absence needs no note.
            found = await self._list(resource, None, is_needed=has_tenants or not namespace)
            bodies += (await self._list(resource, namespace) if found is None and namespace else found) or []
        by_cluster: dict[tuple[str, str], list[Json]] = {}
        for body in bodies:
            manifest = Manifest.of(body)
            by_cluster.setdefault((manifest.cluster_namespace, manifest.cluster_name), []).append(body)
        return by_cluster

    async def _list(
        self, resource: Resource, within: str | None, is_needed: bool = True
    ) -> list[Json] | None:
        try:
            return await self._client.list(resource, within)
        except NotFound:
            return []  # the operator is older than this kind
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            self.unread += [f"{resource.plural} in {within or 'other namespaces'}"] if is_needed else []
            return None


def summarized(bodies: Iterable[Json], unread: Sequence[str]) -> Json:
    """The objects that are not applied, the overrides in force, and every BrokerUser.

    Held discards come first, and then other stalls.
    """
    found, users, overrides = [], [], []
    for body in bodies:
        manifest = Manifest.of(body)
        place = {"object": f"{body['kind']}/{manifest.name}", "namespace": manifest.namespace}
        found.append(place | summary_of(manifest))
        if body["kind"] == BROKER_USERS.kind:
            users.append(found[-1] | _of_user(manifest))
        elif body["kind"] == BROKER_OVERRIDES.kind and found[-1]["reason"] != Reason.EXPIRED:
            overrides.append(found[-1] | _of_override(manifest))
    waiting = [sibling for sibling in found if sibling["reason"] not in ("Applied", Reason.EXPIRED)]
    return {
        "notApplied": sorted(waiting, key=lambda sibling: (not sibling["discard"], not sibling["stalled"])),
        "overrides": sorted(overrides, key=lambda each: (not each["expiresAt"], each["expiresAt"])),
        "expired": [sibling["object"] for sibling in found if sibling["reason"] == Reason.EXPIRED],
        "users": sorted(users, key=lambda user: (not user["lockOut"], user["reason"] == "Applied")),
        "unread": list(unread),
    }


def _of_override(override: Manifest) -> Json:
    """It has no values, since one of a key that no catalog knows may be a secret."""
    written = flatten(override.spec.get("config") or {}, "").entries
    reported = override.status.get("expiresAt") if is_observed(override) else None
    ends = reported or override.spec.get("expiresAt")
    return {
        "target": override.spec.get("target") or {},
        "keys": sorted(key for key, _ in written),
        "expiresAt": ends and f"{datetime.fromisoformat(ends).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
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
