"""What a cluster that has a BrokerCluster already keeps of it: all that the brokers cannot tell."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import BrokerState
from brokerconfig.api.parsing import InvalidSpecError
from brokerconfig.api.user import UserManifest
from brokerconfig.config import merging
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.engines.importing import CannotImportError, Found, ImportedKey
from brokerconfig.importing.assembling import ImportRequest
from brokerconfig.importing.pools import ImportedPool
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotFound, NotOursError
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_USERS
from brokerconfig.state.ledger import UnreadableLedgerError
from brokerconfig.state.store import load_ledger
from brokerconfig.wording import some_of

_FORBIDDEN = 403


async def declared_cluster(client: KubeClient, request: ImportRequest) -> Cluster | None:
    try:
        body = await client.get(BROKER_CLUSTERS, request.namespace, request.name)
        cluster = read_cluster(Manifest.of(body)) if body else None
    except InvalidSpecError:
        return None
    except KubeError as error:
        if error.status == _FORBIDDEN:
            return None
        raise
    if cluster and cluster.engine is not request.engine:
        raise CannotImportError(f"the BrokerCluster {request.name} has the engine {cluster.engine.name}")
    return cluster


async def require_rest(client: KubeClient, cluster: Cluster) -> None:
    """During a restart, brokers run values that the operator holds for that moment, such as a drain."""
    status = cluster.manifest.status.get("brokers") or ()
    busy = {broker["name"] for broker in status if broker["state"] == BrokerState.RESTARTING}
    # The ledger also knows of a restart that an invalid spec has halted.
    with contextlib.suppress(KubeError, NotOursError, UnreadableLedgerError):
        ledger = (await load_ledger(client, ClusterKey(cluster.manifest.namespace, cluster.name))).ledger
        busy |= {name for name, entry in ledger.brokers.items() if entry.restart}
    if busy:
        raise CannotImportError(
            f"the operator is restarting {some_of(sorted(busy))}, so some brokers may run temporary values; "
            f"wait until `brokerconfig status {cluster.name}` shows that the roll is over"
        )


async def spare_declared_users(client: KubeClient, request: ImportRequest, found: Found) -> ImportRequest:
    """Applied over a BrokerUser that has a password, an import would take that login away."""
    existing = await _existing_users(client, request.namespace) if found.users else []
    cluster = request.namespace, request.name
    owners = {
        user.username: user.id
        for user in existing or ()
        if (user.cluster_namespace, user.cluster_name) == cluster
    }
    for user in found.users:
        entry = ImportedKey(f"user {user.principal}", None, user.place)
        if existing is None:
            found.others.append(
                entry.reject("may have a BrokerUser already; import needs list on brokerusers")
            )
        elif user.principal in owners:
            found.others.append(entry.derive(f"has the BrokerUser {owners[user.principal]} already"))
    found.users = [user for user in found.users if existing is not None and user.principal not in owners]
    taken = [user.name for user in existing or () if user.namespace == request.namespace]
    return replace(request, taken_users=taken)


async def _existing_users(client: KubeClient, namespace: str | None) -> list[UserManifest] | None:
    """Those of every namespace, or else of this one. None if that is forbidden too."""
    for scope in (None, namespace):
        try:
            return [UserManifest.of(body) for body in await client.list(BROKER_USERS, scope)]
        except NotFound:
            return []
        except KubeError as error:
            if error.status != _FORBIDDEN:
                raise
    return None


def with_its_spec(request: ImportRequest, cluster: Cluster) -> ImportRequest:
    spec = cluster.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return replace(
        request,
        version=request.version or cluster.spec.version,
        allow_unknown=[*cluster.spec.allow_unknown_keys, *request.allow_unknown],
        admin=request.admin or spec.get("admin", {}),
        other_fields={key: value for key, value in spec.items() if key not in ("pools", "config")},
    )


def keep_pools(pools: Sequence[ImportedPool], cluster: Cluster) -> None:
    """Another Secret, even with the same value, would restart the brokers."""
    declared = {pool.stateful_set: pool for pool in cluster.spec.pools}
    layers = merging.by_precedence(cluster.layers)
    for pool in (pool for pool in pools if pool.stateful_set in declared):
        own = declared[pool.stateful_set]
        pool.name = own.name
        pool.other_fields = own.model_dump(
            mode="json", by_alias=True, exclude_defaults=True, include={"admin", "template_hash"}
        )
        for member in pool.members:
            reaching = (layer for layer in layers if layer.reaches(replace(member.node, pool=own.name)))
            member.secrets = {key: secret for layer in reaching for key, secret in layer.secrets.items()}
    if missing := sorted(declared.keys() - {pool.stateful_set for pool in pools}):
        raise CannotImportError(f"{cluster.name} has more pools; add --statefulset {missing[0]}")
