"""The kinds of Kubernetes' own that bear on a cluster. Only the fields that we read are checked."""

from collections.abc import Mapping
from typing import Any

from brokerconfig.manifests.objects import NAMESPACE, SECRET, STATEFUL_SET
from brokerconfig.manifests.schemas import METADATA, Schema

MAX_PODS = 1000

_TEXT = {"type": "string"}
_TEXTS = {"type": "object", "additionalProperties": _TEXT}
_ORDINAL = {"type": "integer", "minimum": 0}


def _open(*required: str, **fields: Schema) -> Schema:
    anything = {"description": "not checked"}
    return {"type": "object", "required": required, "properties": fields, "additionalProperties": anything}


def _list(item: Schema, least: int = 0) -> Schema:
    return {"type": "array", "items": item, "minItems": least}


_SOURCE = _open(configMap=_open(name=_TEXT))
_VOLUME = _open("name", name=_TEXT, configMap=_open(name=_TEXT), projected=_open(sources=_list(_SOURCE)))
_MOUNT = _open("name", "mountPath", name=_TEXT, mountPath=_TEXT)
_CONTAINER = _open("name", name=_TEXT, volumeMounts=_list(_MOUNT))
_POD = _open("containers", containers=_list(_CONTAINER, least=1), volumes=_list(_VOLUME))
_SPEC = _open(
    "template",
    replicas={**_ORDINAL, "maximum": MAX_PODS},
    serviceName=_TEXT,
    volumeClaimTemplates=_list(_open()),
    ordinals=_open(start=_ORDINAL),
    selector=_open(matchLabels=_TEXTS),
    updateStrategy=_open(type=_TEXT, rollingUpdate=_open(partition=_ORDINAL)),
    template=_open("spec", spec=_POD, metadata=_open(annotations=_TEXTS)),
)

RELATED: Mapping[tuple[str, str], Mapping[str, Any]] = {
    ("apps/v1", STATEFUL_SET): _open("metadata", "spec", metadata=METADATA, spec=_SPEC, status=_open()),
    ("v1", SECRET): _open("metadata", metadata=METADATA, data=_TEXTS, stringData=_TEXTS),
    ("v1", NAMESPACE): _open("metadata", metadata=METADATA),
}
