"""The process that makes, expands, snapshots and deletes the volumes of the default storage class."""

import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from devtools.control_plane import ControlPlane
from devtools.sandbox import snapshots, storage
from devtools.sandbox.state import State
from devtools.sandbox.storage import Object

_VOLUMES = "/api/v1/persistentvolumes"


def _reconcile(plane: ControlPlane) -> None:
    claims = plane.request("GET", "/api/v1/persistentvolumeclaims")["items"]
    volumes = plane.request("GET", _VOLUMES)["items"]
    taken = plane.request("GET", f"{snapshots.API}/volumesnapshots")["items"]
    by_uid = {claim["metadata"]["uid"]: claim for claim in claims}
    for volume in storage.volumes_to_create(claims, volumes, taken):
        directory = Path(volume["spec"]["local"]["path"])
        directory.mkdir(parents=True, exist_ok=True)
        if source := storage.snapshot_for(by_uid[volume["spec"]["claimRef"]["uid"]], taken):
            snapshots.restore(source, directory)
        plane.request("POST", _VOLUMES, volume)
    for claim in storage.claims_to_expand(claims):
        _expand(plane, claim)
    # One in each pass, so that no two volumes are snapshotted at the same instant.
    for snapshot, claim in snapshots.snapshots_to_take(taken, claims)[:1]:
        snapshots.take(snapshot, claim["spec"]["volumeName"])
        status = {"readyToUse": True, "restoreSize": claim["status"]["capacity"]["storage"]}
        _write_status(plane, snapshots.API, "volumesnapshots", snapshot, status)
    for name in storage.volumes_to_delete(volumes):
        with suppress(FileNotFoundError):
            shutil.rmtree(storage.DIRECTORY / name)
        plane.request("DELETE", f"{_VOLUMES}/{name}")
    for copy in snapshots.COPIES.glob("*"):
        if all(snapshot["metadata"]["uid"] != copy.name for snapshot in taken):
            shutil.rmtree(copy)


def _expand(plane: ControlPlane, claim: Object) -> None:
    path, capacity = f"{_VOLUMES}/{claim['spec']['volumeName']}", {"storage": storage.requested(claim)}
    volume = plane.request("GET", path)
    plane.request("PUT", path, volume | {"spec": volume["spec"] | {"capacity": capacity}})
    _write_status(plane, "/api/v1", "persistentvolumeclaims", claim, claim["status"] | {"capacity": capacity})


def _write_status(plane: ControlPlane, api: str, plural: str, body: Object, status: Object) -> None:
    path = "{}/namespaces/{namespace}/{}/{name}/status".format(api, plural, **body["metadata"])
    plane.request("PUT", path, body | {"status": status})


def main(plane: ControlPlane) -> None:
    while True:
        try:
            _reconcile(plane)
        except OSError as error:
            print(error, flush=True)
        time.sleep(0.5)


if __name__ == "__main__":
    main(State(Path(sys.argv[1])).control_plane)
