"""Imports a cluster by its address. Whatever the operator's planners would change is left out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.api.base import Manifest
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.config.overrides import read_override
from brokerconfig.engines.client_config import AdminSpec
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.live import ALL_BROKERS
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.oauth_syntax import origin_of
from brokerconfig.engines.observations import Feature
from brokerconfig.engines.targets import OAuthClient, TokenLogin
from brokerconfig.engines.user_listing import UserListing
from brokerconfig.importing import spelling
from brokerconfig.importing.drafts import Drafts, Names
from brokerconfig.importing.external_queues import QueueImport
from brokerconfig.importing.folding import Pattern
from brokerconfig.importing.resources import client_target, quota_name
from brokerconfig.importing.users import declare, rotating
from brokerconfig.kube.resources import Json
from brokerconfig.manifests.objects import CLUSTER, OVERRIDE, USER
from brokerconfig.preview.asking import RunningCluster, fitting_version
from brokerconfig.resources.queues.context import passed_on
from brokerconfig.resources.users.users import SECOND_LOGIN
from brokerconfig.wording import some_of

_ByScope = dict[str, dict[str, Value]]
"""Keys by broker, or under ALL_BROKERS."""


@dataclass(frozen=True, slots=True)
class ExternalRequest:
    name: str
    namespace: str | None = None
    version: str = ""
    cluster_id: str = ""
    with_patterns: bool = True


@dataclass(frozen=True, slots=True)
class ExternalImport:
    drafts: Drafts
    patterns: Sequence[Pattern]
    admin: AdminSpec
    hosts: Sequence[str]
    """The hosts that the operator will dial."""
    brokers: int
    queues: int
    notes: Sequence[str]


async def import_external(running: RunningCluster, request: ExternalRequest) -> ExternalImport:
    drafts, admin = Drafts(request.name, request.namespace), running.client.admin(request.name)
    spec = await running.least_spec(request.name, request.version, request.cluster_id)
    spec |= {"admin": admin.block} if admin.block else {}
    cluster, overrides = await _broker_keys(running, drafts, spec)
    drafts.add(CLUSTER, request.name, dict(cluster.manifest.spec))
    quotas = await running.quotas()
    if isinstance(quotas, str):
        drafts.leave_out("quotas", "", f"cannot be read: {quotas}")
    else:
        overrides += _quotas(running, drafts, cluster, quotas)
    names = Names()
    for override in overrides:
        drafts.add(OVERRIDE, names.take(override.name), dict(override.spec))

    context = running.queue_context(cluster)
    queues = await running.queues(await running.queue_names(), context)
    declared = passed_on(cluster, (await running.plan_brokers(cluster, ())).desired)
    patterns = QueueImport(drafts, context, declared).add(queues, request.with_patterns)

    users = await running.user_listing(cluster)
    _users(running, drafts, users)

    seen, notes = running.seen, [*admin.notes, *users.notes]
    if not request.version and not fitting_version(running.engine, seen.reports.values()):
        notes.append(f"the brokers do not tell their version, so {spec['version']} is assumed; see --version")
    if running.reservations:
        notes.append(
            "another operator runs this cluster; a policy for one of its queues will report Conflict"
        )
    hosts = [*(address.host for address in running.client.addresses), *(pod.ip for pod in seen.pods.values())]
    login = running.client.credentials.login
    if isinstance(login, TokenLogin) and isinstance(login.source, OAuthClient):
        hosts.append(origin_of(login.source.endpoint)[1].host)
    hosts = list(filter(None, dict.fromkeys(hosts)))
    return ExternalImport(drafts, patterns, admin, hosts, len(seen.pods), len(queues), notes)


async def _broker_keys(running: RunningCluster, drafts: Drafts, spec: Json) -> tuple[Cluster, list[Manifest]]:
    """The keys that were set at run time. Those in the brokers' files stay with whoever runs them."""
    cluster = read_cluster(Manifest("default", drafts.cluster, spec))
    catalog, reports, scopes = cluster.catalog, running.seen.reports, _ByScope()
    shared = {key: value for report in reports.values() for key, value in report.dynamic_defaults.items()}
    limit = running.limit(Feature.BROKER_KEYS)
    # A value for all brokers would replace whatever a silent broker has of its own.
    silent = some_of(f"broker {name} cannot be read: {why}" for name, why in running.silences().items())
    if limit or silent:
        drafts.leave_out("broker keys", "", limit or silent)
        return cluster, []
    found = {ALL_BROKERS: shared} | {name: dict(report.dynamic) for name, report in reports.items()}
    for scope, values in found.items():
        for key, value in sorted(values.items()):
            why = spelling.objection(catalog, cluster.engine.queues, key, value)
            # Objects are applied one by one, and until its override came, that broker would get this value.
            if scope == ALL_BROKERS and any(own.get(key, value) != value for own in found.values()):
                why = why or "is not what every broker runs; only the brokers' own values are declared"
            if why:
                drafts.leave_out(_place(scope), key, why)
            else:
                scopes.setdefault(scope, {})[key] = value

    while scopes:
        declaring, overrides = _declaring(cluster, scopes)
        if not (objections := await _objections(running, declaring, overrides)):
            return declaring, overrides
        declared = {key for values in scopes.values() for key in values}
        # A key goes from every scope, since each hides the one below it.
        for key in sorted(declared & objections.keys() or declared):
            for scope in [scope for scope in scopes if key in scopes[scope]]:
                del scopes[scope][key]
                drafts.leave_out(_place(scope), key, objections.get(key) or next(iter(objections.values())))
        scopes = {scope: values for scope, values in scopes.items() if values}
    return cluster, []


def _declaring(cluster: Cluster, scopes: _ByScope) -> tuple[Cluster, list[Manifest]]:
    """Brokers with the same keys share an override."""
    name, catalog = cluster.name, cluster.catalog
    alike: dict[str, tuple[Values, list[str]]] = {}
    for broker, values in scopes.items():
        if broker != ALL_BROKERS:
            alike.setdefault(repr(values), (values, []))[1].append(broker)
    overrides = []
    for own, brokers in alike.values():
        target = {"brokers": [int(broker) if broker.isdecimal() else broker for broker in brokers]}
        spec = {"clusterRef": {"name": name}, "target": target, "config": spelling.config_of(catalog, own)}
        title = f"{name}-broker{'s' if len(brokers) > 1 else ''}-{'-'.join(brokers[:5])}"
        overrides.append(Manifest("default", title, spec))
    config = spelling.config_of(catalog, scopes.get(ALL_BROKERS, {}))
    spec = {**cluster.manifest.spec, **({"config": config} if config else {})}
    return read_cluster(Manifest("default", name, spec)), overrides


async def _objections(
    running: RunningCluster, cluster: Cluster, overrides: Sequence[Manifest]
) -> dict[str, str]:
    """By key, or under "": why it is invalid, or that the operator would write it."""
    planned = await running.plan_brokers(cluster, overrides)
    faults = [*cluster.faults, *(planned.desired.faults if planned.desired else ())]
    for outcome in planned.desired.overrides.values() if planned.desired else ():
        faults += outcome.faults
    differing = [key for status in planned.brokers for key in status.pending_keys]
    differing += (change.key for _, _, change in planned.discards)
    differing += (change.key for change in (planned.actions.config_changes if planned.actions else ()))
    if faults:
        return {key: fault.message for fault in faults for key in fault.keys or [""]}
    return dict.fromkeys(differing, "is not what every broker runs, so declaring it would change one")


def _quotas(
    running: RunningCluster, drafts: Drafts, cluster: Cluster, quotas: Mapping[str, Mapping[str, float]]
) -> list[Manifest]:
    overrides = []
    for text, rates in sorted(quotas.items()):
        client, place, values = QuotaEntity.parse(text), f"quota {text}", {}
        catalog = cluster.engine.quota_catalog(client)
        spec = {"clusterRef": {"name": cluster.name}, "target": {"client": client_target(client)}}
        if why := running.quota_limit(text):
            drafts.leave_out(place, "", why)
            continue
        if str(dict(client.parts).get("user")).endswith(SECOND_LOGIN):
            drafts.leave_out(place, "", "is that of a BrokerUser's second login, which gets it from its spec")
            continue
        if read_override("", spec | {"config": {}}, cluster).layer.scope != {text}:
            drafts.leave_out(place, "", "is for a client that a BrokerOverride cannot name")
            continue
        for key, rate in rates.items():
            value = int(rate) if rate.is_integer() else rate
            why = "differs between the brokers" if math.isnan(rate) else ""
            if why := why or spelling.objection(catalog, cluster.engine.queues, key, value):
                drafts.leave_out(place, key, why)
            else:
                values[key] = value
        if values:
            config = spelling.config_of(catalog, values)
            overrides.append(Manifest("default", quota_name(cluster.name, client), spec | {"config": config}))
    return overrides


def _users(running: RunningCluster, drafts: Drafts, listing: UserListing) -> None:
    if listing.failure:
        drafts.leave_out("users and ACLs", "", listing.failure)
    left_out = {**listing.left_out, **dict(rotating(listing.acls))}
    if reservations := running.reservations:
        left_out |= {name: why for name in listing.acls if (why := reservations.user(name))}
    for principal, why in sorted(left_out.items()):
        drafts.leave_out(f"user {principal}", "", why)
    titles = Names()
    for principal, name in titles.take_all([name for name in listing.acls if name not in left_out]).items():
        assert running.engine.users
        declared = declare(drafts.cluster, principal, listing.acls[principal], running.engine.users)
        for acl, why in declared.left_out.items():
            drafts.leave_out(f"user {principal}", acl, why)
        for at, spec in enumerate(declared.specs):
            drafts.add(USER, titles.take(name) if at else name, spec)


def _place(scope: str) -> str:
    return "all brokers" if scope == ALL_BROKERS else f"broker {scope}"
