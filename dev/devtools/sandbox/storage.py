"""The default storage class: a directory for each claim, deleted with the claim."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from devtools.sandbox.state import NODE_NAME

Object = dict[str, Any]

_CLASS = "sandbox"
PROVISIONER = "brokerconfig.dev/sandbox"
# Tells Kubernetes to leave the deletion to us.
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
DIRECTORY = Path("/var/lib/volumes")

STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": _CLASS, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": PROVISIONER,
    "allowVolumeExpansion": True,
}


def volumes_to_create(
    claims: list[Object], volumes: list[Object], snapshots: Sequence[Object] = ()
) -> list[Object]:
    existing = {volume["metadata"]["name"] for volume in volumes}
    wanted = [
        _volume_for(claim)
        for claim in claims
        if claim["spec"].get("storageClassName") == _CLASS
        and not claim["spec"].get("volumeName")
        and not claim["metadata"].get("deletionTimestamp")
        and ("dataSourceRef" not in claim["spec"] or snapshot_for(claim, snapshots))
    ]
    return [volume for volume in wanted if volume["metadata"]["name"] not in existing]


def snapshot_for(claim: Object, snapshots: Sequence[Object]) -> Object | None:
    """As with a CSI driver, it must be ready, in the claim's namespace, and no larger than the claim."""
    source = claim["spec"].get("dataSourceRef", {})
    if (source.get("apiGroup"), source.get("kind")) != ("snapshot.storage.k8s.io", "VolumeSnapshot"):
        return None
    for snapshot in snapshots:
        metadata, status = snapshot["metadata"], snapshot.get("status", {})
        if (
            (metadata["namespace"], metadata["name"]) == (claim["metadata"]["namespace"], source["name"])
            and status.get("readyToUse")
            and _bytes(status["restoreSize"]) <= _bytes(requested(claim))
        ):
            return snapshot
    return None


def is_provisioned(claim: Object) -> bool:
    return (claim["spec"].get("storageClassName"), claim["status"].get("phase")) == (_CLASS, "Bound")


def claims_to_expand(claims: list[Object]) -> list[Object]:
    return [
        claim
        for claim in filter(is_provisioned, claims)
        if _bytes(requested(claim)) > _bytes(claim["status"]["capacity"]["storage"])
    ]


def requested(claim: Object) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def volumes_to_delete(volumes: list[Object]) -> list[str]:
    return [
        volume["metadata"]["name"]
        for volume in volumes
        if volume["metadata"].get("annotations", {}).get(_PROVISIONED_BY) == PROVISIONER
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        and volume["status"].get("phase") == "Released"
    ]


def _volume_for(claim: Object) -> Object:
    name = f"pvc-{claim['metadata']['uid']}"
    this_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME]}
    return {
        "metadata": {"name": name, "annotations": {_PROVISIONED_BY: PROVISIONER}},
        "spec": {
            "storageClassName": _CLASS,
            "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
            "accessModes": claim["spec"]["accessModes"],
            "capacity": {"storage": requested(claim)},
            "persistentVolumeReclaimPolicy": "Delete",
            # Unlike a hostPath, a local volume is handed to the pod's fsGroup.
            "local": {"path": str(DIRECTORY / name)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [this_node]}]}},
        },
    }


def _bytes(quantity: str) -> int:
    """The API server writes a size as a whole number with a suffix."""
    number, prefix, binary = re.findall(r"(\d+)([kKMGTPE]?)(i?)", quantity)[0]
    power = "KMGTPE".index(prefix.upper()) + 1 if prefix else 0
    return int(int(number) * (1024 if binary else 1000) ** power)
