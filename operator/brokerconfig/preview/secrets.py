"""The Secrets that a rehearsal gives the planner. Their values only ever get compared."""

import base64
import contextlib

from brokerconfig.api import names
from brokerconfig.manifests.objects import SECRET, Object
from brokerconfig.planning.ledger import Ledger
from brokerconfig.planning.overrides import possible_layers
from brokerconfig.planning.secrets import Secret, Secrets
from brokerconfig.preview.worlds import Scene

UNVERSIONED = "not stored yet"


def secrets_for(scene: Scene, ledger: Ledger) -> Secrets:
    """One that is not at hand holds what the ledger last saw in it, or else a value of its own."""
    assert scene.cluster
    layers = possible_layers(scene.cluster, scene.overrides, ledger)
    data: dict[str, dict[str, bytes]] = {}
    for source in {one for layer in layers for one in layer.secrets.values()}:
        known = ledger.vault.get(ledger.bindings.get(str(source), ""))
        value = base64.b64decode(known) if known else f"the value of {source}".encode()
        data.setdefault(source.name, {})[source.key] = value
    found = {}
    for name, values in data.items():
        given = scene.sibling(SECRET, name)
        readable = given and (scene.offline or given.labels.get(names.READABLE_LABEL) == "true")
        found[name] = Secret(_version(given), values | (content_of(given) if given and readable else {}))
    return found


def content_of(secret: Object) -> dict[str, bytes]:
    data = {}
    for key, value in (secret.body.get("data") or {}).items():
        with contextlib.suppress(ValueError):
            data[key] = base64.b64decode(value or "")
    return data | {key: value.encode() for key, value in (secret.body.get("stringData") or {}).items()}


def _version(secret: Object | None) -> str:
    if secret is None:
        return UNVERSIONED
    if secret.file:
        return f"{UNVERSIONED}: {id(secret)}"
    return f"{secret.body['metadata']['uid']}/{secret.body['metadata']['resourceVersion']}"
