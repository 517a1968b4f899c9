"""A stand-in for a CSI snapshotter: VolumeSnapshots of the default storage class, as copied directories."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from devtools.commands import run
from devtools.sandbox.storage import DIRECTORY, Object, is_provisioned

API = "/apis/snapshot.storage.k8s.io/v1"
COPIES = Path("/var/lib/volume-snapshots")

_TEXT = {"type": "string"}
# Only the fields that the stand-in honours, so kubectl refuses any other.
_SPEC = {
    "type": "object",
    "required": ["source"],
    "properties": {
        "source": {
            "type": "object",
            "required": ["persistentVolumeClaimName"],
            "properties": {"persistentVolumeClaimName": _TEXT},
        }
    },
    "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "the source is immutable"}],
}
_STATUS = {"type": "object", "properties": {"readyToUse": {"type": "boolean"}, "restoreSize": _TEXT}}
_SCHEMA = {"type": "object", "required": ["spec"], "properties": {"spec": _SPEC, "status": _STATUS}}
CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {
        "name": "volumesnapshots.snapshot.storage.k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"},
    },
    "spec": {
        "group": "snapshot.storage.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "VolumeSnapshot", "plural": "volumesnapshots"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": _SCHEMA},
            }
        ],
    },
}


def snapshots_to_take(snapshots: list[Object], claims: list[Object]) -> list[tuple[Object, Object]]:
    """Each with its claim. A snapshot of a claim that is missing or unbound waits."""
    return [
        (snapshot, claim)
        for snapshot in snapshots
        for claim in filter(is_provisioned, claims)
        if "status" not in snapshot
        and claim["metadata"]["namespace"] == snapshot["metadata"]["namespace"]
        and claim["metadata"]["name"] == snapshot["spec"]["source"]["persistentVolumeClaimName"]
    ]


def take(snapshot: Object, volume: str) -> None:
    COPIES.mkdir(exist_ok=True)
    with _paused_containers(volume):
        _copy(DIRECTORY / volume, COPIES / snapshot["metadata"]["uid"])


def restore(snapshot: Object, directory: Path) -> None:
    _copy(COPIES / snapshot["metadata"]["uid"], directory)


def _copy(source: Path, target: Path) -> None:
    run("rm", "-rf", target)
    run("cp", "--archive", source, target)


@contextmanager
def _paused_containers(volume: str) -> Iterator[None]:
    """A snapshot shows one instant, as a crash would leave it. /proc has only the sandbox's processes."""
    node, paused = Path("/proc/self/ns/mnt").readlink(), []
    try:
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "ns/mnt").readlink() != node and volume in (process / "mountinfo").read_text():
                    os.kill(int(process.name), signal.SIGSTOP)
                    paused.append(int(process.name))
        yield
    finally:
        for pid in paused:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
