"""The Secrets that a dry run gives the planner. Their values are only ever compared."""

import base64
import contextlib

from brokerconfig.api import names
from brokerconfig.api.secrets import Secret, Secrets
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.config.overrides import possible_layers
from brokerconfig.manifests.objects import SECRET, Object
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.state.ledger import Ledger, digest


def secrets_for(cluster_objects: ClusterObjects, ledger: Ledger) -> Secrets:
    """A missing Secret gets the values that the ledger last saw in it, or else made-up values."""
    data: dict[str, dict[str, bytes]] = {}
    for source in _sources(cluster_objects, ledger):
        known = ledger.secret_versions.get(ledger.bindings.get(str(source), ""))
        value = base64.b64decode(known) if known else f"the value of {source}".encode()
        data.setdefault(source.name, {})[source.key] = value
    found = {}
    for name, values in data.items():
        given = cluster_objects.sibling(SECRET, name)
        readable = given and (cluster_objects.offline or given.labels.get(names.READABLE_LABEL) == "true")
        values |= content_of(given) if given and readable else {}
        found[name] = Secret(_version(values), values)
    return found


def unknown_sources(cluster_objects: ClusterObjects, ledger: Ledger) -> list[SecretKey]:
    unbound = (source for source in _sources(cluster_objects, ledger) if str(source) not in ledger.bindings)
    return [source for source in unbound if not cluster_objects.sibling(SECRET, source.name)]


def content_of(secret: Object) -> dict[str, bytes]:
    data = {}
    for key, value in (secret.body.get("data") or {}).items():
        with contextlib.suppress(ValueError):
            data[key] = base64.b64decode(value or "")
    return data | {key: value.encode() for key, value in (secret.body.get("stringData") or {}).items()}


def _sources(cluster_objects: ClusterObjects, ledger: Ledger) -> list[SecretKey]:
    assert cluster_objects.cluster
    layers = possible_layers(cluster_objects.cluster, cluster_objects.overrides, ledger)
    return sorted({source for layer in layers for source in layer.secrets.values()})


def _version(data: dict[str, bytes]) -> str:
    """The version names a new value's entry in the ledger, so two values must not share one."""
    return digest({key: value.hex() for key, value in data.items()})
