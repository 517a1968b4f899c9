"""The default storage class: a directory for each claim, deleted with the claim."""

from pathlib import Path
from typing import Any

from devtools.sandbox.state import NODE_NAME

Object = dict[str, Any]

_CLASS = "sandbox"
_PROVISIONER = "brokerconfig.dev/sandbox"
# Tells Kubernetes to leave the deletion to us.
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
DIRECTORY = Path("/var/lib/volumes")

STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": _CLASS, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": _PROVISIONER,
}


def volumes_to_create(claims: list[Object], volumes: list[Object]) -> list[Object]:
    existing = {volume["metadata"]["name"] for volume in volumes}
    wanted = [
        _volume_for(claim)
        for claim in claims
        if claim["spec"].get("storageClassName") == _CLASS
        and not claim["spec"].get("volumeName")
        and not claim["metadata"].get("deletionTimestamp")
    ]
    return [volume for volume in wanted if volume["metadata"]["name"] not in existing]


def volumes_to_delete(volumes: list[Object]) -> list[str]:
    return [
        volume["metadata"]["name"]
        for volume in volumes
        if volume["metadata"].get("annotations", {}).get(_PROVISIONED_BY) == _PROVISIONER
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        and volume["status"].get("phase") == "Released"
    ]


def _volume_for(claim: Object) -> Object:
    name = f"pvc-{claim['metadata']['uid']}"
    this_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME]}
    return {
        "metadata": {"name": name, "annotations": {_PROVISIONED_BY: _PROVISIONER}},
        "spec": {
            "storageClassName": _CLASS,
            "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
            "accessModes": claim["spec"]["accessModes"],
            "capacity": {"storage": claim["spec"]["resources"]["requests"]["storage"]},
            "persistentVolumeReclaimPolicy": "Delete",
            # Unlike a hostPath, a local volume is handed to the pod's fsGroup.
            "local": {"path": str(DIRECTORY / name)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [this_node]}]}},
        },
    }
