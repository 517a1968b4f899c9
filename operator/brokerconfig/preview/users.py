"""A set of objects' BrokerUsers: what would stall among them, and what an edit does to them."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from brokerconfig.admission.context import Siblings
from brokerconfig.admission.users import findings_of
from brokerconfig.api.user import UserManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.manifests.objects import USER, Identity, Object
from brokerconfig.plans.declared_users import DeclaredUsers
from brokerconfig.plans.groups import forecast_groups
from brokerconfig.plans.model import Change
from brokerconfig.plans.users import Forecast, forecast_users, touched_names
from brokerconfig.preview.object_sets import ClusterObjects, cluster_of
from brokerconfig.resources.users.ledger import UserEntry
from brokerconfig.state.ledger import Ledger


def declared_users(objects: ClusterObjects, ledger: Ledger, now: datetime) -> DeclaredUsers:
    assert objects.cluster
    siblings = Siblings(now, objects.workloads.topology, objects.manifest, objects.overrides, ledger)
    strangers = [
        UserManifest.of(obj.body)
        for obj in objects.object_set.values()
        if obj.kind == USER and cluster_of(obj) != objects.identity
    ]
    return DeclaredUsers.of(
        siblings.user_setting(objects.cluster), objects.users, objects.labels_of, strangers
    )


def user_stalls(objects: ClusterObjects, ledger: Ledger, now: datetime) -> Iterator[tuple[Object, Finding]]:
    if not objects.users:
        return
    after = declared_users(objects, ledger, now)
    # Only a status shows who has a name already.
    holders = {id: manifest for id, manifest in after.manifests.items() if manifest.status.get("username")}
    before = DeclaredUsers.of(after.setting, holders.values(), objects.labels_of)
    yield from stalls_in(objects, forecast_users(before, after, after.users.names, now))
    yield from stalls_in(objects, forecast_groups(before, after, now))


def stalls_in(objects: ClusterObjects, forecast: Forecast) -> Iterator[tuple[Object, Finding]]:
    for user, problem in forecast.stalls:
        source = objects.object_set[Identity(USER, user.namespace, user.name)]
        yield from ((source, finding) for finding in findings_of(user, problem))


def user_changes(
    before: ClusterObjects,
    after: ClusterObjects,
    ledger: Ledger,
    entries: Mapping[str, UserEntry] | None,
    now: datetime,
) -> list[Change]:
    """`entries` is the ledger of the users, if it was read."""
    if not (before.users or after.users):
        return []
    new = declared_users(after, ledger, now)
    # Users whose BrokerCluster was missing have had nothing.
    old = (
        declared_users(before, ledger, now)
        if before.cluster
        else DeclaredUsers.of(new.setting, (), after.labels_of)
    )
    users = forecast_users(old, new, touched_names(old, new), now, entries)
    return [*users.changes, *forecast_groups(old, new, now).changes]
