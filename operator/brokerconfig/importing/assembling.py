"""From what was found to the resources and the report."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import cast

from brokerconfig.api.names import ACCEPT_ANNOTATION, READABLE_LABEL
from brokerconfig.catalog.flattening import SECRET_KEY_REF
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.catalog.values import Value, same
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.importing import (
    CannotImportError,
    Fate,
    Found,
    FoundQueue,
    ImportedKey,
    Importer,
    Place,
)
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.registry import find_importer
from brokerconfig.importing import checking, resources, sharing
from brokerconfig.importing.found_users import user_resources
from brokerconfig.importing.pools import ImportedPool, PoolMember
from brokerconfig.importing.resources import ImportedResource
from brokerconfig.importing.settings import read_settings
from brokerconfig.kube.resources import Json
from brokerconfig.manifests.objects import CLUSTER, Object
from brokerconfig.manifests.problems import InputProblem


@dataclass(frozen=True, slots=True)
class ImportRequest:
    engine: Engine
    name: str = ""
    version: str = ""
    namespace: str | None = None
    allow_unknown: Sequence[str] = ()
    admin: Json = field(default_factory=dict)
    other_fields: Json = field(default_factory=dict)
    taken_users: Collection[str] = ()
    """The names of the BrokerUsers that exist in the namespace."""

    @property
    def catalog_version(self) -> str:
        return known_version(self.engine, self.version) or self.engine.versions[-1]

    @property
    def secret(self) -> str:
        return f"{self.name}-imported"


@dataclass(frozen=True, slots=True)
class ImportOutcome:
    bodies: list[Json]
    entries: list[ImportedKey]
    warnings: list[InputProblem]
    notes: list[str]
    secret: str
    secret_keys: list[str]
    """The keys that must still be added to this Secret."""


def known_version(engine: Engine, text: str) -> str | None:
    found = re.match(r"v?([0-9]+\.[0-9]+)", text)
    return found[1] if found and found[1] in engine.versions else None


def pool_version(engine: Engine, text: str) -> str | None:
    """As `known_version`, for a cluster that is to run in pools."""
    version = known_version(engine, text)
    return None if engine.attaching and version in engine.attaching.external_versions else version


def assemble(
    request: ImportRequest,
    found: Found,
    pools: Sequence[ImportedPool],
    stateful_sets: Sequence[Object],
    now: datetime,
) -> ImportOutcome:
    engine, name, secret = request.engine, request.name, request.secret
    namespace = request.namespace or "default"
    catalog, importer = engine.catalog(request.catalog_version), find_importer(engine.name)
    members = [member for pool in pools for member in pool.members]
    globs = (glob for member in members for glob in member.broker.plugin_keys)
    request = replace(request, allow_unknown=list(dict.fromkeys([*request.allow_unknown, *globs])))
    while True:
        # First too, so that no rule takes out a sound key for the lack of one that a guard will replace.
        for member in members:
            read_settings(member.broker.entries, catalog, request.allow_unknown)
        _keep_closed(importer, members)
        drafts, around = _draft(request, found, pools)
        objects, warnings = checking.prune(drafts, [*stateful_sets, *around], namespace, now)
        if not _keep_closed(importer, members):
            break

    entries = [entry for member in members for entry in (*member.broker.entries, *member.broker.pinned)]
    entries += found.others
    entries += (entry for resource in drafts for entry in resource.reported())
    keys = (catalog.find(entry.name) for entry in entries if entry.fate is Fate.DERIVED)
    written = {key.head or key.name for key in keys if key}
    defaults = checking.added_defaults([*objects, *stateful_sets], now)
    entries += (entry for entry in defaults if entry.key not in written)

    kept = [resource for resource in drafts if resource.is_wanted]
    bodies = [resource.body(request.namespace) for resource in kept]
    own = (entry for member in members for entry in member.broker.entries)
    is_altered = any(entry.fate is Fate.REJECTED or entry.was_moved for entry in own)
    is_whole = all(member.broker.entries for member in members) and not is_altered
    if members and is_whole and not engine.adoption.reports_keys:
        # The operator cannot compare such a broker with its file, and here that has been done.
        bodies[0]["metadata"]["annotations"] = {ACCEPT_ANNOTATION: "*"}
    secret_keys = [
        cast(Json, setting.value)[SECRET_KEY_REF]["key"]
        for resource in kept
        for setting in resource.fields.values()
        if setting.is_secret and not isinstance(setting.meaning, SecretKey)
    ]
    notes = [*found.notes, *_about_the_secret(secret, secret_keys, request.namespace)]
    if not any(resource.kind == CLUSTER for resource in kept):
        notes.append(f"the input has no brokers, so these need a BrokerCluster named {name}")
    return ImportOutcome(bodies, entries, warnings, list(dict.fromkeys(notes)), secret, secret_keys)


def _keep_closed(importer: Importer, members: Sequence[PoolMember]) -> bool:
    """Whether that changed an entry."""

    def state() -> list[tuple[Fate, str]]:
        return [(entry.fate, entry.reason) for member in members for entry in member.broker.entries]

    before = state()
    for member in members:
        importer.keep_closed(member.broker)
    return state() != before


def _draft(
    request: ImportRequest, found: Found, pools: Sequence[ImportedPool]
) -> tuple[list[ImportedResource], list[Object]]:
    """The resources for the entries that are still wanted, and the objects that they need beside them."""
    engine, name, namespace = request.engine, request.name, request.namespace or "default"
    catalog = engine.catalog(request.catalog_version)
    members = [member for pool in pools for member in pool.members]
    for pool in pools:
        pool.config = {}
    for member in members:
        member.settings = read_settings(member.broker.entries, catalog, request.allow_unknown)
        member.pinned = read_settings(member.broker.pinned, catalog)
        for head, known in member.secrets.items():
            if setting := member.settings.get(head):
                setting.meaning, setting.is_secret = known, True
    if members:
        _declare_unwritten(engine, catalog, members, name)
    layout = sharing.share(engine, catalog, pools, find_importer(engine.name).of_one_role)
    resources.refer_to_secret(layout, request.secret)

    fields: Json = {"engine": engine.name, **request.other_fields}
    fields |= {"version": request.version or engine.versions[-1], "admin": request.admin}
    cluster, *drafts = resources.cluster_and_overrides(name, fields, layout, request.allow_unknown)
    for client, entries in found.quotas.items():
        drafts.append(resources.quota(name, client, entries, engine.quota_catalog(client)))
    drafts += _policies(request, found)
    drafts += user_resources(name, found.users, engine, request.taken_users)
    _require_distinct_names(drafts)
    if pools:
        return [cluster, *drafts], []
    # Queues and users alone: they are judged beside the least cluster that there can be.
    cluster.spec["pools"] = [{"name": "main", "statefulSet": name}]
    cluster.spec["config"] = found.assumed_keys
    return drafts, [Object.of(cluster.body(namespace), namespace)]


def _declare_unwritten(engine: Engine, catalog: Catalog, members: Sequence[PoolMember], name: str) -> None:
    declared = {
        member.node: {
            key: cast(Value, own.meaning) for key, own in member.settings.items() if not own.is_secret
        }
        for member in members
    }
    bootstrap = engine.bootstrap(name, declared)
    for member in members:
        node, broker = member.node, member.broker
        ours = expand(engine.defaults(node, bootstrap, declared[node]), node)
        said = {*member.settings, *(entry.name for entry in broker.entries)}
        entries = [
            ImportedKey(key, value, Place(broker.source)).translate("the operator's default would change it")
            for key, value in broker.unwritten.items()
            if key in ours and key not in said and not same(ours[key], value) and value not in (member.ip, "")
        ]
        broker.entries += entries
        for head, setting in list(member.settings.items()):
            # Declared, it would only earn a warning.
            key = catalog.find(head)
            if key and key.caution and head in ours and same(ours[head], cast(Value, setting.meaning)):
                for entry in member.settings.pop(head).entries:
                    entry.derive("is the operator's default")
        member.settings |= read_settings(entries, catalog)


def _policies(request: ImportRequest, found: Found) -> Iterator[ImportedResource]:
    rules = request.engine.queues
    catalog = rules.catalog(request.catalog_version)
    first: dict[str, tuple[FoundQueue, ImportedResource]] = {}
    for queue in found.queues:
        resource = resources.policy(request.name, queue, catalog)
        assert resource.whole
        earlier, kept = first.setdefault(queue.name, (queue, resource))
        if kept is not resource:
            if kept.body(None)["spec"] == resource.body(None)["spec"]:
                continue
            resource.whole.reject(f"{earlier.place} declares it otherwise, and wins")
        elif objection := rules.check_name(queue.name):
            resource.whole.reject(objection)
        yield resource


def _require_distinct_names(drafts: Sequence[ImportedResource]) -> None:
    seen = set()
    for resource in (resource for resource in drafts if resource.is_wanted):
        if resource.subject in seen:
            place = resource.whole.place if resource.whole else None
            raise CannotImportError(f"{resource.subject} would be declared twice; rename one source", place)
        seen.add(resource.subject)


def _about_the_secret(secret: str, keys: Collection[str], namespace: str | None) -> Iterator[str]:
    if keys:
        kubectl = f"kubectl -n {namespace}" if namespace else "kubectl"
        files = " ".join(f"--from-file={key}" for key in keys)
        yield (
            f"create the Secret {secret} first, from files that each hold one value and no line break: "
            f"{kubectl} create secret generic {secret} {files} && "
            f"{kubectl} label secret {secret} {READABLE_LABEL}=true"
        )
