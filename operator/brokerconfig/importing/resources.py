"""The resources in the making. Each field remembers the entries behind it, so that it can be taken out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from brokerconfig.api.names import GROUP, VERSION
from brokerconfig.catalog.flattening import SECRET_KEY_REF
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.importing import FoundQueue, ImportedKey
from brokerconfig.importing.pools import object_name
from brokerconfig.importing.settings import ImportedSetting, ImportedSettings, read_settings
from brokerconfig.importing.sharing import Layout
from brokerconfig.kube.resources import Json
from brokerconfig.manifests.objects import CLUSTER, OVERRIDE, POLICY

_LONGEST_NAME = 253


@dataclass(slots=True)
class ImportedResource:
    kind: str
    name: str
    spec: Json
    """Each `config` in it is an `ImportedSettings`. A policy's other fields are each an `ImportedSetting`."""
    whole: ImportedKey | None = None
    """Stands for all of it in the report, should it be left out."""
    entries: Sequence[ImportedKey] = ()
    """The keys of a quota, a policy or a user."""
    fields: dict[str, ImportedSetting] = field(init=False, default_factory=dict)
    """By path, as of the last `body`."""

    @property
    def subject(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def is_wanted(self) -> bool:
        if self.whole and not self.whole.is_wanted:
            return False
        return self.kind != OVERRIDE or any(map(_stands, self.spec["config"].values()))

    def reported(self) -> list[ImportedKey]:
        """A quota's, a policy's or a user's lines of the report."""
        if self.whole is None:
            return []
        own = [replace(entry, key=f"{self.whole.key}: {entry.key}") for entry in self.entries]
        return own if self.whole.is_wanted and own else [self.whole]

    def body(self, namespace: str | None) -> Json:
        self.fields = {}
        metadata = {"name": self.name, **({"namespace": namespace} if namespace else {})}
        spec = self._plain(self.spec, "spec")
        return {"apiVersion": f"{GROUP}/{VERSION}", "kind": self.kind, "metadata": metadata, "spec": spec}

    def _plain(self, node: Any, path: str) -> Any:
        if isinstance(node, ImportedSetting):
            self.fields[path] = node
            return json.loads(json.dumps(node.value))
        if isinstance(node, list):
            return [self._plain(item, f"{path}[{index}]") for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        named = {
            setting.name if isinstance(setting, ImportedSetting) else key: setting
            for key, setting in node.items()
            if _stands(setting)
        }
        names = sorted(named) if path.endswith(".config") else named
        plain = {name: self._plain(named[name], f"{path}.{name}") for name in names}
        return {name: value for name, value in plain.items() if value != {}}


def _stands(node: object) -> bool:
    return not isinstance(node, ImportedSetting) or all(entry.is_wanted for entry in node.entries)


def cluster_and_overrides(
    name: str, head: Json, layout: Layout, allow_unknown: Sequence[str]
) -> list[ImportedResource]:
    """`head` has the fields that come before the pools."""
    pools = []
    for pool in layout.pools:
        ports = {member.broker.admin_port for member in pool.members} - {None}
        fields = {
            "name": pool.name,
            "statefulSet": pool.stateful_set,
            "roles": list(pool.roles),
            "group": pool.group,
            "firstId": pool.first_id,
            "admin": {"port": ports.pop()} if ports else None,
            **pool.other_fields,
            "config": pool.config,
        }
        pools.append({key: value for key, value in fields.items() if value})
    spec = {**head, "pools": pools, "config": layout.common}
    names = [key for _, settings in _levels(layout) for key in settings]
    if globs := [glob for glob in allow_unknown if any(fnmatchcase(name, glob) for name in names)]:
        spec["allowUnknownKeys"] = globs
    overrides = (
        ImportedResource(
            OVERRIDE, pod, {"clusterRef": {"name": name}, "target": {"brokers": [pod]}, "config": settings}
        )
        for pod, settings in sorted(layout.overrides.items())
    )
    return [ImportedResource(CLUSTER, name, spec), *overrides]


def refer_to_secret(layout: Layout, secret: str) -> None:
    """Each different value gets a key of its own."""
    for scope, settings in _levels(layout):
        for setting in (setting for setting in settings.values() if setting.is_secret):
            new = SecretKey(secret, f"{scope}.{setting.name}" if scope else setting.name)
            source = setting.meaning if isinstance(setting.meaning, SecretKey) else new
            setting.value = {SECRET_KEY_REF: {"name": source.name, "key": source.key}}
            for entry in setting.entries:
                entry.translate(f"comes from the key {source.key} of the Secret {source.name}")


def _levels(layout: Layout) -> Iterator[tuple[str, ImportedSettings]]:
    yield "", layout.common
    yield from ((pool.name, pool.config) for pool in layout.pools)
    yield from layout.overrides.items()


def policy(cluster: str, queue: FoundQueue, catalog: Catalog) -> ImportedResource:
    name = object_name(queue.resource or queue.name, _LONGEST_NAME)
    spec: Json = {"clusterRef": {"name": cluster}, **({} if name == queue.name else {"queue": queue.name})}
    spec |= {entry.name: ImportedSetting(entry.name, entry.raw, entry.raw, [entry]) for entry in queue.fields}
    spec["config"] = read_settings(queue.config, catalog)
    whole = ImportedKey(f"queue {queue.name}", None, queue.place)
    return ImportedResource(POLICY, name, spec, whole, [*queue.fields, *queue.config])


def quota(
    cluster: str, client: QuotaEntity, entries: list[ImportedKey], catalog: Catalog
) -> ImportedResource:
    config, whole = read_settings(entries, catalog), ImportedKey(f"quota {client}", None, entries[0].place)
    target = client_target(client)
    if "defaultIp" in target:
        whole.reject("a BrokerOverride cannot be for all addresses; it is left as it is")
    spec = {"clusterRef": {"name": cluster}, "target": {"client": target}, "config": config}
    return ImportedResource(OVERRIDE, quota_name(cluster, client), spec, whole, entries)


def client_target(client: QuotaEntity) -> Mapping[str, object]:
    return {
        kind if name is not None else f"default{kind[0].upper()}{kind[1:]}": True if name is None else name
        for kind, name in client.parts
    }


def quota_name(cluster: str, client: QuotaEntity) -> str:
    words = (
        word
        for kind, name in client.parts
        for word in ((kind.lower(), name) if name else ("any", kind.lower()))
    )
    return object_name("-".join([cluster, *words]), _LONGEST_NAME)
